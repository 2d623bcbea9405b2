//! One cluster under faults: waves, a calm after each, and the verdict.
//!
//! The checker excuses lateness during a fault, so faults without end would leave it nothing to judge. Each
//! calm outlasts its lag, and goes on until every Rollout has caught up with no further fault to jolt it.

use std::{
    collections::HashMap,
    fs, panic,
    path::PathBuf,
    sync::{Arc, Mutex},
    thread::{self, ScopedJoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;
use jiff::Timestamp;
use sluice_protocol::Stamp;
use sluice_resources::Object;

use super::{
    Fault, Tally, Wave,
    fleet::{Fleet, SHOWN},
    user::Move,
};
use crate::{
    background::lock,
    cluster::{Cluster, Options, Run, Service, SluiceOptions, built},
    history::{Write, judge},
    scene::Scene,
    wait,
};

/// How long news may take to reach a service's writes.
pub const LAG: Duration = Duration::from_secs(4);

/// News takes several writes in a row to show. An API server that needs more than this part of the lag for one
/// is a disturbance too, so a busy machine is excused just while it is busy.
const WRITES_PER_LAG: u32 = 6;

/// A calm lasts at least this much longer than the lag.
const MARGIN: Duration = Duration::from_secs(1);

/// Each fault is put off by up to this long, so that those of one wave meet at different points.
const STAGGER_MS: u64 = 1500;

/// Copies of the services. They are restarted again and again, and a build meanwhile must not change them.
pub struct Programs {
    copies: Vec<(Service, PathBuf)>,
    _folder: Run,
}

impl Programs {
    pub fn copy() -> Result<Self> {
        let folder = Run::start()?;
        let copy = |service: Service| {
            let path = folder.path(service.binary());
            fs::copy(built(service.binary())?, &path)
                .with_context(|| format!("writing {}", path.display()))?;
            Ok((service, path))
        };
        Ok(Self { copies: Service::ALL.into_iter().map(copy).collect::<Result<_>>()?, _folder: folder })
    }
}

pub struct Storm {
    pub(super) fleet: Fleet,
    pub(super) cluster: Arc<Cluster>,
    lag: Duration,
    started: Instant,
    disturbances: Mutex<Vec<(Timestamp, Timestamp)>>,
    excused_refusals: Mutex<Vec<String>>,
    forged_epoch: Mutex<u64>,
    tally: Mutex<Tally>,
}

impl Storm {
    /// Starts a cluster, deals it the waves, and judges its whole history.
    pub fn run(
        programs: &Programs,
        lag: Duration,
        rng: &mut Rng,
        mut waves: impl Iterator<Item = Wave>,
    ) -> Result<Tally> {
        let stand_ins = programs.copies.clone();
        let sluice = SluiceOptions { replicas: 2, nats_nodes: 3, stand_ins, ..SluiceOptions::default() };
        let cluster = Cluster::start(Options { sluice, ..Options::default() })?;
        let storm = Self {
            fleet: Fleet::launch(&cluster, rng).map_err(|error| cluster.plane.run.blame(error))?,
            cluster,
            lag,
            started: Instant::now(),
            disturbances: Mutex::default(),
            excused_refusals: Mutex::default(),
            forged_epoch: Mutex::default(),
            tally: Mutex::default(),
        };
        let outcome = storm.fleet.warm_up();
        let outcome = outcome.and_then(|()| waves.try_for_each(|wave| storm.weather(&wave, rng)));
        storm.conclude(outcome).map_err(|error| storm.cluster.plane.run.blame(error))
    }

    fn weather(&self, wave: &Wave, rng: &mut Rng) -> Result<()> {
        println!("{} {wave}", Timestamp::now().strftime("%T"));
        thread::scope(|scope| {
            let start = |lane| {
                let rng = rng.fork();
                scope.spawn(move || self.deal_in_turn(lane, rng))
            };
            let lanes: Vec<_> = wave.0.iter().map(Vec::as_slice).map(start).collect();
            // Each lane has time-outs of its own.
            wait::find("the faults to end", Duration::MAX, || {
                self.fleet.play()?;
                Ok(lanes.iter().all(ScopedJoinHandle::is_finished).then_some(()))
            })?;
            lanes.into_iter().try_for_each(joined)
        })?;
        let last = lock(&self.disturbances).iter().map(|(_, until)| *until).max().unwrap_or_default();
        let calm = Timestamp::now().duration_until(last + self.lag + MARGIN);
        let resumed = self.fleet.resume(Instant::now() + Duration::try_from(calm).unwrap_or_default());
        self.cluster.sluice.ensure_no_crash().and(resumed).with_context(|| format!("after {wave}"))
    }

    fn deal_in_turn(&self, lane: &[Fault], mut rng: Rng) -> Result<()> {
        for &fault in lane {
            thread::sleep(Duration::from_millis(rng.u64(..STAGGER_MS)));
            let takeover = self.deal(fault, &mut rng).with_context(|| format!("during {fault:?}"))?;
            lock(&self.tally).count(fault, takeover);
        }
        Ok(())
    }

    /// Returns how long a standby took to take over, if that is what the fault calls for.
    fn deal(&self, fault: Fault, rng: &mut Rng) -> Result<Option<Duration>> {
        match fault {
            Fault::TerminateLeader(service) => return self.terminate_leader(service).map(Some),
            Fault::KillLeader(service) => return self.kill_leader(service).map(Some),
            Fault::FreezeLeader(service) => return self.freeze_leader(service).map(Some),
            Fault::KillBothReplicas(service) => self.kill_both_replicas(service)?,
            Fault::DeleteLeases => self.delete_leases()?,
            Fault::ForgeFence(owner) => self.forge_fence(owner, rng.usize(..))?,
            Fault::ForgetEpochs => self.forget_epochs()?,
            Fault::LoseNats => self.lose_nats()?,
            Fault::KillTwoNatsNodes => self.kill_two_nats_nodes()?,
            Fault::RestartApiServer => self.restart_api_server(false)?,
            Fault::LoseApiServer => self.restart_api_server(true)?,
        }
        Ok(None)
    }

    /// Tells the checker that, while `fault` runs, Sluice cannot be expected to act in time.
    pub(super) fn disturbed<T>(&self, fault: impl FnOnce() -> Result<T>) -> Result<T> {
        let from = Timestamp::now();
        let result = fault();
        self.disturb(from, Timestamp::now());
        result
    }

    pub(super) fn disturb(&self, from: Timestamp, until: Timestamp) {
        lock(&self.disturbances).push((from, until));
    }

    /// An API server that is starting refuses everything until it has read its RBAC rules.
    pub(super) fn excusing_refusals(&self, start: impl FnOnce() -> Result<()>) -> Result<()> {
        let namespaces: Vec<_> = self.fleet.scenes.iter().map(|scene| scene.namespace().to_owned()).collect();
        let earlier = self.cluster.recorder.refusals(&namespaces)?;
        start()?;
        let refusals = self.cluster.recorder.refusals(&namespaces)?.into_iter();
        lock(&self.excused_refusals).extend(refusals.filter(|refusal| !earlier.contains(refusal)));
        Ok(())
    }

    /// An epoch that is `lead` above both `epoch` and the last one forged.
    pub(super) fn raise_forged_epoch(&self, epoch: u64, lead: u64) -> u64 {
        let mut forged = lock(&self.forged_epoch);
        *forged = epoch.max(*forged) + lead;
        *forged
    }

    fn conclude(&self, outcome: Result<()>) -> Result<Tally> {
        let outcome = outcome.and_then(|()| self.fleet.finish()).and_then(|()| self.settle());
        let (end, mut tally) = (Timestamp::now(), lock(&self.tally).clone());
        tally.time = self.started.elapsed();
        let mut disturbances = lock(&self.disturbances).clone();
        tally.disturbed = covered(disturbances.clone());
        disturbances.extend(self.cluster.recorder.stalls(self.lag / WRITES_PER_LAG)?);
        tally.stalled = covered(disturbances.clone()) - tally.disturbed;
        tally.releases = self.fleet.arrivals(&[Move::Promote, Move::PromoteFull], self.started);
        tally.aborts = self.fleet.arrivals(&[Move::Abort], self.started);
        tally.scalings = self.fleet.arrivals(&[Move::Scale], self.started);

        let mut failures = Vec::new();
        for scene in &self.fleet.scenes {
            match self.judge(scene, &disturbances, end, outcome.is_ok()) {
                Ok(changes) => tally.changes += changes,
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        let hidden = failures.drain(SHOWN.min(failures.len())..).count();
        failures.extend((hidden > 0).then(|| format!("{hidden} more Rollouts broke a rule")));
        failures.extend(outcome.err().map(|error| format!("{error:#}")));
        if failures.is_empty() {
            return Ok(tally);
        }
        let window = |(from, until): &(Timestamp, Timestamp)| {
            format!("{} to {}", from.strftime("%T%.3f"), until.strftime("%T%.3f"))
        };
        let windows: Vec<_> = lock(&self.disturbances).iter().map(window).collect();
        Err(anyhow!("{}\n\nUnder a fault: {}\n\n{tally}", failures.join("\n\n"), windows.join(", ")))
    }

    fn settle(&self) -> Result<()> {
        thread::scope(|scope| {
            let waits: Vec<_> =
                self.fleet.scenes.iter().map(|scene| scope.spawn(|| scene.settle())).collect();
            waits.into_iter().try_for_each(joined)
        })
    }

    /// Returns how many changes it checked.
    fn judge(
        &self,
        scene: &Scene,
        disturbances: &[(Timestamp, Timestamp)],
        end: Timestamp,
        is_at_rest: bool,
    ) -> Result<usize> {
        let namespaces = [scene.namespace().to_owned()];
        let writes = self.cluster.recorder.writes(&namespaces)?;
        let mut checker = judge::replay_with_lag(&writes, scene.drain(), self.lag.try_into()?, disturbances)?;
        if is_at_rest { checker.at_rest(end) } else { checker.tick(end) }?;
        ensure_fences_only_rose(
            &writes,
            scene.view()?.rollout()["metadata"]["uid"].as_str().unwrap_or_default(),
        )?;
        let mut refusals = self.cluster.recorder.refusals(&namespaces)?;
        refusals.retain(|refusal| !lock(&self.excused_refusals).contains(refusal));
        ensure!(refusals.is_empty(), "writes of ours were refused:\n  {}", refusals.join("\n  "));
        Ok(writes.len())
    }
}

/// A stamp that falls is a deposed leader's write, or one on a deposed leader's word, over newer work.
fn ensure_fences_only_rose(writes: &[Write], rollout_uid: &str) -> Result<()> {
    let mut stamps = HashMap::new();
    for Write { at, by, kind, key, object, .. } in writes {
        let Some(json) = object else {
            stamps.remove(&(kind, key));
            continue;
        };
        let new = Stamp::read(Object::decode(*kind, json)?.meta(), rollout_uid);
        let old = stamps.insert((kind, key), new).unwrap_or_default();
        ensure!(
            !by.is_ours() || new.intent >= old.intent && new.writer >= old.writer,
            "at {at}, {by} lowered the fence of {kind} {key} from {old:?} to {new:?}"
        );
    }
    Ok(())
}

/// The time that lies in at least one of the spans.
fn covered(mut spans: Vec<(Timestamp, Timestamp)>) -> Duration {
    spans.sort_unstable();
    let (mut total, mut reached) = (Duration::ZERO, Timestamp::MIN);
    for (from, until) in spans {
        total += Duration::try_from(until.duration_since(from.max(reached))).unwrap_or_default();
        reached = reached.max(until);
    }
    total
}

pub(super) fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sluice_resources::{Key, Kind, keys};
    use sluice_rules::Writer;

    use super::*;

    #[test]
    fn overlapping_disturbances_count_once() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let spans = [(20, 21), (0, 10), (2, 3), (8, 12)].map(|(from, until)| (at(from), at(until)));
        assert_eq!(covered(spans.to_vec()), Duration::from_secs(13));
    }

    #[test]
    fn only_a_person_may_lower_a_fence() {
        let write = |by, stamp: &str| {
            let annotations = json!({[keys::FENCE_PREFIX, "uid"].concat(): stamp});
            let object = json!({"metadata": {"namespace": "a", "name": "web", "annotations": annotations}});
            Write::new(by, Kind::Service, Key::new("a", "web"), object)
        };
        let cases = [
            (Writer::Router, "5.2/7.2", true),
            (Writer::Router, "4.9/7.2", false),
            (Writer::Router, "5.2/6.9", false),
            (Writer::Other, "1.1/1.1", true),
        ];
        for (by, stamp, passes) in cases {
            let writes = [write(Writer::Router, "5.1/7.1"), write(by, stamp)];
            assert_eq!(ensure_fences_only_rose(&writes, "uid").is_ok(), passes, "{by} {stamp}");
        }
    }
}
