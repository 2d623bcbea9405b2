//! Istio's fields in an ownership record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sluice_protocol::Side;
use sluice_resources::Key;

use super::split::Split;
use crate::claim::Part;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IstioPart {
    /// On a DestinationRule: the subsets that carry a side's hash.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub subsets: BTreeMap<String, Side>,
    /// On a VirtualService: the routes whose weights are ours.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Split>,
}

impl Part for IstioPart {
    fn merged_over(&self, older: &Self) -> Self {
        let dropped = older.splits.iter().filter(|split| !self.splits.contains(split));
        Self {
            subsets: older.subsets.clone().into_iter().chain(self.subsets.clone()).collect(),
            splits: dropped.chain(&self.splits).cloned().collect(),
        }
    }

    fn follow_swap(&mut self, _: &Key, stable_service: &str, canary_service: &str) {
        for sides in self.splits.iter_mut().map(|split| &mut split.sides) {
            let is_swapped = sides.stable_service.as_deref() == Some(canary_service)
                && sides.canary_service.as_deref() == Some(stable_service);
            if is_swapped && sides.subsets.is_none() {
                std::mem::swap(&mut sides.stable_service, &mut sides.canary_service);
            }
        }
    }

    fn with_splits_of(&self, other: &Self) -> Self {
        Self { subsets: self.subsets.clone(), splits: other.splits.clone() }
    }

    fn has_splits_beyond(&self, other: &Self) -> bool {
        self.splits.iter().any(|split| !other.splits.contains(split))
    }
}
