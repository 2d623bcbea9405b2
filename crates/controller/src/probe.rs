//! Queries for data that is not in the store. Unlike requests, any number of them may run at once.

use std::{fmt, sync::Arc};

use jiff::{SignedDuration, Timestamp};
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

/// Leaves out `ask`, which may contain the value of a Secret.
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
    /// Asks why the pods of the named Job are not running.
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
    /// The Secrets' values, in the order requested.
    Secrets(Vec<String>),
    /// A reading, and the provider's warnings.
    Reading(Reading, Vec<String>),
    /// The provider refused the query, or answered only part of it. `words` is the provider's own text, which may quote
    /// any part of the query.
    Objection {
        summary: String,
        words: String,
    },
    JobPods(Option<StuckPod>),
    /// An answer from a large reply, with the memory reserved for it.
    Large(Box<Answer>, Reservation),
}

/// A share of the memory budget for answers. Dropping it frees the share, so keep it until the answer has been
/// evaluated.
#[derive(Clone, Debug)]
pub struct Reservation(pub Arc<dyn fmt::Debug + Send + Sync>);

impl PartialEq for Reservation {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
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
    /// The values of one series, or of none.
    Series(Vec<f64>),
    SeveralSeries(Vec<Series>),
    /// Each match of the `jsonPath`, as JSON text, which takes a fraction of the memory of a tree.
    Json(Vec<String>),
    Text(String),
    /// Text that may be a sign-in page instead of an answer, because it is HTML or came after a redirect.
    Page {
        text: String,
        was_redirected: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// As PromQL writes them, such as `up{pod="a"}`.
    pub labels: String,
    pub values: Vec<f64>,
}
