//! All that the notifier keeps, which is all in JetStream: its place in the public events, a queue for each
//! destination, and each Rollout's last subscriptions. None of it holds a credential.

use std::{
    error::Error,
    time::{Duration, SystemTime},
};

use anyhow::{Context as _, Result};
use async_nats::jetstream::{
    self, Context,
    consumer::{DeliverPolicy, pull},
    message::PublishMessage,
    stream::{self, DiscardPolicy, LastRawMessageErrorKind, RetentionPolicy},
};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sluice_protocol::events::{self, Event, EventData};
use sluice_resources::Pairs;
use sluice_service::ClusterFlag;
use sluice_subscriptions::Destination;

use crate::{
    NAME, cluster, http,
    inbox::{Inbox, one_at_a_time},
    text::digest,
};

const QUEUES: &str = "SLUICE_NOTIFICATIONS";
const QUEUE_SUBJECTS: &str = "sluice.notifier.queue";
const MEMORY: &str = "SLUICE_SUBSCRIPTIONS";
const MEMORY_SUBJECTS: &str = "sluice.notifier.rollout";

pub const LONGEST_QUEUE: i64 = 1000;
const MOST_QUEUED: i64 = 200_000;

/// Beyond any give-up time, so that it removes only what no notifier serves any more.
const ABANDONED_AFTER: Duration = Duration::from_hours(48);

/// A new consumer starts this far back: enough for a stream that has just been made, and not a history.
const LOOK_BACK: Duration = Duration::from_mins(5);

/// Longer than the look back, so that a consumer that is lost and made again queues nothing twice.
const DUPLICATE_WINDOW: Duration = Duration::from_mins(10);

/// Dispatching an event twice does no harm, so this can be short.
const DISPATCH_WITHIN: Duration = Duration::from_secs(10);

/// Longer than a try can take, so that no second replica starts one meanwhile.
const DELIVER_WITHIN: Duration =
    http::TIMEOUT.saturating_add(cluster::TIMEOUT).saturating_add(Duration::from_secs(7));

/// A longer name of a cluster is digested, as a consumer's name holds at most 255 bytes.
const LONGEST_PLAIN_CLUSTER: usize = 63;

/// The events that this notifier serves. Replicas are notifiers with the same scope.
pub struct Scope {
    cluster: String,
    instance: Option<String>,
    namespace: Option<String>,
}

impl Scope {
    pub fn new(cluster: &str, instance: Option<&str>, namespace: Option<&str>) -> Self {
        Self {
            cluster: cluster.to_owned(),
            instance: instance.map(String::from),
            namespace: namespace.map(String::from),
        }
    }

    pub fn covers(&self, event: &EventData) -> bool {
        event.cluster == self.cluster
            && event.instance == self.instance
            && self.namespace.as_ref().is_none_or(|own| *own == event.rollout.namespace)
    }

    /// One token of a subject. No part holds `~`, `^`, `+` or `=`. An `@` would not do: between the nodes of
    /// a cluster, nats-server 2.9 splits reply subjects on it, and acknowledgements are lost.
    fn name(&self) -> String {
        let part =
            |mark, value: &Option<String>| value.as_ref().map(|it| format!("{mark}{it}")).unwrap_or_default();
        let cluster = match self.cluster.as_str() {
            ClusterFlag::DEFAULT => None,
            long if long.len() > LONGEST_PLAIN_CLUSTER => Some(digest(&[long])),
            plain => Some(plain.to_owned()),
        };
        format!("{NAME}{}{}{}", part('^', &cluster), part('+', &self.instance), part('=', &self.namespace))
            .replace('.', "~")
    }
}

/// One event for one destination.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub destination: Destination,
    pub event: Event,
}

/// The subject of a destination's queue.
pub type Queue = String;

pub struct Store {
    jetstream: Context,
    name: String,
    event_subjects: String,
}

impl Store {
    pub fn new(jetstream: Context, scope: &Scope) -> Self {
        let of_namespace = |namespace| events::ALL_SUBJECTS.replace('>', &format!("{namespace}.>"));
        let event_subjects = scope.namespace.as_ref().map_or(events::ALL_SUBJECTS.to_owned(), of_namespace);
        Self { jetstream, name: scope.name(), event_subjects }
    }

    /// Makes whatever is missing, except the public stream, which is the orchestrator's.
    pub async fn open_events(&self) -> Result<Inbox> {
        let events = self.jetstream.get_stream(events::STREAM).await.with_context(|| {
            format!("waiting for the stream {}, which the orchestrator creates", events::STREAM)
        })?;
        for own in own_streams(&events.cached_info().config) {
            let name = own.name.clone();
            self.jetstream
                .get_or_create_stream(own)
                .await
                .with_context(|| format!("creating the stream {name}"))?;
        }
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartTime { start_time: (SystemTime::now() - LOOK_BACK).into() },
            ..one_at_a_time(&self.name, &self.event_subjects, DISPATCH_WITHIN)
        };
        Ok(Inbox(events.get_or_create_consumer(&self.name, config).await.context("creating the consumer")?))
    }

    pub async fn open_queue(&self, queue: &Queue) -> Result<Inbox> {
        let name = digest(&[queue]);
        let config = pull::Config {
            inactive_threshold: ABANDONED_AFTER,
            ..one_at_a_time(&name, queue, DELIVER_WITHIN)
        };
        Ok(Inbox(
            self.jetstream.get_stream_no_info(QUEUES).await?.get_or_create_consumer(&name, config).await?,
        ))
    }

    /// `None` if the queue is full. Queueing a job again changes nothing.
    pub async fn enqueue(&self, job: &Job) -> Result<Option<Queue>> {
        let Destination { origin, service, recipient, channel } = &job.destination;
        let origin = origin.as_deref().unwrap_or_default();
        let queue = format!("{QUEUE_SUBJECTS}.{}.{}", self.name, digest(&[origin, service, channel]));
        let message = PublishMessage::build()
            .message_id(digest(&[&queue, recipient, &job.event.source, &job.event.id]))
            .payload(serde_json::to_vec(job)?.into());
        match self.jetstream.send_publish(queue.clone(), message).await?.await {
            Ok(_) => Ok(Some(queue)),
            Err(error) if error.source().is_some_and(is_over_limit) => Ok(None),
            Err(error) => Err(error).context("queueing a message"),
        }
    }

    /// The queues that hold something, and how much.
    pub async fn backlog(&self) -> Result<Vec<(Queue, usize)>> {
        let stream = self.jetstream.get_stream_no_info(QUEUES).await?;
        Ok(stream
            .info_with_subjects(format!("{QUEUE_SUBJECTS}.{}.*", self.name))
            .await?
            .try_collect()
            .await?)
    }

    pub async fn remember(&self, uid: &str, annotations: &Pairs) -> Result<()> {
        self.jetstream.publish(memory_of(uid), serde_json::to_vec(annotations)?.into()).await?.await?;
        Ok(())
    }

    pub async fn recall(&self, uid: &str) -> Result<Option<Pairs>> {
        let stream = self.jetstream.get_stream_no_info(MEMORY).await?;
        match stream.get_last_raw_message_by_subject(&memory_of(uid)).await {
            Ok(message) => Ok(serde_json::from_slice(&message.payload).ok()),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(error).context("reading a Rollout's last subscriptions"),
        }
    }
}

fn memory_of(uid: &str) -> String {
    format!("{MEMORY_SUBJECTS}.{}", digest(&[uid]))
}

/// The server has one code for this and for a disk that fails.
fn is_over_limit(error: &(dyn Error + 'static)) -> bool {
    error
        .downcast_ref::<jetstream::Error>()
        .is_some_and(|error| error.to_string().contains("maximum messages"))
}

/// Stored and replicated as the public events are.
fn own_streams(public: &stream::Config) -> [stream::Config; 2] {
    let base = |name: &str, subjects: &str| stream::Config {
        name: name.to_owned(),
        subjects: vec![format!("{subjects}.>")],
        storage: public.storage,
        num_replicas: public.num_replicas,
        ..stream::Config::default()
    };
    let queues = stream::Config {
        retention: RetentionPolicy::WorkQueue,
        max_messages: MOST_QUEUED,
        max_messages_per_subject: LONGEST_QUEUE,
        discard: DiscardPolicy::New,
        discard_new_per_subject: true,
        max_age: ABANDONED_AFTER,
        duplicate_window: DUPLICATE_WINDOW,
        ..base(QUEUES, QUEUE_SUBJECTS)
    };
    let memory =
        stream::Config { max_messages_per_subject: 1, max_bytes: 16 << 20, ..base(MEMORY, MEMORY_SUBJECTS) };
    [queues, memory]
}

#[cfg(test)]
mod tests {
    use sluice_protocol::events::EventKind;

    use super::*;
    use crate::fixtures::event;

    #[test]
    fn clusters_share_neither_a_consumer_nor_events() {
        let long = "a".repeat(253);
        let scopes = ["default", "eu.prod", &long].map(|cluster| Scope::new(cluster, None, None));
        let digested = format!("sluice-notifier^{}", digest(&[&long]));
        assert_eq!(
            scopes.each_ref().map(Scope::name),
            ["sluice-notifier", "sluice-notifier^eu~prod", &digested]
        );
        assert!(!scopes.iter().any(|scope| scope.covers(&event(EventKind::Aborted).data)));
    }

    #[test]
    fn a_scope_has_its_own_name_and_events() {
        let mut of_instance = event(EventKind::Aborted).data;
        of_instance.instance = Some("a.b".to_owned());
        let cases = [
            (None, None, "sluice-notifier^prod", [true, false]),
            (None, Some("shop"), "sluice-notifier^prod=shop", [true, false]),
            (Some("a.b"), None, "sluice-notifier^prod+a~b", [false, true]),
            (Some("a.b"), Some("bank"), "sluice-notifier^prod+a~b=bank", [false, false]),
        ];
        for (instance, namespace, name, covers) in cases {
            let scope = Scope::new("prod", instance, namespace);
            assert_eq!(scope.name(), name);
            assert_eq!(
                [&event(EventKind::Aborted).data, &of_instance].map(|it| scope.covers(it)),
                covers,
                "{name}"
            );
        }
    }
}
