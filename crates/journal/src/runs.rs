//! What events and the record say of an AnalysisRun's results.

use sluice_protocol::events::{AnalysisRef, MetricRef};
use sluice_resources::{
    AnalysisPhase, AnalysisRun, CurrentRun, MetricResult,
    history::{Evidence, one_line},
};

/// Events wait in an annotation, so they have room for only this much of a run.
const MOST_METRICS: usize = 10;
const LONGEST_TEXT: usize = 100;

/// `ended` is the run, once it has its results.
pub fn summary(name: &str, ended: Option<&AnalysisRun>) -> AnalysisRef {
    let metrics = ended.iter().flat_map(|run| ranked(run).into_iter().map(|result| metric(run, result)));
    AnalysisRef { run: name.to_owned(), metrics: metrics.take(MOST_METRICS).collect() }
}

/// The measurement behind the verdict that status has on a run.
pub fn evidence(verdict: &CurrentRun, run: Option<&AnalysisRun>) -> Evidence {
    let result = run.and_then(|run| ranked(run).into_iter().next());
    let measurement = result.and_then(|result| {
        let measurements = &result.measurements;
        measurements.iter().rfind(|it| it.phase == result.phase).or(measurements.last())
    });
    let message = measurement.map_or(&verdict.message, |it| &it.message);
    Evidence {
        run: verdict.name.clone(),
        metric: result.and_then(|it| one_line(&it.name)).unwrap_or_default(),
        phase: verdict.status,
        value: measurement.and_then(|it| one_line(&it.value)),
        condition: run.zip(result).and_then(|(run, result)| condition(run, result)),
        message: one_line(message),
    }
}

/// The results, with those that did most to decide the run first.
fn ranked(run: &AnalysisRun) -> Vec<&MetricResult> {
    let mut results: Vec<_> = run.status.metric_results.iter().collect();
    results.sort_by_key(|result| (result.dry_run, !result.phase.is_bad(), result.phase != run.status.phase));
    results
}

fn metric(run: &AnalysisRun, result: &MetricResult) -> MetricRef {
    let short = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned();
    let value = result.measurements.iter().map(|it| &it.value).rfind(|value| !value.is_empty());
    MetricRef {
        name: short(&result.name),
        phase: run.status.shown_phase(result).to_string(),
        value: value.map(|value| short(value)),
        dry_run: result.dry_run,
        stopped: result.was_stopped(),
    }
}

/// With its arguments filled in. Those that come from Secrets are masked.
fn condition(run: &AnalysisRun, result: &MetricResult) -> Option<String> {
    let spec = run.spec.plan().ok()?.into_iter().find(|plan| plan.spec.name == result.name)?.spec;
    let mut conditions =
        [("successCondition", spec.success_condition), ("failureCondition", spec.failure_condition)];
    if result.phase == AnalysisPhase::Failed {
        conditions.reverse();
    }
    let (field, text) = conditions.into_iter().find(|(_, text)| !text.is_empty())?;
    one_line(&format!("{field}: {text}"))
}
