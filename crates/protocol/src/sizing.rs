//! The handoff to the replicas service.
//!
//! It names sizes only. The owner reads whatever shapes a pod, such as the template and ephemeral metadata,
//! from Kubernetes, so a bus credential cannot start a pod of its choice.

use jiff::Timestamp;
use litemap::LiteMap;
use serde::{Deserialize, Serialize};
use sluice_resources::{Fingerprint, Pairs, PodHash, ReplicaSetCondition};

use crate::{BySide, routing::is_default};

/// A sorted list: a Rollout has few revisions, and a `BTreeMap` takes room for eleven.
pub type ByRevision<T> = LiteMap<PodHash, T>;

/// The default only observes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizing {
    /// Absent while the spec is invalid.
    pub newest: Option<Newest>,
    /// Any other ReplicaSet keeps its size, and is history once empty.
    pub sets: ByRevision<SetWant>,
    /// The parent's `spec.replicas`.
    pub replicas: u32,
    /// The most pods to ask for at any moment on the way to these sizes.
    pub cap: Option<u32>,
    /// The most pods that a referenced Deployment may keep.
    pub workload_limit: Option<u32>,
    pub restart: Option<Restart>,
    /// As the router reports them, so that the pods that each side selects can be counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub selectors: BySide<Pairs>,
}

impl Sizing {
    pub fn turn(&self) -> Option<&Turn> {
        self.restart.as_ref()?.turn.as_ref()
    }

    /// The size to give a ReplicaSet, with a restart's spare pods.
    pub fn size_of(&self, hash: &str) -> Option<Size> {
        let spare = self.turn().filter(|turn| *turn.hash == *hash).map_or(0, |turn| turn.spare);
        self.sets.get(hash).map(|set| match set.size {
            Size::Pods(size) => Size::Pods(size.saturating_add(spare)),
            retirement => retirement,
        })
    }
}

/// Leave to evict the pods that are older than the parent's `restartAt`. Those that are not ready may all go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    /// It counts only if the parent has this very time, so a bus credential cannot start a restart.
    pub at: Timestamp,
    pub turn: Option<Turn>,
}

/// The one ReplicaSet whose ready pods may be evicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub hash: PodHash,
    /// Pods to add to its size meanwhile.
    pub spare: u32,
    /// No eviction may leave fewer available.
    pub keep: u32,
}

/// The ReplicaSet for the present template, to be created if missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Newest {
    pub hash: PodHash,
    pub fingerprint: Fingerprint,
    pub revision: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetWant {
    pub size: Size,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    Pods(u32),
    /// Stay as it is until then, and go to 0. A deadline that is already stamped stands.
    RetireAt(Timestamp),
}

/// The part that a ReplicaSet plays, which picks its ephemeral metadata.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Stable,
    Canary,
    Old,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SizingSeen {
    pub sets: ByRevision<SetSeen>,
    /// The `spec.replicas` that the running ReplicaSets were sized for, a namesake's and orphans included.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sized_for: Option<u32>,
    /// A hash whose ReplicaSet name belongs to someone else.
    pub name_taken: Option<PodHash>,
    /// An earlier Rollout of this name has left ReplicaSets that may yet be adopted, and are not among `sets`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_inherit: bool,
    /// The API server will not take this template, and why.
    pub refused_template: Option<(Fingerprint, String)>,
    /// A quota or a policy keeps this revision's ReplicaSet from being created, and how it put that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_creation: Option<(PodHash, String)>,
    /// Present from when a restart is due until status records it.
    pub restart: Option<RestartSeen>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RestartSeen {
    pub at: Timestamp,
    /// How many older pods each ReplicaSet still has, if any.
    pub left: ByRevision<u32>,
    /// Why the next eviction does not happen.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetSeen {
    pub fingerprint: Fingerprint,
    pub revision: u64,
    pub created: Timestamp,
    /// `spec.replicas`.
    pub size: u32,
    /// The pods that exist and are not terminating.
    pub pods: u32,
    pub ready: u32,
    pub available: u32,
    /// How many of the available pods each side selects, if one may miss some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selected: Option<BySide<u32>>,
    pub deadline: Option<Timestamp>,
    /// It is on record as a former stable, so a return to it is a rollback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_stable: bool,
    /// Why pods cannot be created.
    pub failure: Option<Box<ReplicaSetCondition>>,
}
