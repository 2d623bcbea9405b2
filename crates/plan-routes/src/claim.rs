//! What one Rollout owns in one object. It is stored on the object, so the router can let go of it after
//! the Rollout has changed or gone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
pub use sluice_protocol::Side;
use sluice_protocol::Topology;
use sluice_resources::{Key, Meta, Uid, keys};

use crate::istio::Split;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub rollout: Key,
    /// On a Service: the side whose hash is in the selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Side>,
    /// On a DestinationRule: the subsets that carry a side's hash.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub subsets: BTreeMap<String, Side>,
    /// On a VirtualService: the routes whose weights are ours.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Split>,
    /// On a VirtualService: the names of our managed routes, whether or not they exist now.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub routes: BTreeSet<String>,
}

impl Claim {
    pub fn new(rollout: &Key) -> Self {
        Self { rollout: rollout.clone(), ..Self::default() }
    }

    /// A damaged record is no record.
    pub fn read(meta: &Meta, uid: &str) -> Option<Self> {
        serde_json::from_str(meta.annotation(&Self::key(uid))?).ok()
    }

    /// Every claim on an object but that of `uid`.
    pub fn all_except<'a>(meta: &'a Meta, uid: Option<&'a Uid>) -> impl Iterator<Item = (Uid, Self)> {
        meta.annotations.iter().filter_map(move |(key, text)| {
            let owner = key
                .strip_prefix(keys::OWNER_PREFIX)
                .filter(|owner| uid.is_none_or(|uid| **uid != **owner))?;
            Some((owner.into(), serde_json::from_str(text).ok()?))
        })
    }

    /// Stores the claim, or removes it if it is empty.
    pub fn write(&self, meta: &mut Meta, uid: &str) {
        let text = (!self.is_empty()).then(|| serde_json::to_string(self).ok()).flatten();
        meta.annotate(&Self::key(uid), text);
    }

    pub fn is_empty(&self) -> bool {
        self.selector.is_none() && self.subsets.is_empty() && self.splits.is_empty() && self.routes.is_empty()
    }

    /// Gives two Services that have swapped roles, as under `pingPong`, the roles that they have in `topology`.
    pub fn reorient(&mut self, object: &Key, topology: &Topology) {
        let (stable, canary) = (&topology.stable_service, &topology.canary_service);
        if stable.is_none() || canary.is_none() || topology.destination_rule.is_some() {
            return;
        }
        let roles = [(stable, Side::Stable), (canary, Side::Canary)];
        let role = roles.into_iter().find(|(name, _)| name.as_deref() == Some(&*object.name));
        self.selector = self.selector.map(|side| role.map_or(side, |(_, side)| side));
        for sides in self.splits.iter_mut().map(|split| &mut split.sides) {
            if sides.subsets.is_none() && (&sides.stable_service, &sides.canary_service) == (canary, stable) {
                std::mem::swap(&mut sides.stable_service, &mut sides.canary_service);
            }
        }
    }

    /// This claim, and whatever `older` holds besides. Where they disagree, this one counts.
    pub fn over(&self, older: &Self) -> Self {
        let dropped = older.splits.iter().filter(|split| !self.splits.contains(split));
        Self {
            rollout: self.rollout.clone(),
            selector: self.selector.or(older.selector),
            subsets: older
                .subsets
                .iter()
                .chain(&self.subsets)
                .map(|(name, side)| (name.clone(), *side))
                .collect(),
            splits: dropped.chain(&self.splits).cloned().collect(),
            routes: self.routes.union(&older.routes).cloned().collect(),
        }
    }

    fn key(uid: &str) -> String {
        [keys::OWNER_PREFIX, uid].concat()
    }
}
