//! A map from an object to the objects that are related to it.

use std::collections::{HashMap, hash_map::Entry};

use sluice_resources::{Id, Key, Kind};

/// Each list is sorted, so that passes are deterministic.
#[derive(Debug, Default)]
pub struct Index(HashMap<Id, Vec<Id>>);

impl Index {
    pub fn add(&mut self, from: impl IntoIterator<Item = Id>, to: &Id) {
        for from in from {
            let list = self.0.entry(from).or_default();
            if let Err(place) = list.binary_search(to) {
                // There is a list for each Rollout and ReplicaSet, and most are short, so spare capacity would waste
                // memory.
                list.reserve_exact(1);
                list.insert(place, to.clone());
            }
        }
    }

    pub fn remove(&mut self, from: impl IntoIterator<Item = Id>, to: &Id) {
        for from in from {
            let Entry::Occupied(mut list) = self.0.entry(from) else { continue };
            if let Ok(place) = list.get().binary_search(to) {
                list.get_mut().remove(place);
            }
            if list.get().is_empty() {
                list.remove();
            }
        }
    }

    pub fn of<'a>(&'a self, kind: Kind, key: &Key) -> impl Iterator<Item = &'a Id> + use<'a> {
        self.0.get(&(kind, key.clone())).into_iter().flatten()
    }
}
