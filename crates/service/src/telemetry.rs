//! Logs, and the export of traces.

use std::{
    env,
    io::{IsTerminal, stderr},
    time::Duration,
};

use anyhow::ensure;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{self, SdkTracerProvider, SpanData},
};
use prometheus::{IntCounter, Registry, register_int_counter_with_registry};
use sluice_bus::Throttle;
use tracing::{error, warn};
use tracing_subscriber::EnvFilter;

use crate::{LogFormat, span_ids::Ids};

/// Silences the NATS and Kubernetes clients, which log every failed attempt. We log the same failures with more context
/// and less often.
const DEFAULT_FILTER: &str = "info,async_nats=off,kube_client=off";

/// The longest that an unreachable collector can delay a shutdown.
const LAST_EXPORT: Duration = Duration::from_millis(500);

/// In order of precedence.
const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"];

pub fn start_logs(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(DEFAULT_FILTER));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    match format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).with_target(false).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}

/// Exports spans from a thread of its own, and drops them when its queue is full.
pub struct TraceExport(SdkTracerProvider);

impl TraceExport {
    /// Call it outside the runtime: the exporter's HTTP client blocks.
    ///
    /// Releases matter more than their traces, so a bad setting is logged and the service runs without them.
    pub fn start(service: &str, registry: &Registry) -> Option<Self> {
        let started = is_asked_for(variable).then(|| Self::try_start(service, registry))?;
        started.inspect_err(|cause| error!(%cause, "traces are off; correct the OTEL_* variables")).ok()
    }

    fn try_start(service: &str, registry: &Registry) -> anyhow::Result<Self> {
        check_endpoint(variable)?;
        let protocol =
            variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
        if let Some(protocol) = protocol.filter(|protocol| protocol != "http/protobuf") {
            warn!(
                protocol,
                "traces go out as http/protobuf only; point the endpoint at the collector's HTTP port"
            );
        }
        let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| service.to_owned());
        let exporter = Reporting {
            exporter: SpanExporter::builder().with_http().build()?,
            lost: register_int_counter_with_registry!(
                "sluice_trace_spans_failed_total",
                "Spans that the collector did not take.",
                registry
            )?,
            complaints: Throttle::default(),
        };
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name(name).build())
            .with_id_generator(Ids::default())
            .with_batch_exporter(exporter)
            .build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        Ok(Self(provider))
    }
}

impl Drop for TraceExport {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(LAST_EXPORT) {
            warn!(%error, "the last spans were not exported");
        }
    }
}

/// Logs and counts failed exports, which the SDK would drop silently.
#[derive(Debug)]
struct Reporting {
    exporter: SpanExporter,
    lost: IntCounter,
    complaints: Throttle,
}

impl trace::SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len() as u64;
        self.exporter.export(batch).await.inspect_err(|cause| {
            self.lost.inc_by(spans);
            if self.complaints.allows() {
                warn!(%cause, spans, "cannot export traces; check the collector and OTEL_EXPORTER_OTLP_ENDPOINT");
            }
        })
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.exporter.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// Requires a scheme. Assuming `http` would send the credentials in `OTEL_EXPORTER_OTLP_HEADERS` unencrypted.
fn check_endpoint(variable: impl Fn(&str) -> Option<String>) -> anyhow::Result<()> {
    let Some((name, url)) = ENDPOINTS.into_iter().find_map(|name| Some((name, variable(name)?))) else {
        return Ok(());
    };
    let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    ensure!(
        matches!(scheme.as_deref(), Some("http" | "https")),
        "{name} must start with http:// or https://, as in http://collector:4318"
    );
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_asked_for(variable: impl Fn(&str) -> Option<String>) -> bool {
    let disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let endpoint = ENDPOINTS.into_iter().find_map(&variable);
    let names_otlp =
        |exporters: String| exporters.split(',').any(|name| name.trim().eq_ignore_ascii_case("otlp"));
    !disabled && variable("OTEL_TRACES_EXPORTER").map_or(endpoint.is_some(), names_otlp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn traces_are_exported_only_on_request() {
        let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318");
        let cases: [(&[(&str, &str)], bool); 6] = [
            (&[], false),
            (&[endpoint], true),
            (&[("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://collector:4318/v1/traces")], true),
            (&[("OTEL_TRACES_EXPORTER", "otlp")], true),
            (&[endpoint, ("OTEL_TRACES_EXPORTER", "none")], false),
            (&[endpoint, ("OTEL_SDK_DISABLED", "TRUE")], false),
        ];
        for (set, want) in cases {
            let variable =
                |name: &str| set.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
            assert_eq!(is_asked_for(variable), want, "{set:?}");
        }
    }
}
