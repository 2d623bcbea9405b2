//! Objects by kind, namespace and name.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use sluice_resources::{Key, Kind, Object};

type ByName<T> = HashMap<Arc<str>, T>;

/// Uses hash maps because, with many objects, a sorted map would spend much of each pass comparing names.
#[derive(Debug, Default)]
pub struct ObjectMap(BTreeMap<Kind, ByName<ByName<Arc<Object>>>>);

impl ObjectMap {
    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Arc<Object>> {
        self.0.get(&kind)?.get(&key.namespace)?.get(&key.name)
    }

    /// Returns the object that it replaces.
    pub fn insert(&mut self, object: Arc<Object>) -> Option<Arc<Object>> {
        let Key { namespace, name } = object.meta().key.clone();
        self.0.entry(object.kind()).or_default().entry(namespace).or_default().insert(name, object)
    }

    pub fn remove(&mut self, kind: Kind, key: &Key) -> Option<Arc<Object>> {
        let namespaces = self.0.get_mut(&kind)?;
        let names = namespaces.get_mut(&key.namespace)?;
        let removed = names.remove(&key.name);
        if names.is_empty() {
            namespaces.remove(&key.namespace);
        }
        removed
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Object>> {
        self.0.values().flat_map(HashMap::values).flat_map(HashMap::values)
    }

    pub fn in_namespace(&self, kind: Kind, namespace: &str) -> Vec<&Arc<Object>> {
        let names = self.0.get(&kind).and_then(|namespaces| namespaces.get(namespace));
        let mut objects: Vec<_> = names.into_iter().flat_map(HashMap::values).collect();
        objects.sort_unstable_by_key(|&object| &object.meta().key.name);
        objects
    }
}
