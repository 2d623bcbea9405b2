//! The record on a Deployment that a Rollout has scaled down. Rollouts have no finalizer, so this is all that is
//! left to go by once one is deleted.

use serde::{Deserialize, Serialize};
use sluice_resources::{Key, Meta, Uid, keys};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScaledDown {
    pub rollout: Key,
    pub uid: Uid,
    /// The size to give back.
    pub from: u32,
    /// The size that we last wrote. Any other is someone else's choice, and stays.
    pub to: u32,
}

impl ScaledDown {
    /// A damaged record is no record, and nor is one that was copied from another namespace.
    pub fn read(meta: &Meta) -> Option<Self> {
        let record: Self = serde_json::from_str(meta.annotation(keys::SCALED_DOWN)?).ok()?;
        (record.rollout.namespace == meta.key.namespace).then_some(record)
    }

    pub fn write(&self, meta: &mut Meta) {
        meta.annotate(keys::SCALED_DOWN, serde_json::to_string(self).ok());
    }
}
