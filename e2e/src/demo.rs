//! The test cluster for people: a release to watch, or a cluster to play with.
//!
//! Ctrl-C needs no handler, as the run's janitor cleans up however this process ends.

use std::{
    cell::RefCell,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::Parser;

use crate::{
    cluster::{Cluster, Dashboard, Options},
    history::View,
    scene::{Example, Scene},
    tools,
};

/// The defaults are slow enough to follow by eye.
#[derive(Parser)]
pub struct Settings {
    /// The router's drain time.
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    drain: Duration,
    /// How long a pod takes to start.
    #[arg(long, default_value = "1s", value_parser = humantime::parse_duration)]
    start_time: Duration,
    /// Have Sluice act only on objects that are labelled with this controller instance.
    #[arg(long)]
    instance_id: Option<String>,
}

fn start_cluster(settings: Settings) -> Result<Arc<Cluster>> {
    println!("Starting etcd, Kubernetes, NATS and Sluice's services on loopback. Pods are simulated.");
    let mut options = Options::default();
    options.sluice.drain = settings.drain;
    options.sluice.instance_id = settings.instance_id;
    options.node.start_time = settings.start_time;
    Cluster::start(options)
}

/// Runs until interrupted, or until a service crashes.
pub fn up(settings: Settings) -> Result<()> {
    let kubectl = tools::KUBECTL.path()?;
    let cluster = start_cluster(settings)?;
    let dashboard = Dashboard::local(&cluster.plane, &[])?;
    println!("\nThe cluster is up, and its dashboard is at {}", dashboard.printed_url(1)?);
    println!("In another terminal:\n");
    println!("  export KUBECONFIG={}", cluster.plane.kubeconfig().display());
    println!("  alias kubectl={}", kubectl.display());
    println!("  kubectl apply -f examples/1-superseded-header-routes.yaml");
    println!("  kubectl get rollouts,replicasets,pods\n");
    println!(
        "NATS is at {}. The logs are in {}",
        cluster.sluice.nats.url(),
        cluster.plane.run.path("").display()
    );
    for replica in &cluster.sluice.replicas {
        println!("{} has its metrics at http://{}/metrics", replica.service.binary(), replica.address);
    }
    println!("Ctrl-C stops the cluster and removes it.");
    loop {
        cluster.sluice.ensure_no_crash().map_err(|error| cluster.plane.run.blame(error))?;
        thread::sleep(Duration::from_secs(1));
    }
}

pub fn demo() -> Result<()> {
    let scene = Scene::new(&start_cluster(Settings::parse_from(["demo"]))?, "demo", None)?;
    let narrator = Narrator { scene: &scene, start: Instant::now(), last_row: RefCell::default() };
    scene.conclude(interrupted_canary(&scene, &narrator))?;
    println!("\nv3 is {}. The checker read every write and found no rule broken.", scene.view()?.phase());
    Ok(())
}

fn interrupted_canary(scene: &Scene, narrator: &Narrator) -> Result<()> {
    let is_alone = |now: &View, tag| now.stable() == Some(tag) && now.condition("Healthy").0 == "True";
    let is_paused =
        |now: &View, tag, step| now.newest() == Some(tag) && now.step() == step && now.is_paused();

    println!("\n{}", row(["time", "phase", "step", "stable", "canary", "routes", "pods available/wanted"]));
    println!("\nApply examples/1-superseded-header-routes.yaml, with a scale-down delay of 5 s.");
    scene.apply(&Example::SupersededHeaderRoutes.manifest().canary("scaleDownDelaySeconds: 5"))?;
    narrator.follow("v1 to serve", |now| is_alone(now, "v1"))?;

    let releases = [
        ("v2", "Deploy v2. It gets pods, then traffic, then a header route."),
        (
            "v3",
            "Deploy v3 in mid-update. Both header routes go, and v2's traffic drains before its pods stop.",
        ),
    ];
    for (tag, story) in releases {
        announce(story);
        scene.deploy(tag)?;
        narrator.follow("the first pause", |now| is_paused(now, tag, 2))?;
        announce(&format!("Promote {tag} to the second pause."));
        scene.promote()?;
        narrator.follow("the second pause", |now| is_paused(now, tag, 5))?;
    }

    announce("Promote v3 to the end. The routes return to what the manifest says.");
    scene.promote()?;
    narrator.follow("v3 to be all that runs", |now| is_alone(now, "v3"))?;
    scene.finished("v3").map(drop)
}

/// Says what comes next, and leaves time to read it.
fn announce(act: &str) {
    println!("\n{act}");
    thread::sleep(Duration::from_secs(2));
}

struct Narrator<'a> {
    scene: &'a Scene,
    start: Instant,
    last_row: RefCell<[String; 6]>,
}

impl Narrator<'_> {
    /// Prints a row for each change until `is_done`.
    fn follow(&self, what: &str, is_done: impl Fn(&View) -> bool) -> Result<View> {
        self.scene.until(what, |now| {
            let cells = cells(now);
            if self.last_row.replace(cells.clone()) != cells {
                let time = format!("{:.1}s", self.start.elapsed().as_secs_f32());
                let [phase, step, stable, canary, routes, pods] = &cells;
                println!("{}", row([&time, phase, step, stable, canary, routes, pods]));
            }
            is_done(now)
        })
    }
}

fn cells(now: &View) -> [String; 6] {
    let steps = now.rollout()["spec"]["strategy"]["canary"]["steps"].as_array().map_or(0, Vec::len);
    let side = |index: usize| {
        let weight = now.weights().get(index).copied().unwrap_or(0);
        format!("{} {weight:>3}%", now.targets()[index].unwrap_or("--"))
    };
    [now.phase().to_owned(), format!("{}/{steps}", now.step()), side(0), side(1), now.routes(), now.pods()]
}

fn row([time, phase, step, stable, canary, routes, pods]: [&str; 7]) -> String {
    format!("{time:>7}  {phase:<11}  {step:<4}  {stable:<7}  {canary:<7}  {routes:<24}  {pods}")
}
