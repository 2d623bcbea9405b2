//! Questions to the world outside the store, as data. Unlike requests, any number may be under way at once.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use sluice_resources::{PrometheusMetric, SecretKeyRef, WebMetric};

#[derive(Clone)]
pub struct Probe {
    /// Unique in the term.
    pub id: u64,
    pub metric: String,
    /// The W3C `traceparent` of the measurement.
    pub trace: String,
    pub ask: Ask,
}

/// Leaves out the question, which may hold a Secret.
impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Probe").field("id", &self.id).field("metric", &self.metric).finish_non_exhaustive()
    }
}

/// Secrets and Jobs are in the parent's namespace.
#[derive(Clone)]
pub enum Ask {
    Secrets(Vec<SecretKeyRef>),
    Prometheus(Box<PrometheusMetric>, Option<TimeRange>),
    Web(Box<WebMetric>),
    /// What keeps the pods of the Job of this name from running.
    JobPods(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub start: Timestamp,
    pub end: Timestamp,
    pub step: SignedDuration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Their values, in the order asked.
    Secrets(Vec<String>),
    /// With what the provider warns of.
    Reading(Reading, Vec<String>),
    /// The provider refuses the query. `words` are its own, and may quote any part of that.
    Objection {
        summary: String,
        words: String,
    },
    JobPods(Option<StuckPod>),
}

/// Why a pod does not run.
#[derive(Clone, Debug, PartialEq)]
pub struct StuckPod {
    pub reason: String,
    pub message: String,
}

impl StuckPod {
    pub fn lacks_image(&self) -> bool {
        matches!(self.reason.as_str(), "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName")
    }
}

/// What a metric's conditions see as `result`.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Scalar(f64),
    Series(Vec<f64>),
    Json(Value),
    Text(String),
}
