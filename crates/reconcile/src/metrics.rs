//! What the driver counts.

use prometheus::{
    Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, Registry, exponential_buckets,
    register_histogram_vec_with_registry, register_histogram_with_registry,
    register_int_counter_vec_with_registry, register_int_counter_with_registry,
    register_int_gauge_with_registry,
};

pub struct Metrics {
    pub leader: IntGauge,
    pub terms: IntCounter,
    pub queue_depth: IntGauge,
    pub pass_seconds: Histogram,
    pub requests: IntCounterVec,
    pub request_seconds: HistogramVec,
    pub events_dropped: IntCounter,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let gauge = |name: &str, help: &str| register_int_gauge_with_registry!(name, help, registry);
        let counter = |name: &str, help: &str| register_int_counter_with_registry!(name, help, registry);
        Ok(Self {
            leader: gauge("sluice_leader", "Whether this replica leads.")?,
            terms: counter("sluice_terms_total", "Terms of leadership that this replica has begun.")?,
            queue_depth: gauge("sluice_queue_depth", "Rollouts that wait for a pass.")?,
            pass_seconds: register_histogram_with_registry!(
                "sluice_pass_duration_seconds",
                "Time spent deciding what to do for one Rollout.",
                exponential_buckets(0.000_025, 4.0, 9)?,
                registry
            )?,
            requests: register_int_counter_vec_with_registry!(
                "sluice_requests_total",
                "Requests to the Kubernetes API, apart from watches, Leases and Events.",
                &["kind", "verb", "purpose", "outcome"],
                registry
            )?,
            request_seconds: register_histogram_vec_with_registry!(
                "sluice_request_duration_seconds",
                "Time that those requests took.",
                &["kind", "verb"],
                registry
            )?,
            events_dropped: counter(
                "sluice_kubernetes_events_dropped_total",
                "Events that were not recorded.",
            )?,
        })
    }
}
