//! ReplicaSets that a Rollout has left behind, as `kubectl delete --cascade=orphan` or a restore does.

use std::collections::BTreeSet;

use sluice_protocol::{Outcome, Purpose, Request, Store, Verb};
use sluice_resources::{Key, Kind, Rollout};

use crate::{Owned, newest};

pub fn orphans<'a>(rollout: &'a Rollout, store: &'a Store) -> Vec<Owned<'a>> {
    let Some(selector) = store.selector(rollout).filter(|_| rollout.problem.is_none()) else {
        return Vec::new();
    };
    let is_adoptable = |owned: &Owned<'_>| {
        let meta = &owned.set.metadata;
        meta.controller().is_none() && meta.deletion_timestamp.is_none() && selector.matches(&meta.labels)
    };
    let neighbours = store.in_namespace(Kind::ReplicaSet, &rollout.metadata.key.namespace);
    neighbours.filter_map(Owned::new).filter(is_adoptable).collect()
}

/// Our cache may show an orphan before it shows that the Rollout is being deleted. Adopting it then would hand
/// its pods to the garbage collector, so each adoption follows a live read of the Rollout.
#[derive(Default)]
pub struct Adoption {
    asked_about: BTreeSet<(Key, u64)>,
    cleared: BTreeSet<(Key, u64)>,
}

impl Adoption {
    pub(crate) fn requests(&mut self, rollout: &Rollout, orphans: &[Owned<'_>]) -> Vec<Request> {
        let versions = orphans.iter().map(|orphan| &orphan.set.metadata);
        self.asked_about = versions.map(|meta| (meta.key.clone(), meta.resource_version)).collect();
        if !self.asked_about.is_subset(&self.cleared) {
            let read = Verb::Read(Kind::Rollout, rollout.metadata.key.clone());
            return vec![Request::new(Purpose::ConfirmParentStays, read)];
        }
        let adopt = |orphan: &Owned<'_>| {
            let mut after = (**orphan.object).clone();
            after.meta_mut().owner_references.push(newest::owner_reference(rollout));
            Request::update(Purpose::UpdateReplicaSet, orphan.object, after)
        };
        orphans.iter().map(adopt).collect()
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        if request.purpose == Purpose::ConfirmParentStays && *outcome == Outcome::Done {
            self.cleared = std::mem::take(&mut self.asked_about);
        }
    }
}
