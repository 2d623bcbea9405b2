//! Gives each intent a span, which the owner's writes then hang under.

use std::collections::HashMap;

use sluice_protocol::{Body, Fence, Message, Role};
use sluice_resources::{Key, Uid};
use sluice_service::{Span, trace_id};
use tracing::debug;

/// The span of the latest intent to each owner. A repeat carries it too, as the first copy may be lost.
#[derive(Default)]
pub struct HandoffSpans(HashMap<(Key, Role), Sent>);

struct Sent {
    intent: (Uid, Fence),
    traceparent: Option<String>,
}

impl HandoffSpans {
    pub fn attach(&mut self, message: &mut Message) {
        let fence = match &message.body {
            Body::RoutingIntent(intent) => intent.fence,
            Body::SizingIntent(intent) => intent.fence,
            _ => return,
        };
        let (rollout, owner) = (&message.parent.key, message.recipient());
        let (link, intent) = ((rollout.clone(), owner), (message.parent.uid.clone(), fence));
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
        self.0.insert(link, Sent { intent, traceparent: message.trace.clone() });
    }

    pub fn forget(&mut self, parent: &Key) {
        for owner in Role::ALL {
            self.0.remove(&(parent.clone(), owner));
        }
    }
}
