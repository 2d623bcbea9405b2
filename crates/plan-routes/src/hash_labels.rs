//! The hash in a Service's selector or a subset's labels, which points a side at one revision's pods.

use sluice_protocol::{RouteBounds, Side, Traffic};
use sluice_resources::{Pairs, keys};

/// Sets the side's hash in `labels`. Without a side it removes the hash, so that they select every revision.
pub fn write(labels: &mut Pairs, side: Option<Side>, traffic: &Traffic) {
    let hash = match side {
        Some(Side::Stable) => &traffic.stable,
        Some(Side::Canary) => &traffic.canary,
        None => return drop(labels.remove(keys::POD_HASH)),
    };
    if let Some(hash) = hash {
        labels.insert(keys::POD_HASH.to_owned(), hash.to_string());
    }
}

pub fn read(labels: &Pairs, side: Side, bounds: &mut RouteBounds) {
    let side = if side == Side::Stable { &mut bounds.stable } else { &mut bounds.canary };
    match labels.get(keys::POD_HASH) {
        Some(hash) => side.add(hash.as_str().into()),
        None => side.unpinned = true,
    }
}

/// Empty if there is none.
pub fn hash_in(labels: &Pairs) -> &str {
    labels.get(keys::POD_HASH).map_or("", String::as_str)
}

/// All labels but the hash.
pub fn other_labels(labels: &Pairs) -> impl Iterator<Item = (String, String)> {
    labels.iter().filter(|(key, _)| *key != keys::POD_HASH).map(|(key, value)| (key.clone(), value.clone()))
}
