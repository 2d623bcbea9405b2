//! What a user waits for. Each wait returns the state that ended it.

use anyhow::Result;
use serde_json::Value;

use super::Scene;
use crate::{history::View, wait};

impl Scene {
    pub fn until(&self, what: &str, holds: impl Fn(&View) -> bool) -> Result<View> {
        self.find(what, || Ok(Some(self.view()?).filter(&holds)))
    }

    /// For what a view does not show. It gives up at once if a service has crashed.
    pub fn find<T>(&self, what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        wait::find(what, self.patience, || {
            self.sluice().ensure_no_crash()?;
            look()
        })
    }

    /// Steps count from 0, which is also where blue-green pauses.
    pub fn paused(&self, tag: &str, step: i64) -> Result<View> {
        self.until(&format!("{tag} to pause at step {step}"), |now| {
            now.is_observed() && now.newest() == Some(tag) && now.step() == step && now.is_paused()
        })
    }

    /// Healthy, with nothing of any other revision left running or routed to.
    pub fn finished(&self, tag: &str) -> Result<View> {
        self.until(&format!("{tag} to be all that runs, and Healthy"), |now| {
            let is_healthy = now.phase() == "Healthy" && now.condition("Healthy").0 == "True";
            is_healthy && now.newest() == Some(tag) && runs_alone(now, tag)
        })
    }

    /// Degraded, with nothing but `stable` left running or routed to.
    pub fn aborted_to(&self, stable: &str) -> Result<View> {
        self.until(&format!("an abort to leave only {stable}"), |now| {
            now.phase() == "Degraded"
                && now.condition("Progressing").1 == "RolloutAborted"
                && runs_alone(now, stable)
        })
    }

    /// Deploys a revision and waits for the pause at step 1.
    pub fn deploy_to_pause(&self, tag: &str) -> Result<View> {
        self.deploy(tag)?;
        self.paused(tag, 1)
    }

    /// Ends the last pause and waits for the release to finish.
    pub fn promote_to_end(&self, tag: &str) -> Result<View> {
        self.promote()?;
        self.finished(tag)
    }

    /// Waits for a true condition whose message holds all of `words`.
    pub fn complains(&self, condition: &str, words: &[&str]) -> Result<View> {
        self.until(&format!("the condition {condition} to mention {words:?}"), |now| {
            now.complaint(condition).is_some_and(|message| words.iter().all(|word| message.contains(word)))
        })
    }

    pub fn stops_complaining(&self, condition: &str) -> Result<View> {
        self.until(&format!("the condition {condition} to go"), |now| now.condition(condition) == ("", ""))
    }

    /// Waits for a Kubernetes Event of a type, `Normal` or `Warning`, whose message holds all of `words`.
    pub fn event(&self, kind: &str, words: &[&str]) -> Result<Value> {
        self.find(&format!("a {kind} event that mentions {words:?}"), || {
            Ok(self.events()?.into_iter().find(|event| {
                let message = event["message"].as_str().unwrap_or_default();
                event["type"] == kind && words.iter().all(|word| message.contains(word))
            }))
        })
    }

    /// Waits until a revision has pods, and the metadata of each is as wanted.
    pub fn pods_until(&self, tag: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Vec<Value>> {
        self.find(&format!("the pods of {tag} to have {what}"), || {
            Ok(Some(self.pods(tag)?).filter(|pods| !pods.is_empty() && pods.iter().all(&holds)))
        })
    }
}

/// Whether one revision is stable, and has all the pods and all the traffic.
pub fn runs_alone(now: &View, tag: &str) -> bool {
    now.is_observed()
        && now.stable() == Some(tag)
        && now.routes_only_to(tag)
        && now.rollout()["spec"]["replicas"] == now.available(tag)
        && now.requested() == now.available(tag)
}
