//! Logs, and the export of traces.

use std::{
    env,
    io::{IsTerminal, stderr},
    time::Duration,
};

use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::warn;
use tracing_subscriber::EnvFilter;

use crate::{LogFormat, span_ids::Ids};

/// The clients log each failed attempt. We report the same failures, with their context and less often.
const DEFAULT_FILTER: &str = "info,async_nats=off,kube_client=off";

/// All that a dead collector can add to a shutdown.
const LAST_EXPORT: Duration = Duration::from_millis(500);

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
    pub fn start(service: &str) -> Result<Option<Self>, ExporterBuildError> {
        if !is_asked_for(variable) {
            return Ok(None);
        }
        let protocol =
            variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL").or(variable("OTEL_EXPORTER_OTLP_PROTOCOL"));
        if let Some(protocol) = protocol.filter(|protocol| protocol != "http/protobuf") {
            warn!(
                protocol,
                "traces go out as http/protobuf only; point the endpoint at the collector's HTTP port"
            );
        }
        let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| service.to_owned());
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name(name).build())
            .with_id_generator(Ids::default())
            .with_batch_exporter(SpanExporter::builder().with_http().build()?)
            .build();
        opentelemetry::global::set_tracer_provider(provider.clone());
        Ok(Some(Self(provider)))
    }
}

impl Drop for TraceExport {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown_with_timeout(LAST_EXPORT) {
            warn!(%error, "the last spans were not exported");
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_asked_for(variable: impl Fn(&str) -> Option<String>) -> bool {
    let disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let endpoint = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(variable("OTEL_EXPORTER_OTLP_ENDPOINT"));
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
