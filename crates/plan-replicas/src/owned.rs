//! A ReplicaSet that belongs to the Rollout.

use std::sync::Arc;

use jiff::Timestamp;
use sluice_controller::{ReconcileInputs, Store};
use sluice_protocol::{SetSeen, Sizing};
use sluice_resources::{Kind, Object, ReplicaSet, Rollout, keys};

use crate::selection;

/// A ReplicaSet that is, or is about to be, one of a Rollout's.
pub struct Owned<'a> {
    pub object: &'a Arc<Object>,
    pub set: &'a ReplicaSet,
    pub hash: &'a str,
}

impl<'a> Owned<'a> {
    pub fn new(object: &'a Arc<Object>) -> Option<Self> {
        let Object::ReplicaSet(set) = &**object else { return None };
        Some(Self { object, set, hash: set.hash()? })
    }

    /// Oldest first.
    pub fn all(rollout: &Rollout, store: &'a Store) -> Vec<Self> {
        let is_ours = |owned: &Self| {
            let meta = &owned.set.metadata;
            meta.deletion_timestamp.is_none()
                && meta.controller().is_some_and(|it| it.uid == rollout.metadata.uid)
        };
        let sets = store.dependents(Kind::Rollout, &rollout.metadata.key).filter_map(Self::new);
        let mut sets: Vec<_> = sets.filter(is_ours).collect();
        sets.sort_by_key(|owned| (owned.set.metadata.creation_timestamp, owned.set.metadata.revision()));
        sets
    }

    /// The scale-down deadline. When Argo takes a revision back into use, it removes `scale-down-deadline` but leaves
    /// our copy. So our copy alone is ignored if the revision is in use, or if Argo wrote the status.
    pub fn deadline(&self, rollout: &Rollout) -> Option<Timestamp> {
        let status = &rollout.status;
        let is_in_use = status.stable_rs.as_deref() == Some(self.hash)
            || (status.current_pod_hash.as_deref() == Some(self.hash) && !status.abort);
        let is_copy_alone = self.set.metadata.annotation(keys::SCALE_DOWN_DEADLINE).is_none();
        self.set.deadline().filter(|_| !(is_copy_alone && (is_in_use || rollout.has_foreign_status)))
    }

    pub fn seen(
        &self,
        ReconcileInputs { rollout, want, store, .. }: &ReconcileInputs<'_, Sizing>,
    ) -> SetSeen {
        let ReplicaSet { metadata, spec, status, fingerprint, .. } = self.set;
        let failure = status.conditions.iter().find(|it| it.kind == "ReplicaFailure" && it.status == "True");
        SetSeen {
            fingerprint: *fingerprint,
            revision: metadata.revision(),
            created: metadata.creation_timestamp,
            size: spec.replicas,
            pods: status.replicas,
            ready: status.ready_replicas,
            available: status.available_replicas,
            selected: want.and_then(|want| selection::count(self, &want.selectors, store)),
            deadline: self.deadline(rollout),
            was_stable: metadata.annotation(keys::WAS_STABLE) == Some("true"),
            failure: failure.cloned().map(Box::new),
        }
    }
}
