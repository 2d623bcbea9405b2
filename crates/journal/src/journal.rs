//! The annotation `sluice.dev/journal`, and how it follows its Rollout.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_controller::{Ending, Observation};
use sluice_protocol::events::EventKind;
use sluice_resources::{Meta, PodHash, Start, Traceparent, Uid, conditions::COMPLETED, keys};

use crate::{
    events::{EventDraft, EventInputs},
    outbox::{Entry, MOST_EVENTS, Outbox},
    snapshot::{Snapshot, View, clipped},
    timeline::Timeline,
    transition::transitions,
};

/// Adding a field that has a default does not need a new format.
const FORMAT: u32 = 1;

/// An eighth of what Kubernetes allows for all of an object's annotations.
pub const MOST_BYTES: usize = 32 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    format: u32,
    /// A manifest that was exported and applied elsewhere brings another Rollout's journal along.
    uid: Uid,
    pub announced: Snapshot,
    pub timeline: Timeline,
    /// The last `sluice.dev/traceparent` that a release has joined. No other release joins it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    joined: Option<String>,
    pub outbox: Outbox,
}

impl Journal {
    pub fn stored_on(rollout: &Meta) -> Option<Self> {
        let record: Self = serde_json::from_str(rollout.annotation(keys::JOURNAL)?).ok()?;
        (record.format == FORMAT && record.uid == rollout.uid && record.outbox.is_sound()).then_some(record)
    }

    /// For a Rollout without a journal: all that has happened so far counts as announced.
    pub fn begin(view: &View<'_>, now: Timestamp) -> Self {
        let (meta, status) = (&view.rollout.metadata, &view.rollout.status);
        let is_new = status.observed_generation.is_empty();
        let is_observed = status.observed_generation == meta.generation.to_string();
        let started = status.condition(COMPLETED).map_or(now, |it| it.last_transition_time);
        let revision = if status.current_pod_hash.is_some() { meta.revision() } else { 0 };
        Self {
            format: FORMAT,
            uid: meta.uid.clone(),
            announced: Snapshot::default().advanced_to(view),
            timeline: Timeline { revision, started, step_started: now, ..Timeline::default() },
            joined: traceparent(meta).filter(|_| is_observed).map(String::from),
            // If a journal was lost, its last number is unknown. The time in milliseconds is sure to be higher.
            outbox: Outbox::after(if is_new { 0 } else { now.as_millisecond().unsigned_abs() }),
        }
    }

    /// The annotation's value. If it is too large, the oldest events are dropped and counted.
    pub fn encode(&mut self, observations: &mut Vec<Observation>) -> String {
        let held = self.outbox.len();
        loop {
            let text = serde_json::to_string(self).unwrap_or_default();
            if self.outbox.len() <= 1 || (self.outbox.len() <= MOST_EVENTS && text.len() <= MOST_BYTES) {
                let dropped = (held - self.outbox.len()) as u64;
                observations.extend((dropped > 0).then_some(Observation::EventsDropped(dropped)));
                return text;
            }
            self.outbox.drop_oldest();
        }
    }

    /// The timeline of a revision that starts now.
    pub fn timeline_for(&self, view: &View<'_>, revision: u64, hash: Option<&PodHash>) -> Timeline {
        let images = hash.and_then(|hash| view.images_of(hash)).unwrap_or_default();
        if revision == self.timeline.revision && self.announced.newest.is_some() {
            return Timeline { images, ..self.timeline.next_attempt() };
        }
        let joins = traceparent(&view.rollout.metadata).filter(|it| self.joined.as_deref() != Some(it));
        Timeline { revision, images, joins: joins.map(String::from), ..Timeline::default() }
    }

    /// Records what has happened since the last snapshot. `prepared` is the timeline of the revision that
    /// status names, made earlier because the pod template may have changed again since.
    pub fn catch_up(
        &mut self,
        view: &View<'_>,
        prepared: Option<&Timeline>,
        now: Timestamp,
    ) -> Vec<Observation> {
        let (meta, after) = (&view.rollout.metadata, self.announced.advanced_to(view));
        let before = self.announced.clone();
        let start = after.start_since(&before);
        let next = start.map(|start| self.next_timeline(start, view, &after, prepared, now));
        let mut observations = Vec::new();

        if before.is_updating() && (start.is_some() || !after.is_updating() || before.index != after.index) {
            observations.push(self.timeline.end_step(meta, &before, now));
        }
        if let Some(next) = next {
            if before.is_updating() {
                observations.extend(self.timeline.end(meta, Ending::Superseded, None, Some(&next), now));
            }
            self.joined = next.joins.clone().or(self.joined.take());
            self.timeline = next;
        }
        after.newest.iter().for_each(|hash| self.fill_in(view, hash));
        self.timeline.follow_pause(after.pause.filter(|_| after.is_updating()), now);

        let Timeline { revision, is_rollback, .. } = self.timeline;
        let inputs = EventInputs { view, before: &before, after: &after, start, revision, is_rollback };
        let events: Vec<_> =
            transitions(&before, &after).iter().flat_map(|it| inputs.events_of(it)).collect();
        if (before.is_updating() || start.is_some()) && !after.is_updating() {
            let abort =
                events.iter().find(|event| event.kind == EventKind::Aborted).map(|it| it.message.clone());
            let ending = self.ending(&before, &after);
            observations.extend(self.timeline.end(meta, ending, abort, None, now));
        }
        self.announced = after;
        events.into_iter().for_each(|event| self.announce(event, now));
        observations
    }

    pub fn announce(&mut self, EventDraft { kind, cause, message, details }: EventDraft, time: Timestamp) {
        let (Timeline { revision, images, .. }, trace) = (self.timeline.clone(), self.present_span());
        self.outbox.push(Entry {
            kind,
            time,
            revision,
            images,
            cause,
            message: clipped(&message),
            trace,
            details,
        });
    }

    pub fn present_span(&self) -> Option<String> {
        self.timeline.present_span(&self.uid, &self.announced)
    }

    /// Adds what a journal that began in mid-release could not know at first.
    fn fill_in(&mut self, view: &View<'_>, hash: &PodHash) {
        if self.timeline.images.is_empty() {
            self.timeline.images = view.images_of(hash).unwrap_or_default();
        }
        if self.timeline.revision == 0 {
            self.timeline.revision =
                view.sizing.and_then(|seen| seen.sets.get(hash)).map_or(0, |set| set.revision);
        }
    }

    fn next_timeline(
        &self,
        start: Start,
        view: &View<'_>,
        after: &Snapshot,
        prepared: Option<&Timeline>,
        now: Timestamp,
    ) -> Timeline {
        let mut next = self.timeline.next_attempt();
        if start.is_new_revision() {
            // A tool that wipes the annotations also removes the revision, until we write it again.
            let revision = Some(view.rollout.metadata.revision()).filter(|revision| *revision > 0);
            let revision = revision.unwrap_or(self.timeline.revision.saturating_add(1));
            next =
                prepared.cloned().unwrap_or_else(|| self.timeline_for(view, revision, after.newest.as_ref()));
            let revisions = after.newest.as_ref().zip(self.announced.stable.as_ref());
            next.is_rollback =
                revisions.is_some_and(|(newest, stable)| newest == stable || view.predates(newest, stable));
        }
        Timeline {
            skips_steps: after.is_promoted() || after.index > 0,
            started: now,
            step_started: now,
            ..next
        }
    }

    fn ending(&self, before: &Snapshot, after: &Snapshot) -> Ending {
        match self.timeline {
            _ if after.aborted => Ending::Aborted,
            Timeline { is_rollback: true, skips_steps: true, .. } => Ending::FastRolledBack,
            Timeline { is_rollback: true, .. } => Ending::RolledBack,
            _ if before.promote_full => Ending::FastPromoted,
            _ => Ending::Promoted,
        }
    }
}

fn traceparent(rollout: &Meta) -> Option<&str> {
    rollout.annotation(keys::TRACEPARENT).filter(|text| Traceparent::parse(text).is_some())
}
