//! Keeps one live Rollout's journal, and fits its writes in among the release's.

use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sluice_controller::{Backoff, KubeEvent, Observation, Outcome, Pass, Purpose, Request, Verb, earliest};
use sluice_protocol::events::{Details, Event, EventKind};
use sluice_resources::{Object, PodHash, Rollout, keys};

use super::{
    changes::Change,
    outbox::Origin,
    record::Record,
    snapshot::{View, clipped},
    timeline::Timeline,
};
use crate::trace::Traceparent;

/// Published events stay this long, in the hope that a write which is needed anyway takes them out.
const TRIM_AFTER: SignedDuration = SignedDuration::from_secs(1);

/// The same while the release waits for something, so that such a write is sure to come. A next leader sends them
/// again, so it is well within the time for which the stream drops a repeat.
const TRIM_IN_A_WAIT_AFTER: SignedDuration = SignedDuration::from_secs(60);

/// How long a journal that cannot be written may hold up a release.
pub const PATIENCE: SignedDuration = SignedDuration::from_secs(2);

pub struct JournalWriter {
    /// The Rollout as last seen.
    pub object: Arc<Object>,
    /// Something may have happened that the record lacks.
    pub has_news: bool,
    /// Ahead of the annotation until that is written. It outlives a wipe of the annotation.
    record: Record,
    /// What the annotation should be. It may still hold events that have been published.
    text: String,
    /// The last event that is known to have been stored. Only then is its number certain to be its own.
    stored: u64,
    /// Set while the annotation holds events that have been published.
    published_at: Option<Timestamp>,
    /// The last write was reported done, which the next pass checks.
    has_written: bool,
    failing: Option<(Timestamp, Backoff)>,
    /// The revision that the last status write starts.
    prepared: Option<(PodHash, Timeline)>,
    span: Option<String>,
    refused_traceparent: Option<String>,
}

impl JournalWriter {
    pub fn new(object: &Arc<Object>, view: &View<'_>, now: Timestamp) -> Self {
        let found = Record::stored_on(object.meta());
        let stored = found.as_ref().map_or(0, |record| record.outbox.sequence());
        let mut record = found.unwrap_or_else(|| Record::begin(view, now));
        Self {
            object: object.clone(),
            has_news: true,
            text: record.encode(&mut Vec::new()),
            record,
            stored,
            published_at: None,
            has_written: false,
            failing: None,
            prepared: None,
            span: None,
            refused_traceparent: None,
        }
    }

    /// Adds the journal's part to a pass, which may put off the pass's own write.
    pub fn join(
        &mut self,
        pass: &mut Pass,
        object: &Arc<Object>,
        view: &View<'_>,
        now: Timestamp,
        rng: &mut Rng,
    ) {
        if std::mem::take(&mut self.has_written) {
            if object.meta().annotation(keys::JOURNAL) == Some(&self.text) {
                self.failing = None;
            } else {
                self.fail(now, rng);
            }
        }
        if std::mem::take(&mut self.has_news) || !Arc::ptr_eq(object, &self.object) {
            self.object = object.clone();
            self.catch_up(pass, view, now);
        }
        pass.messages.iter_mut().for_each(|message| message.trace.clone_from(&self.span));
        pass.trace = self.prepare(pass.request.as_ref(), view).or_else(|| self.span.clone());
        if !object.meta().is_hands_off() {
            self.write(pass, view.rollout, now);
        }
    }

    fn catch_up(&mut self, pass: &mut Pass, view: &View<'_>, now: Timestamp) {
        let known = self.record.clone();
        self.read_annotation();
        let newest = view.rollout.status.current_pod_hash.as_ref();
        let prepared =
            self.prepared.take_if(|(hash, _)| Some(&*hash) == newest).map(|(_, timeline)| timeline);
        pass.observations.extend(self.record.catch_up(view, prepared.as_ref(), now));
        if self.record != known {
            (self.text, self.published_at) = (self.record.encode(&mut pass.observations), None);
        }
        if self.record != known || self.span.is_none() {
            self.span = self.record.present_span();
        }
        pass.kube_events.extend(self.check_traceparent());
    }

    /// An annotation that is missing, damaged or behind changes nothing here, and is written again.
    fn read_annotation(&mut self) {
        let meta = self.object.meta();
        if meta.annotation(keys::JOURNAL) == Some(&self.text) {
            self.stored = self.record.outbox.sequence();
        } else if let Some(found) = Record::stored_on(meta).filter(|it| it.outbox.sequence() > self.stored) {
            self.stored = found.outbox.sequence();
            // An earlier leader's last write has landed, and it may have published under these numbers.
            if !self.record.outbox.continues(&found.outbox) {
                self.record = found;
            }
        }
    }

    fn check_traceparent(&mut self) -> Option<KubeEvent> {
        let refused = self
            .object
            .meta()
            .annotation(keys::TRACEPARENT)
            .filter(|text| Traceparent::parse(text).is_none());
        if refused == self.refused_traceparent.as_deref() {
            return None;
        }
        self.refused_traceparent = refused.map(String::from);
        let message = format!(
            "metadata.annotations[{}]: {:?} is ignored; write a W3C traceparent, 00-<32 hex digits>-<16 hex digits>-01",
            keys::TRACEPARENT,
            clipped(refused?)
        );
        Some(KubeEvent::warning("InvalidTraceparent", message))
    }

    /// For the writes that start a revision, returns that revision's span.
    fn prepare(&mut self, request: Option<&Request>, view: &View<'_>) -> Option<String> {
        let after = rollout_after(request?)?;
        let (revision, hash) = (after.metadata.revision(), after.status.current_pod_hash.as_ref());
        let is_new_hash = hash != self.record.announced.newest.as_ref();
        if revision == 0 || (revision == self.record.timeline.revision && !is_new_hash) {
            return None;
        }
        let timeline = self.record.timeline_for(view, revision, hash);
        let span = timeline.attempt_span(&after.metadata.uid);
        self.prepared = hash.filter(|_| is_new_hash).map(|hash| (hash.clone(), timeline));
        Some(span)
    }

    /// The journal goes before the next status write, so that a crash can hide no state from the next leader.
    fn write(&mut self, pass: &mut Pass, rollout: &Rollout, now: Timestamp) {
        let delay = if pass.wake_at.is_some() { TRIM_IN_A_WAIT_AFTER } else { TRIM_AFTER };
        let trim_at = self.published_at.map(|at| at + delay);
        if pass.request.is_none() && trim_at.is_some_and(|at| now >= at) {
            (self.text, self.published_at) = (self.record.encode(&mut pass.observations), None);
        }
        let stored = rollout.metadata.annotation(keys::JOURNAL);
        // A Rollout at rest needs no journal, so taking over a cluster writes none.
        let is_needed = stored.is_some() || pass.request.is_some() || self.unpublished() > 0;
        if !is_needed || stored == Some(&self.text) {
            self.failing = None;
            pass.wake_at = earliest([pass.wake_at, trim_at.filter(|at| *at > now)]);
            return;
        }
        if let Some((since, backoff)) = &self.failing {
            let patient_until = Some(*since + PATIENCE).filter(|at| now < *at);
            let after = pass.request.as_ref().and_then(rollout_after);
            // Runs are no part of the journal.
            let is_about_runs = after.is_none() && pass.request.is_some();
            if is_about_runs || after.is_some_and(|after| patient_until.is_none() || after.status.abort) {
                return;
            }
            if !backoff.is_due(now) {
                pass.request = None;
                pass.wake_at = earliest([pass.wake_at, backoff.not_before(), patient_until]);
                return;
            }
        }
        let mut after = rollout.clone();
        after.metadata.annotate(keys::JOURNAL, Some(self.text.clone()));
        pass.request =
            Some(Request::update(Purpose::WriteJournal, &self.object, Object::Rollout(Box::new(after))));
    }

    pub fn written(&mut self, outcome: &Outcome, now: Timestamp, rng: &mut Rng) {
        self.has_written = *outcome == Outcome::Done;
        if outcome.failure().is_some() {
            self.fail(now, rng);
        }
    }

    fn fail(&mut self, now: Timestamp, rng: &mut Rng) {
        self.failing.get_or_insert((now, Backoff::default())).1.tried(now, rng);
    }

    pub fn sequence(&self) -> u64 {
        self.record.outbox.sequence()
    }

    /// The stream holds an event of this number. A journal that is behind it has been set back, as by a restore of
    /// etcd, and its next events would be dropped as repeats. If only our cache is behind, the write conflicts and
    /// the stored journal replaces this one.
    pub fn skip_past(&mut self, used: u64, observations: &mut Vec<Observation>) {
        if self.record.outbox.skip_past(used) {
            (self.text, self.published_at) = (self.record.encode(observations), None);
        }
    }

    pub fn unpublished(&self) -> usize {
        self.record.outbox.len()
    }

    pub fn publishable(&self, origin: &Origin) -> Vec<Event> {
        self.record.outbox.events_through(self.stored, self.object.meta(), origin)
    }

    pub fn acknowledge(&mut self, sequence: u64, now: Timestamp) {
        self.record.outbox.acknowledge(sequence);
        self.published_at = Some(now);
    }

    /// The Rollout is gone. Returns all that is left to say of it, which nothing can store any more.
    pub fn close(
        mut self,
        origin: &Origin,
        observations: &mut Vec<Observation>,
        now: Timestamp,
    ) -> Vec<Event> {
        let (meta, Record { announced, timeline, .. }) = (self.object.meta(), &mut self.record);
        if announced.is_updating() {
            observations.push(timeline.end_step(meta, announced, now));
            observations.push(Observation::Span(timeline.attempt_until(meta, "Deleted", now)));
        }
        let (cause, message) = ("Requested".to_owned(), "The Rollout was deleted".to_owned());
        self.record
            .announce(Change { kind: EventKind::Deleted, cause, message, details: Details::default() }, now);
        self.record.outbox.events_through(u64::MAX, meta, origin)
    }
}

fn rollout_after(request: &Request) -> Option<&Rollout> {
    let (Verb::Update { after, .. } | Verb::UpdateStatus { after, .. }) = &request.verb else { return None };
    let Object::Rollout(rollout) = &**after else { return None };
    Some(rollout)
}
