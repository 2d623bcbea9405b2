//! The events about a release's AnalysisRuns.

use sluice_protocol::events::{AnalysisRef, EventKind, MetricRef};
use sluice_resources::{AnalysisPhase, MetricResult};

use super::changes::{Change, Changes};
use crate::analysis::Slot;

/// Events wait in an annotation, so they tell only so much of a run.
const MOST_METRICS: usize = 10;
const LONGEST_TEXT: usize = 100;

impl Changes<'_> {
    pub(super) fn runs(&self) -> impl Iterator<Item = Change> {
        let news = self.after.runs.iter().filter(|(slot, run)| self.before.runs.get(slot) != Some(run));
        news.filter_map(|(slot, (name, phase))| self.run(*slot, name, *phase))
    }

    fn run(&self, slot: Slot, name: &str, phase: AnalysisPhase) -> Option<Change> {
        let (kind, what) = match phase {
            AnalysisPhase::Pending => return None,
            AnalysisPhase::Running => (EventKind::AnalysisRunning, "has started"),
            AnalysisPhase::Successful => (EventKind::AnalysisSuccessful, "has succeeded"),
            AnalysisPhase::Inconclusive => (EventKind::AnalysisInconclusive, "is inconclusive"),
            AnalysisPhase::Error => (EventKind::AnalysisError, "could not measure"),
            AnalysisPhase::Failed => (EventKind::AnalysisFailed, "has failed"),
        };
        let rollout = self.view.rollout;
        let why = slot.get(&rollout.status).map_or("", |run| &run.message);
        let message = format!("AnalysisRun {name} {what}{}{why}", if why.is_empty() { "" } else { ": " });
        let mut change = self.change(kind, slot.name(), message);
        // The write that records a verdict is also the one that acts on it.
        if phase.is_final() && self.start.is_none() {
            change.details.step.clone_from(&self.before.step);
        }
        let run = self.view.store.run(&rollout.metadata.key.sibling(name)).filter(|_| phase.is_final());
        let mut results: Vec<_> = run.iter().flat_map(|run| &run.status.metric_results).collect();
        results.sort_by_key(|result| (result.dry_run, !result.phase.is_bad()));
        let metrics = results.into_iter().take(MOST_METRICS).map(metric).collect();
        change.details.analysis = Some(AnalysisRef { run: name.to_owned(), metrics });
        Some(change)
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
