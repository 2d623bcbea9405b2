//! Fences evictions. An eviction is conditional on its pod alone, so sealing the ReplicaSet would not stop a former
//! leader's.
//!
//! A ready pod is therefore named on its ReplicaSet before it is evicted, which a former leader can no longer do once
//! that is sealed. A new leader seals the pods that it finds named there.

use std::{collections::BTreeSet, sync::Arc};

use sluice_controller::{Outcome, Purpose, Request, Store, Verb};
use sluice_resources::{Kind, Object, keys};

use crate::Owned;

#[derive(Default)]
pub struct Evicting {
    /// The entries that this term has written.
    own: BTreeSet<String>,
}

impl Evicting {
    /// The pods whose eviction may still land, although this term does not follow it.
    pub fn unsealed<'a>(&self, owned: &Owned<'_>, store: &'a Store) -> Vec<&'a Arc<Object>> {
        named(owned, store).filter(|(entry, _)| !self.own.contains(*entry)).map(|(_, pod)| pod).collect()
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        if let (Purpose::AnnounceEviction, Verb::Update { after, .. }, Outcome::Done | Outcome::Unknown(_)) =
            (request.purpose, &request.verb, outcome)
        {
            self.own.extend(entries(after).map(str::to_owned));
        }
    }
}

/// The write that has to come before a ready pod's eviction, if it has yet to be made.
pub fn announce(pod: &Object, owned: &Owned<'_>, store: &Store) -> Option<Request> {
    let entry = format!("{}/{}", pod.meta().key.name, pod.meta().resource_version);
    let mut entries: Vec<_> = named(owned, store).map(|(entry, _)| entry).collect();
    (!entries.contains(&entry.as_str())).then(|| {
        entries.push(&entry);
        write(owned, Some(entries.join(",")))
    })
}

/// Removes the annotation once no eviction that it names can land.
pub fn clear(owned: &Owned<'_>, store: &Store) -> Option<Request> {
    let meta = owned.object.meta();
    let is_spent = meta.annotation(keys::EVICTING).is_some() && named(owned, store).next().is_none();
    (is_spent && !meta.is_hands_off()).then(|| write(owned, None))
}

fn write(owned: &Owned<'_>, entries: Option<String>) -> Request {
    let mut after = Object::clone(owned.object);
    after.meta_mut().annotate(keys::EVICTING, entries);
    Request::update(Purpose::AnnounceEviction, owned.object, after)
}

fn entries(set: &Object) -> impl Iterator<Item = &str> {
    set.meta().annotation(keys::EVICTING).into_iter().flat_map(|text| text.split(','))
}

/// The entries whose pod is not known to have changed since, each with that pod.
fn named<'a, 's>(
    owned: &Owned<'a>,
    store: &'s Store,
) -> impl Iterator<Item = (&'a str, &'s Arc<Object>)> + use<'a, 's> {
    let set = owned.object;
    entries(set).filter_map(move |entry| {
        let (name, version) = entry.split_once('/')?;
        let version: u64 = version.parse().ok()?;
        let pod = store.get(Kind::Pod, &set.meta().key.sibling(name))?;
        // An entry is older than the write that holds it. A higher version is forged, and no seal would outdate it.
        let is_open = (pod.meta().resource_version..set.meta().resource_version).contains(&version);
        let is_its = pod.meta().controller().is_some_and(|owner| owner.uid == set.meta().uid);
        (is_open && is_its).then_some((entry, pod))
    })
}
