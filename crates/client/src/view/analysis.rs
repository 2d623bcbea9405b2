//! An AnalysisRun, in short.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_resources::{AnalysisPhase, AnalysisRun, MetricPlan, MetricResult, Rollout, keys};

use super::measurements::{MeasurementView, shortened, threshold};

const MOST_MEASUREMENTS: usize = 100;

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
    /// Such as `2 of 5 measured, 1 failed; last 0.93`.
    pub tally: String,
    pub success_condition: String,
    pub failure_condition: String,
    /// The numbers that those conditions compare the result with.
    pub thresholds: Vec<f64>,
    /// The latest that status keeps, oldest first.
    pub measurements: Vec<MeasurementView>,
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
            MetricView::of(run.status.result(name).unwrap_or(&unmeasured), plan)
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
    fn of(result: &MetricResult, plan: Option<&MetricPlan>) -> Self {
        let last = result.measurements.last();
        let conditions =
            plan.map(|it| [it.spec.success_condition.clone(), it.spec.failure_condition.clone()]);
        let [success_condition, failure_condition] = conditions.unwrap_or_default();
        let older = result.measurements.len().saturating_sub(MOST_MEASUREMENTS);
        let view = Self {
            name: result.name.clone(),
            phase: result.phase,
            dry_run: result.dry_run,
            successful: result.successful,
            failed: result.failed,
            inconclusive: result.inconclusive,
            errors: result.error,
            count: plan.and_then(|it| it.limits.count),
            last_phase: last.map(|it| it.phase),
            last_value: last.map(|it| it.value.clone()).unwrap_or_default(),
            last_message: last.map(|it| it.message.clone()).unwrap_or_default(),
            job: last.and_then(|it| it.metadata.get("job-name").cloned()),
            tally: String::new(),
            thresholds: [&success_condition, &failure_condition]
                .iter()
                .filter_map(|it| threshold(it))
                .collect(),
            success_condition,
            failure_condition,
            measurements: result.measurements.iter().skip(older).map(MeasurementView::of).collect(),
        };
        Self { tally: view.in_words(), ..view }
    }

    fn in_words(&self) -> String {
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
