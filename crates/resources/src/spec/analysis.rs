//! Where a Rollout asks for analysis: in a step, in the background, or around a promotion.
//!
//! The step hash is taken over this JSON, so the order of fields and what is omitted must stay as in Argo.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{PodMetadata, unsigned};
use crate::{
    Key, Kind,
    wire::{is_zero, lenient},
};

/// A point in a release where an analysis runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// Counts from 0.
    Step(u32),
    /// Runs alongside the steps, and can stop the release.
    Background,
    PrePromotion,
    PostPromotion,
}

impl Gate {
    /// The path of the gate's block in a Rollout.
    pub fn path(self) -> String {
        match self {
            Self::Step(index) => format!("spec.strategy.canary.steps[{index}].analysis"),
            Self::Background => "spec.strategy.canary.analysis".to_owned(),
            Self::PrePromotion => "spec.strategy.blueGreen.prePromotionAnalysis".to_owned(),
            Self::PostPromotion => "spec.strategy.blueGreen.postPromotionAnalysis".to_owned(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Analysis {
    #[serde(skip_serializing_if = "is_zero")]
    pub templates: Vec<TemplateRef>,
    #[serde(skip_serializing_if = "is_zero")]
    pub args: Vec<CallerArg>,
    #[serde(skip_serializing_if = "is_zero")]
    pub dry_run: Vec<DryRun>,
    #[serde(skip_serializing_if = "is_zero")]
    pub measurement_retention: Vec<Retention>,
    #[serde(skip_serializing_if = "is_zero")]
    pub analysis_run_metadata: Option<PodMetadata>,
    /// Valid in background analysis only.
    #[serde(skip_serializing)]
    pub starting_step: Option<i32>,
}

impl Analysis {
    /// Counts from 0.
    pub fn starting_step(&self) -> u32 {
        unsigned(self.starting_step).unwrap_or(0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct TemplateRef {
    pub template_name: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub cluster_scope: Option<bool>,
}

impl TemplateRef {
    /// The template, for a Rollout in `namespace`.
    pub fn target(&self, namespace: &str) -> (Kind, Key) {
        match self.cluster_scope {
            Some(true) => (Kind::ClusterAnalysisTemplate, Key::new("", &self.template_name)),
            _ => (Kind::AnalysisTemplate, Key::new(namespace, &self.template_name)),
        }
    }
}

/// An argument as a Rollout passes it. It becomes a plain value when the run is created.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct CallerArg {
    pub name: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub value: String,
    #[serde(skip_serializing_if = "is_zero")]
    pub value_from: Option<CallerArgSource>,
}

impl CallerArg {
    pub fn field_path(&self) -> Option<&str> {
        Some(&self.value_from.as_ref()?.field_ref.as_ref()?.field_path)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct CallerArgSource {
    #[serde(skip_serializing_if = "is_zero")]
    pub pod_template_hash_value: Option<HashOf>,
    #[serde(skip_serializing_if = "is_zero")]
    pub field_ref: Option<FieldRef>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HashOf {
    Stable,
    Latest,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct FieldRef {
    pub field_path: String,
}

/// Metrics that are measured but do not affect the run's result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct DryRun {
    /// A regular expression, not anchored.
    pub metric_name: String,
}

/// How many measurements of some metrics a run keeps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Retention {
    /// A regular expression, not anchored.
    pub metric_name: String,
    pub limit: i32,
}

/// The phase of a run, a metric or a measurement. The final phases are ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum AnalysisPhase {
    #[default]
    Pending,
    Running,
    Successful,
    Inconclusive,
    Error,
    Failed,
}

impl AnalysisPhase {
    pub const ALL: [Self; 6] =
        [Self::Pending, Self::Running, Self::Successful, Self::Inconclusive, Self::Error, Self::Failed];

    /// Final, and not a success.
    pub fn is_bad(self) -> bool {
        self > Self::Successful
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

impl fmt::Display for AnalysisPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// In a Rollout's status: the run that decides a gate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CurrentRun {
    pub name: String,
    #[serde(default, deserialize_with = "lenient")]
    pub status: AnalysisPhase,
    #[serde(default, deserialize_with = "lenient", skip_serializing_if = "is_zero")]
    pub message: String,
}
