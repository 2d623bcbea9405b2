//! The sizes that depend on what runs already: an unset `spec.replicas`, and `workloadRef.scaleDown`.

use sluice_controller::{ScaledDown, Store};
use sluice_protocol::RoutingSeen;
use sluice_resources::{Object, Rollout, ScaleDown, conditions::HEALTHY};

use crate::handoffs::Handoffs;

/// `spec.replicas`. Where that is unset or cannot be read, it is the count that takes no pod away.
pub fn replicas(rollout: &Rollout, store: &Store, handoffs: &Handoffs) -> u32 {
    if rollout.spec.replicas.is_some_and(|replicas| replicas >= 0) {
        return rollout.spec.replicas();
    }
    let (seen, asked) = (handoffs.sizing.seen(), handoffs.sizing.want());
    // An older replicas service does not report what the ReplicaSets were sized for.
    let stable = || seen?.sets.get(rollout.status.stable_rs.as_ref()?).map(|set| set.size);
    let reported = seen.and_then(|seen| seen.sized_for).or_else(stable);
    let running = reported.max((!asked.sets.is_empty()).then_some(asked.replicas)).unwrap_or(0);
    if rollout.problem.is_some() {
        return running;
    }
    let lent = if has_taken_over(rollout) { None } else { size_of_workload(rollout, store) };
    running.max(lent.unwrap_or(0)).max(1)
}

fn size_of_workload(rollout: &Rollout, store: &Store) -> Option<u32> {
    let (kind, key) = Store::source_id(rollout);
    match &**store.get(kind, &key)? {
        Object::Deployment(deployment) => {
            // An earlier Rollout has scaled it down, and it is about to get its size back.
            let owed = ScaledDown::read(&deployment.metadata).filter(|it| it.to == deployment.spec.replicas);
            Some(owed.map_or(deployment.spec.replicas, |record| record.from))
        }
        Object::ReplicaSet(set) => Some(set.spec.replicas),
        _ => None,
    }
}

/// The condition is absent until first true, so this holds at every later revision.
fn has_taken_over(rollout: &Rollout) -> bool {
    rollout.status.condition(HEALTHY).is_some()
}

/// The most pods that the referenced Deployment may keep.
pub fn limit(rollout: &Rollout, routing: Option<&RoutingSeen>) -> Option<u32> {
    let mode = rollout.spec.workload_ref.as_ref()?.scale_down();
    // The Deployment's size may be what `spec.replicas` is about to be taken from.
    rollout.spec.replicas?;
    let is_unreachable =
        routing.is_some_and(|it| !it.drain_unknown && !it.held.stable.unpinned && !it.held.canary.unpinned);
    let (replicas, available) = (rollout.spec.replicas(), rollout.status.available_replicas);
    match mode {
        ScaleDown::Never => None,
        _ if has_taken_over(rollout) && is_unreachable => Some(0),
        ScaleDown::Progressively if available > 0 => Some(replicas.saturating_sub(available).max(1)),
        _ => None,
    }
}
