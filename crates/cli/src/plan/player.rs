//! One run of a release, with a person who promotes it whenever it waits for one.

use jiff::SignedDuration;
use serde_json::json;
use sluice_client::{Snapshot, View};
use sluice_controller::KubeEvent;
use sluice_resources::{Object, PodHash, Rollout, keys};
use sluice_sim::Rehearsal;

use super::{Cast, Stage};

/// Far more than the longest release takes.
const MOST_MOVES: usize = 200_000;

pub struct Player {
    rehearsal: Rehearsal,
    /// The revision that is being replaced.
    old: Option<PodHash>,
    /// Changes to objects so far. The same number leads to the same state.
    pub moves: usize,
    /// Time that the release would not have to take.
    uncounted: SignedDuration,
    /// When it last changed by itself.
    last_move: SignedDuration,
    /// The least time at which each metric of the background analysis can have succeeded.
    first_success: Option<SignedDuration>,
}

/// Both revisions' pods.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub old: u32,
    pub new: u32,
}

impl Sizes {
    pub fn total(self) -> u32 {
        self.old.saturating_add(self.new)
    }
}

/// Runs a first deploy. An error is the controller's reason to refuse the Rollout.
pub fn install(rehearsal: &mut Rehearsal, cast: &Cast<'_>) -> Result<(), String> {
    rehearsal.apply(&cast.earlier())?;
    for _ in 0..MOST_MOVES {
        if !rehearsal.advance()? {
            break;
        }
    }
    rehearsal.rollout().and_then(refusal).map_or(Ok(()), Err)
}

fn refusal(rollout: &Rollout) -> Option<String> {
    let message = &rollout.status.condition("InvalidSpec")?.message;
    Some(message.split_once("is invalid: ").map_or(message.as_str(), |(_, problem)| problem).to_owned())
}

impl Player {
    /// Deploys the cast over an earlier revision of itself.
    pub fn start(cast: &Cast<'_>, drain: SignedDuration) -> Result<Self, String> {
        let mut rehearsal = Rehearsal::new(drain);
        install(&mut rehearsal, cast)?;
        let old = rehearsal.rollout().and_then(|rollout| rollout.status.stable_rs.clone());
        rehearsal.take_warnings();
        rehearsal.apply(&cast.objects)?;
        let now = rehearsal.clock();
        Ok(Self { rehearsal, old, moves: 0, uncounted: now, last_move: now, first_success: None })
    }

    /// False once the release is at rest.
    pub fn advance(&mut self) -> Result<bool, String> {
        let was_paused = self.is_paused();
        if self.moves >= MOST_MOVES || !self.rehearsal.advance()? {
            return Ok(false);
        }
        (self.moves, self.last_move) = (self.moves + 1, self.rehearsal.clock());
        if was_paused && !self.is_paused() {
            // The controller adds a second to a timed pause, of which real clocks have used some or all.
            self.uncounted += SignedDuration::from_secs(1);
        }
        self.count_the_wait_for_background_analysis();
        Ok(true)
    }

    /// The time that pauses are not charged for, an `initialDelay` takes all the same.
    fn count_the_wait_for_background_analysis(&mut self) {
        let Some(run) = self.objects().find_map(|object| match object {
            Object::AnalysisRun(run) if run.metadata.labels.get(keys::RUN_TYPE)? == "Background" => Some(run),
            _ => None,
        }) else {
            return;
        };
        let has_succeeded = run.status.metric_results.iter().all(|it| it.dry_run || it.successful > 0);
        let first_success = self.first_success.unwrap_or_else(|| {
            let plans = run.spec.plan().unwrap_or_default();
            let delay = plans.iter().filter(|it| !it.dry_run).map(|it| it.limits.initial_delay).max();
            self.elapsed().saturating_add(delay.unwrap_or_default())
        });
        if self.first_success.replace(first_success).is_some()
            && has_succeeded
            && self.stage() >= Some(Stage::Promotion)
        {
            self.uncounted = self.uncounted.min(self.last_move - first_success);
        }
    }

    /// `since` is when the pause began: how long a person takes is not ours to say.
    pub fn promote(&mut self, since: SignedDuration) {
        self.rehearsal.promote();
        self.last_move = self.rehearsal.clock();
        (self.moves, self.uncounted) = (self.moves + 1, self.last_move - since);
    }

    pub fn abort(&mut self) {
        self.rehearsal.abort();
    }

    pub fn is_paused(&self) -> bool {
        self.rehearsal.rollout().is_some_and(|rollout| !rollout.status.pause_conditions.is_empty())
    }

    pub fn clock(&self) -> SignedDuration {
        self.rehearsal.clock()
    }

    /// The least time in which the release can have come this far.
    pub fn elapsed(&self) -> SignedDuration {
        self.last_move - self.uncounted
    }

    /// `None` until the controller has seen the new revision.
    pub fn stage(&self) -> Option<Stage> {
        self.rehearsal.rollout().filter(|it| it.status.current_pod_hash != self.old).map(Stage::of)
    }

    /// Why a release that is at rest has not ended.
    pub fn obstacle(&self) -> String {
        let said = |it: &Rollout| {
            refusal(it)
                .unwrap_or_else(|| format!("spec.strategy: the release would not end: {}", it.status.message))
        };
        self.rehearsal.rollout().map(said).unwrap_or_default()
    }

    pub fn sizes(&self) -> Sizes {
        let mut sizes = Sizes::default();
        for object in self.objects() {
            match object {
                Object::ReplicaSet(set) if set.hash().is_none() => {}
                Object::ReplicaSet(set) if set.hash() == self.old.as_deref() => sizes.old = set.spec.replicas,
                Object::ReplicaSet(set) => sizes.new = set.spec.replicas,
                _ => {}
            }
        }
        sizes
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.rehearsal.objects().map(|object| &**object)
    }

    /// What `sluice get` would show.
    pub fn view(&self) -> Option<View> {
        let objects = self.objects().filter(|it| !matches!(it, Object::Rollout(_))).map(|object| {
            let mut json = json!(object);
            json["kind"] = object.kind().to_string().into();
            json
        });
        Some(Snapshot::new(self.rehearsal.rollout()?.clone(), objects).view())
    }

    pub fn take_warnings(&mut self) -> Vec<KubeEvent> {
        self.rehearsal.take_warnings()
    }
}
