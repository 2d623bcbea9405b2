//! What a person does to a release. The writes are those of `kubectl argo rollouts`, so either controller obeys.

mod hold;
mod offers;
mod template;

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use sluice_resources::{AnalysisPhase, Key, Rollout};
use tokio::time::Instant;

pub use self::{
    hold::{Held, HoldReport},
    offers::{Act, Offer},
};
use crate::{Cluster, Error, Resource, Result, Snapshot};

/// How often a write is tried while the object keeps changing under it.
const TRIES: u32 = 10;

/// How long an act waits for the controller to see an edit that came just before it.
const OBSERVED_WITHIN: Duration = Duration::from_secs(10);

const MOVED_ON: &str = "has moved on meanwhile, and was not promoted";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Done {
    /// False if there was nothing to do.
    pub changed: bool,
    /// It follows the Rollout's name.
    pub message: String,
}

impl Done {
    fn changed(message: impl Into<String>) -> Self {
        Self { changed: true, message: message.into() }
    }

    fn nothing(message: impl Into<String>) -> Self {
        Self { changed: false, message: message.into() }
    }
}

impl Cluster {
    /// Ends the pause or, if there is none, skips the step. `full` skips all steps and analysis.
    pub async fn promote(&self, key: &Key, full: bool) -> Result<Done> {
        self.promote_from(key, full, None).await
    }

    async fn promote_from(&self, key: &Key, full: bool, from: Option<&str>) -> Result<Done> {
        let snapshot = self.observed(key).await?;
        let meant = snapshot.rollout.clone();
        if !snapshot.is_observed() && !meant.spec.paused {
            return Err(Error::Pointless(format!(
                "the controller has not seen the latest edit of Rollout {key}, so there is no telling what would be promoted"
            )));
        }
        if from.is_some_and(|from| from != offers::as_offered(&meant, full)) {
            return Ok(Done::nothing(MOVED_ON));
        }
        let done = self.promote_status(&meant, full).await?;
        if !meant.spec.paused {
            return Ok(done);
        }
        self.patch(Resource::ROLLOUT, key, &json!({"spec": {"paused": false}})).await?;
        Ok(if done.changed { done } else { Done::changed("resumed") })
    }

    /// What was meant for one step of one revision must not reach the next.
    async fn promote_status(&self, meant: &Rollout, full: bool) -> Result<Done> {
        let key = &meant.metadata.key;
        let mut rollout = meant.clone();
        for _ in 0..TRIES {
            let (status, done) = promotion(&rollout, full)?;
            let Some(status) = status else { return Ok(done) };
            let metadata = json!({"resourceVersion": rollout.metadata.resource_version.to_string()});
            match self
                .patch_status(Resource::ROLLOUT, key, &json!({"metadata": metadata, "status": status}))
                .await
            {
                Err(error) if error.is_conflict() => rollout = self.rollout(key).await?,
                answer => return answer.map(|_| done),
            }
            if place(&rollout, full) != place(meant, full) {
                return Ok(Done::nothing(MOVED_ON));
            }
        }
        Err(keeps_changing(Resource::ROLLOUT, key))
    }

    /// Sends traffic back to the stable revision.
    pub async fn abort(&self, key: &Key) -> Result<Done> {
        let abort = json!({"status": {"abort": true}});
        let mut snapshot = self.glance(key).await?;
        if !snapshot.is_observed() {
            // The controller forgets an abort when it then finds a new template, so it is told twice.
            self.patch_status(Resource::ROLLOUT, key, &abort).await?;
            snapshot = self.observed(key).await?;
        }
        if !snapshot.is_observed() {
            return Err(Error::Pointless(format!(
                "the abort is stored, but the controller has not seen the latest edit of Rollout {key}, \
                 and a new template or new steps would cancel the abort; undo that edit"
            )));
        }
        if is_promoted(&snapshot.rollout) {
            return Ok(Done::nothing(format!(
                "{}; undo goes back to an earlier one",
                no_update(&snapshot.rollout)
            )));
        }
        self.patch_status(Resource::ROLLOUT, key, &abort).await?;
        Ok(Done::changed("aborted"))
    }

    /// Starts an aborted update again, from its first step.
    pub async fn retry(&self, key: &Key) -> Result<Done> {
        self.retry_from(key, None).await
    }

    async fn retry_from(&self, key: &Key, from: Option<&str>) -> Result<Done> {
        let rollout = self.rollout(key).await?;
        if !rollout.status.abort {
            return Ok(Done::nothing("is not aborted"));
        }
        if from.is_some_and(|from| from != attempt(&rollout)) {
            return Ok(Done::nothing("has moved on meanwhile, and was not retried"));
        }
        self.patch_status(Resource::ROLLOUT, key, &json!({"status": {"abort": false}})).await?;
        Ok(Done::changed("retried"))
    }

    pub async fn pause(&self, key: &Key) -> Result<Done> {
        self.patch(Resource::ROLLOUT, key, &json!({"spec": {"paused": true}})).await?;
        Ok(Done::changed("paused"))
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

    /// The Rollout once the controller has seen its latest edit, or else as it is after a while.
    async fn observed(&self, key: &Key) -> Result<Snapshot> {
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

/// The revision that is being released, and whether it is aborted.
fn attempt(rollout: &Rollout) -> String {
    format!("{}/{}", rollout.status.current_pod_hash.as_deref().unwrap_or_default(), rollout.status.abort)
}

/// The attempt that a promotion is for and, unless it is in full, the step and whether analysis has halted it.
fn place(rollout: &Rollout, full: bool) -> String {
    let (status, attempt) = (&rollout.status, attempt(rollout));
    let index = status.current_step_index.unwrap_or(0);
    let is_halted = status.pause_conditions.iter().any(|pause| pause.reason == "InconclusiveAnalysisRun");
    if full { attempt } else { format!("{attempt}/{}/{index}/{is_halted}", status.current_step_hash) }
}

fn keeps_changing(resource: Resource, key: &Key) -> Error {
    Error::Refused { code: 409, message: format!("{} {key} keeps changing; try again", resource.kind) }
}

fn is_promoted(rollout: &Rollout) -> bool {
    rollout.status.current_pod_hash == rollout.status.stable_rs
}

fn no_update(rollout: &Rollout) -> String {
    format!("has no update under way: revision {} is stable", rollout.metadata.revision())
}

/// The patch of status, if one is needed.
fn promotion(rollout: &Rollout, full: bool) -> Result<(Option<Value>, Done)> {
    let status = &rollout.status;
    let steps = rollout.spec.canary().map_or(&[][..], |canary| &canary.steps);
    let index = status.current_step_index.unwrap_or(0);
    let run = status.canary.current_step_analysis_run_status.as_ref();
    let is_inconclusive = run.is_some_and(|run| run.status == AnalysisPhase::Inconclusive);
    let is_paused = !status.pause_conditions.is_empty();
    let next = index.saturating_add(1).min(steps.len() as u32);

    let (patch, message) = if is_promoted(rollout) {
        return Ok((None, Done::nothing(no_update(rollout))));
    } else if full {
        (json!({"promoteFull": true}), "fully promoted".to_owned())
    } else if status.abort && !rollout.spec.paused {
        let key = &rollout.metadata.key;
        return Err(Error::Pointless(format!("Rollout {key} is aborted; retry it, or promote it in full")));
    } else if is_paused && is_inconclusive && status.controller_pause {
        (
            json!({"pauseConditions": null, "controllerPause": false, "currentStepIndex": next}),
            "promoted".to_owned(),
        )
    } else if is_paused {
        (json!({"pauseConditions": null}), "promoted".to_owned())
    } else if status.controller_pause {
        return Ok((None, Done::nothing("is being promoted already")));
    } else if let Some(step) = steps.get(index as usize).filter(|_| !rollout.spec.paused) {
        // Whoever ends a pause of their own has not asked to lose the step as well.
        (
            json!({"pauseConditions": null, "currentStepIndex": next}),
            format!("promoted, skipping step {next} ({step})"),
        )
    } else {
        return Ok((None, Done::nothing("is not paused, and has no step to skip")));
    };
    Ok((Some(patch), Done::changed(message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(paused: bool, mut status: Value, full: bool) -> Result<Option<Value>> {
        status["stableRS"] = "old".into();
        status.as_object_mut().unwrap().entry("currentPodHash").or_insert("new".into());
        let steps = json!([{"setWeight": 10}, {"pause": {}}]);
        let spec = json!({"paused": paused, "strategy": {"canary": {"steps": steps}}});
        let metadata = json!({"namespace": "shop", "name": "web"});
        let rollout =
            Rollout::from_json(&json!({"metadata": metadata, "spec": spec, "status": status})).unwrap();
        promotion(&rollout, full).map(|(patch, _)| patch)
    }

    #[test]
    fn promotion_ends_a_pause_or_else_skips_one_step() {
        let pause = json!([{"reason": "CanaryPauseStep"}]);
        let inconclusive = json!({"currentStepAnalysisRunStatus": {"name": "run", "status": "Inconclusive"}});
        let cases = [
            (false, json!({"pauseConditions": pause}), Some(json!({"pauseConditions": null}))),
            (false, json!({}), Some(json!({"pauseConditions": null, "currentStepIndex": 1}))),
            (
                false,
                json!({"pauseConditions": pause, "controllerPause": true, "canary": inconclusive}),
                Some(json!({"pauseConditions": null, "controllerPause": false, "currentStepIndex": 1})),
            ),
            (false, json!({"controllerPause": true}), None),
            (false, json!({"currentStepIndex": 2}), None),
            (false, json!({"currentPodHash": "old"}), None),
            (true, json!({}), None),
        ];
        for (paused, status, want) in cases {
            assert_eq!(patch(paused, status.clone(), false).unwrap(), want, "{status}");
        }
    }

    #[test]
    fn only_a_full_promotion_overrides_an_abort() {
        assert!(matches!(patch(false, json!({"abort": true}), false), Err(Error::Pointless(_))));
        assert_eq!(patch(false, json!({"abort": true}), true).unwrap(), Some(json!({"promoteFull": true})));
    }
}
