//! Aborting an update, and starting it again.

use serde_json::json;
use sluice_resources::{Key, Rollout, history::ActKind};

use super::done::{Done, attempt_token, has_update, no_update};
use crate::{Cluster, Error, Resource, Result};

impl Cluster {
    /// Sends traffic back to the stable revision.
    pub async fn abort(&self, key: &Key, reason: Option<&str>) -> Result<Done> {
        let mut snapshot = self.glance(key).await?;
        if !snapshot.is_observed() {
            // Abort now in case the edit is harmless. The controller clears the abort if the edit turns out to be a
            // new template, so it is written again below.
            self.write_abort(&snapshot.rollout, reason).await?;
            snapshot = self.observed(key).await?;
        }
        if !snapshot.is_observed() {
            return Err(Error::Pointless(format!(
                "the abort is stored, but the controller has not seen the latest edit of Rollout {key}, \
                 and a new template or new steps would cancel the abort; undo that edit"
            )));
        }
        if !has_update(&snapshot.rollout) {
            let message = format!("{}; undo goes back to an earlier one", no_update(&snapshot.rollout));
            return Ok(Done::nothing(message));
        }
        self.write_abort(&snapshot.rollout, reason).await
    }

    async fn write_abort(&self, rollout: &Rollout, reason: Option<&str>) -> Result<Done> {
        let write = self.set_abort(&rollout.metadata.key, true);
        // Repeating an abort must not replace the name of whoever aborted first.
        if rollout.status.abort {
            write.await
        } else {
            self.recorded(rollout, ActKind::Abort, reason, write).await
        }
    }

    /// Starts an aborted update again, from its first step.
    pub async fn retry(&self, key: &Key, reason: Option<&str>) -> Result<Done> {
        self.retry_from(key, None, reason).await
    }

    pub(super) async fn retry_from(
        &self,
        key: &Key,
        from: Option<&str>,
        reason: Option<&str>,
    ) -> Result<Done> {
        let rollout = self.rollout(key).await?;
        if !rollout.status.abort {
            return Ok(Done::nothing("is not aborted"));
        }
        if from.is_some_and(|from| from != attempt_token(&rollout)) {
            return Ok(Done::nothing("has moved on meanwhile, and was not retried"));
        }
        self.recorded(&rollout, ActKind::Retry, reason, self.set_abort(key, false)).await
    }

    async fn set_abort(&self, key: &Key, abort: bool) -> Result<Done> {
        self.patch_status(Resource::ROLLOUT, key, &json!({"status": {"abort": abort}})).await?;
        Ok(Done::changed(if abort { "aborted" } else { "retried" }))
    }
}
