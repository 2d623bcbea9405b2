//! Takes one measurement. Each provider has a file here, and an arm in [`Providers::measure`].

pub mod prometheus;
pub mod web;

use sluice_controller::Answer;
use sluice_resources::{Key, Provider, TimeRange};

use crate::http::Http;

/// The HTTP clients, and the operator's defaults for metrics.
pub struct Providers {
    pub http: Http,
    pub prometheus_address: String,
}

impl Providers {
    /// An error must not quote a URL, a host or a reply, since any of them may hold a Secret.
    pub async fn measure(
        &self,
        run: &Key,
        provider: Provider,
        range: Option<TimeRange>,
        trace: &str,
    ) -> Result<Answer, String> {
        match provider {
            Provider::Prometheus(metric) => {
                prometheus::ask(&self.http, run, &metric, &self.prometheus_address, range, trace).await
            }
            Provider::Web(metric) => web::ask(&self.http, run, &metric, trace).await,
            Provider::Job(_) => Err("a Job is run by Kubernetes, and cannot be queried".to_owned()),
        }
    }
}
