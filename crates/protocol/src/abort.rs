//! What lets the router serve an abort while the orchestrator or NATS is down.
//!
//! An abort is identified by the `resourceVersion` of a Rollout that shows it.

use serde::{Deserialize, Serialize};

use crate::routing::is_default;

/// The router's permission to act on `status.abort` by itself. The router keeps it in its ownership record, so that it
/// outlives a restart.
///
/// It is a permission and not a weight, because a stored weight would go stale when stable shrinks or loses pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OnAbort {
    /// Traffic returns by the stable side's selector, as on blue-green, and not by weight.
    #[serde(skip_serializing_if = "is_default")]
    pub by_selector: bool,
    /// Stable may have been scaled down, so the router counts only the pods that `replicas` holds for the abort.
    #[serde(skip_serializing_if = "is_default")]
    pub stable_shrinks: bool,
    /// Aborts up to this version have ended, with a retry or a new revision.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: u64,
    /// The abort that the router has acted on. Its result stands until that abort has `ended`, in an intent that
    /// [knows of](Self::knows_of) it.
    #[serde(skip_serializing_if = "is_default")]
    pub served: u64,
    /// How often the router has moved traffic for it. An intent repeats this and `served` from the last report.
    #[serde(skip_serializing_if = "is_default")]
    pub moves: u32,
}

impl OnAbort {
    /// Of two objects' records, the more cautious reading.
    pub fn merge(self, other: Self) -> Self {
        Self {
            by_selector: self.by_selector && other.by_selector,
            stable_shrinks: self.stable_shrinks || other.stable_shrinks,
            ended: self.ended.max(other.ended),
            served: self.served.max(other.served),
            moves: self.moves.max(other.moves),
        }
    }

    /// Whether an intent with this permission was planned after all that the router has `stored`.
    pub fn knows_of(&self, stored: &Self) -> bool {
        (self.served, self.moves) >= (stored.served, stored.moves)
    }
}
