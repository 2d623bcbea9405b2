//! What the pods use, at rest and while many Rollouts release at once. The chart's requests come from this.

use std::{collections::BTreeMap, fs, thread, time::Duration};

use anyhow::{Context, Result};

use super::pods::{self, Pod};
use crate::scene::{Manifest, Scene};

const ROLLOUTS: usize = 100;
const REST: Duration = Duration::from_secs(20);

/// The Rollouts have no pods, as one node could not hold them.
pub fn measure(s: &Scene) -> Result<()> {
    let (api, namespace) = (&s.cluster.plane.api, "fleet");
    Scene::new(&s.cluster, namespace, None)?;
    let release = |tag: &str| {
        let manifest = Manifest::subsets()
            .edit("Rollout", "metadata: {annotations: {sluice.dev/drain: 1s}}")
            .spec("replicas: 0")
            .steps("[{setWeight: 25}, {setWeight: 50}]")
            .tag(tag);
        for mut object in (0..ROLLOUTS).flat_map(|n| manifest.clone().renamed(&format!("app-{n}")).objects) {
            object["metadata"]["namespace"] = namespace.into();
            if tag == "v1" || object["kind"] == "Rollout" {
                api.apply(&object)?;
            }
        }
        s.find(&format!("{ROLLOUTS} Rollouts to finish {tag}"), || {
            thread::sleep(Duration::from_secs(1));
            let is_done = api.all("Rollout", Some(namespace)).list()?.iter().all(|rollout| {
                let status = &rollout["status"];
                let generation = rollout["metadata"]["generation"].to_string();
                status["observedGeneration"] == generation
                    && status["phase"] == "Healthy"
                    && status["stableRS"] == status["currentPodHash"]
            });
            Ok(is_done.then_some(()))
        })
    };
    let pods = pods::all(s)?;
    let clocks = || pods.iter().map(cpu_time).collect::<Result<Vec<_>>>();
    release("v1")?;
    let before = clocks()?;
    release("v2")?;
    let memory = pods.iter().map(mebibytes).collect::<Result<Vec<_>>>()?;
    // Lets the last drains and events end.
    thread::sleep(REST / 2);
    let resting = clocks()?;
    thread::sleep(REST);
    let rested = clocks()?;

    // A component's figure is that of its busiest pod.
    let mut rows = BTreeMap::<_, [u128; 3]>::new();
    for (n, pod) in pods.iter().enumerate() {
        let per_release = (resting[n] - before[n]).as_millis() / ROLLOUTS as u128;
        let figures =
            [memory[n], per_release, (rested[n] - resting[n]).as_millis() / u128::from(REST.as_secs())];
        let row = rows.entry(pod.component()).or_default();
        *row = [0, 1, 2].map(|column| row[column].max(figures[column]));
    }
    println!("With {ROLLOUTS} Rollouts:  memory, MiB  CPU a release, ms  CPU at rest, m");
    for (component, [memory, release, rest]) in rows {
        println!("{component:<19} {memory:>11}  {release:>17}  {rest:>14}");
    }
    Ok(())
}

fn cpu_time(pod: &Pod) -> Result<Duration> {
    let nanoseconds = fs::read_to_string(pod.cgroup("cpuacct")? + "/cpuacct.usage")?;
    Ok(Duration::from_nanos(nanoseconds.trim().parse()?))
}

/// Anonymous memory: the program's own pages are shared, and can be dropped.
fn mebibytes(pod: &Pod) -> Result<u128> {
    let statistics = fs::read_to_string(pod.cgroup("memory")? + "/memory.stat")?;
    let bytes = statistics.lines().find_map(|line| line.strip_prefix("rss ")).context("no rss")?;
    Ok(bytes.parse::<u128>()? >> 20)
}
