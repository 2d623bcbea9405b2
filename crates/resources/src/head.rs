//! Metadata as the API server sends it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::IgnoredAny};

use crate::{Key, Meta, OwnerReference, Pairs, Uid, keys, shared, wire::null_as_zero};

/// Flat, unlike [`Meta`]: `#[serde(flatten)]` would buffer `managedFields`, which is half of an object.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    name: Arc<str>,
    #[serde(default, deserialize_with = "shared::name")]
    namespace: Arc<str>,
    #[serde(default)]
    uid: Uid,
    #[serde(default, deserialize_with = "decimal")]
    pub resource_version: u64,
    #[serde(default)]
    generation: i64,
    #[serde(default)]
    creation_timestamp: Timestamp,
    deletion_timestamp: Option<Timestamp>,
    #[serde(default)]
    labels: Pairs,
    #[serde(default)]
    annotations: Pairs,
    #[serde(default)]
    owner_references: Vec<OwnerReference>,
    #[serde(default, deserialize_with = "null_as_zero")]
    managed_fields: Vec<Manager>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manager {
    manager: String,
    time: Option<Timestamp>,
    fields_v1: Fields,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Fields {
    #[serde(rename = "f:status")]
    status: StatusFields,
    #[serde(rename = "f:spec")]
    spec: SpecFields,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct SpecFields {
    #[serde(rename = "f:template")]
    template: Option<IgnoredAny>,
    #[serde(rename = "f:paused")]
    paused: Option<IgnoredAny>,
}

#[derive(Clone, Default, Deserialize)]
struct StatusFields {
    #[serde(rename = "f:observedGeneration")]
    generation: Option<IgnoredAny>,
    #[serde(rename = "f:workloadObservedGeneration")]
    workload_generation: Option<IgnoredAny>,
    #[serde(rename = "f:abort")]
    abort: Option<IgnoredAny>,
    #[serde(rename = "f:promoteFull")]
    promote_full: Option<IgnoredAny>,
    #[serde(rename = "f:currentStepIndex")]
    step_index: Option<IgnoredAny>,
}

/// The field managers that last set the fields by which people steer a Rollout.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Managers {
    pub template: Option<Arc<str>>,
    pub paused: Option<Arc<str>>,
    pub abort: Option<Arc<str>>,
    pub promote_full: Option<Arc<str>>,
    pub step_index: Option<Arc<str>>,
}

impl Managers {
    pub const ORCHESTRATOR: &str = "sluice-orchestrator";

    /// Whether a manager is a Rollout's controller, ours or Argo's, and so not a person's tool.
    pub fn is_controller(manager: &str) -> bool {
        [Self::ORCHESTRATOR, "rollouts-controller"].contains(&manager)
    }
}

impl Head {
    pub fn key(&self) -> Key {
        Key { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Whether this is the object that `known` describes, with the same spec.
    pub fn has_spec_of(&self, known: &Meta) -> bool {
        (&self.uid, self.generation) == (&known.uid, known.generation) && known.generation != 0
    }

    /// Whether another controller last wrote the observed generation in status. A field's manager is whoever last
    /// changed its value.
    pub fn has_foreign_status(&self) -> bool {
        let has_generations = |entry: &&Manager| {
            let fields = &entry.fields_v1.status;
            fields.generation.or(fields.workload_generation).is_some()
        };
        let mut managers = self.managed_fields.iter().filter(has_generations).peekable();
        managers.peek().is_some() && managers.all(|entry| entry.manager != Managers::ORCHESTRATOR)
    }

    pub fn managers(&self) -> Managers {
        let latest = |field: fn(&Fields) -> Option<IgnoredAny>| {
            let entries = self.managed_fields.iter().filter(|entry| field(&entry.fields_v1).is_some());
            entries.max_by_key(|entry| entry.time).map(|entry| entry.manager.as_str().into())
        };
        Managers {
            template: latest(|it| it.spec.template),
            paused: latest(|it| it.spec.paused),
            abort: latest(|it| it.status.abort),
            promote_full: latest(|it| it.status.promote_full),
            step_index: latest(|it| it.status.step_index),
        }
    }
}

impl From<Head> for Meta {
    fn from(mut head: Head) -> Self {
        // Drop kubectl's copy of the manifest. It contains the pod template, which is too large to cache.
        head.annotations.remove(keys::LAST_APPLIED);
        head.owner_references.shrink_to_fit();
        Self {
            key: head.key(),
            uid: head.uid,
            resource_version: head.resource_version,
            generation: head.generation,
            creation_timestamp: head.creation_timestamp,
            deletion_timestamp: head.deletion_timestamp,
            labels: head.labels,
            annotations: head.annotations,
            owner_references: head.owner_references,
        }
    }
}

fn decimal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}
