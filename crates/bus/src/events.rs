//! The public events, over JetStream.

use std::{collections::HashMap, error::Error, sync::Arc, time::Duration};

use async_nats::{
    header::NATS_MESSAGE_ID,
    jetstream::{
        Context,
        consumer::{AckPolicy, DeliverPolicy, pull},
        context::PublishErrorKind,
        message::PublishMessage,
        stream::{Config, Stream},
    },
};
use futures::StreamExt;
use prometheus::{
    IntCounter, IntCounterVec, Registry, register_int_counter_vec_with_registry,
    register_int_counter_with_registry,
};
use sluice_protocol::events::{ALL_SUBJECTS, CONTENT_TYPE, Event, STREAM};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{Connection, Throttle, retry_delay};

const MAX_AGE: Duration = Duration::from_hours(7 * 24);
const MAX_BYTES: i64 = 256 << 20;

/// Long enough for a change of leader, after which the new leader may resend events that the stream already has.
const DUPLICATE_WINDOW: Duration = Duration::from_mins(10);

const BATCH: usize = 500;
const TIMEOUT: Duration = Duration::from_secs(10);

type Failure = Box<dyn Error + Send + Sync>;

/// The publisher's end of the stream.
#[derive(Clone)]
pub struct EventStream {
    context: Context,
    connected: watch::Receiver<bool>,
    replicas: usize,
    published: IntCounterVec,
    failures: IntCounter,
    complaints: Arc<Throttle>,
}

impl EventStream {
    /// `replicas` applies only if the stream has to be created. An existing stream keeps its settings.
    pub fn new(connection: &Connection, replicas: usize, registry: &Registry) -> prometheus::Result<Self> {
        Ok(Self {
            context: connection.jetstream(),
            connected: connection.connected(),
            replicas,
            published: register_int_counter_vec_with_registry!(
                "sluice_events_published_total",
                "Public events that the stream has acknowledged.",
                &["type"],
                registry
            )?,
            failures: register_int_counter_with_registry!(
                "sluice_events_publish_failures_total",
                "Tries at publishing that the stream did not acknowledge.",
                registry
            )?,
            complaints: Arc::default(),
        })
    }

    /// Publishes in order until one event fails. Returns the events that the stream acknowledged.
    pub async fn publish(&self, events: Vec<Event>) -> Vec<Event> {
        let mut taken = Vec::new();
        for event in events {
            if let Err(cause) = self.publish_one(&event).await {
                self.failures.inc();
                self.complain(&cause);
                break;
            }
            let kind = event.kind().map_or("unknown", |kind| kind.name());
            self.published.with_label_values(&[kind]).inc();
            let (sequence, trace_id) = (event.data.sequence, event.data.trace_id.as_deref());
            info!(rollout = %event.rollout(), event = kind, sequence, trace_id, "published");
            taken.push(event);
        }
        taken
    }

    async fn publish_one(&self, event: &Event) -> Result<(), Failure> {
        if !*self.connected.borrow() {
            return Err("NATS is not connected".into());
        }
        let message = PublishMessage::build()
            .header(NATS_MESSAGE_ID, event.id.as_str())
            .header("Content-Type", CONTENT_TYPE)
            .payload(serde_json::to_vec(event)?.into());
        let send = async || self.context.send_publish(event.subject(), message.clone()).await?.await;
        match send().await {
            // A server that has lost its storage has lost the stream too, so create it again.
            Err(error) if error.kind() == PublishErrorKind::StreamNotFound => {
                self.stream().await?;
                send().await?
            }
            answer => answer?,
        };
        Ok(())
    }

    /// The last event of each Rollout UID. Creates the stream if it is missing, and retries until NATS answers.
    pub async fn last_events(mut self) -> Vec<Event> {
        let mut failures = 0;
        loop {
            self.connected.wait_for(|connected| *connected).await.ok();
            match self.read_last_events().await {
                Ok(events) => return events,
                Err(cause) => self.complain(&cause),
            }
            tokio::time::sleep(retry_delay(failures, TIMEOUT)).await;
            failures += 1;
        }
    }

    async fn read_last_events(&self) -> Result<Vec<Event>, Failure> {
        let config = pull::Config {
            deliver_policy: DeliverPolicy::LastPerSubject,
            filter_subject: ALL_SUBJECTS.to_owned(),
            ack_policy: AckPolicy::None,
            inactive_threshold: TIMEOUT,
            memory_storage: true,
            ..pull::Config::default()
        };
        let consumer = self.stream().await?.create_consumer(config).await?;
        let (mut left, mut last) = (consumer.cached_info().num_pending, HashMap::<String, Event>::new());
        let mut messages = consumer.stream().max_messages_per_batch(BATCH).messages().await?;
        while left > 0 {
            let message =
                tokio::time::timeout(TIMEOUT, messages.next()).await?.ok_or("the consumer ended")??;
            left = message.info()?.pending;
            if let Ok(event) = serde_json::from_slice::<Event>(&message.payload)
                && last
                    .get(&event.data.rollout.uid)
                    .is_none_or(|known| known.data.sequence < event.data.sequence)
            {
                last.insert(event.data.rollout.uid.clone(), event);
            }
        }
        Ok(last.into_values().collect())
    }

    async fn stream(&self) -> Result<Stream, Failure> {
        let config = Config {
            name: STREAM.to_owned(),
            subjects: vec![ALL_SUBJECTS.to_owned()],
            max_age: MAX_AGE,
            max_bytes: MAX_BYTES,
            duplicate_window: DUPLICATE_WINDOW,
            num_replicas: self.replicas,
            ..Config::default()
        };
        Ok(self.context.get_or_create_stream(config).await?)
    }

    fn complain(&self, cause: &Failure) {
        if self.complaints.allows() {
            warn!(%cause, "cannot use the stream {STREAM}, so public events wait; check that NATS runs with JetStream");
        }
    }
}
