//! Revision history: the annotations on a Rollout's ReplicaSets, and pruning the old ones.

use sluice_controller::{Purpose, Request, Verb};
use sluice_protocol::{Newest, Sizing};
use sluice_resources::{ReplicaSet, Rollout, keys};

use crate::Owned;

/// `sets` is oldest first.
pub fn prunings(rollout: &Rollout, want: &Sizing, sets: &[Owned<'_>]) -> Vec<Request> {
    let is_history = |owned: &&Owned<'_>| !want.sets.contains_key(owned.hash);
    let is_empty = |owned: &&Owned<'_>| {
        let set = owned.set;
        set.spec.replicas == 0
            && set.status.replicas == 0
            && set.status.observed_generation >= set.metadata.generation
    };
    let limit =
        if rollout.problem.is_none() { rollout.spec.revision_history_limit() as usize } else { usize::MAX };
    let excess = sets.iter().filter(is_history).count().saturating_sub(limit);
    let prunable = sets.iter().filter(is_history).take(excess).filter(is_empty);
    let prunable = prunable.filter(|owned| !owned.set.metadata.is_hands_off());
    prunable.map(|owned| Request::new(Purpose::PruneHistory, Verb::Delete(owned.object.clone()))).collect()
}

/// Sets `sluice.dev/was-stable` on stable, but only once a newer revision is under way. That way, taking over an idle
/// Rollout needs no write.
pub fn mark_stable(set: &mut ReplicaSet, rollout: &Rollout, newest: &Newest) {
    let is_being_replaced =
        set.hash() == rollout.status.stable_rs.as_deref() && set.hash() != Some(&newest.hash);
    if is_being_replaced && !set.metadata.is_hands_off() {
        set.metadata.annotate(keys::WAS_STABLE, Some("true".to_owned()));
    }
}

/// The `spec.replicas` that the running ReplicaSets were last sized for. It is read from their annotations, because
/// during a release none of them may have that size.
pub fn sized_for(rollout: &Rollout, sets: &[&Owned<'_>]) -> Option<u32> {
    let running =
        sets.iter().filter(|owned| owned.set.spec.replicas > 0 && owned.deadline(rollout).is_none());
    running.map(|owned| owned.set.sized_for()).max()
}
