//! The public events for each transition.

use jiff::Timestamp;
use sluice_protocol::events::{Details, EventKind};
use sluice_resources::{
    AbortCause, AnalysisPhase, RunSlot, Start,
    conditions::{BLUE_GREEN_PAUSE, INCONCLUSIVE, INVALID_SPEC, PAUSE_STEP, PROGRESSING, TIMED_OUT, WAITING},
};

use crate::{
    runs,
    snapshot::{Pause, Snapshot, View, message_of, step_of},
    transition::Transition,
};

pub const REQUESTED: &str = "Requested";

/// The part of an event that depends on what happened.
pub struct EventDraft {
    pub kind: EventKind,
    pub cause: String,
    pub message: String,
    pub details: Details,
}

impl EventDraft {
    fn with(mut self, edit: impl FnOnce(&mut Details)) -> Self {
        edit(&mut self.details);
        self
    }
}

/// What the events of one diff are written from.
pub struct EventInputs<'a> {
    pub view: &'a View<'a>,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub start: Option<Start>,
    pub revision: u64,
    pub is_rollback: bool,
}

impl EventInputs<'_> {
    pub fn events_of(&self, transition: &Transition) -> Vec<EventDraft> {
        let Self { before, after, .. } = *self;
        let (rollout, status) = (self.view.rollout, &self.view.rollout.status);
        let event = match transition {
            Transition::Started(start) => {
                return [self.started(*start)].into_iter().chain(self.rolled_back()).collect();
            }
            Transition::RunChanged(slot, name, phase) => self.run(*slot, name, *phase),
            Transition::Aborted => self.aborted(),
            Transition::Resumed(pause) => self.resumed(*pause),
            Transition::WeightChanged(to) => return Vec::from_iter(self.weight_changed(*to)),
            Transition::RouteRemoved(name) => self.route(EventKind::RouteRemoved, name, "removed"),
            Transition::RouteAdded(name) => self.route(EventKind::RouteAdded, name, "added"),
            Transition::StepsCompleted(indexes) => {
                let step = |index| {
                    step_of(rollout, status, index)
                        .or_else(|| before.step.clone().filter(|_| index == before.index))
                };
                let events = indexes.clone().map_while(step).map(|step| {
                    let message =
                        format!("Step {}/{} completed ({})", step.number, step.of, step.description);
                    self.event(EventKind::StepCompleted, "Step", message).with(|it| it.step = Some(step))
                });
                return events.collect();
            }
            Transition::Paused(pause) => self.paused(*pause),
            Transition::Promoted => self.promoted(),
            Transition::ScaleDownScheduled(hash, at) => {
                let cause = if after.newest.as_ref() == Some(hash) { "Aborted" } else { "Replaced" };
                self.scale_down(EventKind::ScaleDownScheduled, cause, hash, Some(*at))
            }
            Transition::ScaledDown(hash) => {
                let deadline = before.running.as_ref().and_then(|sets| *sets.get(hash)?);
                let cause = if deadline.is_some() { "Scheduled" } else { "NoLongerNeeded" };
                self.scale_down(EventKind::ScaleDownDone, cause, hash, None)
            }
            Transition::SpecInvalid => {
                self.event(EventKind::InvalidSpec, INVALID_SPEC, message_of(status, INVALID_SPEC))
            }
            Transition::Waiting(reason) => {
                self.event(EventKind::Waiting, reason, message_of(status, WAITING))
            }
            Transition::TimedOut => {
                self.event(EventKind::Degraded, TIMED_OUT, self.with_wait(message_of(status, PROGRESSING)))
            }
        };
        vec![event]
    }

    fn event(&self, kind: EventKind, cause: &str, message: impl Into<String>) -> EventDraft {
        let step = self.after.step.clone().filter(|_| self.after.is_updating());
        let details = Details { step, weights: self.after.weights, ..Details::default() };
        EventDraft { kind, cause: cause.to_owned(), message: message.into(), details }
    }

    fn started(&self, start: Start) -> EventDraft {
        let (cause, why) = match start {
            Start::Created => ("Created", "it is the Rollout's first"),
            Start::TemplateChanged => ("TemplateChanged", "the pod template changed"),
            Start::StepsChanged => ("StepsChanged", "the steps changed, so they begin again"),
            Start::Retried => ("Retried", "it is being retried after an abort"),
        };
        self.event(EventKind::RevisionStarted, cause, format!("Revision {} started: {why}", self.revision))
    }

    fn rolled_back(&self) -> Option<EventDraft> {
        let (cause, target) = match (self.after.is_promoted(), self.after.index) {
            _ if !self.is_rollback || self.start != Some(Start::TemplateChanged) => return None,
            (true, _) => ("ReturnedToStable", "the stable pods"),
            (_, 0) => ("EarlierRevision", "an earlier pod template, through all steps"),
            _ => ("RollbackWindow", "an earlier pod template within the rollback window, skipping the steps"),
        };
        let message = format!("Revision {} goes back to {target}", self.revision);
        Some(self.event(EventKind::RolledBack, cause, message))
    }

    fn run(&self, slot: RunSlot, name: &str, phase: AnalysisPhase) -> EventDraft {
        let (kind, what) = match phase {
            AnalysisPhase::Pending | AnalysisPhase::Running => (EventKind::AnalysisRunning, "has started"),
            AnalysisPhase::Successful => (EventKind::AnalysisSuccessful, "has succeeded"),
            AnalysisPhase::Inconclusive => (EventKind::AnalysisInconclusive, "is inconclusive"),
            AnalysisPhase::Error => (EventKind::AnalysisError, "could not measure"),
            AnalysisPhase::Failed => (EventKind::AnalysisFailed, "has failed"),
        };
        let why = slot.get(&self.view.rollout.status).map_or("", |run| &run.message);
        let message = format!("AnalysisRun {name} {what}{}{why}", if why.is_empty() { "" } else { ": " });
        self.event(kind, slot.name(), message).with(|it| {
            // The write that records a verdict also acts on it, so the run's step is the earlier one.
            if phase.is_final() && self.start.is_none() {
                it.step.clone_from(&self.before.step);
            }
            it.analysis = Some(runs::summary(name, self.view.run(name).filter(|_| phase.is_final())));
        })
    }

    fn aborted(&self) -> EventDraft {
        let abort = AbortCause::of(&self.view.rollout.status);
        let (cause, why) = match &abort {
            AbortCause::Requested => (REQUESTED, "an abort was requested".to_owned()),
            AbortCause::Analysis(..) => ("AnalysisFailed", abort.detail().unwrap_or_default()),
            AbortCause::Deadline(sentence) => (TIMED_OUT, self.with_wait(sentence)),
        };
        self.event(EventKind::Aborted, cause, format!("Revision {} was aborted: {why}", self.revision))
            .with(|it| it.step = self.before.step.clone().filter(|_| self.start.is_none()))
    }

    /// Adds what the release is waiting for, which explains why it timed out.
    fn with_wait(&self, text: &str) -> String {
        format!("{text} {}", message_of(&self.view.rollout.status, WAITING)).trim_end().to_owned()
    }

    fn resumed(&self, pause: Pause) -> EventDraft {
        let (cause, message) = match pause {
            Pause::TimedStep => ("PauseEnded", "Resumed: the timed pause is over"),
            Pause::Step | Pause::Spec | Pause::Inconclusive => (REQUESTED, "Resumed on request"),
        };
        self.event(EventKind::Resumed, cause, message).with(|it| it.step = self.before.step.clone())
    }

    fn paused(&self, pause: Pause) -> EventDraft {
        let is_blue_green = self.view.rollout.spec.blue_green().is_some();
        let (cause, message) = match pause {
            Pause::Inconclusive => {
                (INCONCLUSIVE, "Paused by an inconclusive analysis, until it is promoted or aborted")
            }
            Pause::Spec => (REQUESTED, "Paused by spec.paused"),
            Pause::Step if is_blue_green => (BLUE_GREEN_PAUSE, "Paused at the preview, until it is promoted"),
            Pause::TimedStep if is_blue_green => (BLUE_GREEN_PAUSE, "Paused at the preview, for a set time"),
            Pause::Step => (PAUSE_STEP, "Paused at a step, until it is promoted"),
            Pause::TimedStep => (PAUSE_STEP, "Paused at a step, for a set time"),
        };
        self.event(EventKind::Paused, cause, message)
    }

    /// Why traffic is moving.
    fn traffic_cause(&self) -> &'static str {
        match self.after {
            after if after.aborted => "Aborted",
            after if after.is_promoted() || after.step.is_none() => "Promotion",
            _ => "Step",
        }
    }

    fn weight_changed(&self, to: u32) -> Option<EventDraft> {
        let Self { before, after, .. } = *self;
        let from = Some(before.weights.map_or(0, |it| it.canary)).filter(|from| *from != to)?;
        let message = format!("The canary's weight went from {from} to {to}");
        let mut event = self.event(EventKind::WeightChanged, self.traffic_cause(), message);
        // The write that records a step's weight may also move on to the next step.
        if self.start.is_none() && before.is_updating() && after.is_updating() && before.step.is_some() {
            (event.cause, event.details.step) = ("Step".to_owned(), before.step.clone());
        }
        Some(event.with(|it| it.previous_weights = before.weights))
    }

    fn route(&self, kind: EventKind, name: &str, what: &str) -> EventDraft {
        self.event(kind, self.traffic_cause(), format!("Route {name} was {what}"))
            .with(|it| it.route = Some(name.to_owned()))
    }

    fn promoted(&self) -> EventDraft {
        let (cause, why) = match self.before {
            before if before.stable.is_none() => ("InitialDeploy", "there was nothing to replace"),
            before if before.promote_full => ("FullPromotion", "a full promotion was requested"),
            _ => ("StepsCompleted", "no step is left"),
        };
        self.event(EventKind::Promoted, cause, format!("Revision {} was promoted: {why}", self.revision))
    }

    fn scale_down(
        &self,
        kind: EventKind,
        cause: &str,
        hash: &str,
        deadline: Option<Timestamp>,
    ) -> EventDraft {
        let name = format!("{}-{hash}", self.view.rollout.metadata.key.name);
        let what = deadline.map_or("was scaled to 0".to_owned(), |at| format!("goes to 0 at {at}"));
        self.event(kind, cause, format!("ReplicaSet {name} {what}"))
            .with(|it| (it.replica_set, it.deadline) = (Some(name), deadline))
    }
}
