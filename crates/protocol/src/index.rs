//! Which objects have to do with which.

use std::collections::BTreeSet;

use sluice_resources::{Id, Key, Kind};

/// One flat set, as a set for each object would take several times the memory.
#[derive(Debug, Default)]
pub struct Index(BTreeSet<(Id, Option<Id>)>);

impl Index {
    pub fn add(&mut self, from: impl IntoIterator<Item = Id>, to: &Id) {
        self.0.extend(from.into_iter().map(|from| (from, Some(to.clone()))));
    }

    pub fn remove(&mut self, from: impl IntoIterator<Item = Id>, to: &Id) {
        for from in from {
            self.0.remove(&(from, Some(to.clone())));
        }
    }

    pub fn of<'a>(&'a self, kind: Kind, key: &Key) -> impl Iterator<Item = &'a Id> + use<'a> {
        let id = (kind, key.clone());
        let links = self.0.range((id.clone(), None)..);
        links.take_while(move |(from, _)| *from == id).filter_map(|(_, to)| to.as_ref())
    }
}
