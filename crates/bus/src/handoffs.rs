//! Intents, reports and acknowledgements, over core NATS.

use std::{fmt::Display, sync::Arc};

use async_nats::{Client, Subscriber};
use futures::StreamExt;
use prometheus::{
    IntCounter, IntCounterVec, Registry, register_int_counter_vec_with_registry,
    register_int_counter_with_registry,
};
use sluice_protocol::{DecodeError, MAX_MESSAGE_BYTES, Message, Role};
use tokio::sync::{mpsc, watch};
use tracing::warn;

use crate::{ConnectError, Connection, Throttle};

/// Room for the burst at the start of a term, in each direction.
const QUEUE: usize = 8192;

/// No instance id starts with an underscore.
const DEFAULT_INSTANCE: &str = "_default";

/// One service's end of the bus.
pub struct Handoffs {
    outbox: mpsc::Sender<Message>,
    connected: watch::Receiver<bool>,
    tally: Arc<Tally>,
}

impl Handoffs {
    /// Also returns the messages for `role`. `instance` must be a Kubernetes label value.
    pub async fn open(
        connection: &Connection,
        instance: Option<&str>,
        role: Role,
        registry: &Registry,
    ) -> Result<(Self, mpsc::Receiver<Message>), ConnectError> {
        let tally = Arc::new(Tally::new(registry)?);
        let subscription = connection.client.subscribe(subject(instance, role)).await?;
        let (deliver, inbox) = mpsc::channel(QUEUE);
        let (outbox, outgoing) = mpsc::channel(QUEUE);
        tokio::spawn(receive(subscription, deliver, tally.clone()));
        tokio::spawn(publish(connection.client.clone(), instance.map(String::from), outgoing, tally.clone()));
        Ok((Self { outbox, connected: connection.connected(), tally }, inbox))
    }

    /// Never waits. Nothing is kept for a reconnect, when it would be stale.
    pub fn send(&self, message: Message) {
        if !*self.connected.borrow() {
            self.count_dropped("disconnected");
        } else if let Err(error) = self.outbox.try_send(message) {
            self.tally.complain("outbox_full", error);
        }
    }

    /// Counts a message that the receiver had no use for.
    pub fn count_dropped(&self, cause: &'static str) {
        self.tally.dropped.with_label_values(&[cause]).inc();
    }
}

fn subject(instance: Option<&str>, recipient: Role) -> String {
    // Subjects split on dots, and no label value holds a tilde.
    format!("sluice.handoff.{}.{recipient}", instance.unwrap_or(DEFAULT_INSTANCE).replace('.', "~"))
}

async fn publish(
    client: Client,
    instance: Option<String>,
    mut outgoing: mpsc::Receiver<Message>,
    tally: Arc<Tally>,
) {
    while let Some(message) = outgoing.recv().await {
        let parent = &message.parent.key;
        match message.encode() {
            Err(error) => tally.complain("unsendable", format_args!("{parent}: {error}")),
            Ok(bytes) if bytes.len() > MAX_MESSAGE_BYTES => {
                tally.complain("oversized", format_args!("{parent}: {}", DecodeError::TooLarge(bytes.len())));
            }
            Ok(bytes) => {
                match client.publish(subject(instance.as_deref(), message.recipient()), bytes.into()).await {
                    Ok(()) => tally.sent.inc(),
                    Err(error) => tally.complain("unsendable", format_args!("{parent}: {error}")),
                }
            }
        }
    }
}

async fn receive(mut subscription: Subscriber, inbox: mpsc::Sender<Message>, tally: Arc<Tally>) {
    while let Some(delivery) = subscription.next().await {
        match Message::decode(&delivery.payload).map(|message| inbox.try_send(message)) {
            Ok(Ok(())) => tally.received.inc(),
            Ok(Err(mpsc::error::TrySendError::Closed(_))) => return,
            Ok(Err(full)) => tally.complain("inbox_full", full),
            Err(error @ DecodeError::TooLarge(_)) => tally.complain("oversized", error),
            Err(error @ DecodeError::Version(_)) => tally.complain("version", error),
            Err(DecodeError::Malformed(error)) => tally.complain("undecodable", error),
            Err(error) => tally.complain("undecodable", error),
        }
    }
}

struct Tally {
    sent: IntCounter,
    received: IntCounter,
    dropped: IntCounterVec,
    complaints: Throttle,
}

impl Tally {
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
        assert_eq!(subject(None, Role::Router), "sluice.handoff._default.router");
        assert_eq!(subject(Some("default"), Role::Router), "sluice.handoff.default.router");
        assert_eq!(subject(Some("a.b_c"), Role::Replicas), "sluice.handoff.a~b_c.replicas");
    }
}
