//! What alerts need to know of a release, also while an owner is down.

use sluice_controller::{Store, Summary};
use sluice_protocol::Size;
use sluice_resources::{Kind, Object, Rollout};

use crate::handoffs::Handoffs;

pub fn of(rollout: &Rollout, handoffs: &Handoffs, store: &Store, unpublished: usize) -> Summary {
    // ReplicaSets come from our own watch, as a replicas service that is down reports none.
    let deadlines = store.dependents(Kind::Rollout, &rollout.metadata.key).filter_map(|object| {
        let Object::ReplicaSet(set) = &**object else { return None };
        let is_stable = set.hash() == rollout.status.stable_rs.as_deref();
        let hash = set.hash().filter(|_| set.spec.replicas > 0 && !is_stable)?;
        set.deadline().or(match handoffs.sizing.want().sets.get(hash).map(|set| set.size) {
            Some(Size::RetireAt(at)) => Some(at),
            _ => None,
        })
    });
    let canary = handoffs.routing.seen().map(|seen| &seen.live.canary);
    Summary {
        canary_has_traffic: canary.is_some_and(|side| side.weight > 0 || side.routed),
        scale_down_due: deadlines.min(),
        unpublished,
    }
}
