//! What an AnalysisRun has found.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    AnalysisPhase, Pairs,
    wire::{is_zero, lenient},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RunStatus {
    #[serde(deserialize_with = "lenient")]
    pub phase: AnalysisPhase,
    #[serde(skip_serializing_if = "is_zero")]
    pub message: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_zero")]
    pub completed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_zero")]
    pub run_summary: RunSummary,
    #[serde(skip_serializing_if = "is_zero")]
    pub dry_run_summary: RunSummary,
    #[serde(skip_serializing_if = "is_zero")]
    pub metric_results: Vec<MetricResult>,
}

impl RunStatus {
    pub fn result(&self, metric: &str) -> Option<&MetricResult> {
        self.metric_results.iter().find(|result| result.name == metric)
    }

    /// The phase to show for a metric. It is a success only if it has succeeded at least once. If it was stopped,
    /// its run must also have ended well, which is how a background analysis normally ends.
    pub fn shown_phase(&self, result: &MetricResult) -> AnalysisPhase {
        let never_succeeded = result.phase == AnalysisPhase::Successful && result.successful == 0;
        let is_unproven = never_succeeded || (result.was_stopped() && self.phase.is_bad());
        if is_unproven { AnalysisPhase::Inconclusive } else { result.phase }
    }
}

/// Numbers of metrics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSummary {
    #[serde(skip_serializing_if = "is_zero")]
    pub count: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub successful: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub failed: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub inconclusive: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub error: u32,
}

/// The counters include measurements that status no longer retains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetricResult {
    pub name: String,
    #[serde(deserialize_with = "lenient")]
    pub phase: AnalysisPhase,
    #[serde(skip_serializing_if = "is_zero")]
    pub message: String,
    /// It does not include errors.
    #[serde(skip_serializing_if = "is_zero")]
    pub count: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub successful: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub failed: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub inconclusive: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub error: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub consecutive_error: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub consecutive_success: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub dry_run: bool,
    #[serde(skip_serializing_if = "is_zero")]
    pub metadata: Pairs,
    #[serde(skip_serializing_if = "is_zero")]
    pub measurements: Vec<Measurement>,
}

impl MetricResult {
    /// Whether its run ended before it had a verdict. As in Argo, its phase is then `Successful`, whatever it measured.
    pub fn was_stopped(&self) -> bool {
        self.phase == AnalysisPhase::Successful && self.message == "Metric Terminated"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Measurement {
    #[serde(deserialize_with = "lenient")]
    pub phase: AnalysisPhase,
    #[serde(skip_serializing_if = "is_zero")]
    pub message: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub started_at: Option<Timestamp>,
    /// `None` while it is in flight.
    #[serde(skip_serializing_if = "is_zero")]
    pub finished_at: Option<Timestamp>,
    /// When a running Job's pods are next looked at.
    #[serde(skip_serializing_if = "is_zero")]
    pub resume_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_zero")]
    pub value: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub metadata: Pairs,
}
