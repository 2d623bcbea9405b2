//! A stable ReplicaSet that someone has deleted.
//!
//! During a release, that ReplicaSet holds the only copy of stable's pod template, and the caches do not keep
//! templates. The watch event for a deletion carries the whole object, so we save the template from it.

use std::sync::Arc;

use serde_json::Value;
use sluice_resources::{ReplicaSet, Rollout};

#[derive(Debug)]
pub struct DeletedStable {
    pub set: ReplicaSet,
    pub template: Arc<Value>,
}

impl DeletedStable {
    pub(crate) fn is_stable_of(&self, rollout: &Rollout) -> bool {
        self.set.metadata.controller().is_some_and(|owner| owner.uid == rollout.metadata.uid)
            && self.set.hash().is_some_and(|hash| rollout.status.stable_rs.as_deref() == Some(hash))
    }
}
