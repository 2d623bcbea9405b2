//! The annotation on a Deployment that a Rollout has scaled down. Rollouts have no finalizer, so after one is deleted
//! this is the only record of the size to restore.

use serde::{Deserialize, Serialize};
use sluice_resources::{Key, Meta, Uid, keys};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScaledDown {
    pub rollout: Key,
    pub uid: Uid,
    /// The size to restore.
    pub from: u32,
    /// The size that we last wrote. If the Deployment has another size, someone else chose it, and we leave it.
    pub to: u32,
}

impl ScaledDown {
    /// Ignores a record that is malformed, or that was copied from another namespace.
    pub fn read(meta: &Meta) -> Option<Self> {
        let record: Self = serde_json::from_str(meta.annotation(keys::SCALED_DOWN)?).ok()?;
        (record.rollout.namespace == meta.key.namespace).then_some(record)
    }

    pub fn write(&self, meta: &mut Meta) {
        meta.annotate(keys::SCALED_DOWN, serde_json::to_string(self).ok());
    }
}
