//! The handoff to the replicas service.
//!
//! It names sizes only. The owner reads whatever shapes a pod, such as the template and ephemeral metadata,
//! from Kubernetes, so a bus credential cannot start a pod of its choice.

use jiff::Timestamp;
use litemap::LiteMap;
use serde::{Deserialize, Serialize};
use sluice_resources::{ConfigVersion, Fingerprint, Pairs, PodHash, ReplicaSetCondition};

use crate::{BySide, routing::is_default};

/// A map stored as a sorted list. A Rollout has few revisions, and a `BTreeMap` allocates room for eleven entries at
/// once.
pub type ByRevision<T> = LiteMap<PodHash, T>;

/// The wanted ReplicaSet sizes. The default value changes nothing and only asks for a report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sizing {
    /// Absent while the spec is invalid.
    pub newest: Option<Newest>,
    /// A ReplicaSet that is not listed keeps its size. Once it is empty, it may be pruned as history.
    pub sets: ByRevision<SetWant>,
    /// The parent's `spec.replicas`.
    pub replicas: u32,
    /// The most pods to ask for at any moment on the way to these sizes.
    pub cap: Option<u32>,
    /// The most pods that a referenced Deployment may keep.
    pub workload_limit: Option<u32>,
    pub restart: Option<Restart>,
    /// Each side's selector, as the router reports it. The owner uses it to count the pods that each side selects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub selectors: BySide<Pairs>,
    /// The router counts on no abort hold up to this version, so those may go. Absent: keep no hold at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aborts_ended: Option<u64>,
    /// The [`SizingSeen::own_size`] that these sizes were planned from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_own_size: Option<u32>,
}

impl Sizing {
    pub fn turn(&self) -> Option<&Turn> {
        self.restart.as_ref()?.turn.as_ref()
    }

    pub fn spare_of(&self, hash: &str) -> u32 {
        self.turn().filter(|turn| *turn.hash == *hash).map_or(0, |turn| turn.spare)
    }

    /// The size to give a ReplicaSet, with a restart's spare pods.
    pub fn size_of(&self, hash: &str) -> Option<Size> {
        self.sets.get(hash).map(|set| match set.size {
            Size::Pods(size) => Size::Pods(size.saturating_add(self.spare_of(hash))),
            retirement => retirement,
        })
    }
}

/// Permission to evict the pods that are older than the parent's `restartAt`. Pods that are not ready may all be
/// evicted. Ready pods may be evicted only as `turn` allows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    /// The owner ignores the restart unless this equals the parent's `restartAt`, so a bus credential is not enough to
    /// start one.
    pub at: Timestamp,
    pub turn: Option<Turn>,
}

/// The one ReplicaSet whose ready pods may be evicted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub hash: PodHash,
    /// Extra pods to add to its size during the restart.
    pub spare: u32,
    /// The number of pods that must stay available after an eviction.
    pub keep: u32,
}

/// The ReplicaSet for the present template, to be created if missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Newest {
    pub hash: PodHash,
    pub fingerprint: Fingerprint,
    pub revision: u64,
    /// The tracked configuration, which `fingerprint` includes. The owner copies only content that has these digests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config: Vec<ConfigVersion>,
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
    /// Keep the current size until this time, then scale to 0. A deadline that is already on the ReplicaSet takes
    /// precedence.
    RetireAt(Timestamp),
}

/// A ReplicaSet's role in the release, which decides its ephemeral metadata.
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
    /// The `spec.replicas` that the running ReplicaSets were sized for. It also covers orphans, and those left by a
    /// deleted Rollout of the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sized_for: Option<u32>,
    /// A hash whose ReplicaSet cannot be created, because an unrelated ReplicaSet has its name.
    pub name_taken: Option<PodHash>,
    /// An earlier Rollout of this name has left ReplicaSets that may yet be adopted, and are not among `sets`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_inherit: bool,
    /// A template that the API server rejected as invalid, and the server's message.
    pub refused_template: Option<(Fingerprint, String)>,
    /// A revision whose ReplicaSet a quota or a policy refused to create, and the server's message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_creation: Option<(PodHash, String)>,
    /// Present from when a restart is due until status records it.
    pub restart: Option<RestartSeen>,
    /// The abort for which stable keeps its pods, whatever an intent says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub abort_hold: Option<u64>,
    /// Stable and its size, if `replicas` has chosen that size by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_size: Option<(PodHash, u32)>,
    /// Says which copy of tracked configuration a revision in use lacks for good, and what to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_copy: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RestartSeen {
    pub at: Timestamp,
    /// How many pods from before `at` each ReplicaSet still has. Those with none are left out.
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
    /// How many of the available pods each side selects. Absent unless a side's selector could miss some of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selected: Option<BySide<u32>>,
    pub deadline: Option<Timestamp>,
    /// The ReplicaSet is marked as a former stable, so returning to it is a rollback.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_stable: bool,
    /// Why pods cannot be created.
    pub failure: Option<Box<ReplicaSetCondition>>,
}
