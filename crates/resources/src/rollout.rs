//! A Rollout, decoded once.

use std::sync::Arc;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Meta, RolloutSpec, RolloutStatus, Template, duration::parse_duration, hash::ShortHash, keys,
    wire::without_nulls,
};

/// Serialises to the parts that Sluice writes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rollout {
    pub metadata: Meta,
    pub spec: Arc<RolloutSpec>,
    pub status: RolloutStatus,
    /// `None` beside a `workloadRef`.
    #[serde(skip)]
    pub template: Option<Arc<Template>>,
    #[serde(skip)]
    pub step_hash: String,
    /// Why the spec cannot be carried out: `<field path>: <what is wrong>; <the fix>`.
    #[serde(skip)]
    pub problem: Option<String>,
}

impl Rollout {
    /// Fails only on unreadable metadata. Whatever else is wrong becomes `problem`.
    pub fn from_json(json: &Value) -> serde_json::Result<Self> {
        let spec = RolloutSpec::deserialize(without_nulls(&json["spec"]));
        let problem = spec.as_ref().err().map(|error| format!("spec: {error}"));
        let spec = spec.unwrap_or_default();
        let steps = spec.canary().map(|canary| &canary.steps).filter(|steps| !steps.is_empty());
        Ok(Self {
            metadata: Meta::deserialize(&json["metadata"])?,
            status: RolloutStatus::deserialize(&json["status"]).unwrap_or_default(),
            template: json.pointer("/spec/template").map(|template| Arc::new(Template::of(template))),
            step_hash: ShortHash::of_json(&steps).encode(),
            spec: Arc::new(spec),
            problem,
        })
    }

    /// This Rollout's own drain time, if it has a valid one.
    pub fn drain(&self) -> Option<SignedDuration> {
        parse_duration(self.metadata.annotation(keys::DRAIN)?).filter(|drain| *drain <= MAX_DRAIN)
    }

    /// Whether header and mirror routes take on the primary route's matches and policies.
    pub fn inherits_route(&self) -> bool {
        self.metadata.annotation(keys::INHERIT_ROUTE) == Some("true")
    }
}

const MAX_DRAIN: SignedDuration = SignedDuration::from_hours(1);
