//! The events that lie between two snapshots, in the order in which they happened.

use sluice_protocol::events::{Details, EventKind};

use super::snapshot::{Pause, Snapshot, View};
use crate::{
    analysis::{INCONCLUSIVE, Slot},
    blue_green,
    status::{INVALID_SPEC, PROGRESSING, WAITING},
};

const REQUESTED: &str = "Requested";
const DEADLINE_EXCEEDED: &str = "ProgressDeadlineExceeded";

pub struct Change {
    pub kind: EventKind,
    pub cause: String,
    pub message: String,
    pub details: Details,
}

/// Why an attempt began.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Created,
    TemplateChanged,
    StepsChanged,
    Retried,
}

impl Start {
    pub fn between(before: &Snapshot, after: &Snapshot) -> Option<Self> {
        if before.newest != after.newest {
            Some(if before.newest.is_none() { Self::Created } else { Self::TemplateChanged })
        } else if before.is_promoted() {
            None
        } else if before.step_hash != after.step_hash {
            Some(Self::StepsChanged)
        } else {
            (before.aborted && !after.aborted).then_some(Self::Retried)
        }
    }
}

pub struct Changes<'a> {
    pub view: &'a View<'a>,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub start: Option<Start>,
    pub revision: u64,
    pub is_rollback: bool,
}

impl Changes<'_> {
    pub fn list(&self) -> Vec<Change> {
        let mut list = Vec::new();
        list.extend(self.started());
        list.extend(self.rolled_back());
        list.extend(self.runs());
        list.extend(self.aborted());
        list.extend(self.resumed());
        list.extend(self.weight_changed());
        list.extend(self.routes_changed());
        list.extend(self.steps_completed());
        list.extend(self.paused());
        list.extend(self.promoted());
        list.extend(self.scale_downs());
        list.extend(self.troubles());
        list
    }

    pub(super) fn change(&self, kind: EventKind, cause: &str, message: impl Into<String>) -> Change {
        let step = self.after.step.clone().filter(|_| self.after.is_updating());
        let details = Details { step, weights: self.after.weights, ..Details::default() };
        Change { kind, cause: cause.to_owned(), message: message.into(), details }
    }

    fn started(&self) -> Option<Change> {
        let (cause, why) = match self.start? {
            Start::Created => ("Created", "it is the Rollout's first"),
            Start::TemplateChanged => ("TemplateChanged", "the pod template changed"),
            Start::StepsChanged => ("StepsChanged", "the steps changed, so they begin again"),
            Start::Retried => ("Retried", "it is being retried after an abort"),
        };
        Some(self.change(
            EventKind::RevisionStarted,
            cause,
            format!("Revision {} started: {why}", self.revision),
        ))
    }

    fn rolled_back(&self) -> Option<Change> {
        let (cause, whither) = match (self.after.is_promoted(), self.after.index) {
            _ if !self.is_rollback || self.start != Some(Start::TemplateChanged) => return None,
            (true, _) => ("ReturnedToStable", "the stable pods"),
            (_, 0) => ("EarlierRevision", "an earlier pod template, through all steps"),
            _ => ("RollbackWindow", "an earlier pod template within the rollback window, skipping the steps"),
        };
        Some(self.change(
            EventKind::RolledBack,
            cause,
            format!("Revision {} goes back to {whither}", self.revision),
        ))
    }

    fn aborted(&self) -> Option<Change> {
        (self.after.aborted && (!self.before.aborted || self.start.is_some())).then(|| {
            // The condition gives a reason after a colon, unless a person asked for the abort.
            let (cause, why) = match self.view.message_of(PROGRESSING).split_once(": ") {
                Some((_, why)) if Slot::ALL.iter().any(|slot| why.starts_with(slot.failure())) => {
                    ("AnalysisFailed", why.to_owned())
                }
                Some((_, why)) => (DEADLINE_EXCEEDED, self.with_wait(why)),
                None => (REQUESTED, "an abort was requested".to_owned()),
            };
            let mut change = self.change(
                EventKind::Aborted,
                cause,
                format!("Revision {} was aborted: {why}", self.revision),
            );
            change.details.step = self.before.step.clone().filter(|_| self.start.is_none());
            change
        })
    }

    /// What a release is waiting for is why it timed out.
    fn with_wait(&self, text: &str) -> String {
        format!("{text} {}", self.view.message_of(WAITING)).trim_end().to_owned()
    }

    fn is_same_pause(&self) -> bool {
        let (before, after) = (self.before, self.after);
        match (before.pause, after.pause) {
            (None, _) | (_, None) => false,
            (_, Some(Pause::Spec)) => true,
            (Some(Pause::Inconclusive), Some(next)) if next != Pause::Inconclusive => false,
            _ => {
                self.start.is_none()
                    && (before.index == after.index || before.pause == Some(Pause::Inconclusive))
            }
        }
    }

    fn resumed(&self) -> Option<Change> {
        let was_cut_short = self.start.is_some() || self.after.aborted;
        let (cause, message) = match self.before.pause.filter(|_| !self.is_same_pause())? {
            Pause::Step | Pause::TimedStep | Pause::Inconclusive if was_cut_short => return None,
            Pause::TimedStep => ("PauseEnded", "Resumed: the timed pause is over"),
            Pause::Step | Pause::Spec | Pause::Inconclusive => (REQUESTED, "Resumed on request"),
        };
        let mut change = self.change(EventKind::Resumed, cause, message);
        change.details.step = self.before.step.clone();
        Some(change)
    }

    fn paused(&self) -> Option<Change> {
        let is_blue_green = self.view.rollout.spec.blue_green().is_some();
        // An inconclusive run is news also in the middle of another pause.
        let is_halted_anew =
            self.after.pause == Some(Pause::Inconclusive) && self.before.pause != self.after.pause;
        let (cause, message) = match self.after.pause.filter(|_| is_halted_anew || !self.is_same_pause())? {
            Pause::Inconclusive => {
                (INCONCLUSIVE, "Paused by an inconclusive analysis, until it is promoted or aborted")
            }
            Pause::Spec => (REQUESTED, "Paused by spec.paused"),
            Pause::Step if is_blue_green => {
                (blue_green::PAUSE, "Paused at the preview, until it is promoted")
            }
            Pause::TimedStep if is_blue_green => (blue_green::PAUSE, "Paused at the preview, for a set time"),
            Pause::Step => ("CanaryPauseStep", "Paused at a step, until it is promoted"),
            Pause::TimedStep => ("CanaryPauseStep", "Paused at a step, for a set time"),
        };
        Some(self.change(EventKind::Paused, cause, message))
    }

    /// What traffic is moving for.
    fn motive(&self) -> &'static str {
        match self.after {
            after if after.aborted => "Aborted",
            after if after.is_promoted() || after.step.is_none() => "Promotion",
            _ => "Step",
        }
    }

    fn weight_changed(&self) -> Option<Change> {
        let (from, to) = (self.before.weights.map_or(0, |it| it.canary), self.after.weights?.canary);
        (from != to).then(|| {
            let message = format!("The canary's weight went from {from} to {to}");
            let mut change = self.change(EventKind::WeightChanged, self.motive(), message);
            // The write that records a step's weight may also be the one that moves on from the step.
            if self.start.is_none()
                && self.before.is_updating()
                && self.after.is_updating()
                && self.before.step.is_some()
            {
                (change.cause, change.details.step) = ("Step".to_owned(), self.before.step.clone());
            }
            change.details.previous_weights = self.before.weights;
            change
        })
    }

    fn routes_changed(&self) -> Vec<Change> {
        let (Some(before), Some(after)) = (&self.before.routes, &self.after.routes) else {
            return Vec::new();
        };
        let removed = before.difference(after).map(|name| (EventKind::RouteRemoved, "removed", name));
        let added = after.difference(before).map(|name| (EventKind::RouteAdded, "added", name));
        let change = |(kind, what, name): (_, _, &String)| {
            let mut change = self.change(kind, self.motive(), format!("Route {name} was {what}"));
            change.details.route = Some(name.clone());
            change
        };
        removed.chain(added).map(change).collect()
    }

    fn steps_completed(&self) -> Vec<Change> {
        let (before, after) = (self.before, self.after);
        let were_skipped =
            after.promote_full || (after.is_promoted() && after.index - before.index.min(after.index) > 1);
        if self.start.is_some() || !before.is_updating() || were_skipped {
            return Vec::new();
        }
        let step =
            |index| self.view.step(index).or_else(|| before.step.clone().filter(|_| index == before.index));
        let changes = (before.index..after.index).map_while(step).map(|step| {
            let message = format!("Step {}/{} completed ({})", step.number, step.of, step.description);
            let mut change = self.change(EventKind::StepCompleted, "Step", message);
            change.details.step = Some(step);
            change
        });
        changes.collect()
    }

    fn promoted(&self) -> Option<Change> {
        let (cause, why) = match self.before {
            before if before.stable == self.after.stable || !self.after.is_promoted() => return None,
            before if before.stable.is_none() => ("InitialDeploy", "there was nothing to replace"),
            before if before.promote_full => ("FullPromotion", "a full promotion was requested"),
            _ => ("StepsCompleted", "no step is left"),
        };
        Some(self.change(
            EventKind::Promoted,
            cause,
            format!("Revision {} was promoted: {why}", self.revision),
        ))
    }

    fn scale_downs(&self) -> Vec<Change> {
        let (Some(before), Some(after)) = (&self.before.running, &self.after.running) else {
            return Vec::new();
        };
        let about = |hash, kind, cause, what: &str, deadline| {
            let name = format!("{}-{hash}", self.view.rollout.metadata.key.name);
            let mut change = self.change(kind, cause, format!("ReplicaSet {name} {what}"));
            (change.details.replica_set, change.details.deadline) = (Some(name), deadline);
            change
        };
        let scheduled = after.iter().filter_map(|(hash, deadline)| {
            let at = deadline.filter(|_| before.get(hash) != Some(deadline))?;
            let cause = if self.after.newest.as_ref() == Some(hash) { "Aborted" } else { "Replaced" };
            Some(about(hash, EventKind::ScaleDownScheduled, cause, &format!("goes to 0 at {at}"), Some(at)))
        });
        let done = before.iter().filter(|(hash, _)| !after.contains_key(*hash)).map(|(hash, deadline)| {
            let cause = if deadline.is_some() { "Scheduled" } else { "NoLongerNeeded" };
            about(hash, EventKind::ScaleDownDone, cause, "was scaled to 0", None)
        });
        scheduled.chain(done).collect()
    }

    fn troubles(&self) -> impl Iterator<Item = Change> {
        let (before, after, view) = (self.before, self.after, self.view);
        let invalid = (after.invalid.is_some() && after.invalid != before.invalid)
            .then(|| self.change(EventKind::InvalidSpec, INVALID_SPEC, view.message_of(INVALID_SPEC)));
        let waiting = after.waiting.as_ref().filter(|_| after.waiting != before.waiting);
        let waiting = waiting.map(|reason| self.change(EventKind::Waiting, reason, view.message_of(WAITING)));
        let degraded = (after.timed_out && !before.timed_out).then(|| {
            self.change(EventKind::Degraded, DEADLINE_EXCEEDED, self.with_wait(view.message_of(PROGRESSING)))
        });
        [invalid, waiting, degraded].into_iter().flatten()
    }
}
