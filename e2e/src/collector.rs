//! Receives traces as an OpenTelemetry collector does: OTLP over HTTP, in protobuf.

use std::{
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use axum::{Router, body::Bytes, extract::State, http::StatusCode, routing::post};
use jiff::Timestamp;
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest, common::v1::any_value::Value, trace::v1::ResourceSpans,
};
use prost::Message;
use tokio::net::TcpListener;

use crate::background::{Task, block_on, lock};

#[derive(Clone, Debug)]
pub struct Span {
    pub trace: Vec<u8>,
    pub service: String,
    pub start: Timestamp,
}

type Spans = Arc<Mutex<Vec<Span>>>;

pub struct Collector {
    /// For `OTEL_EXPORTER_OTLP_ENDPOINT`.
    pub endpoint: String,
    spans: Spans,
    _server: Task,
}

impl Collector {
    pub fn start() -> Result<Self> {
        let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let spans = Spans::default();
        let routes = Router::new().route("/v1/traces", post(receive)).with_state(spans.clone());
        let server = Task::spawn(async {
            if let Err(error) = axum::serve(listener, routes).await {
                eprintln!("The trace collector stopped: {error}");
            }
        });
        Ok(Self { endpoint, spans, _server: server })
    }

    pub fn spans(&self) -> Vec<Span> {
        lock(&self.spans).clone()
    }
}

async fn receive(State(spans): State<Spans>, body: Bytes) -> StatusCode {
    let Ok(request) = ExportTraceServiceRequest::decode(body) else { return StatusCode::BAD_REQUEST };
    for batch in request.resource_spans {
        let service = service_of(&batch).unwrap_or_default();
        for span in batch.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            let start = Timestamp::from_nanosecond(span.start_time_unix_nano.into()).unwrap_or_default();
            lock(&spans).push(Span { trace: span.trace_id, service: service.clone(), start });
        }
    }
    StatusCode::OK
}

fn service_of(batch: &ResourceSpans) -> Option<String> {
    let attribute = batch.resource.as_ref()?.attributes.iter().find(|pair| pair.key == "service.name")?;
    match attribute.value.as_ref()?.value.as_ref()? {
        Value::StringValue(name) => Some(name.clone()),
        _ => None,
    }
}
