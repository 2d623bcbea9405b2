//! What a release needs of the comparisons with stable in its background run.
//!
//! A comparison needs traffic on both sides, so it must pass before the last split of the traffic ends. A comparison
//! that cannot see the traffic protects nobody, so no step passes meanwhile.

use sluice_resources::{
    AnalysisPhase, AnalysisRun, COMPARISON_GAP, CurrentRun, Gate, JudgeMode, MetricResult, NO_SERIES,
    Rollout, RolloutStatus, Serving, keys,
};

use super::GateInputs;
use crate::wait::WaitingOn;

/// Whether the background run is there only to report.
pub fn only_observes(rollout: &Rollout) -> bool {
    rollout.judge_mode() == Some(JudgeMode::Observe) && rollout.spec.analysis_at(Gate::Background).is_none()
}

/// Whether the judge has been switched on or off, or given other options, since the background run began.
pub fn is_outdated(named: &CurrentRun, inputs: &GateInputs<'_>) -> bool {
    let stamp = inputs.rollout.judge_stamp();
    match inputs.store.run(&inputs.key(&named.name)) {
        // A run that has ended badly keeps its place, so that the release acts on it.
        _ if named.status.is_bad() => false,
        Some(run) => run.metadata.annotation(keys::JUDGE) != stamp.as_deref(),
        // It has been deleted, so nothing shows that it compared anything.
        None => named.status == AnalysisPhase::Successful && stamp.is_some(),
    }
}

/// Whether the move from `old` to `new` ends the last step that gives traffic to both sides.
pub fn ends_the_split(rollout: &Rollout, old: &RolloutStatus, new: &RolloutStatus) -> bool {
    let last = rollout.spec.canary().and_then(|canary| canary.last_split_step());
    last.is_some() && old.current_step_index <= last && last < new.current_step_index
}

/// The comparison that keeps the release from moving, if there is one.
pub fn blocker(run: &AnalysisRun, needs_pass: bool) -> Option<WaitingOn> {
    let key = || run.metadata.key.clone();
    if run.status.metric_results.is_empty() && run.spec.metrics.iter().any(|it| it.is_comparison()) {
        return Some(WaitingOn::Analysis(key()));
    }
    let deciding = || run.comparisons().filter(|it| !it.dry_run && !it.phase.is_final());
    let unproven = || deciding().find(|it| needs_pass && it.successful == 0);
    let result = deciding().find(|it| is_blind(it)).or_else(unproven)?;
    // Counts are left out, or every look would be a write to the Rollout.
    let last = result.measurements.last();
    let fault =
        last.filter(|it| it.phase == AnalysisPhase::Error || it.metadata.contains_key(COMPARISON_GAP));
    // Requests from before the canary lost its pods or its traffic may give a pass, which does not count.
    let is_idle = last.is_some() && run.serving() == Some(Serving::NotYet);
    let idle = || is_idle.then(|| "the canary has no pod with traffic".to_owned());
    Some(WaitingOn::Comparison {
        run: key(),
        metric: result.name.clone(),
        fault: fault.map(|it| it.message.clone()).or_else(idle),
    })
}

/// Until the first look, nothing says that it can see.
fn is_blind(result: &MetricResult) -> bool {
    result.measurements.last().map_or(result.successful == 0, |last| {
        last.phase == AnalysisPhase::Error
            || last.metadata.get(COMPARISON_GAP).is_some_and(|it| it == NO_SERIES)
    })
}

/// What a comparison that only reports would have done.
pub fn observed_abort(run: &AnalysisRun) -> Option<String> {
    let failed = run.comparisons().find(|it| it.dry_run && it.phase == AnalysisPhase::Failed)?;
    Some(format!("it only reports, and would have aborted: {}", failed.message))
}
