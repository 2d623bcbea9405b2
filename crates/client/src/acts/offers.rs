//! The acts that make sense for a release as it stands, for a person to choose from and confirm.

use serde::{Deserialize, Serialize};
use sluice_resources::{Key, Rollout};

use super::{Done, attempt, is_promoted, place, promotion};
use crate::{Cluster, Result, Snapshot, View};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "camelCase", deny_unknown_fields)]
pub enum Act {
    Promote {
        #[serde(default)]
        full: bool,
        /// Where the release was when this was offered. If it has moved on since, nothing is done.
        from: Option<String>,
    },
    /// It stops whichever update is under way: nobody who wants traffic back on stable should have to ask twice.
    Abort,
    Retry {
        /// As that of `Promote`.
        from: Option<String>,
    },
    Undo {
        revision: Option<u64>,
    },
}

#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    pub request: Act,
    /// What it would do, in whole sentences.
    pub effect: String,
}

impl Cluster {
    pub async fn carry_out(&self, key: &Key, act: &Act) -> Result<Done> {
        match act {
            Act::Promote { full, from } => self.promote_from(key, *full, from.as_deref()).await,
            Act::Abort => self.abort(key).await,
            Act::Retry { from } => self.retry_from(key, from.as_deref()).await,
            Act::Undo { revision } => self.undo(key, *revision).await,
        }
    }
}

impl Snapshot {
    /// The first `Undo` among them is the one that `undo` chooses when it is given no revision.
    pub fn offers(&self, view: &View) -> Vec<Offer> {
        let (rollout, newest) = (&self.rollout, view.summary.revision);
        let (status, is_updating) = (&rollout.status, !is_promoted(rollout));
        let mut offers = Vec::new();
        let mut offer = |request, effect| offers.push(Offer { request, effect });
        let promote = |full| Act::Promote { full, from: Some(as_offered(rollout, full)) };

        if let Some(effect) = self.effect_of_promotion(view) {
            offer(promote(false), effect);
        }
        if is_updating && self.is_observed() && !status.promote_full {
            let effect =
                format!("Skips all steps, pauses and analysis, and gives revision {newest} all traffic.");
            offer(promote(true), effect);
        }
        if is_updating && status.abort {
            let effect = format!("Starts the update to revision {newest} again, from its beginning.");
            offer(Act::Retry { from: Some(attempt(rollout)) }, effect);
        } else if is_updating && status.stable_rs.is_some() {
            offer(Act::Abort, "Stops the update, and sends all traffic back to stable.".to_owned());
        }
        for earlier in view.revisions.iter().filter(|it| !self.is_present_revision(Some(&it.hash))) {
            let (number, images) = (earlier.number, earlier.images.join(", "));
            let effect = format!("Puts back the pod template of revision {number} ({images}).");
            offer(Act::Undo { revision: Some(number) }, effect);
        }
        offers
    }

    fn effect_of_promotion(&self, view: &View) -> Option<String> {
        let patch = promotion(&self.rollout, false).ok()?.0.filter(|_| self.is_observed());
        let newest = view.summary.revision;
        match (patch, &view.summary.step) {
            (Some(patch), Some(step)) if patch.get("currentStepIndex").is_some() => Some(format!(
                "Skips step {} ({}) without waiting for it, and revision {newest} goes on.",
                step.number, step.description
            )),
            (Some(_), _) => Some(format!("Ends the pause, and revision {newest} goes on.")),
            (None, _) => self.rollout.spec.paused.then(|| "Ends the pause that spec.paused sets.".to_owned()),
        }
    }
}

/// All that decides what a promotion does. A pause that ends while a person reads the question must not turn
/// their answer into skipping the next step.
pub(super) fn as_offered(rollout: &Rollout, full: bool) -> String {
    let pauses = (rollout.spec.paused, !rollout.status.pause_conditions.is_empty());
    if full { place(rollout, full) } else { format!("{}/{pauses:?}", place(rollout, full)) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn offers(mut status: Value) -> Vec<Offer> {
        let usual = [("stableRS", "old"), ("currentPodHash", "new"), ("observedGeneration", "1")];
        for (field, value) in usual {
            status.as_object_mut().unwrap().entry(field).or_insert(value.into());
        }
        let steps = json!([{"setWeight": 10}, {"pause": {}}]);
        let metadata = json!({"namespace": "shop", "name": "web", "generation": 1});
        let json = json!({"metadata": metadata, "spec": {"strategy": {"canary": {"steps": steps}}}, "status": status});
        let snapshot = Snapshot::new(Rollout::from_json(&json).unwrap(), []);
        snapshot.offers(&snapshot.view())
    }

    #[test]
    fn only_what_would_do_something_is_offered() {
        let paused = json!({"currentStepIndex": 1, "pauseConditions": [{"reason": "CanaryPauseStep"}]});
        let cases: [(Value, &[&str]); 5] = [
            (paused, &["Ends the pause", "Skips all", "Stops"]),
            (json!({"currentStepIndex": 0}), &["Skips step 1 (setWeight: 10)", "Skips all", "Stops"]),
            (json!({"abort": true}), &["Skips all", "Starts"]),
            (json!({"observedGeneration": "0"}), &["Stops"]),
            (json!({"currentPodHash": "old"}), &[]),
        ];
        for (status, starts) in cases {
            let offers = offers(status.clone());
            assert_eq!(offers.len(), starts.len(), "{status}: {offers:?}");
            for (offer, start) in offers.iter().zip(starts) {
                assert!(offer.effect.starts_with(start), "{status}: {offer:?}");
            }
        }
    }

    #[test]
    fn a_promotion_is_for_one_step_and_a_full_one_for_one_revision() {
        let [first, second, other] = [("new", 0), ("new", 1), ("newer", 0)]
            .map(|(hash, index)| offers(json!({"currentPodHash": hash, "currentStepIndex": index})));
        assert_ne!(first[0].request, second[0].request);
        assert_eq!(first[1].request, second[1].request);
        assert_ne!(first[1].request, other[1].request);
    }

    #[test]
    fn ending_a_pause_does_not_end_a_halt_by_analysis_that_came_later() {
        let (step, halt) =
            (json!({"reason": "CanaryPauseStep"}), json!({"reason": "InconclusiveAnalysisRun"}));
        let [paused, halted] = [json!([step]), json!([step, halt])]
            .map(|pauses| offers(json!({"currentStepIndex": 1, "pauseConditions": pauses})));
        assert_ne!(paused[0].request, halted[0].request);
    }

    #[test]
    fn a_retry_is_for_one_revision() {
        let [first, other] =
            ["new", "newer"].map(|hash| offers(json!({"currentPodHash": hash, "abort": true})));
        assert!(matches!(first[1].request, Act::Retry { .. }));
        assert_ne!(first[1].request, other[1].request);
    }
}
