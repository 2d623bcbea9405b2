//! Starts a span with chosen ids, because its children already refer to them. OpenTelemetry's API has no call for this.

use std::cell::Cell;

use opentelemetry::{SpanId, TraceId, trace::SpanContext};
use opentelemetry_sdk::trace::{IdGenerator, RandomIdGenerator};

thread_local! {
    static CHOSEN: Cell<Option<(TraceId, SpanId)>> = const { Cell::new(None) };
}

/// Random, except within [`with_ids_of`].
#[derive(Debug, Default)]
pub struct Ids(RandomIdGenerator);

impl IdGenerator for Ids {
    fn new_trace_id(&self) -> TraceId {
        CHOSEN.get().map_or_else(|| self.0.new_trace_id(), |(trace, _)| trace)
    }

    fn new_span_id(&self) -> SpanId {
        CHOSEN.get().map_or_else(|| self.0.new_span_id(), |(_, span)| span)
    }
}

pub fn with_ids_of<T>(context: &SpanContext, start_span: impl FnOnce() -> T) -> T {
    CHOSEN.set(Some((context.trace_id(), context.span_id())));
    let span = start_span();
    CHOSEN.set(None);
    span
}
