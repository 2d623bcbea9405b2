//! The result of an act, and the waits and retries that all acts share.

use std::time::Duration;

use serde::Serialize;
use sluice_resources::{Key, Rollout};
use tokio::time::Instant;

use crate::{Cluster, Error, Resource, Result, Snapshot};

/// How often a write is tried when it conflicts with other writes.
pub(super) const TRIES: u32 = 10;

/// How long an act waits for the controller to see an edit that came just before it.
const OBSERVED_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Done {
    /// False if there was nothing to do.
    pub changed: bool,
    /// The rest of a sentence that starts with the Rollout's name.
    pub message: String,
}

impl Done {
    pub(super) fn changed(message: impl Into<String>) -> Self {
        Self { changed: true, message: message.into() }
    }

    pub(super) fn nothing(message: impl Into<String>) -> Self {
        Self { changed: false, message: message.into() }
    }
}

impl Cluster {
    /// Waits until the controller has seen the Rollout's latest edit. If that takes too long, the snapshot that
    /// is returned is still unobserved.
    pub(super) async fn observed(&self, key: &Key) -> Result<Snapshot> {
        let (mut watch, end) =
            (self.watch(Some(&key.namespace), Some(&key.name), None), Instant::now() + OBSERVED_WITHIN);
        loop {
            let snapshot = self.glance(key).await?;
            if snapshot.is_observed() || Instant::now() >= end {
                return Ok(snapshot);
            }
            watch.until_changed(Duration::from_secs(1)).await;
        }
    }
}

/// Identifies the revision that is being released, and whether it is aborted.
pub(super) fn attempt_token(rollout: &Rollout) -> String {
    format!("{}/{}", rollout.status.current_pod_hash.as_deref().unwrap_or_default(), rollout.status.abort)
}

pub(super) fn keeps_changing(resource: Resource, key: &Key) -> Error {
    Error::Refused { code: 409, message: format!("{} {key} keeps changing; try again", resource.kind) }
}

/// An aborted update counts too.
pub(super) fn has_update(rollout: &Rollout) -> bool {
    rollout.status.current_pod_hash != rollout.status.stable_rs
}

pub(super) fn no_update(rollout: &Rollout) -> String {
    format!("has no update under way: revision {} is stable", rollout.metadata.revision())
}
