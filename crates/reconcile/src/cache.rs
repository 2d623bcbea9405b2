//! Puts what watches and requests find into the [`Store`], and notes what that changed.

use std::{collections::BTreeSet, sync::Arc};

use sluice_protocol::Store;
use sluice_resources::{Key, Kind, Object};
use tokio::sync::mpsc;
use tracing::warn;

use crate::{
    feed::{News, Sighting},
    watch::Change,
};

pub struct Cache {
    store: Store,
    cold: BTreeSet<Kind>,
    unserved: BTreeSet<Kind>,
    unreadable: BTreeSet<(Kind, Key)>,
    changed: Changed,
}

#[derive(Default)]
pub struct Changed {
    /// Old versions and new ones.
    pub objects: Vec<Arc<Object>>,
    /// The reason why some object is missing has changed, and there is no object to ask who cares.
    pub absences: bool,
}

/// What a request found out about its object.
#[derive(Debug)]
pub enum Finding {
    Present(Sighting),
    /// It is gone, unless it is newer than this version.
    Absent(u64),
}

impl Cache {
    pub fn new(namespace: Option<&str>, kinds: &[Kind]) -> Self {
        Self {
            store: Store::within(namespace.map(String::from)),
            cold: kinds.iter().copied().collect(),
            unserved: BTreeSet::new(),
            unreadable: BTreeSet::new(),
            changed: Changed::default(),
        }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Since the last call.
    pub fn take_changed(&mut self) -> Changed {
        std::mem::take(&mut self.changed)
    }

    /// Returns once every kind has been listed, or found not to be served.
    pub async fn warm_up(&mut self, feeds: &mut mpsc::Receiver<News>) {
        while !self.cold.is_empty()
            && let Some(news) = feeds.recv().await
        {
            self.apply(news);
            self.take_changed();
        }
    }

    pub fn apply(&mut self, news: News) {
        match news {
            News::Changed(kind, Change::Put(seen)) => self.put(kind, seen, Store::watched),
            News::Changed(kind, Change::Deleted(seen)) => self.delete(kind, &seen.key, seen.version),
            News::Changed(kind, Change::Listed(items, version)) => {
                let listed: BTreeSet<_> = items.iter().map(|seen| seen.key.clone()).collect();
                for key in self.keys(kind).difference(&listed) {
                    self.delete(kind, key, version);
                }
                items.into_iter().for_each(|seen| self.put(kind, seen, Store::watched));
                // A late answer must not bring back an object that was deleted before the list.
                self.store.advance(kind, version);
                self.set_served(kind, true);
            }
            News::Unserved(kind) => {
                for key in self.keys(kind) {
                    self.learn(kind, &key, Finding::Absent(u64::MAX));
                }
                self.set_served(kind, false);
            }
        }
    }

    pub fn learn(&mut self, kind: Kind, key: &Key, finding: Finding) {
        match finding {
            Finding::Present(seen) => self.put(kind, seen, Store::fetched),
            Finding::Absent(version) => self.edit(kind, key, |store| store.forget(kind, key, version)),
        }
    }

    fn put(&mut self, kind: Kind, seen: Sighting, put: fn(&mut Store, Arc<Object>) -> Option<Arc<Object>>) {
        let Sighting { key, version, object } = seen;
        match object {
            Ok(object) => self.edit(kind, &key, |store| put(store, object)),
            Err(_)
                if self.store.get(kind, &key).is_some_and(|held| held.meta().resource_version > version) => {}
            Err(cause) => {
                if self.unreadable.insert((kind, key.clone())) {
                    warn!(cause, "cannot read {kind} {key}; treating it as missing");
                }
                self.changed.objects.extend(self.store.watched_unreadable(kind, &key, cause));
                self.changed.absences = true;
            }
        }
    }

    fn delete(&mut self, kind: Kind, key: &Key, version: u64) {
        self.edit(kind, key, |store| store.watched_deletion(kind, key, version));
    }

    fn edit(&mut self, kind: Kind, key: &Key, edit: impl FnOnce(&mut Store) -> Option<Arc<Object>>) {
        let old = self.store.get(kind, key).cloned();
        edit(&mut self.store);
        let new = self.store.get(kind, key).cloned();
        self.changed.absences |= self.unreadable.remove(&(kind, key.clone()));
        if old.as_ref().map(Arc::as_ptr) != new.as_ref().map(Arc::as_ptr) {
            self.changed.objects.extend(old.into_iter().chain(new));
        }
    }

    fn set_served(&mut self, kind: Kind, served: bool) {
        self.cold.remove(&kind);
        self.store.set_served(kind, served);
        self.changed.absences |=
            if served { self.unserved.remove(&kind) } else { self.unserved.insert(kind) };
    }

    fn keys(&self, kind: Kind) -> BTreeSet<Key> {
        let held = self.store.all().filter(|object| object.kind() == kind).map(|object| &object.meta().key);
        let unreadable = self.unreadable.iter().filter(|(of, _)| *of == kind).map(|(_, key)| key);
        held.chain(unreadable).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const KIND: Kind = Kind::VirtualService;

    fn with_spec(name: &str, version: u64, spec: Value) -> Sighting {
        let metadata = json!({"namespace": "shop", "name": name, "resourceVersion": version.to_string()});
        Sighting::of(KIND, &json!({"metadata": metadata, "spec": spec}))
    }

    fn seen(name: &str, version: u64) -> Sighting {
        with_spec(name, version, json!({}))
    }

    fn listed(items: Vec<Sighting>, version: u64) -> Cache {
        let mut cache = Cache::new(None, &[KIND]);
        cache.apply(News::Changed(KIND, Change::Listed(items, version)));
        cache.take_changed();
        cache
    }

    fn fetch(cache: &mut Cache, seen: Sighting) {
        cache.learn(KIND, &seen.key.clone(), Finding::Present(seen));
    }

    fn names<'a>(objects: impl IntoIterator<Item = &'a Arc<Object>>) -> Vec<String> {
        objects
            .into_iter()
            .map(|it| format!("{}@{}", it.meta().key.name, it.meta().resource_version))
            .collect()
    }

    #[test]
    fn a_relist_drops_what_is_gone_but_not_what_we_wrote_since() {
        let mut cache = listed(vec![seen("gone", 1), seen("same", 2), seen("edited", 3)], 3);
        fetch(&mut cache, seen("ours", 11));
        cache.take_changed();
        cache.apply(News::Changed(KIND, Change::Listed(vec![seen("same", 2), seen("edited", 7)], 10)));
        assert_eq!(names(cache.store().all()), ["edited@7", "ours@11", "same@2"]);
        assert_eq!(names(&cache.take_changed().objects), ["gone@1", "edited@3", "edited@7"]);
    }

    #[test]
    fn a_late_answer_does_not_undo_a_list() {
        let mut cache = listed(Vec::new(), 10);
        fetch(&mut cache, seen("deleted-since", 9));
        assert_eq!(cache.store().all().count(), 0);
    }

    #[test]
    fn the_echo_of_our_own_write_changes_nothing() {
        let mut cache = listed(vec![seen("web", 1)], 1);
        fetch(&mut cache, seen("web", 2));
        assert_eq!(names(&cache.take_changed().objects), ["web@1", "web@2"]);
        cache.apply(News::Changed(KIND, Change::Put(seen("web", 2))));
        assert!(cache.take_changed().objects.is_empty());
    }

    #[test]
    fn an_unreadable_object_harms_no_other_and_is_forgotten_with_its_kind() {
        let mut cache = listed(vec![with_spec("bad", 1, json!({"http": 7})), seen("good", 2)], 2);
        let why = |cache: &Cache| cache.store().require(KIND, &Key::new("shop", "bad")).unwrap_err();
        assert_eq!(names(cache.store().all()), ["good@2"]);
        assert!(why(&cache).contains("cannot be read"));

        cache.apply(News::Unserved(KIND));
        assert!(cache.take_changed().absences && why(&cache).contains("serves no such kind"));
        cache.apply(News::Changed(KIND, Change::Listed(Vec::new(), 5)));
        assert!(cache.take_changed().absences && why(&cache).contains("not found; create it"));
    }
}
