//! Tells the orchestrator who is about to act and why, for the Rollout's history.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use sluice_resources::{
    Key, Rollout,
    history::{ActKind, ActRequest},
};

use super::done::Done;
use crate::{Cluster, Error, Resource, Result};

/// Returning traffic matters more than the record, so an abort waits no longer than this for it.
const LONGEST_DELAY_OF_ABORT: Duration = Duration::from_secs(3);

impl Cluster {
    /// Stores the request and then runs `act`. The act goes ahead even if the request cannot be stored, because a
    /// user may have the right to patch only `rollouts/status`.
    pub(super) async fn recorded(
        &self,
        rollout: &Rollout,
        kind: ActKind,
        reason: Option<&str>,
        act: impl Future<Output = Result<Done>>,
    ) -> Result<Done> {
        let key = &rollout.metadata.key;
        let reason = reason.filter(|text| !text.trim().is_empty()).map(String::from);
        let request = ActRequest::new(kind, &rollout.status, None, reason, Timestamp::now())
            .map_err(Error::Pointless)?;
        let limit = if kind == ActKind::Abort { LONGEST_DELAY_OF_ABORT } else { Duration::MAX };
        let stored = tokio::time::timeout(limit, self.store_request(key, &request)).await;
        let stored = stored.unwrap_or_else(|_| Err(Error::timed_out(limit)));

        let mut result = act.await;
        // A write that got no answer may still have been made.
        let had_no_effect = result.as_ref().map_or_else(|error| !error.is_passing(), |done| !done.changed);
        match (stored, &mut result) {
            // If this fails too, the orchestrator ignores the request after a minute.
            (Ok(()), _) if had_no_effect => drop(self.withdraw_request(key, &request).await),
            (Err(error), Ok(done)) if done.changed && request.reason.is_some() => {
                done.message += &format!("; your name and reason were not recorded: {error}");
            }
            _ => {}
        }
        result
    }

    async fn store_request(&self, key: &Key, request: &ActRequest) -> Result<()> {
        let user = self.user().await.ok().filter(|name| !name.is_empty());
        let annotations = ActRequest { user, ..request.clone() }.annotations();
        self.patch(Resource::ROLLOUT, key, &json!({"metadata": {"annotations": annotations}})).await.map(drop)
    }

    /// Otherwise another client's act of the same kind could be recorded under this user's name.
    async fn withdraw_request(&self, key: &Key, request: &ActRequest) -> Result<()> {
        let stored = self.rollout(key).await?.metadata;
        if ActRequest::of(&stored).is_some_and(|stored| stored.at == request.at) {
            let metadata = json!({
                "resourceVersion": stored.resource_version.to_string(),
                "annotations": ActRequest::no_annotations(),
            });
            self.patch(Resource::ROLLOUT, key, &json!({"metadata": metadata})).await?;
        }
        Ok(())
    }
}
