//! What a controller tells its driver for the sake of traces and metrics. No decision depends on it.

use jiff::{SignedDuration, Timestamp};
use sluice_resources::AnalysisPhase;
pub use sluice_resources::Ending;

#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Span(EndedSpan),
    AttemptEnded {
        ending: Ending,
        took: SignedDuration,
        /// The part of `took` that was spent waiting for a person.
        manual_pause: SignedDuration,
    },
    /// This many public events were dropped without being published.
    EventsDropped(u64),
    /// A measurement was recorded in a run's status.
    Measured {
        provider: String,
        phase: AnalysisPhase,
        took: SignedDuration,
    },
}

/// A finished span to export. It may have started in another process, and its children may already be exported.
#[derive(Clone, Debug, PartialEq)]
pub struct EndedSpan {
    pub name: String,
    /// The span's own ids. This field, `parent` and `link` are W3C `traceparent`s.
    pub context: String,
    pub parent: Option<String>,
    pub link: Option<String>,
    pub start: Timestamp,
    pub end: Timestamp,
    pub attributes: Vec<(&'static str, String)>,
    pub failure: Option<String>,
}

/// What the orchestrator knows of a parent beyond its status.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    /// The router last reported a weight or a route that leads to the canary.
    pub canary_has_traffic: bool,
    /// The earliest deadline of a ReplicaSet that still has pods, whether or not it has been stamped.
    pub scale_down_due: Option<Timestamp>,
    /// Public events that the stream has not acknowledged.
    pub unpublished: usize,
}
