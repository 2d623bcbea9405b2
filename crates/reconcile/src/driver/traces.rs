//! Gives each intent a span, which is the parent of the owner's writes. Also keeps each scale-down deadline in the
//! trace that set it.

use std::{collections::HashMap, time::Instant};

use prometheus::HistogramVec;
use sluice_controller::{Purpose, Request, Verb};
use sluice_protocol::{Body, Fence, Message, Role};
use sluice_resources::{Id, Object, Uid, keys};
use sluice_service::{Span, trace_id};
use tracing::debug;

/// The span of the latest intent to each owner. A resent intent carries the same span, because the first copy may have
/// been lost.
#[derive(Default)]
pub struct HandoffSpans(HashMap<(Id, Role), Sent>);

struct Sent {
    intent: (Uid, Fence),
    traceparent: Option<String>,
    /// The span and its start time. `None` once a report has answered the intent.
    open: Option<(Span, Instant)>,
}

impl HandoffSpans {
    pub fn attach(&mut self, message: &mut Message) {
        let fence = match &message.body {
            Body::RoutingIntent(intent) => intent.fence,
            Body::SizingIntent(intent) => intent.fence,
            _ => return,
        };
        let (rollout, owner) = (&message.parent.key, message.recipient());
        let (link, intent) = ((message.parent.id(), owner), (message.parent.uid.clone(), fence));
        if let Some(sent) = self.0.get(&link).filter(|sent| sent.intent == intent) {
            message.trace.clone_from(&sent.traceparent);
            return;
        }
        let span = Span::start("handoff", message.trace.as_deref());
        span.set("sluice.rollout", rollout);
        span.set("sluice.owner", owner);
        span.set("sluice.fence", fence);
        message.trace = span.traceparent();
        debug!(%rollout, %owner, %fence, trace_id = trace_id(message.trace.as_deref()), "handoff");
        self.0.insert(
            link,
            Sent { intent, traceparent: message.trace.clone(), open: Some((span, Instant::now())) },
        );
    }

    /// Ends the span of the intent that a report answers.
    pub fn close(&mut self, message: &Message, latency: &HistogramVec) {
        let (owner, answers) = match &message.body {
            Body::RoutingReport(report) => (Role::Router, report.answers),
            Body::SizingReport(report) => (Role::Replicas, report.answers),
            _ => return,
        };
        if let Some(sent) = self.0.get_mut(&(message.parent.id(), owner))
            && (&sent.intent.0, Some(sent.intent.1)) == (&message.parent.uid, answers)
            && let Some((_span, since)) = sent.open.take()
        {
            latency.with_label_values(&[owner.name()]).observe(since.elapsed().as_secs_f64());
        }
    }

    pub fn forget(&mut self, parent: &Id) {
        for owner in Role::ALL {
            self.0.remove(&(parent.clone(), owner));
        }
    }
}

/// Stores a scale-down deadline's trace on the ReplicaSet, and removes it, in the same writes as the deadline itself.
/// The deadline can outlive its intent, this process and the release. Returns the trace for the request.
pub fn follow_deadline(request: &mut Request, trace: Option<String>) -> Option<String> {
    let Verb::Update { before, after } = &mut request.verb else { return trace };
    let Object::ReplicaSet(set) = &mut **after else { return trace };
    let stored = before.meta().annotation(keys::RETIRE_TRACE).filter(|it| trace_id(Some(it)).is_some());
    let is_about_it = matches!(request.purpose, Purpose::StampDeadline | Purpose::MeetDeadline);
    let trace = stored.filter(|_| is_about_it).map(String::from).or(trace);
    if set.deadline().is_none() {
        set.metadata.annotate(keys::RETIRE_TRACE, None);
    } else if is_about_it {
        set.metadata.annotate(keys::RETIRE_TRACE, trace.clone());
    }
    trace
}
