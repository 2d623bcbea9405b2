//! What a run's end does to its release.

use jiff::Timestamp;
use sluice_resources::{
    Analysis, AnalysisPhase, AnalysisRun, CurrentRun, Gate, MetricPlan, PauseCondition, RolloutStatus,
};

use super::{GateInputs, Slot, slots};
use crate::{attempt, status};

pub const INCONCLUSIVE: &str = "InconclusiveAnalysisRun";

const UNPROVEN: &str = "a metric has no successful measurement; \
                        let the run finish, and keep failureLimit and inconclusiveLimit below count";

const ENDLESS: &str = "a metric runs indefinitely; see that the argument for its count has a value above 0";

/// A run's message may quote a provider, and goes into conditions and events.
const LONGEST_MESSAGE: usize = 1000;

/// Whether the gate that the release has come to lets it by. `analysis` is the gate's block in the spec.
pub fn has_passed(status: &RolloutStatus, gate: Gate, analysis: Option<&Analysis>) -> bool {
    status.promote_full
        || analysis.is_none_or(|it| it.templates.is_empty())
        || Slot::of(gate).get(status).is_some_and(|run| run.status == AnalysisPhase::Successful)
}

/// Whether an inconclusive run holds the release, as `spec.paused` would.
pub fn is_halted(status: &RolloutStatus) -> bool {
    status.pause_conditions.iter().any(|pause| pause.reason == INCONCLUSIVE)
}

/// A run as its gate counts it.
pub fn of(run: &AnalysisRun, plans: &[MetricPlan], slot: Slot) -> CurrentRun {
    // A count that comes from a field of the Rollout is known only once the run exists.
    let is_endless = slot != Slot::Background && plans.iter().any(|plan| plan.limits.count.is_none());
    let (status, message) = match run.status.phase {
        // A run also calls itself successful if it is stopped early, or its limits tolerate every measurement.
        AnalysisPhase::Successful if unproven_metric(run).is_some() => {
            (AnalysisPhase::Inconclusive, UNPROVEN)
        }
        phase if is_endless && !phase.is_final() => (AnalysisPhase::Error, ENDLESS),
        phase => (phase, run.status.message.as_str()),
    };
    let message = message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned();
    CurrentRun { name: run.metadata.key.name.to_string(), status, message }
}

/// The first metric that decides something and has no successful measurement. Results are in the metrics' order.
pub fn unproven_metric(run: &AnalysisRun) -> Option<&str> {
    let results = &run.status.metric_results;
    let unproven = results.iter().find(|it| !it.dry_run && it.successful == 0).map(|it| it.name.as_str());
    unproven.or_else(|| run.spec.metrics.get(results.len()).map(|metric| metric.name()))
}

pub fn enforce(status: &mut RolloutStatus, inputs: &GateInputs<'_>) {
    let now = Timestamp::from_second(inputs.now.as_second()).unwrap_or(inputs.now);
    let mut runs = Slot::ALL.into_iter().filter_map(|slot| Some((slot, slot.get(status)?)));
    let failed = runs.find(|(_, run)| matches!(run.status, AnalysisPhase::Failed | AnalysisPhase::Error));
    let is_inconclusive = slots::is_inconclusive(status);
    if let Some((slot, CurrentRun { message, .. })) = failed {
        let cause = format!("{}{}{message}", slot.failure(), if message.is_empty() { "" } else { ": " });
        status::abort(status, inputs.revision, &cause, now);
        attempt::follow_abort(status, now);
    } else if is_inconclusive && !is_halted(status) {
        status.pause_conditions.push(PauseCondition { reason: INCONCLUSIVE.to_owned(), start_time: now });
        status.controller_pause = true;
    } else if !is_inconclusive && is_halted(status) {
        // The gate has been skipped, or taken out of the spec.
        status.pause_conditions.retain(|pause| pause.reason != INCONCLUSIVE);
        status.controller_pause = !status.pause_conditions.is_empty();
    }
}
