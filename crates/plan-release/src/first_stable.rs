//! The stable revision of a Rollout whose status names none: a new one, or one that was restored from a backup.

use std::cmp::Reverse;

use sluice_protocol::Newest;
use sluice_resources::{PingOrPong, PodHash, Rollout, RolloutStatus, conditions::HEALTHY};

use crate::handoffs::Handoffs;

/// Names stable if status lacks one. Returns false while that cannot be told yet.
pub fn choose(status: &mut RolloutStatus, rollout: &Rollout, newest: &Newest, handoffs: &Handoffs) -> bool {
    let Some(seen) = handoffs.sizing.seen() else { return false };
    let is_ping_pong = rollout.spec.canary().is_some_and(|canary| canary.ping_pong.is_some());
    if let Some(stable) = &status.stable_rs {
        // A first revision that was refused never served, so the one that corrects it is the first.
        let was_never_created = status.current_pod_hash.as_ref() == Some(stable)
            && status.condition(HEALTHY).is_none()
            && status.replicas == 0
            && seen.sets.is_empty()
            && (seen.refused_template.is_some() || seen.refused_creation.is_some());
        if was_never_created {
            status.stable_rs = Some(newest.hash.clone());
        }
        return true;
    }
    if seen.may_inherit {
        return false;
    }
    // Only the lost status knew which of ping and pong was the stable side.
    let routed = handoffs.routing.seen().filter(|_| !is_ping_pong).and_then(|it| it.live.stable.only_hash());
    let rank = |hash: &PodHash| {
        let set = &seen.sets[hash];
        // `was-stable` ranks above available pods, which may all be starting after a restore. Of two unmarked revisions,
        // the later one may not have passed its gates.
        let proven = (set.was_stable && set.deadline.is_none()).then_some(set.revision);
        (proven, set.available > 0, routed == Some(hash), set.deadline.is_none(), Reverse(set.revision))
    };
    let running = seen.sets.iter().filter(|(_, set)| set.size > 0).map(|(hash, _)| hash);
    status.stable_rs = Some(running.max_by_key(|hash| rank(hash)).unwrap_or(&newest.hash).clone());
    if is_ping_pong {
        status.canary.stable_ping_pong = Some(PingOrPong::Ping);
    }
    true
}
