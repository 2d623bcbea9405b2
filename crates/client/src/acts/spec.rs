//! Acts that set one field of a spec.

use jiff::Timestamp;
use serde_json::json;
use sluice_resources::{Key, history::ActKind};

use super::done::Done;
use crate::{Cluster, Resource, Result};

impl Cluster {
    pub async fn pause(&self, key: &Key, reason: Option<&str>) -> Result<Done> {
        let rollout = self.rollout(key).await?;
        if rollout.spec.paused {
            return Ok(Done::nothing("is paused already"));
        }
        self.recorded(&rollout, ActKind::Pause, reason, self.set_paused(key, true)).await
    }

    pub(super) async fn set_paused(&self, key: &Key, paused: bool) -> Result<Done> {
        self.patch(Resource::ROLLOUT, key, &json!({"spec": {"paused": paused}})).await?;
        Ok(Done::changed(if paused { "paused" } else { "resumed" }))
    }

    /// Replaces the pods that are older than `at`, once that time has come.
    pub async fn restart(&self, key: &Key, at: Timestamp) -> Result<Done> {
        let at = format!("{at:.0}");
        self.patch(Resource::ROLLOUT, key, &json!({"spec": {"restartAt": at}})).await?;
        Ok(Done::changed(format!("restarts at {at}")))
    }

    /// Stops an AnalysisRun.
    pub async fn terminate(&self, run: &Key) -> Result<Done> {
        self.patch(Resource::ANALYSIS_RUN, run, &json!({"spec": {"terminate": true}})).await?;
        Ok(Done::changed("terminated"))
    }
}
