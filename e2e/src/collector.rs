//! Receives traces as an OpenTelemetry collector does: OTLP over HTTP, in protobuf.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use axum::{Router, body::Bytes, extract::State, http::StatusCode, routing::post};
use jiff::Timestamp;
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
};
use prost::Message;
use tokio::net::TcpListener;

use crate::background::{Task, block_on, lock};

#[derive(Clone, Debug)]
pub struct Span {
    pub trace: String,
    pub id: String,
    /// Empty for a root.
    pub parent: String,
    /// Trace and span ids.
    pub links: Vec<(String, String)>,
    pub service: String,
    pub name: String,
    pub start: Timestamp,
    pub attributes: BTreeMap<String, String>,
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
        let resource = texts(batch.resource.map(|resource| resource.attributes).unwrap_or_default());
        let received = batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
            trace: hex(&span.trace_id),
            id: hex(&span.span_id),
            parent: hex(&span.parent_span_id),
            links: span.links.iter().map(|link| (hex(&link.trace_id), hex(&link.span_id))).collect(),
            service: resource.get("service.name").cloned().unwrap_or_default(),
            name: span.name,
            start: Timestamp::from_nanosecond(span.start_time_unix_nano.into()).unwrap_or_default(),
            attributes: texts(span.attributes),
        });
        lock(&spans).extend(received);
    }
    StatusCode::OK
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn texts(attributes: Vec<KeyValue>) -> BTreeMap<String, String> {
    let texts = attributes.into_iter().filter_map(|pair| match pair.value?.value? {
        Value::StringValue(text) => Some((pair.key, text)),
        _ => None,
    });
    texts.collect()
}
