//! The Services and workloads that have nothing to do with any Rollout, which are most of a cluster's.
//! To a service whose parents are not Rollouts, the Rollouts are bystanders too.
//!
//! A cache keeps only their names. When a pass needs one, the driver reads it first, so planners cannot tell.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use sluice_controller::Store;
use sluice_resources::{Detail, Id, Key, Kind, Object, keys};

/// Between reads that fail. Passes go on meanwhile, so that an abort works and status gives the cause.
pub const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Unreferenced {
    /// The last that the watch saw of each.
    versions: BTreeMap<Id, u64>,
    failures: BTreeMap<Id, Instant>,
}

pub fn is_one(object: &Object, store: &Store, detail: Detail) -> bool {
    let may_be_ours = match object {
        Object::Service(service) => service.metadata.annotation(keys::MANAGED_BY).is_some(),
        Object::ReplicaSet(set) => set.hash().is_some(),
        Object::Deployment(_) | Object::PodTemplate(_) => false,
        Object::Rollout(_) => detail != Detail::Metadata,
        _ => true,
    };
    !may_be_ours
        && !object.meta().is_hands_off()
        && Store::rollouts_over(object).chain(store.rollouts_borrowing(object)).next().is_none()
}

impl Unreferenced {
    pub fn note(&mut self, id: Id, version: u64) {
        self.versions.insert(id, version);
    }

    pub fn version_of(&self, id: &Id) -> Option<u64> {
        self.versions.get(id).copied()
    }

    /// Whether it was one, and the watch has seen nothing of it after `version`.
    pub fn forget(&mut self, id: &Id, version: u64) -> bool {
        let is_outdated = self.version_of(id).is_some_and(|seen| seen <= version);
        if is_outdated {
            self.versions.remove(id);
            self.failures.remove(id);
        }
        is_outdated
    }

    /// Notes a read that failed. Returns whether it is still one.
    pub fn put_off(&mut self, id: &Id) -> bool {
        let is_one = self.versions.contains_key(id);
        self.failures.extend(is_one.then(|| (id.clone(), Instant::now())));
        is_one
    }

    pub fn is_due(&self, id: &Id) -> bool {
        self.failures.get(id).is_none_or(|at| at.elapsed() >= RETRY)
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Key> {
        self.versions.keys().filter(move |(of, _)| *of == kind).map(|(_, key)| key)
    }
}
