//! An AnalysisRun, in short.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_resources::{AnalysisPhase, AnalysisRun, MetricResult, Rollout, keys};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub name: String,
    /// `Step`, `Background`, `PrePromotion` or `PostPromotion`.
    pub purpose: String,
    /// The release goes by this run now.
    pub current: bool,
    pub phase: AnalysisPhase,
    pub message: String,
    pub created: Timestamp,
    pub metrics: Vec<MetricView>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricView {
    pub name: String,
    pub phase: AnalysisPhase,
    pub dry_run: bool,
    /// Numbers of measurements.
    pub successful: u32,
    pub failed: u32,
    pub inconclusive: u32,
    pub errors: u32,
    /// How many it takes. `None` is endless.
    pub count: Option<u32>,
    pub last_phase: Option<AnalysisPhase>,
    pub last_value: String,
    pub last_message: String,
    /// The Job of the last measurement.
    pub job: Option<String>,
}

impl RunView {
    /// `None` for a run of another revision.
    pub(super) fn of(json: &Value, hash: &str, rollout: &Rollout) -> Option<Self> {
        let run = AnalysisRun::deserialize(json).ok()?;
        let meta = &run.metadata;
        meta.labels.get(keys::POD_HASH).filter(|label| *label == hash)?;

        let (canary, blue_green) = (&rollout.status.canary, rollout.status.blue_green.as_ref());
        let in_use = [
            canary.current_step_analysis_run_status.as_ref(),
            canary.current_background_analysis_run_status.as_ref(),
            blue_green.and_then(|it| it.pre_promotion_analysis_run_status.as_ref()),
            blue_green.and_then(|it| it.post_promotion_analysis_run_status.as_ref()),
        ];
        let plans = run.spec.plan().unwrap_or_default();
        let metrics = run.spec.metrics.iter().enumerate().map(|(index, metric)| {
            let plan = plans.get(index);
            let name = plan.map_or(metric.name(), |plan| &plan.spec.name);
            let unmeasured = MetricResult { name: name.to_owned(), ..MetricResult::default() };
            MetricView::of(
                run.status.result(name).unwrap_or(&unmeasured),
                plan.and_then(|it| it.limits.count),
            )
        });
        Some(Self {
            name: meta.key.name.to_string(),
            purpose: meta.labels.get(keys::RUN_TYPE).cloned().unwrap_or_default(),
            current: in_use.into_iter().flatten().any(|it| *it.name == *meta.key.name),
            phase: run.status.phase,
            message: run.status.message.clone(),
            created: meta.creation_timestamp,
            metrics: metrics.collect(),
        })
    }
}

impl MetricView {
    fn of(result: &MetricResult, count: Option<u32>) -> Self {
        let last = result.measurements.last();
        Self {
            name: result.name.clone(),
            phase: result.phase,
            dry_run: result.dry_run,
            successful: result.successful,
            failed: result.failed,
            inconclusive: result.inconclusive,
            errors: result.error,
            count,
            last_phase: last.map(|it| it.phase),
            last_value: last.map(|it| it.value.clone()).unwrap_or_default(),
            last_message: last.map(|it| it.message.clone()).unwrap_or_default(),
            job: last.and_then(|it| it.metadata.get("job-name").cloned()),
        }
    }

    /// Such as `2 of 5 measured, 1 failed; last 0.93`.
    pub fn tally(&self) -> String {
        let measured = self.successful.saturating_add(self.failed).saturating_add(self.inconclusive);
        let of = self.count.map(|count| format!(" of {count}")).unwrap_or_default();
        let mut text = format!("{measured}{of} measured");
        for (count, word) in
            [(self.failed, "failed"), (self.inconclusive, "inconclusive"), (self.errors, "in error")]
        {
            if count > 0 {
                text.push_str(&format!(", {count} {word}"));
            }
        }
        let last = [&self.last_value, &self.last_message].into_iter().filter(|it| !it.is_empty());
        match last.map(|it| shortened(it)).collect::<Vec<_>>().join(": ") {
            last if last.is_empty() => text,
            last => format!("{text}; last {last}"),
        }
    }
}

/// A web metric's value may be a whole document.
fn shortened(text: &str) -> String {
    text.char_indices().nth(200).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}...", &text[..cut]))
}
