//! Spans whose parent is a W3C `traceparent`, since that is how a release's trace reaches a service.

use std::collections::HashMap;

use opentelemetry::{
    Context, KeyValue, SpanId, TraceFlags, TraceId, global,
    propagation::TextMapPropagator,
    trace::{Link, SpanBuilder, SpanContext, Status, TraceContextExt, TraceState, Tracer},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use sluice_controller::EndedSpan;
use sluice_resources::Traceparent;

use crate::span_ids::with_ids_of;

const HEADER: &str = "traceparent";

/// Ends when it is dropped. With no exporter it records nothing and passes its parent on.
pub struct Span(Context);

impl Span {
    /// A missing or damaged parent starts a new trace.
    pub fn start(name: &'static str, parent: Option<&str>) -> Self {
        let parent = context(parent);
        Self(parent.with_span(global::tracer("sluice").start_with_context(name, &parent)))
    }

    /// Exports a finished span, with the ids and times that it specifies.
    pub fn record(ended: &EndedSpan) {
        let ids = |traceparent: &str| context(Some(traceparent)).span().span_context().clone();
        let builder = SpanBuilder::from_name(ended.name.clone())
            .with_start_time(ended.start)
            .with_attributes(ended.attributes.iter().map(|(key, value)| KeyValue::new(*key, value.clone())))
            .with_links(ended.link.iter().map(|link| Link::with_context(ids(link))).collect());
        let parent = context(ended.parent.as_deref());
        let started = with_ids_of(&ids(&ended.context), || {
            global::tracer("sluice").build_with_context(builder, &parent)
        });
        let span = Self(parent.with_span(started));
        ended.failure.iter().for_each(|cause| span.fail(cause));
        span.0.span().end_with_timestamp(ended.end.into());
    }

    pub fn set(&self, key: &'static str, value: impl ToString) {
        self.0.span().set_attribute(KeyValue::new(key, value.to_string()));
    }

    pub fn fail(&self, cause: &str) {
        self.0.span().set_status(Status::error(cause.to_owned()));
    }

    /// The `traceparent` to give to child spans.
    pub fn traceparent(&self) -> Option<String> {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.0, &mut headers);
        headers.remove(HEADER)
    }
}

/// The id that a tracing tool finds the trace by.
pub fn trace_id(traceparent: Option<&str>) -> Option<String> {
    Some(Traceparent::parse(traceparent?)?.trace_id.to_owned())
}

fn context(traceparent: Option<&str>) -> Context {
    let remote = traceparent.and_then(Traceparent::parse).and_then(|parent| {
        let (trace, span) =
            (TraceId::from_hex(parent.trace_id).ok()?, SpanId::from_hex(parent.span_id).ok()?);
        let flags = TraceFlags::default().with_sampled(parent.is_sampled());
        Some(SpanContext::new(trace, span, flags, true, TraceState::default()))
    });
    remote.map_or_else(Context::new, |remote| Context::new().with_remote_span_context(remote))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_stays_in_its_parents_trace_without_an_exporter() {
        let span = Span::start("work", Some("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"));
        assert_eq!(trace_id(span.traceparent().as_deref()).unwrap(), "0af7651916cd43dd8448eb211c80319c");
    }

    #[test]
    fn a_damaged_parent_is_no_trace() {
        assert_eq!(trace_id(Some("00-nonsense")), None);
    }
}
