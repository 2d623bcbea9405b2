//! The annotation `sluice.dev/journal`, and how it follows its Rollout.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluice_controller::{Ending, Observation};
use sluice_protocol::events::EventKind;
use sluice_resources::{
    Meta, PodHash, Start, Traceparent, Uid, conditions::COMPLETED, history::History, keys,
};

use crate::{
    acts::ClientWrites,
    events::{EventDraft, EventInputs},
    history::Recorder,
    outbox::{Entry, MOST_EVENTS, Outbox},
    snapshot::{Diff, Snapshot, View, clipped},
    timeline::Timeline,
    transition::{Transition, transitions},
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
    /// The annotation `sluice.dev/history`. It is stored in the same write, so the two always agree.
    #[serde(skip)]
    pub history: Option<Arc<str>>,
}

impl Journal {
    pub fn stored_on(rollout: &Meta) -> Option<Self> {
        let found: Self = serde_json::from_str(rollout.annotation(keys::JOURNAL)?).ok()?;
        let is_usable = found.format == FORMAT && found.uid == rollout.uid && found.outbox.is_sound();
        is_usable.then(|| Self { history: rollout.annotation(keys::HISTORY).map(Arc::from), ..found })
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
            history: meta.annotation(keys::HISTORY).map(Arc::from),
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
        clients: &ClientWrites,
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
        let mut ended = None;
        if let Some(next) = next {
            if before.is_updating() {
                observations.extend(self.timeline.end(meta, Ending::Superseded, None, Some(&next), now));
            }
            self.joined = next.joins.clone().or(self.joined.take());
            ended = Some(std::mem::replace(&mut self.timeline, next));
        }
        after.newest.iter().for_each(|hash| self.fill_in(view, hash));
        self.timeline.follow_pause(after.pause.filter(|_| after.is_updating()), now);

        let list = transitions(&before, &after);
        if !list.is_empty() {
            let diff = Diff { view, before: &before, after: &after, start };
            observations.extend(self.apply(&list, diff, ended.as_ref(), clients, now));
        }
        self.announced = after;
        observations
    }

    /// Adds transitions to the record and to the outbox. `ended` is the timeline that a new attempt has replaced.
    fn apply(
        &mut self,
        list: &[Transition],
        diff: Diff<'_>,
        ended: Option<&Timeline>,
        clients: &ClientWrites,
        now: Timestamp,
    ) -> Vec<Observation> {
        let Diff { view, before, after, start } = diff;
        let history = History::decode(self.history.as_deref(), &self.uid);
        let timeline = self.timeline.clone();
        let Timeline { revision, is_rollback, .. } = timeline;
        let mut recorder = Recorder { history, diff, timeline: &timeline, now };
        recorder.resume(ended.unwrap_or(&timeline));

        let mut events = Vec::new();
        for transition in list {
            let act = clients.act_behind(transition, diff, is_rollback, &recorder.history, now);
            recorder.record(transition, act.clone());
            let attempt = recorder.history.current(&view.rollout.status);
            events.extend(
                EventInputs { diff, revision, is_rollback, act: act.as_ref(), attempt }.events_of(transition),
            );
        }

        let mut observations = Vec::new();
        if (before.is_updating() || start.is_some()) && !after.is_updating() {
            let abort = events.iter().find(|it| it.kind == EventKind::Aborted).map(|it| it.message.clone());
            let ending = self.ending(before, after);
            recorder.end(ending, abort.as_deref());
            observations.extend(self.timeline.end(&view.rollout.metadata, ending, abort, None, now));
        }
        if !recorder.history.attempts.is_empty() {
            self.history = Some(recorder.history.encode().into());
        }
        // An event's trace depends on the state that it leads to.
        self.announced = after.clone();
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
