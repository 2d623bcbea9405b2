//! The orchestrator's writes to a Rollout.

use std::sync::Arc;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sluice_controller::{Link, Outcome, Purpose, Request, Retries, Verb, earliest};
use sluice_protocol::Sizing;
use sluice_resources::{Kind, Object, Rollout, RolloutStatus, keys};

use super::{Context, Input, dispute::Dispute};
use crate::{inheritance, status, wait::WaitingOn};

/// Pods come and go many times a second in an update. A change of counts alone waits this long,
/// so that it can share a write with something else.
const COUNTS_WAIT: SignedDuration = SignedDuration::from_secs(1);

/// Without a router, the number of pods is all that shows the effect of an edit, and pods may start within
/// `COUNTS_WAIT`. So for this long after an edit, each total that has been reached is written at once.
const AFTER_AN_EDIT: SignedDuration = SignedDuration::from_secs(2);

/// Annotations and status back off apart, as a policy may refuse the one and allow the other.
#[derive(Default)]
pub struct Writes {
    annotations: Retries,
    status: Retries,
    dispute: Dispute,
    refusal: Option<String>,
    recount: Option<Box<Recount>>,
    /// When status last lacked the Rollout's generation.
    edited_at: Option<Timestamp>,
}

/// A status with new pod counts, whose write is put off.
struct Recount {
    status: RolloutStatus,
    due: Timestamp,
}

impl Writes {
    pub fn record(&mut self, request: &Request, outcome: &Outcome, now: Timestamp, rng: &mut Rng) {
        if request.purpose == Purpose::AnnotateRollout {
            self.annotations.record(request, outcome, now, rng);
            let (kind, key) = request.target();
            self.refusal = outcome.failure().map(|cause| format!("cannot annotate {kind} {key}: {cause}"));
        } else {
            self.status.record(request, outcome, now, rng);
            self.recount = None;
            if let (Verb::UpdateStatus { before, after }, Outcome::Done) = (&request.verb, outcome)
                && let (Object::Rollout(before), Object::Rollout(after)) = (&**before, &**after)
            {
                self.dispute.record(&before.status, &after.status, now, rng);
            }
        }
    }

    pub(super) fn refusal(&self) -> Option<WaitingOn> {
        self.refusal.clone().map(WaitingOn::Write)
    }

    /// The write to make now, and when another may be tried again.
    ///
    /// The two cannot change in one write. Annotations go first, as Argo CD reads a workload generation that is
    /// ahead of status as "not observed yet".
    pub(super) fn next(
        &mut self,
        context: &Context<'_>,
        status: RolloutStatus,
        sizing: &Link<Sizing>,
    ) -> (Option<Request>, Option<Timestamp>) {
        let annotation = record_inheritance(context.input).or_else(|| annotate(context));
        self.refusal.take_if(|_| annotation.is_none());
        if context.input.rollout.metadata.is_hands_off() {
            return (None, None);
        }
        let Input { rollout, now, .. } = *context.input;
        if status.observed_generation != rollout.status.observed_generation {
            self.edited_at = Some(now);
        }
        let has_sizes = sizing.seen().is_some_and(|seen| seen.sets.values().all(|set| set.pods == set.size));
        let answers_edit = self.edited_at.is_some_and(|at| now < at + AFTER_AN_EDIT)
            && rollout.spec.canary().is_some_and(|canary| !canary.has_router())
            && status.replicas != rollout.status.replicas
            && sizing.is_applied()
            && has_sizes;
        let (status, mut retry_at) =
            if answers_edit { (status, None) } else { self.put_off_counts(&rollout.status, status, now) };
        retry_at = retry_at.or_else(|| self.dispute.held_until(&rollout.status, &status, now));
        let status = if retry_at.is_some() { None } else { write_status(context, status) };
        for (write, retries) in [(annotation, &self.annotations), (status, &self.status)] {
            match write.map(|write| (retries.held_until(&write, now), write)) {
                Some((None, write)) => return (Some(write), retry_at),
                held => retry_at = earliest([retry_at, held.and_then(|(until, _)| until)]),
            }
        }
        (None, retry_at)
    }

    /// Returns the status to write, and when, if not now.
    fn put_off_counts(
        &mut self,
        stored: &RolloutStatus,
        mut status: RolloutStatus,
        now: Timestamp,
    ) -> (RolloutStatus, Option<Timestamp>) {
        let waiting = self.recount.take();
        if !status::is_recount(stored, &status) {
            return (status, None);
        }
        let due = waiting.as_ref().map_or(now + COUNTS_WAIT, |it| it.due);
        // The progress deadline counts from when the pods came, and not from when that is written.
        if let Some(waiting) = waiting.filter(|it| status::is_restatement(&it.status, &status)) {
            status = waiting.status;
        }
        self.recount = Some(Box::new(Recount { status: status.clone(), due }));
        (status, Some(due).filter(|due| now < *due))
    }
}

/// It needs no valid spec and no report, so that the edit which makes a spec valid loses nothing.
fn record_inheritance(Input { object, rollout, store, .. }: &Input<'_>) -> Option<Request> {
    let record = inheritance::record(rollout, store)?;
    (rollout.metadata.annotation(keys::INHERITED) != Some(&record)).then(|| {
        let mut after = Rollout::clone(rollout);
        after.metadata.annotate(keys::INHERITED, Some(record));
        Request::update(Purpose::AnnotateRollout, object, Object::Rollout(Box::new(after)))
    })
}

fn annotate(Context { input, resolved, .. }: &Context<'_>) -> Option<Request> {
    let (rollout, newest) = (input.rollout, resolved.newest.as_ref().filter(|_| !resolved.is_count_open)?);
    let generation = resolved.source.as_ref()?.generation.map(|generation| generation.to_string());
    let is_current = rollout.metadata.revision() == newest.revision
        && rollout.metadata.annotation(keys::WORKLOAD_GENERATION) == generation.as_deref()
        && rollout.spec.replicas.is_some();
    (!is_current).then(|| {
        let mut after = rollout.clone();
        after.metadata.annotate(keys::REVISION, Some(newest.revision.to_string()));
        after.metadata.annotate(keys::WORKLOAD_GENERATION, generation);
        if after.spec.replicas.is_none() {
            Arc::make_mut(&mut after.spec).replicas = Some(resolved.replicas.try_into().unwrap_or(i32::MAX));
        }
        Request::update(Purpose::AnnotateRollout, input.object, Object::Rollout(Box::new(after)))
    })
}

fn write_status(Context { input, resolved, .. }: &Context<'_>, status: RolloutStatus) -> Option<Request> {
    let rollout = input.rollout;
    (status != rollout.status).then(|| {
        let after = Box::new(Rollout { status, ..rollout.clone() });
        let newest = after.status.current_pod_hash.as_ref().map(|hash| rollout.replica_set_key(hash));
        let has_replica_set = newest.is_some_and(|key| input.store.get(Kind::ReplicaSet, &key).is_some());
        let kube_events =
            sluice_journal::kube_events(&rollout.status, &after, resolved.revision, has_replica_set);
        let verb =
            Verb::UpdateStatus { before: input.object.clone(), after: Box::new(Object::Rollout(after)) };
        Request::new(Purpose::WriteStatus, verb).with_kube_events(kube_events)
    })
}
