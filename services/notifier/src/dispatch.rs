//! Reads the public events in order, and queues a job for each subscriber. It waits for no endpoint.

use std::{cell::Cell, sync::Arc, time::Duration};

use anyhow::Result;
use async_nats::jetstream::Message;
use jiff::{SignedDuration, Timestamp};
use sluice_bus::{Throttle, retry_delay};
use sluice_protocol::events::{Event, EventKind, RolloutRef};
use sluice_resources::Pairs;
use sluice_subscriptions::{Audience, Config};
use tokio::sync::mpsc;
use tracing::warn;

use crate::{
    Notifier,
    cluster::is_forbidden,
    inbox,
    metrics::Loss,
    store::{Job, Queue},
    text::is_object_name,
    warnings,
};

const LONGEST_RETRY: Duration = Duration::from_secs(2);

/// Far more than an event needs, and far less than NATS accepts, so that its job can always be queued.
const LARGEST_EVENT: usize = 128 * 1024;

/// How long annotations are reused. It limits the error that clock skew between the orchestrator and us can cause in
/// [`Reading::serves`].
const READING_LASTS: SignedDuration = SignedDuration::from_secs(1);

pub async fn run(notifier: &Notifier, wake: mpsc::Sender<Queue>) {
    let dispatcher =
        Dispatcher { notifier, wake, complaints: Throttle::default(), last_reading: Cell::default() };
    let (complaints, mut failures) = (Throttle::default(), 0);
    loop {
        let Err(error) = dispatcher.drain().await else {
            failures = 0;
            continue;
        };
        if complaints.allows() {
            warn!(cause = format!("{error:#}"), "cannot dispatch events; trying again");
        }
        failures += 1;
        tokio::time::sleep(retry_delay(failures, LONGEST_RETRY)).await;
    }
}

struct Dispatcher<'a> {
    notifier: &'a Notifier,
    /// Tells this replica's deliverer of a queue that has a new job.
    wake: mpsc::Sender<Queue>,
    complaints: Throttle,
    last_reading: Cell<Option<Reading>>,
}

/// A Rollout's cached annotations. Its events come several at a time, and one read is enough for those.
struct Reading {
    uid: String,
    asked_at: Timestamp,
    annotations: Pairs,
}

impl Reading {
    fn serves(&self, event: &Event, now: Timestamp) -> bool {
        self.uid == event.data.rollout.uid
            && event.time <= self.asked_at
            && now.duration_since(self.asked_at).abs() < READING_LASTS
    }
}

impl Dispatcher<'_> {
    /// Returns as soon as no event arrives for a while, so that the caller reopens the stream. A lost stream looks the
    /// same as an idle one.
    async fn drain(&self) -> Result<()> {
        let events = self.notifier.store.open_events().await?;
        while let Some(message) = events.next().await? {
            let outcome = self.take(&message).await;
            inbox::settle(&message, outcome.is_err().then_some(LONGEST_RETRY)).await;
            outcome?;
        }
        Ok(())
    }

    async fn take(&self, message: &Message) -> Result<()> {
        let Some(event) = decode(&message.payload) else {
            self.skip(Loss::Unreadable, message, "it is not a Sluice event of at most 128 KiB");
            return Ok(());
        };
        let Some(kind) = event.kind().filter(|_| self.notifier.scope.covers(&event.data)) else {
            return Ok(());
        };
        if kind == EventKind::Deleted {
            self.notifier.metrics.forget(&event.data.rollout);
        }
        if Timestamp::now().duration_since(event.time) > self.notifier.options.give_up_after {
            self.skip(Loss::Expired, message, "it is older than --give-up-after");
            return Ok(());
        }
        self.fan_out(kind, &event).await
    }

    async fn fan_out(&self, kind: EventKind, event: &Event) -> Result<()> {
        let Notifier { store, cluster, warnings, metrics, .. } = self.notifier;
        let rollout = &event.data.rollout;
        let (annotations, own) = tokio::try_join!(self.annotations(event), self.own_config(rollout))?;
        let sources = [(None, &*cluster.central_config()), (Some(rollout.namespace.as_str()), &*own)];
        let audience = Audience::of(kind, &rollout.labels, &annotations, &sources);
        for warning in audience.warnings.iter().filter(|_| kind != EventKind::Deleted) {
            warnings.record(rollout, warnings::IGNORED, warning);
        }
        for destination in audience.destinations {
            let job = Job { destination, event: event.clone() };
            if let Some(queue) = store.enqueue(&job).await? {
                // A lost wake-up does no harm, because the deliverer also polls.
                self.wake.try_send(queue).ok();
            } else {
                metrics.count_loss(Loss::QueueFull);
                let full = format!(
                    "Messages to {} are dropped, as its queue is full; check the endpoint",
                    job.destination
                );
                warnings.record(rollout, warnings::FAILED, &full);
            }
        }
        Ok(())
    }

    /// The Rollout's current annotations. If it is gone or cannot be read, those saved at its last event.
    async fn annotations(&self, event: &Event) -> Result<Pairs> {
        let Notifier { store, cluster, .. } = self.notifier;
        let (rollout, now) = (&event.data.rollout, Timestamp::now());
        let keep = |reading: Reading| {
            let annotations = reading.annotations.clone();
            self.last_reading.set(Some(reading));
            Ok(annotations)
        };
        if let Some(reading) = self.last_reading.take().filter(|it| it.serves(event, now)) {
            return keep(reading);
        }
        let failure = match cluster.annotations(rollout).await {
            Ok(Some(annotations)) => {
                store.remember(&rollout.uid, &annotations).await?;
                return keep(Reading { uid: rollout.uid.clone(), asked_at: now, annotations });
            }
            Ok(None) => None,
            Err(error) => Some(error),
        };
        match (store.recall(&rollout.uid).await?, failure) {
            (Some(annotations), _) => Ok(annotations),
            (None, Some(error)) => self.do_without(rollout, error),
            (None, None) => Ok(Pairs::new()),
        }
    }

    async fn own_config(&self, rollout: &RolloutRef) -> Result<Arc<Config>> {
        self.notifier
            .cluster
            .config_in(&rollout.namespace)
            .await
            .or_else(|error| self.do_without(rollout, error))
    }

    /// Returns a default for a 403, so that one forbidden namespace does not block the others. Any other error is
    /// returned, to be retried.
    fn do_without<T: Default>(&self, rollout: &RolloutRef, error: anyhow::Error) -> Result<T> {
        if !is_forbidden(&error) {
            return Err(error);
        }
        let refusal =
            format!("Subscriptions are ignored, as {error} is forbidden; let sluice-notifier get it");
        if self.complaints.allows() {
            warn!(namespace = rollout.namespace, "{refusal}");
        }
        self.notifier.warnings.record(rollout, warnings::IGNORED, &refusal);
        Ok(T::default())
    }

    fn skip(&self, loss: Loss, message: &Message, cause: &str) {
        self.notifier.metrics.count_loss(loss);
        if self.complaints.allows() {
            warn!(subject = message.subject.as_str(), cause, "skipped an event");
        }
    }
}

fn decode(payload: &[u8]) -> Option<Event> {
    let event: Event = serde_json::from_slice(Some(payload).filter(|it| it.len() <= LARGEST_EVENT)?).ok()?;
    let RolloutRef { namespace, name, .. } = &event.data.rollout;
    (is_object_name(namespace) && is_object_name(name)).then_some(event)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::event;

    #[test]
    fn a_reading_serves_its_own_rollout_s_earlier_events_for_a_moment() {
        let event = event(EventKind::Aborted);
        let (own, at) = (&*event.data.rollout.uid, |ms| event.time + SignedDuration::from_millis(ms));
        for (uid, asked, now, want) in
            [(own, 5, 10, true), ("other", 5, 10, false), (own, -5, 10, false), (own, 5, 1005, false)]
        {
            let reading = Reading { uid: uid.to_owned(), asked_at: at(asked), annotations: Pairs::new() };
            assert_eq!(reading.serves(&event, at(now)), want, "{uid} {asked} {now}");
        }
    }
}
