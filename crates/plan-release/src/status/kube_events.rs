//! The Kubernetes Events that a change of status stands for, under Argo's reasons.

use sluice_controller::KubeEvent;
use sluice_resources::{Ending, Rollout, RolloutStatus};

use super::{
    conditions::{ABORTED, CREATE_ERROR, INVALID_SPEC, PROGRESSING, TIMED_OUT},
    is_promoted,
};

pub fn kube_events(rollout: &Rollout, after: &RolloutStatus, revision: u64) -> Vec<KubeEvent> {
    let before = &rollout.status;
    let steps = rollout.spec.canary().map(|canary| canary.steps.as_slice()).unwrap_or_default();
    let hash = after.current_pod_hash.as_deref().unwrap_or_default();
    let is_new_revision = before.current_pod_hash != after.current_pod_hash;
    let is_same_attempt = !is_new_revision && before.current_step_hash == after.current_step_hash;
    let mut kube_events = Vec::new();
    let mut normal = |reason, message: String| kube_events.push(KubeEvent::normal(reason, message));

    if is_new_revision {
        normal("RolloutUpdated", format!("Rollout updated to revision {revision}"));
        if is_promoted(after) {
            if before.stable_rs.is_some() {
                normal("SkipSteps", "Rollback to stable ReplicaSets".to_owned());
            }
        } else {
            normal(
                "RolloutNotCompleted",
                format!("Rollout not completed, started update to revision {revision} ({hash})"),
            );
            if after.current_step_index.is_some_and(|index| index > 0) {
                normal("SkipSteps", "Rollback to active ReplicaSets within RollbackWindow".to_owned());
            }
        }
    }

    let weight = |status: &RolloutStatus| status.canary.weights.as_ref().map(|weights| weights.canary.weight);
    match (weight(before), weight(after)) {
        (Some(from), Some(to)) if from != to => {
            normal("TrafficWeightUpdated", format!("Traffic weight updated from {from} to {to}"))
        }
        (None, Some(to)) => normal("TrafficWeightUpdated", format!("Traffic weight updated to {to}")),
        _ => {}
    }

    let stepped = before.current_step_index.filter(|index| after.current_step_index == index.checked_add(1));
    let stepped = stepped.filter(|_| is_same_attempt && !after.promote_full);
    if let Some((index, step)) = stepped.and_then(|index| Some((index + 1, steps.get(index as usize)?))) {
        normal("RolloutStepCompleted", format!("Rollout step {index}/{} completed ({step})", steps.len()));
    }
    let is_cleared =
        |it: &RolloutStatus| it.blue_green.as_ref().is_some_and(|it| it.scale_up_preview_check_point);
    if before.controller_pause && (stepped.is_some() || (is_cleared(after) && !is_cleared(before))) {
        normal("RolloutResumed", "Rollout is resumed".to_owned());
    }
    if let (None, Some(pause)) = (before.pause_conditions.first(), after.pause_conditions.first()) {
        normal("RolloutPaused", format!("Rollout is paused ({})", pause.reason));
    }
    if before.stable_rs != after.stable_rs && is_promoted(after) {
        let ending = after.duration.as_ref().and_then(|times| times.completion_status);
        let is_fast = ending == Some(Ending::FastRolledBack);
        let why = match (&before.stable_rs, before.promote_full) {
            (None, _) => "Initial deploy".to_owned(),
            _ if is_fast && rollout.spec.rollback_window() > 0 => "Rollback within window".to_owned(),
            _ if is_fast => "Fast rollback".to_owned(),
            (_, true) => "Full promotion requested".to_owned(),
            _ if rollout.spec.blue_green().is_some() => "Completed blue-green update".to_owned(),
            _ => format!("Completed all {} canary steps", steps.len()),
        };
        normal(
            "RolloutCompleted",
            format!("Rollout completed update to revision {revision} ({hash}): {why}"),
        );
    }

    let setbacks = [ABORTED, TIMED_OUT, CREATE_ERROR].map(|reason| (PROGRESSING, reason));
    for (kind, reason) in setbacks.into_iter().chain([(INVALID_SPEC, INVALID_SPEC)]) {
        let message = |status: &RolloutStatus| {
            status.condition(kind).filter(|it| it.reason == reason).map(|it| it.message.clone())
        };
        let news = message(after).filter(|now| message(before).as_ref() != Some(now));
        kube_events.extend(news.map(|message| KubeEvent::warning(reason, message)));
    }
    kube_events
}
