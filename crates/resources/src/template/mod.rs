//! What Sluice keeps of a pod template.

mod fingerprint;
mod go_json;
mod normalise;
pub(crate) mod quantity;
pub(crate) mod schema;

use serde::Deserialize;
use serde_json::Value;

pub use self::fingerprint::Fingerprint;
use self::{go_json::GoJson, schema::Shape};
use crate::{Pairs, PodHash, hash::ShortHash};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    pub fingerprint: Fingerprint,
    pub labels: Pairs,
    /// The containers' images, in order.
    pub images: Vec<String>,
    hash: ShortHash,
    legacy_hash: ShortHash,
}

impl Template {
    pub fn of(template: &Value) -> Self {
        let containers = template["spec"]["containers"].as_array().into_iter().flatten();
        Self {
            fingerprint: Fingerprint::of(template),
            labels: Pairs::deserialize(&template["metadata"]["labels"]).unwrap_or_default(),
            images: containers
                .map(|container| container["image"].as_str().unwrap_or_default().into())
                .collect(),
            hash: ShortHash::of_json(&GoJson::current(template)),
            legacy_hash: ShortHash::of_json(&GoJson::legacy(template)),
        }
    }

    /// The pod hash that Argo Rollouts 1.10 gives this template, unless it has fields that Argo drops.
    pub fn hash(&self, collision_count: Option<u32>) -> PodHash {
        salted(self.hash, collision_count)
    }

    /// The pod hash of Argo's releases that were built on Kubernetes libraries before 1.34.
    pub fn legacy_hash(&self, collision_count: Option<u32>) -> PodHash {
        salted(self.legacy_hash, collision_count)
    }
}

/// The fields that a pod template may have at a path such as `["spec", "containers", "0"]`.
pub(crate) fn pod_template_fields(path: &[&str]) -> Vec<&'static str> {
    let shape = path.iter().try_fold(&schema::ROOT, |shape, step| match shape {
        Shape::List(inner) | Shape::Map(inner) => Some(&**inner),
        Shape::Struct(name) => Some(&schema::field(name, step)?.shape),
        _ => None,
    });
    let Some(Shape::Struct(name)) = shape else { return Vec::new() };
    schema::fields(name).iter().map(|field| field.name).collect()
}

fn salted(hash: ShortHash, collision_count: Option<u32>) -> PodHash {
    collision_count.map_or(hash, |count| hash.with_bytes(&u64::from(count).to_le_bytes())).encode().into()
}
