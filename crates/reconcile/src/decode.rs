//! Decodes objects, and spares the work on a Rollout's spec while that stays the same.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use serde_json::Value;
use sluice_resources::{Kind, Meta, Object};

use crate::api::version_of;

/// Several times the Rollouts that are in mid-update at once.
const PLACES: usize = 1024;

/// The latest version of some Rollouts, by the hash of their UID. Each lasts only while the store holds it.
static RECENT: Mutex<[Weak<Object>; PLACES]> = Mutex::new([const { Weak::new() }; PLACES]);

pub fn decode(kind: Kind, json: &Value) -> serde_json::Result<Arc<Object>> {
    if kind != Kind::Rollout {
        return Object::decode(kind, json).map(Arc::new);
    }
    let uid = json["metadata"]["uid"].as_str();
    let place = BuildHasherDefault::<DefaultHasher>::new().hash_one(uid) as usize % PLACES;
    let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    let earlier = recent()[place].upgrade();
    if let Some(same) = earlier.clone().filter(|it| is_version(it.meta(), json)) {
        return Ok(same);
    }
    let object = match earlier.as_deref() {
        Some(Object::Rollout(earlier)) => Object::Rollout(earlier.reread(json)?.into()),
        _ => Object::decode(kind, json)?,
    };
    let object = Arc::new(object);
    recent()[place] = Arc::downgrade(&object);
    Ok(object)
}

/// Each of our writes comes back twice: as its answer, and on the watch.
fn is_version(meta: &Meta, json: &Value) -> bool {
    json["metadata"]["uid"] == *meta.uid && version_of(json) == meta.resource_version
}
