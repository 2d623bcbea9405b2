//! When the present attempt and its step began, so that whoever leads when they end can report their spans.
//!
//! One revision's release is one trace. Its ids are derived, so every leader arrives at the same ones.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sluice_controller::{EndedSpan, Ending, Observation};
use sluice_resources::{Meta, Trace};

use crate::snapshot::{Pause, Snapshot};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timeline {
    pub revision: u64,
    /// Counts the revision's retries and changes of steps.
    pub attempt: u32,
    pub images: Vec<String>,
    /// The `traceparent` of the job that started the release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joins: Option<String>,
    pub is_rollback: bool,
    pub skips_steps: bool,
    pub started: Timestamp,
    pub step_started: Timestamp,
    /// The manual pauses that are over, and the start of one that is not.
    pub paused_for: SignedDuration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused_since: Option<Timestamp>,
}

impl Timeline {
    /// The same revision, from the beginning.
    pub fn next_attempt(&self) -> Self {
        let Self { revision, images, joins, is_rollback, .. } = self.clone();
        Self {
            revision,
            attempt: self.attempt.saturating_add(1),
            images,
            joins,
            is_rollback,
            ..Self::default()
        }
    }

    /// The `traceparent` of an attempt's span, or of the span of one of its steps.
    fn traceparent(&self, uid: &str, attempt: u32, step: Option<u32>) -> String {
        Trace { uid, revision: self.revision, joins: self.joins.as_deref() }.span(attempt, step)
    }

    pub fn attempt_span(&self, uid: &str) -> String {
        self.traceparent(uid, self.attempt, None)
    }

    /// The span that work belongs under: the step's, or the attempt's once that has ended.
    pub fn present_span(&self, uid: &str, state: &Snapshot) -> Option<String> {
        (self.revision > 0)
            .then(|| self.traceparent(uid, self.attempt, state.is_updating().then_some(state.index)))
    }

    pub fn follow_pause(&mut self, pause: Option<Pause>, now: Timestamp) {
        if matches!(pause, Some(Pause::Spec | Pause::Step | Pause::Inconclusive)) {
            self.paused_since.get_or_insert(now);
        } else if let Some(since) = self.paused_since.take() {
            self.paused_for = self.paused_for.saturating_add(now.duration_since(since));
        }
    }

    /// Ends the step that `state` is at.
    pub fn end_step(&mut self, rollout: &Meta, state: &Snapshot, now: Timestamp) -> Observation {
        let start = std::mem::replace(&mut self.step_started, now);
        let name = state.step.as_ref().map_or("promotion".to_owned(), |step| format!("step {}", step.number));
        let mut span = self.span(name, rollout, Some(state.index), start, now);
        span.parent = Some(self.attempt_span(&rollout.uid));
        span.attributes.extend(state.step.as_ref().map(|step| ("sluice.step", step.description.clone())));
        Observation::Span(span)
    }

    /// `failure` is why it was aborted, and `successor` what superseded it.
    pub fn end(
        &mut self,
        rollout: &Meta,
        ending: Ending,
        failure: Option<String>,
        successor: Option<&Self>,
        now: Timestamp,
    ) -> [Observation; 2] {
        self.follow_pause(None, now);
        let mut span = self.attempt_until(rollout, ending.name(), now);
        (span.failure, span.link) = (failure, successor.map(|next| next.attempt_span(&rollout.uid)));
        let took = now.duration_since(self.started).max(SignedDuration::ZERO);
        let manual_pause = self.paused_for.clamp(SignedDuration::ZERO, took);
        [Observation::Span(span), Observation::AttemptEnded { ending, took, manual_pause }]
    }

    pub fn attempt_until(&self, rollout: &Meta, outcome: &str, now: Timestamp) -> EndedSpan {
        let mut span = self.span("release".to_owned(), rollout, None, self.started, now);
        // Later attempts are children of the first, so that the trace has one root.
        span.parent = if self.attempt == 0 {
            self.joins.clone()
        } else {
            Some(self.traceparent(&rollout.uid, 0, None))
        };
        span.attributes
            .extend([("sluice.images", self.images.join(",")), ("sluice.outcome", outcome.to_owned())]);
        span
    }

    fn span(
        &self,
        name: String,
        rollout: &Meta,
        step: Option<u32>,
        start: Timestamp,
        now: Timestamp,
    ) -> EndedSpan {
        EndedSpan {
            name,
            context: self.traceparent(&rollout.uid, self.attempt, step),
            parent: None,
            link: None,
            start: start.min(now),
            end: now,
            attributes: vec![
                ("sluice.rollout", rollout.key.to_string()),
                ("sluice.revision", self.revision.to_string()),
            ],
            failure: None,
        }
    }
}
