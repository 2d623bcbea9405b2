//! What a release is waiting for while it is being measured.

use jiff::{SignedDuration, Timestamp};
use sluice_controller::earliest;
use sluice_resources::{AnalysisPhase, AnalysisRun, MetricPlan, Provider, RolloutStatus, RunSlot, Serving};

use super::{GateInputs, Gates};
use crate::wait::WaitingOn;

/// A run is picked up in milliseconds, or else when a standby has taken over.
const PICK_UP: SignedDuration = SignedDuration::from_secs(10);

/// How late a measurement may be, on top of its request's time-out.
const GRACE: SignedDuration = SignedDuration::from_secs(60);

pub struct Watch {
    /// A gate's run, which the release cannot go on without.
    pub gate: Option<WaitingOn>,
    /// A fault that holds nothing up yet: an overdue background run, or a refused write to a run.
    pub fault: Option<WaitingOn>,
    /// When a run will have been silent for too long.
    pub changes_at: Option<Timestamp>,
}

impl Gates {
    pub fn watch(&self, status: &RolloutStatus, inputs: &GateInputs<'_>) -> Watch {
        let mut watch = Watch { gate: self.held.clone(), fault: self.refusal.clone(), changes_at: None };
        for (slot, named) in status.runs().filter(|(_, run)| !run.status.is_final()) {
            let key = inputs.key(&named.name);
            let run = inputs.store.run(&key);
            let due = run.and_then(|run| self.due(slot, run));
            let overdue = run.and_then(|run| self.overdue(slot, run, inputs));
            watch.changes_at = earliest([watch.changes_at, due.filter(|due| *due > inputs.now)]);
            if slot == RunSlot::Background {
                watch.fault = overdue.or(watch.fault);
            } else {
                let refusal = self.refusal.clone().filter(|_| run.is_none());
                watch.gate = overdue.or(refusal).or(Some(WaitingOn::Analysis(key)));
            }
        }
        watch
    }

    /// The wait for a run that is overdue.
    pub(super) fn overdue(
        &self,
        slot: RunSlot,
        run: &AnalysisRun,
        inputs: &GateInputs<'_>,
    ) -> Option<WaitingOn> {
        self.due(slot, run).filter(|due| inputs.now >= *due).map(|_| WaitingOn::AnalysisSilent {
            run: run.metadata.key.clone(),
            has_begun: run.status.phase != AnalysisPhase::Pending,
        })
    }

    /// When sluice-analysis must have written to the run again.
    fn due(&self, slot: RunSlot, run: &AnalysisRun) -> Option<Timestamp> {
        if run.status.phase == AnalysisPhase::Pending {
            // Its creation is stored in whole seconds.
            return run.metadata.creation_timestamp.checked_add(PICK_UP + SignedDuration::from_secs(1)).ok();
        }
        let (_, plans) = self.plans.get(&slot)?;
        earliest(plans.iter().map(|plan| next_measurement(run, plan)))
    }
}

fn next_measurement(run: &AnalysisRun, plan: &MetricPlan) -> Option<Timestamp> {
    let result = run.status.result(&plan.spec.name);
    if result.is_some_and(|result| result.phase.is_final()) {
        return None;
    }
    let (from, wait) = match (result.and_then(|result| result.measurements.last()), &plan.spec.provider) {
        (None, _) => (run.status.started_at?, plan.limits.initial_delay),
        // After a Job that came too early to count, the next may wait until the revision serves.
        (Some(last), Provider::Job(_)) if last.phase == AnalysisPhase::Pending => {
            let wait = plan.limits.interval.unwrap_or_default();
            match run.serving() {
                Some(Serving::NotYet) if plan.limits.count.is_some() => return None,
                Some(Serving::Since(since)) => (since.max(last.finished_at?), wait),
                _ => (last.finished_at?, wait),
            }
        }
        (Some(last), _) if last.finished_at.is_some() => {
            (last.finished_at?, plan.limits.interval.unwrap_or_default())
        }
        // Without a deadline, a Job takes as long as it takes.
        (Some(last), Provider::Job(job)) => {
            (last.started_at?, SignedDuration::from_secs(job.spec["activeDeadlineSeconds"].as_i64()?))
        }
        (Some(last), _) => (last.started_at?, SignedDuration::ZERO),
    };
    let timeout = plan.spec.provider.spec().timeout().unwrap_or_default();
    from.checked_add(wait.checked_add(timeout)?.checked_add(GRACE)?).ok()
}
