//! Plays a scenario, and judges where it ends.

use std::sync::Arc;

use sluice_resources::{Kind, Object, Phase};

use crate::{Act, Health, Hooks, Image, Scenario, WorkloadKind, clock::time, failure::Failure, world::World};

/// Longer than any deadline, delay or pause in a scenario, and than the wait for a stable that lacks pods.
const QUIET: i64 = 100_000;

/// Far more than the longest release takes: 300 replicas, one weight point at a time, there and back.
const MOST_EVENTS: u32 = 300_000;

pub struct Run {
    pub result: Result<(), Failure>,
    /// The changes that the checker has judged.
    pub changes: u64,
    /// One line for each change, if the history was requested.
    pub history: Vec<String>,
}

pub fn play(scenario: &Scenario, hooks: &mut dyn Hooks, keeps_history: bool) -> Run {
    let mut world = World::new(scenario, hooks);
    world.log = keeps_history.then(Vec::new);
    let last_incident = scenario.incidents.last().map_or(0, |(at, _)| *at);
    let result = world.play_to_the_end(last_incident);
    Run { result, changes: world.changes, history: world.log.unwrap_or_default() }
}

impl World<'_> {
    fn play_to_the_end(&mut self, last_incident: i64) -> Result<(), Failure> {
        self.install()?;
        self.publish()?;
        self.settle(last_incident)?;
        self.faults.cancel_pending_crashes();
        self.health.fill(Health::Good);
        // A release may be waiting for its first good measurement.
        if self.is_analysed() {
            self.settle(self.now)?;
        }
        // One promotion for each pause, one for `spec.paused`, and one for an inconclusive run. An experiment may need
        // two: one ends its pause, and one skips its next run.
        let experiments = self.spec.steps.iter().filter(|step| step["experiment"].is_object()).count();
        for _ in 0..self.spec.steps.len().max(1) + 2 + experiments {
            let is_paused =
                self.rollout().is_some_and(|it| it.spec.paused || !it.status.pause_conditions.is_empty());
            if !is_paused && self.current_experiment().is_none() {
                break;
            }
            self.act(&Act::Promote)?;
            self.publish()?;
            self.settle(self.now)?;
        }
        if self.has_nothing_to_compare() {
            self.act(&Act::PromoteFull)?;
            self.publish()?;
            self.settle(self.now)?;
        }
        self.stream.fault.take().map_or(Ok(()), |fault| Err(Failure::Stuck(fault)))?;
        self.judge_ending().map_err(|how| {
            let status = self.rollout().map(|it| format!("{:?} {:?}", it.status.phase, it.status.message));
            Failure::Stuck(format!("{how}; status is {}", status.unwrap_or_default()))
        })
    }

    /// Whether the release waits for a comparison while there are no pods, or one side has all the traffic, as after a
    /// skipped step.
    fn has_nothing_to_compare(&self) -> bool {
        let waiting = self.rollout().and_then(|it| it.status.condition("Waiting"));
        let is_empty = self.rollout().is_some_and(|it| it.spec.replicas() == 0);
        waiting.is_some_and(|it| it.reason == "AnalysisBlocked")
            && (is_empty || matches!(self.canary_weight(), 0 | 100))
    }

    /// Runs until there is no work left, or until nothing has changed for a long time.
    fn settle(&mut self, not_before: i64) -> Result<(), Failure> {
        for _ in 0..MOST_EVENTS {
            let quiet_from = self.last_change.max(not_before).max(self.faults.over_at);
            if self.next_event().is_none_or(|at| at > quiet_from + QUIET) {
                self.now = quiet_from + QUIET;
                return Ok(self.checker.at_rest(time(self.now))?);
            }
            self.step()?;
        }
        Err(Failure::Stuck("the services never come to rest".to_owned()))
    }

    fn judge_ending(&self) -> Result<(), &'static str> {
        let is_idle = self.next_event().is_none();
        let Some(rollout) = self.rollout() else {
            return if is_idle { Ok(()) } else { Err("there is work left for a Rollout that is gone") };
        };
        let (status, has_pods) = (&rollout.status, rollout.spec.replicas() > 0);
        let is_stable = |set: &&Arc<Object>| matches!(&***set, Object::ReplicaSet(set) if set.hash() == status.stable_rs.as_deref());
        let is_selected = |set: &Object| {
            let has_label = matches!(set, Object::ReplicaSet(set) if set.spec.template.metadata.labels.contains_key("tier"));
            has_label || !self.routing.relabelled
        };
        let sets = self.cluster.all(Kind::ReplicaSet);
        let stable_is_sound = !has_pods
            || sets.iter().find(is_stable).is_some_and(|set| self.cluster.is_sound(set) && is_selected(set));
        let newest_is_sound = !has_pods || self.cluster.images[self.spec.version] != Image::Broken;
        let waits_for = status.condition("Waiting").map(|condition| condition.reason.as_str());

        // With stable dead and an earlier canary serving, a third revision may not fit under the cap. Nor may a
        // restart's spare pod, next to an aborted canary that the user keeps for ever.
        let keeps_aborted = self.spec.strategy.get("abortScaleDownDelaySeconds").is_some_and(|it| *it == 0);
        let is_crowded = status.abort && keeps_aborted && rollout.pending_restart().is_some();
        let is_capped = (!stable_is_sound || is_crowded) && waits_for == Some("SurgeCap");
        let can_finish = !is_capped && if status.abort { stable_is_sound } else { newest_is_sound };
        if !can_finish {
            // A restart has no deadline, so it stays Progressing. Its wait counts the spare pods that have not come.
            let lacks_only_spares = waits_for == Some("Restarting")
                && !status.is_updating()
                && (rollout.spec.replicas()..status.replicas).contains(&status.available_replicas);
            let says_why = waits_for.is_some() && status.phase != Some(Phase::Progressing)
                || is_capped
                || lacks_only_spares;
            return if says_why || is_idle {
                Ok(())
            } else {
                Err("pods cannot start, and status does not say so")
            };
        }
        if !status.abort && status.phase != Some(Phase::Healthy) {
            return Err("a sound revision has not become Healthy");
        }
        if waits_for.is_some() || !is_idle {
            return Err("it has all it needs, and still waits or works");
        }
        let keeps_pods = |it: &Arc<Object>| matches!(&**it, Object::Deployment(it) if it.spec.replicas > 0);
        match (self.spec.workload_kind, self.cluster.all(Kind::Deployment).first().map(keeps_pods)) {
            (WorkloadKind::Never, Some(false)) => Err("the referenced Deployment has lost its pods"),
            (WorkloadKind::OnSuccess | WorkloadKind::Progressively, Some(true))
                if !status.abort && has_pods =>
            {
                Err("the referenced Deployment keeps its pods")
            }
            _ => Ok(()),
        }
    }
}
