//! An empty result counts, for or against a revision, only once that revision can have produced data.
//! A background run's first success counts only if it began once the revision served.

use jiff::{SignedDuration, Timestamp};
use sluice_resources::{AnalysisRun, Gate, MetricResult, Object, keys};

use super::{Verdict, attempt_until, require};
use crate::{Writer, case::Case, references::Side, run::Run};

const WARM_UP: SignedDuration = SignedDuration::from_mins(2);

/// Our write to a run, if it counts an empty result or a first success.
pub fn write(case: &Case, run: &Run, old: Option<&Object>, new: Option<&Object>) -> Verdict {
    let (Some(Object::AnalysisRun(old)), Some(Object::AnalysisRun(new))) = (old, new) else { return Ok(()) };
    let is_in_use = case.is_live() && case.state().stepping() && case.state().names(run);
    if !is_in_use || run.findings[0].by != Writer::Orchestrator {
        return Ok(());
    }
    if counts_an_empty_result(old, new) {
        let warm_up = new.metadata.annotation(keys::WARM_UP).and_then(|text| text.parse().ok());
        has_served(case, run, "an empty result", warm_up.unwrap_or(WARM_UP))?;
    }
    match first_success_took(old, new).filter(|_| run.gate == Some(Gate::Background)) {
        Some(took) => has_served(case, run, "a success", took),
        None => Ok(()),
    }
}

/// Whether the revision has served for `warm_up`, which it must have for `what` to count.
fn has_served(case: &Case, run: &Run, what: &str, warm_up: SignedDuration) -> Verdict {
    let is_old = |from: Timestamp| case.may_have_reached(from, warm_up);
    let attempt = &case.release.states[attempt_until(case, run.created_in)];
    let began = case.clock.horizon(attempt[0].from);
    let pods = |since| {
        run.hash
            .as_deref()
            .and_then(|hash| case.release.set(hash))
            .map_or(&[][..], |set| set.pods.since(since))
    };

    let is_background = run.gate == Some(Gate::Background);
    let at_start = pods(case.clock.horizon(run.created_at));
    // A gate that starts before the revision has pods measures something else. No pod will start while it runs, so a
    // warm-up would never end.
    if !is_background && at_start.iter().any(|it| it.available == 0 && it.from <= run.created_at) {
        return Ok(());
    }
    // The same holds for a Rollout with no replicas.
    if is_background && case.release.states.ever_since(began, |state| state.replicas() == 0) {
        return Ok(());
    }
    require!(
        pods(began).iter().any(|it| it.available > 0 && is_old(it.from)),
        "AnalysisRun {} counted {what} before its revision had had a pod for {warm_up:#}",
        run.key
    );

    let mut services = case.release.references.iter().flat_map(|references| {
        references.weighted.iter().map(move |named| (named.0, case.present(references, named)))
    });
    let has_had_weight = services.any(|(id, mix)| {
        let mut versions = case.world.routing[id].versions.since(began).iter().filter(|it| is_old(it.from));
        versions.any(|it| mix.with(id, it.as_deref()).splits().any(|split| split.canary > 0))
    });
    let is_routed = case.release.states.throughout(attempt[0].from, |state| state.routed().is_some());
    // The revision also has traffic after a failover from a stable with no pod.
    let stable_side = case.pointer(Side::Stable).zip(run.hash.as_deref());
    let has_stood_in = stable_side.is_some_and(|(pointer, hash)| case.pointed_at(pointer, hash, began));
    require!(
        has_had_weight || has_stood_in || !is_background || !is_routed,
        "AnalysisRun {} counted {what} before its revision had had traffic for {warm_up:#}",
        run.key
    );
    Ok(())
}

fn counts_an_empty_result(old: &AnalysisRun, new: &AnalysisRun) -> bool {
    let counted = |result: &MetricResult| u64::from(result.count) + u64::from(result.error);
    new.status.metric_results.iter().any(|result| {
        counted(result) > old.status.result(&result.name).map_or(0, counted)
            && result.measurements.last().is_some_and(|it| ["[]", "[NaN]", "NaN"].contains(&&*it.value))
    })
}

/// How long the measurement took, if the write counts a metric's first success.
fn first_success_took(old: &AnalysisRun, new: &AnalysisRun) -> Option<SignedDuration> {
    let is_first = |result: &&MetricResult| {
        result.successful > 0 && old.status.result(&result.name).is_none_or(|it| it.successful == 0)
    };
    let took = |result: &MetricResult| {
        let last = result.measurements.last()?;
        Some(last.finished_at?.duration_since(last.started_at?))
    };
    new.status.metric_results.iter().filter(is_first).map(|it| took(it).unwrap_or_default()).max()
}
