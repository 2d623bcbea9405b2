//! Background analysis must be measuring for a step to pass, and must have measured for a promotion.

use jiff::SignedDuration;
use sluice_resources::{AnalysisPhase, Gate};

use super::{Attempt, Verdict, promotion, require, runs_of};
use crate::{Writer, case::Case, release::State, run::Run};

/// How long a run may wait to be picked up.
const PICK_UP: SignedDuration = SignedDuration::from_secs(11);

/// How long a measurement may be late.
const GRACE: SignedDuration = SignedDuration::from_secs(60);

/// The most that a fault can delay a write. This rule cannot use the horizon, which would excuse every step during an
/// outage of the analysis service, just when the rule matters. A stale cache only makes a run look more overdue, so a
/// delayed write is the only excuse.
const LATE_WRITE: SignedDuration = SignedDuration::from_secs(20);

/// `old` is the state that our write has replaced.
pub fn write(case: &Case, old: &State, attempt: Attempt) -> Verdict {
    let new = case.state();
    let Some(analysis) = old.spec.analysis_at(Gate::Background) else { return Ok(()) };
    let mut runs = runs_of(case, attempt).filter(|run| run.gate == Some(Gate::Background));
    if new.stable != old.stable && new.promoted() {
        // The user has asked that a rollback within the window skip analysis.
        require!(
            promotion::is_within_window(case, old) || runs.any(|run| run.was_ever(|it| it.is_measured)),
            "the revision was promoted, but a metric of its background analysis has never succeeded"
        );
    } else if new.index > old.index && old.index >= analysis.starting_step() as usize {
        require!(
            runs.any(|run| !is_overdue(case, run)),
            "step {} was left, but this attempt's background run is missing or overdue",
            old.index
        );
    }
    Ok(())
}

fn is_overdue(case: &Case, run: &Run) -> bool {
    let heard = run.findings.iter().rfind(|it| it.by != Writer::Orchestrator && it.is_some());
    if heard.is_some_and(|it| it.value.is_some_and(|finding| finding.awaits_serving)) {
        return false;
    }
    let (since, silence) = match heard.and_then(|it| Some((it.from, it.value?.phase))) {
        None | Some((_, AnalysisPhase::Pending)) => (run.created_at, Some(PICK_UP)),
        Some((at, phase)) => {
            (at, run.longest_gap.filter(|_| !phase.is_final()).map(|gap| gap.saturating_add(GRACE)))
        }
    };
    let limits = case.clock.limits;
    let late =
        if case.clock.was_disturbed(case.horizon, case.now) { LATE_WRITE } else { SignedDuration::ZERO };
    silence.is_some_and(|silence| case.now.duration_since(since) - limits.lag - limits.slack - late > silence)
}
