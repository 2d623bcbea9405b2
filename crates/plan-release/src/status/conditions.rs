//! The conditions.

use jiff::Timestamp;
use sluice_resources::{Condition, Rollout, RolloutStatus};

use super::{StatusInputs, active, is_promoted, newest};
use crate::{blue_green, outage};

pub const COMPLETED: &str = "Completed";
pub const WAITING: &str = "Waiting";
pub const PROGRESSING: &str = "Progressing";
pub const INVALID_SPEC: &str = "InvalidSpec";
pub const HEALTHY: &str = "Healthy";
pub const PAUSED: &str = "Paused";
const REPLICA_FAILURE: &str = "ReplicaFailure";

pub const ABORTED: &str = "RolloutAborted";
pub const TIMED_OUT: &str = "ProgressDeadlineExceeded";
pub const CREATE_ERROR: &str = "ReplicaSetCreateError";
const SUCCEEDED: &str = "NewReplicaSetAvailable";
const PAUSED_REASON: &str = "RolloutPaused";
const UNAVAILABLE: &str = "Rollout does not have minimum availability";

struct Conditions<'a> {
    list: &'a mut Vec<Condition>,
    now: Timestamp,
}

impl Conditions<'_> {
    /// Leaves the times alone unless something else changes, so a settled Rollout is not written.
    fn set(&mut self, kind: &str, status: &str, reason: &str, message: &str) {
        let is_same = |it: &Condition| {
            (&*it.kind, &*it.status, &*it.reason, &*it.message) == (kind, status, reason, message)
        };
        if !self.list.iter().any(is_same) {
            self.renew(kind, status, reason, message);
        }
    }

    fn renew(&mut self, kind: &str, status: &str, reason: &str, message: &str) {
        let progress = self.list.iter().find(|it| it.kind == kind && it.status == status);
        let last_transition_time = progress.map_or(self.now, |it| it.last_transition_time);
        self.remove(kind);
        self.list.push(Condition {
            kind: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            last_update_time: self.now,
            last_transition_time,
        });
    }

    /// For a condition that is absent until it is first true.
    fn set_once_true(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        if holds || self.list.iter().any(|it| it.kind == kind) {
            self.set(kind, truth(holds), reason, message);
        }
    }

    /// For a condition that is present only while it is true.
    fn set_while(&mut self, kind: &str, cause: Option<(&str, &str)>) {
        match cause {
            Some((reason, message)) => self.set(kind, "True", reason, message),
            None => self.remove(kind),
        }
    }

    fn remove(&mut self, kind: &str) {
        self.list.retain(|it| it.kind != kind);
    }
}

fn truth(holds: bool) -> &'static str {
    if holds { "True" } else { "False" }
}

fn is_paused(status: &RolloutStatus, rollout: &Rollout) -> bool {
    rollout.spec.paused || !status.pause_conditions.is_empty()
}

fn newest_name(status: &RolloutStatus, rollout: &Rollout) -> String {
    format!("{}-{}", rollout.metadata.key.name, status.current_pod_hash.as_deref().unwrap_or_default())
}

/// `finished`: the newest revision is promoted, available and has the traffic.
pub fn update(status: &mut RolloutStatus, facts: &StatusInputs<'_>, finished: bool) {
    let StatusInputs { rollout, replicas, now, .. } = *facts;
    let mut list = std::mem::take(&mut status.conditions);
    let mut conditions = Conditions { list: &mut list, now };

    let invalid =
        facts.problem.map(|it| format!("The Rollout \"{}\" is invalid: {it}", rollout.metadata.key.name));
    if !facts.undecided {
        conditions.set_while(INVALID_SPEC, invalid.as_deref().map(|message| (INVALID_SPEC, message)));
    }
    conditions
        .set_while(WAITING, facts.waiting.as_ref().map(|(reason, message)| (*reason, message.as_str())));

    if status.abort && conditions.list.iter().all(|it| it.reason != ABORTED) {
        let message = format!("Rollout aborted update to revision {}", facts.revision);
        conditions.set(PROGRESSING, "False", ABORTED, &message);
    }
    if let Some(seen) = facts.sizes.filter(|_| status.current_pod_hash.is_some()) {
        let is_paused = is_paused(status, rollout);
        let is_blue_green = facts.strategy.canary().is_none();
        let counted = if is_blue_green { status.updated_replicas } else { status.replicas };
        let is_healthy = finished && !is_paused && counted == replicas;
        if !facts.undecided && invalid.is_none() {
            progressing(&mut conditions, status, facts, is_healthy);
            let message = if is_healthy { "Rollout is healthy" } else { "Rollout is not healthy" };
            conditions.set_once_true(HEALTHY, is_healthy, "RolloutHealthy", message);
        }
        let is_serving = !is_blue_green || replicas == 0 || active(status).is_some();
        let is_available = is_serving && status.available_replicas >= replicas;
        let message = if is_available { "Rollout has minimum availability" } else { UNAVAILABLE };
        conditions.set("Available", truth(is_available), "AvailableReason", message);
        conditions.set(COMPLETED, truth(is_promoted(status)), "RolloutCompleted", "RolloutCompleted");
        conditions.set_once_true(PAUSED, is_paused, PAUSED_REASON, "Rollout is paused");
        let failure =
            newest(status, seen).into_iter().chain(seen.sets.values()).find_map(|set| set.failure.as_ref());
        conditions.set_while(REPLICA_FAILURE, failure.map(|it| (it.reason.as_str(), it.message.as_str())));
    }
    status.conditions = list;
}

fn progressing(
    conditions: &mut Conditions<'_>,
    status: &RolloutStatus,
    facts: &StatusInputs<'_>,
    is_healthy: bool,
) {
    let before = &facts.rollout.status;
    let reason = before.condition(PROGRESSING).map_or("", |it| it.reason.as_str());
    let name = || newest_name(status, facts.rollout);
    let exists = facts.sizes.and_then(|seen| newest(status, seen)).is_some();
    let refusal = facts.sizes.and_then(|seen| seen.refused_creation.as_ref());
    let refusal = refusal.filter(|(hash, _)| status.current_pod_hash.as_ref() == Some(hash));
    let mut renew = |truth, reason, message: &str| conditions.renew(PROGRESSING, truth, reason, message);

    if status.abort {
        // The condition was set when the abort was first seen.
    } else if before.current_pod_hash != status.current_pod_hash {
        if exists {
            renew("True", "FoundNewReplicaSet", &format!("Found new replica set \"{}\"", name()));
        } else {
            renew("True", "NewReplicaSetCreated", &format!("Created new replica set \"{}\"", name()));
        }
    } else if let Some((_, cause)) = refusal {
        if ![CREATE_ERROR, TIMED_OUT].contains(&reason) {
            renew(
                "False",
                CREATE_ERROR,
                &format!("Failed to create new replica set \"{}\": {cause}", name()),
            );
        }
    } else if is_healthy {
        if reason != SUCCEEDED {
            renew("True", SUCCEEDED, &format!("ReplicaSet \"{}\" has successfully progressed.", name()));
        }
    } else if reason == ABORTED {
        renew("Unknown", "RolloutRetry", "Retrying Rollout after abort");
    } else if is_paused(status, facts.rollout) && !is_promoted(status) {
        let is_due = if outage::is_on(before) && [PAUSED_REASON, TIMED_OUT].contains(&reason) {
            have_pods_come(facts)
        } else {
            reason != PAUSED_REASON
        };
        if is_due {
            renew("Unknown", PAUSED_REASON, "Rollout is paused");
        }
    } else if reason == PAUSED_REASON {
        renew("Unknown", "RolloutResumed", "Rollout is resumed");
    } else if reason == SUCCEEDED {
        renew("True", "ReplicaSetNotAvailable", UNAVAILABLE);
    } else if reason.is_empty()
        || (reason == CREATE_ERROR && exists)
        || have_pods_come(facts)
        || has_advanced(before, status)
    {
        renew("True", "ReplicaSetUpdated", &format!("ReplicaSet \"{}\" is progressing.", name()));
    }
}

fn have_pods_come(facts: &StatusInputs<'_>) -> bool {
    let noted = facts.rollout.status.condition(PROGRESSING).map(|it| it.last_update_time);
    facts.pods_came_at > noted
}

fn has_advanced(before: &RolloutStatus, after: &RolloutStatus) -> bool {
    after.current_step_index != before.current_step_index
        || after.current_step_hash != before.current_step_hash
        || after.stable_rs != before.stable_rs
        || blue_green::is_cleared(after) != blue_green::is_cleared(before)
}

/// When the release times out, given that the progress clock has run since `counted_since`.
pub fn deadline(status: &RolloutStatus, rollout: &Rollout, counted_since: Timestamp) -> Option<Timestamp> {
    let is_exempt = is_paused(status, rollout) && (rollout.spec.paused || !outage::is_on(status));
    let progressing = status.condition(PROGRESSING).filter(|_| failure(status).is_none() && !is_exempt)?;
    progressing.last_update_time.max(counted_since).checked_add(rollout.spec.progress_deadline()).ok()
}

pub fn has_timed_out(status: &RolloutStatus) -> bool {
    status.condition(PROGRESSING).is_some_and(|it| it.reason == TIMED_OUT)
}

/// Reports that the deadline has passed, and aborts if the Rollout asks for that.
pub fn time_out(status: &mut RolloutStatus, facts: &StatusInputs<'_>) {
    let cause = format!("ReplicaSet \"{}\" has timed out progressing.", newest_name(status, facts.rollout));
    let aborts = facts.rollout.spec.progress_deadline_abort && !is_promoted(status);
    if aborts {
        abort(status, facts.revision, &cause, facts.now);
    } else {
        Conditions { list: &mut status.conditions, now: facts.now }.set(
            PROGRESSING,
            "False",
            TIMED_OUT,
            &cause,
        );
    }
}

/// Aborts the release of our own accord.
pub fn abort(status: &mut RolloutStatus, revision: u64, cause: &str, now: Timestamp) {
    let message = format!("Rollout aborted update to revision {revision}: {cause}");
    Conditions { list: &mut status.conditions, now }.set(PROGRESSING, "False", ABORTED, &message);
    status.abort = true;
}

/// The condition that makes the Rollout Degraded.
pub fn failure(status: &RolloutStatus) -> Option<&Condition> {
    let stopped =
        status.condition(PROGRESSING).filter(|it| [ABORTED, TIMED_OUT].contains(&it.reason.as_str()));
    status.condition(INVALID_SPEC).or(stopped)
}
