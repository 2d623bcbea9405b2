//! Intents, reports and acknowledgements, over core NATS.
//!
//! An owner listens on `sluice.handoff.<instance>.<owner>`. The orchestrator listens on one subject per owner,
//! `sluice.handoff.<instance>.orchestrator.<owner>`, and accepts only that owner's reports there. If NATS lets each
//! owner publish only to its own subject, no owner can forge another's reports.

use std::{fmt::Display, sync::Arc};

use async_nats::{Client, Subscriber, header::NATS_STREAM};
use futures::StreamExt;
use prometheus::{
    IntCounter, IntCounterVec, Registry, register_int_counter_vec_with_registry,
    register_int_counter_with_registry,
};
use sluice_protocol::{Body, DecodeError, MAX_MESSAGE_BYTES, Message, Role};
use tokio::sync::{mpsc, watch};
use tracing::warn;

use crate::{ConnectError, Connection, Throttle};

/// The queue length in each direction. It must hold the burst of messages at the start of a term.
const QUEUE: usize = 8192;

/// This cannot clash with a real instance id, because those never start with an underscore.
const DEFAULT_INSTANCE: &str = "_default";

/// One service's end of the bus.
pub struct Handoffs {
    outbox: mpsc::Sender<Message>,
    connected: watch::Receiver<bool>,
    counters: Arc<Counters>,
    /// Keeps the inbox open for a role that listens on no subject.
    _deliver: mpsc::Sender<Message>,
}

impl Handoffs {
    /// Also returns the messages for `role`. `instance` must be a Kubernetes label value.
    pub async fn open(
        connection: &Connection,
        instance: Option<&str>,
        role: Role,
        registry: &Registry,
    ) -> Result<(Self, mpsc::Receiver<Message>), ConnectError> {
        let counters = Arc::new(Counters::new(registry)?);
        let (deliver, inbox) = mpsc::channel(QUEUE);
        let (outbox, outgoing) = mpsc::channel(QUEUE);
        let inboxes: &[Option<Role>] = match role {
            Role::Orchestrator => &[Some(Role::Router), Some(Role::Replicas)],
            Role::Router | Role::Replicas => &[None],
            Role::Analysis => &[],
        };
        for &owner in inboxes {
            let source = Source { subject: subject(instance, role, owner), owner };
            let subscription = connection.client.subscribe(source.subject.clone()).await?;
            tokio::spawn(receive(subscription, source, deliver.clone(), counters.clone()));
        }
        let instance = instance.map(String::from);
        let address =
            move |message: &Message| subject(instance.as_deref(), message.recipient(), reporter(message));
        tokio::spawn(publish(connection.client.clone(), address, outgoing, counters.clone()));
        Ok((Self { outbox, connected: connection.connected(), counters, _deliver: deliver }, inbox))
    }

    /// Never blocks. While NATS is disconnected the message is dropped, because it would be stale after a reconnect.
    pub fn send(&self, message: Message) {
        if !*self.connected.borrow() {
            self.count_dropped("disconnected");
        } else if let Err(error) = self.outbox.try_send(message) {
            self.counters.complain("outbox_full", error);
        }
    }

    /// Counts a message that was dropped, by cause.
    pub fn count_dropped(&self, cause: &'static str) {
        self.counters.dropped.with_label_values(&[cause]).inc();
    }
}

fn subject(instance: Option<&str>, recipient: Role, owner: Option<Role>) -> String {
    // Subjects split on dots, and no label value holds a tilde.
    let instance = instance.unwrap_or(DEFAULT_INSTANCE).replace('.', "~");
    let owner = owner.map(|owner| format!(".{owner}")).unwrap_or_default();
    format!("sluice.handoff.{instance}.{recipient}{owner}")
}

/// The owner whose report this is.
fn reporter(message: &Message) -> Option<Role> {
    match message.body {
        Body::RoutingReport(_) => Some(Role::Router),
        Body::SizingReport(_) => Some(Role::Replicas),
        Body::RoutingIntent(_) | Body::SizingIntent(_) | Body::Ack { .. } => None,
    }
}

/// A subject that a service listens on.
struct Source {
    subject: String,
    /// The one owner that may use it.
    owner: Option<Role>,
}

impl Source {
    /// Whether the message came directly from a sender that may use this subject.
    ///
    /// A user can have JetStream relay a message to any subject, and NATS checks no permission for that. A relayed
    /// message shows itself by a different subject, a reply subject for acknowledgements, or a stream header.
    fn accepts(&self, delivery: &async_nats::Message, message: &Message) -> bool {
        let is_relayed = delivery.subject.as_str() != self.subject
            || delivery.reply.is_some()
            || delivery.headers.as_ref().is_some_and(|headers| headers.get(NATS_STREAM).is_some());
        !is_relayed && (self.owner.is_none() || self.owner == reporter(message))
    }
}

async fn publish(
    client: Client,
    address: impl Fn(&Message) -> String,
    mut outgoing: mpsc::Receiver<Message>,
    counters: Arc<Counters>,
) {
    while let Some(message) = outgoing.recv().await {
        let parent = &message.parent.key;
        match message.encode() {
            Err(error) => counters.complain("unsendable", format_args!("{parent}: {error}")),
            Ok(bytes) if bytes.len() > MAX_MESSAGE_BYTES => {
                counters
                    .complain("oversized", format_args!("{parent}: {}", DecodeError::TooLarge(bytes.len())));
            }
            Ok(bytes) => match client.publish(address(&message), bytes.into()).await {
                Ok(()) => counters.sent.inc(),
                Err(error) => counters.complain("unsendable", format_args!("{parent}: {error}")),
            },
        }
    }
}

async fn receive(
    mut subscription: Subscriber,
    source: Source,
    inbox: mpsc::Sender<Message>,
    counters: Arc<Counters>,
) {
    while let Some(delivery) = subscription.next().await {
        match Message::decode(&delivery.payload) {
            Ok(message) if !source.accepts(&delivery, &message) => {
                counters
                    .complain("wrong_sender", format_args!("{} on {}", message.parent.key, source.subject));
            }
            Ok(message) => match inbox.try_send(message) {
                Ok(()) => counters.received.inc(),
                Err(mpsc::error::TrySendError::Closed(_)) => return,
                Err(full) => counters.complain("inbox_full", full),
            },
            Err(error @ DecodeError::TooLarge(_)) => counters.complain("oversized", error),
            Err(error @ DecodeError::Version(_)) => counters.complain("version", error),
            Err(DecodeError::Malformed(error)) => counters.complain("undecodable", error),
            Err(error) => counters.complain("undecodable", error),
        }
    }
}

struct Counters {
    sent: IntCounter,
    received: IntCounter,
    dropped: IntCounterVec,
    complaints: Throttle,
}

impl Counters {
    fn new(registry: &Registry) -> prometheus::Result<Self> {
        let counter = |name: &str, help: &str| register_int_counter_with_registry!(name, help, registry);
        Ok(Self {
            sent: counter("sluice_bus_messages_sent_total", "Handoff messages published.")?,
            received: counter(
                "sluice_bus_messages_received_total",
                "Handoff messages received and decoded.",
            )?,
            dropped: register_int_counter_vec_with_registry!(
                "sluice_bus_messages_dropped_total",
                "Handoff messages that were not sent, or not used.",
                &["cause"],
                registry
            )?,
            complaints: Throttle::default(),
        })
    }

    fn complain(&self, cause: &'static str, detail: impl Display) {
        self.dropped.with_label_values(&[cause]).inc();
        if self.complaints.allows() {
            // A parse error quotes what it could not read, which may be long.
            let detail: String = detail.to_string().chars().take(300).collect();
            warn!(cause, detail, "dropped a handoff message");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_instance_has_one_token_of_its_own() {
        assert_eq!(subject(None, Role::Router, None), "sluice.handoff._default.router");
        assert_eq!(subject(Some("default"), Role::Router, None), "sluice.handoff.default.router");
        assert_eq!(subject(Some("a.b_c"), Role::Replicas, None), "sluice.handoff.a~b_c.replicas");
        assert_eq!(
            subject(None, Role::Orchestrator, Some(Role::Router)),
            "sluice.handoff._default.orchestrator.router"
        );
    }
}
