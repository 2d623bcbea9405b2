//! Recreates a stable ReplicaSet that someone deleted during a release.

use sluice_controller::{KubeEvent, Purpose, ReplicaSetDraft, Request, Store, Verb};
use sluice_protocol::{Part, Sizing};
use sluice_resources::{Kind, Meta, ReplicaSet, Rollout, keys};

use crate::newest;

/// Recreates it with 0 pods, to be scaled like any other. If stable has the current template, `newest` creates it
/// instead.
pub fn stable(rollout: &Rollout, want: &Sizing, store: &Store) -> Option<Request> {
    let deleted = store.deleted_stable(rollout)?;
    let (was, hash) = (&deleted.set.metadata, deleted.set.hash()?);
    let is_newest = want.newest.as_ref().is_some_and(|newest| *newest.hash == *hash);
    if is_newest
        || want.sets.get(hash)?.part != Part::Stable
        || store.get(Kind::ReplicaSet, &was.key).is_some()
    {
        return None;
    }
    let mut metadata = Meta {
        key: was.key.clone(),
        labels: was.labels.clone(),
        annotations: was.annotations.clone(),
        owner_references: vec![newest::owner_reference(rollout)],
        ..Meta::default()
    };
    for key in
        [keys::SCALE_DOWN_DEADLINE, keys::RETIRE_AT, keys::RETIRE_TRACE, keys::ABORT_HOLD, keys::HANDS_OFF]
    {
        metadata.annotate(key, None);
    }
    let mut set = ReplicaSet { metadata, ..deleted.set.clone() };
    // The saved template already contains the anti-affinity rule.
    set.spec.template.avoidance = None;

    let message = format!("Restored the stable ReplicaSet {}, which had been deleted", was.key.name);
    let draft = ReplicaSetDraft {
        set,
        source: (Kind::ReplicaSet, was.key.clone()),
        restored: Some(deleted.template.clone()),
    };
    let write = Request::new(Purpose::CreateReplicaSet, Verb::CreateReplicaSet(Box::new(draft)));
    Some(write.with_kube_events([KubeEvent::warning("StableRestored", message)]))
}
