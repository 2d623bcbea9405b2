//! What `/metrics` says of the dashboard.

use prometheus::{IntCounterVec, IntGauge, Opts, Registry};

pub struct Metrics {
    pub streams: IntGauge,
    pub acts: IntCounterVec,
}

impl Metrics {
    pub fn new(registry: &Registry) -> prometheus::Result<Self> {
        let streams = IntGauge::new("sluice_dashboard_streams", "Pages that are live")?;
        let acts = Opts::new("sluice_dashboard_acts_total", "Promotions, aborts, retries and undos");
        let acts = IntCounterVec::new(acts, &["act", "outcome"])?;
        registry.register(Box::new(streams.clone()))?;
        registry.register(Box::new(acts.clone()))?;
        Ok(Self { streams, acts })
    }
}
