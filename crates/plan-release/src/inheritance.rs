//! Recognises the ReplicaSet that Argo made for the present template, when neither its hash nor its contents match.
//!
//! Argo's hash depends on its version, and a webhook may have changed the ReplicaSet. Then only Argo's status ties the
//! two together, and only until the spec next changes, so we keep the link in an annotation.

use sluice_controller::Store;
use sluice_resources::{
    Kind, Object, PodHash, ReplicaSet, Rollout, Template,
    conditions::{CREATE_ERROR, INVALID_SPEC},
    keys,
};

/// The inherited revision of `template`, if it has one.
pub fn revision_of(template: &Template, rollout: &Rollout, store: &Store) -> Option<PodHash> {
    let record = record(rollout, store)?;
    let (hash, fingerprint) = record.split_once('=')?;
    (fingerprint == template.fingerprint.to_string()).then(|| hash.into())
}

/// What the annotation should hold: `<hash>=<fingerprint>`.
pub fn record(rollout: &Rollout, store: &Store) -> Option<String> {
    from_argos_status(rollout, store)
        .or_else(|| rollout.metadata.annotation(keys::INHERITED).map(str::to_owned))
}

fn from_argos_status(rollout: &Rollout, store: &Store) -> Option<String> {
    let status = Some(&rollout.status).filter(|_| rollout.has_foreign_status)?;
    let (source, hash) = (store.source(rollout).ok()?, status.current_pod_hash.as_deref()?);
    let is_current = status.observed_generation.parse() == Ok(rollout.metadata.generation)
        && status.workload_observed_generation.parse().ok() == source.generation;
    // In these two states Argo counts a spec as observed, and leaves the hash at the one before.
    let is_refused = status.condition(INVALID_SPEC).is_some() || status.progress_reason() == CREATE_ERROR;
    if !is_current || is_refused {
        return None;
    }

    let (template, salt) = (source.template, status.collision_count);
    let hashes = [template.hash(salt), template.legacy_hash(salt)];
    let has_known_hash = |set: &ReplicaSet| hashes.iter().any(|known| set.hash() == Some(known));
    let named = sets(rollout, store).find(|set| set.hash() == Some(hash))?;
    let is_needed = named.fingerprint != template.fingerprint && !sets(rollout, store).any(has_known_hash);
    is_needed.then(|| format!("{hash}={}", template.fingerprint))
}

fn sets<'a>(rollout: &'a Rollout, store: &'a Store) -> impl Iterator<Item = &'a ReplicaSet> {
    store.dependents(Kind::Rollout, &rollout.metadata.key).filter_map(|object| match &**object {
        Object::ReplicaSet(set) if set.metadata.controller()?.uid == rollout.metadata.uid => Some(&**set),
        _ => None,
    })
}
