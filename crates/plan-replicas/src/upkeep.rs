//! Work that no release waits for: history, and a referenced Deployment.

use sluice_protocol::{Notice, Purpose, Request, Sizing, Store, Verb};
use sluice_resources::{Object, Rollout, ScaleDown};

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
    let doomed = sets.iter().filter(is_history).take(excess).filter(is_empty);
    let doomed = doomed.filter(|owned| !owned.set.metadata.is_hands_off());
    doomed.map(|owned| Request::new(Purpose::PruneHistory, Verb::Delete(owned.object.clone()))).collect()
}

pub fn workload(rollout: &Rollout, want: &Sizing, store: &Store) -> Option<Request> {
    // Whoever moves back to the Deployment sets `never`, and an intent from before that may still be in force.
    rollout.spec.workload_ref.as_ref().filter(|workload| workload.scale_down() != ScaleDown::Never)?;
    let (kind, key) = Store::source_id(rollout);
    let object = store.get(kind, &key)?;
    let Object::Deployment(deployment) = &**object else { return None };
    let (from, to) = (deployment.spec.replicas, want.workload_limit?);
    (to < from).then(|| {
        let mut after = deployment.clone();
        after.spec.replicas = to;
        let message = format!("Scaled down Deployment {} from {from} to {to}", key.name);
        Request::update(Purpose::ScaleDownWorkload, object, Object::Deployment(after))
            .with_notices([Notice::normal("ScalingDeployment", message)])
    })
}
