//! The cache.

use std::sync::Arc;

use serde_json::json;
use sluice_controller::Store;
use sluice_resources::{Kind, Object};

use crate::bench::key;

#[derive(Debug)]
enum Heard {
    Watched(u64),
    Fetched(u64),
    Deleted(u64),
    NotFound(u64),
    Listed(u64),
}

fn set(version: u64, owner: &str) -> Arc<Object> {
    let owners = [json!({"kind": "Rollout", "name": owner, "controller": true})];
    let version = version.to_string();
    let meta =
        json!({"namespace": "shop", "name": "set", "resourceVersion": version, "ownerReferences": owners});
    Arc::new(Object::decode(Kind::ReplicaSet, &json!({"metadata": meta})).expect("it should decode"))
}

#[test]
fn the_store_never_goes_back() {
    use Heard::*;
    let cases: [(&[Heard], Option<u64>); 8] = [
        (&[Watched(1), Fetched(3)], Some(3)),
        (&[Fetched(3), Watched(2)], Some(3)),
        (&[Watched(3), Fetched(2)], Some(3)),
        (&[Watched(1), Deleted(4), Fetched(3)], None),
        (&[Listed(4), Fetched(3)], None),
        (&[Fetched(5), Deleted(4)], Some(5)),
        (&[Watched(5), NotFound(4)], Some(5)),
        (&[Watched(4), NotFound(4)], None),
    ];
    for (history, want) in cases {
        let (mut store, kind, key) = (Store::default(), Kind::ReplicaSet, key("set"));
        for heard in history {
            match *heard {
                Watched(version) => drop(store.watched(set(version, "web"))),
                Fetched(version) => drop(store.fetched(set(version, "web"))),
                Deleted(version) => drop(store.watched_deletion(kind, &key, version)),
                NotFound(version) => drop(store.forget(kind, &key, version)),
                Listed(version) => store.advance(kind, version),
            }
        }
        assert_eq!(store.get(kind, &key).map(|set| set.meta().resource_version), want, "{history:?}");
    }
}

#[test]
fn a_dependent_follows_its_owner() {
    let mut store = Store::default();
    store.watched(set(1, "web"));
    store.watched(set(2, "api"));
    assert_eq!(["web", "api"].map(|name| store.dependents(Kind::Rollout, &key(name)).count()), [0, 1]);
}
