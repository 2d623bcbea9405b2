//! Adopts orphaned ReplicaSets, as left by `kubectl delete --cascade=orphan` or a restore. Releases ReplicaSets that a
//! user has relabelled out of their Rollout.

use std::{collections::BTreeSet, sync::Arc};

use sluice_controller::{Outcome, Purpose, Request, Store, Verb};
use sluice_protocol::Stamp;
use sluice_resources::{Key, Kind, Object, Rollout, keys};

use crate::{Owned, newest};

pub fn orphans<'a>(rollout: &'a Rollout, store: &'a Store) -> Vec<Owned<'a>> {
    let Some(selector) = store.selector(rollout).filter(|_| rollout.problem.is_none()) else {
        return Vec::new();
    };
    let is_adoptable = |owned: &Owned<'_>| {
        let meta = &owned.set.metadata;
        meta.deletion_timestamp.is_none() && selector.matches(&meta.labels)
    };
    store.orphans_beside(&rollout.metadata.key).filter_map(Owned::new).filter(is_adoptable).collect()
}

/// ReplicaSets that may yet be adopted, though they are no [`orphans`] for now.
pub fn inheritable<'a>(rollout: &'a Rollout, store: &'a Store) -> Vec<Owned<'a>> {
    let mut sets = of_deleted_rollout(rollout, store);
    sets.extend(unmatched_orphans(rollout, store));
    sets
}

/// The orphans that are named after the Rollout, if its selector is unavailable, so that we cannot tell if they match.
fn unmatched_orphans<'a>(rollout: &'a Rollout, store: &'a Store) -> Vec<Owned<'a>> {
    if rollout.problem.is_none() && store.selector(rollout).is_some() {
        return Vec::new();
    }
    let key = &rollout.metadata.key;
    let bears_name =
        |owned: &Owned<'_>| *owned.set.metadata.key.name == format!("{}-{}", key.name, owned.hash);
    store.orphans_beside(key).filter_map(Owned::new).filter(bears_name).collect()
}

/// The ReplicaSets of a deleted Rollout of the same name. The garbage collector is about to delete or orphan them.
fn of_deleted_rollout<'a>(rollout: &Rollout, store: &'a Store) -> Vec<Owned<'a>> {
    let is_previous_rollouts = |owned: &Owned<'_>| {
        let meta = &owned.set.metadata;
        meta.deletion_timestamp.is_none()
            && meta.controller().is_some_and(|it| it.uid != rollout.metadata.uid)
    };
    store
        .dependents(Kind::Rollout, &rollout.metadata.key)
        .filter_map(Owned::new)
        .filter(is_previous_rollouts)
        .collect()
}

/// Whether a user has relabelled a ReplicaSet out of its Rollout. It does not count if the Rollout's selector changed
/// instead, as when `workloadRef` names another workload. Such a ReplicaSet still serves, so it stays and retires like
/// any earlier revision.
pub fn is_stray(owned: &Owned<'_>, rollout: &Rollout, store: &Store) -> bool {
    let Some(selector) = store.selector(rollout).filter(|_| rollout.problem.is_none()) else { return false };
    let labels = &owned.set.metadata.labels;
    !selector.matches(labels) && !owned.set.spec.selector.matches(labels)
}

pub fn release(stray: &Owned<'_>, rollout: &Rollout) -> Request {
    let (mut after, uid) = ((**stray.object).clone(), &rollout.metadata.uid);
    let meta = after.meta_mut();
    meta.owner_references.retain(|owner| owner.uid != *uid);
    for key in [keys::SCALE_DOWN_DEADLINE, keys::RETIRE_AT, keys::RETIRE_TRACE] {
        meta.annotate(key, None);
    }
    Stamp::erase(meta, uid);
    Request::update(Purpose::Release, stray.object, after)
}

/// Our cache may show an orphan before it shows that the Rollout is being deleted. Adopting it then would hand
/// its pods to the garbage collector, so each adoption follows a live read of the Rollout.
#[derive(Default)]
pub struct Adoption {
    asked_about: BTreeSet<(Key, u64)>,
    cleared: BTreeSet<(Key, u64)>,
}

impl Adoption {
    /// `orphans` are ReplicaSets, and copies of configuration.
    pub(crate) fn requests(&mut self, rollout: &Rollout, orphans: &[&Arc<Object>]) -> Vec<Request> {
        let versions = orphans.iter().map(|orphan| orphan.meta());
        self.asked_about = versions.map(|meta| (meta.key.clone(), meta.resource_version)).collect();
        if !self.asked_about.is_subset(&self.cleared) {
            let read = Verb::Read(Kind::Rollout, rollout.metadata.key.clone());
            return vec![Request::new(Purpose::ConfirmParentStays, read)];
        }
        let adopt = |orphan: &&Arc<Object>| {
            let mut after = Object::clone(orphan);
            after.meta_mut().owner_references.push(newest::owner_reference(rollout));
            let purpose =
                if after.kind().is_config() { Purpose::AdoptCopy } else { Purpose::UpdateReplicaSet };
            Request::update(purpose, orphan, after)
        };
        orphans.iter().map(adopt).collect()
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        if request.purpose == Purpose::ConfirmParentStays && *outcome == Outcome::Done {
            self.cleared = std::mem::take(&mut self.asked_about);
        }
    }
}
