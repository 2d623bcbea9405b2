//! What events say of an AnalysisRun's results.

use sluice_protocol::events::{AnalysisRef, MetricRef};
use sluice_resources::{AnalysisRun, MetricResult};

/// Events wait in an annotation, so they have room for only this much of a run.
const MOST_METRICS: usize = 10;
const LONGEST_TEXT: usize = 100;

/// `ended` is the run, once it has its results.
pub fn summary(name: &str, ended: Option<&AnalysisRun>) -> AnalysisRef {
    let mut results: Vec<_> = ended.iter().flat_map(|run| &run.status.metric_results).collect();
    results.sort_by_key(|result| (result.dry_run, !result.phase.is_bad()));
    AnalysisRef {
        run: name.to_owned(),
        metrics: results.into_iter().take(MOST_METRICS).map(metric).collect(),
    }
}

fn metric(result: &MetricResult) -> MetricRef {
    let short = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].to_owned();
    let value = result.measurements.iter().map(|it| &it.value).rfind(|value| !value.is_empty());
    MetricRef {
        name: short(&result.name),
        phase: result.phase.to_string(),
        value: value.map(|value| short(value)),
        dry_run: result.dry_run,
    }
}
