//! `canaryMetadata` and `stableMetadata`, on a ReplicaSet's template and on its live pods.

use jiff::Timestamp;
use sluice_controller::{Purpose, Request, Retries, Store};
use sluice_protocol::Part;
use sluice_resources::{Kind, Overridden, PodMetadata, ReplicaSet, Rollout, keys, set_pair};

use crate::Owned;

/// Puts the ephemeral metadata for `part` into the template, replacing what an earlier part put there.
pub fn inject(set: &mut ReplicaSet, rollout: &Rollout, part: Part) {
    let none = PodMetadata::default();
    let wanted = match part {
        Part::Stable => rollout.spec.stable_metadata(),
        Part::Canary => rollout.spec.canary_metadata(),
        Part::Old => None,
    };
    let mut wanted = wanted.cloned().unwrap_or_default();
    // Under a `workloadRef`, an earlier revision may have another selector than the one that was validated.
    wanted.labels.retain(|key, value| set.spec.selector.allows(key, value));
    let recorded = set.overridden();
    if wanted == none && recorded == Overridden::default() {
        return;
    }

    // Keys are never removed from the record, because a pod made from an earlier template may still appear with any of
    // them.
    let mut overridden = recorded.clone();
    let template = &mut set.spec.template.metadata;
    overridden.restore(template);
    let sides = [
        (&wanted.labels, &mut template.labels, &mut overridden.labels),
        (&wanted.annotations, &mut template.annotations, &mut overridden.annotations),
    ];
    for (wanted, pairs, originals) in sides {
        for (key, value) in wanted {
            let original = pairs.insert(key.clone(), value.clone());
            originals.entry(key.clone()).or_insert(original);
        }
    }
    let injected = (wanted != none).then(|| serde_json::to_string(&wanted).ok()).flatten();
    set.metadata.annotate(keys::EPHEMERAL_METADATA, injected);
    set.metadata.annotate(keys::OVERRIDDEN, serde_json::to_string(&overridden).ok());
}

/// Updates for pods whose ephemeral metadata differs from the template. Stops after the first update that is not in
/// backoff.
pub fn next_pod(owned: &Owned<'_>, store: &Store, retries: &Retries, now: Timestamp) -> Vec<Request> {
    let meta = &owned.set.metadata;
    let mut pods = store.dependents(Kind::ReplicaSet, &meta.key).peekable();
    if pods.peek().is_none() || meta.is_hands_off() {
        return Vec::new();
    }
    let (overridden, template) = (owned.set.overridden(), &owned.set.spec.template.metadata);
    let mut writes = Vec::new();
    for object in pods.filter(|object| object.kind() == Kind::Pod) {
        let pod = object.meta();
        let differs = overridden.labels.keys().any(|key| pod.labels.get(key) != template.labels.get(key))
            || overridden
                .annotations
                .keys()
                .any(|key| pod.annotations.get(key) != template.annotations.get(key));
        let is_ours = pod.controller().is_some_and(|owner| owner.uid == meta.uid);
        if !differs || !is_ours || pod.deletion_timestamp.is_some() || pod.is_hands_off() {
            continue;
        }
        let mut after = (**object).clone();
        let metadata = after.meta_mut();
        for key in overridden.labels.keys() {
            set_pair(&mut metadata.labels, key, template.labels.get(key).cloned());
        }
        for key in overridden.annotations.keys() {
            set_pair(&mut metadata.annotations, key, template.annotations.get(key).cloned());
        }
        let write = Request::update(Purpose::UpdatePod, object, after);
        let is_held = retries.held_until(&write, now).is_some();
        writes.push(write);
        if !is_held {
            break;
        }
    }
    writes
}
