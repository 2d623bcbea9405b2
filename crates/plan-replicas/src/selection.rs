//! The pods that a side's Service or subset really selects.

use sluice_controller::Store;
use sluice_protocol::BySide;
use sluice_resources::{Kind, Object, Pairs, contains_all};

use crate::Owned;

/// Counts the available pods that each side selects. `None` if both selectors match the template, and so select every
/// pod. Otherwise it checks each pod, because users may label running pods by hand before they change a selector.
pub fn count(owned: &Owned<'_>, selectors: &BySide<Pairs>, store: &Store) -> Option<BySide<u32>> {
    let (set, available) = (owned.set, owned.set.status.available_replicas);
    let selects_all = |selector: &Pairs| contains_all(&set.spec.template.metadata.labels, selector);
    if selects_all(&selectors.stable) && selects_all(&selectors.canary) {
        return None;
    }
    Some(selectors.map(|selector| {
        let pods = store.dependents(Kind::ReplicaSet, &set.metadata.key).filter(|object| {
            matches!(&***object, Object::Pod(pod) if pod.ready_since.is_some()
                && pod.metadata.deletion_timestamp.is_none()
                && contains_all(&pod.metadata.labels, selector))
        });
        if selects_all(selector) { available } else { available.min(pods.count() as u32) }
    }))
}
