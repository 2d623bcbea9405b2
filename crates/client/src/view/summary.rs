//! What the Rollout itself says of a release.

use jiff::Timestamp;
use serde::Serialize;
use sluice_resources::{Key, Phase, Rollout, Step, keys};

use crate::Snapshot;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(flatten)]
    pub key: Key,
    pub strategy: Strategy,
    /// `Progressing` until the controller has seen the latest edit, whatever status says.
    pub phase: Phase,
    pub message: String,
    pub revision: u64,
    pub aborted: bool,
    /// Something other than a pause has held it up for a while, and the message says what.
    pub waiting: bool,
    /// The step that is under way.
    pub step: Option<StepView>,
    /// The router's weight for a revision that is not stable.
    pub weight: Option<u32>,
    pub pods: Pods,
    pub created: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Strategy {
    /// Without a router.
    Canary,
    RoutedCanary,
    BlueGreen,
}

impl Strategy {
    pub fn of(rollout: &Rollout) -> Self {
        match rollout.spec.canary() {
            Some(canary) if canary.traffic_routing.is_some() => Self::RoutedCanary,
            None if rollout.spec.blue_green().is_some() => Self::BlueGreen,
            _ => Self::Canary,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StepView {
    /// Counts from 1.
    pub number: u32,
    pub of: u32,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Pods {
    pub desired: u32,
    pub current: u32,
    pub updated: u32,
    pub available: u32,
}

impl Summary {
    /// For a list, where reading each `workloadRef` would be too dear.
    pub fn of(rollout: &Rollout) -> Self {
        Self::beside(rollout, None)
    }

    fn beside(rollout: &Rollout, workload_generation: Option<i64>) -> Self {
        let status = &rollout.status;
        let (phase, message) = phase(rollout, workload_generation);
        let (steps, strategy) = (steps(rollout), Strategy::of(rollout));
        let is_updating = status.stable_rs != status.current_pod_hash;
        let step = status.current_step_index.filter(|_| is_updating && !status.abort).and_then(|index| {
            let description = steps.get(index as usize)?.to_string();
            Some(StepView { number: index + 1, of: steps.len() as u32, description })
        });
        let weights =
            status.canary.weights.as_ref().filter(|_| is_updating && strategy == Strategy::RoutedCanary);
        Self {
            key: rollout.metadata.key.clone(),
            strategy,
            phase,
            message: message.to_owned(),
            revision: rollout.metadata.revision(),
            aborted: status.abort,
            waiting: status.condition("Waiting").is_some(),
            step,
            weight: weights.map(|weights| weights.canary.weight),
            pods: Pods {
                desired: rollout.spec.replicas(),
                current: status.replicas,
                updated: status.updated_replicas,
                available: status.available_replicas,
            },
            created: rollout.metadata.creation_timestamp,
        }
    }
}

impl Snapshot {
    pub fn summary(&self) -> Summary {
        Summary::beside(&self.rollout, self.workload_generation())
    }

    /// Whether status is about the present spec and pod template.
    pub fn is_observed(&self) -> bool {
        is_observed(&self.rollout, self.workload_generation())
    }
}

fn is_observed(rollout: &Rollout, workload_generation: Option<i64>) -> bool {
    let (meta, status) = (&rollout.metadata, &rollout.status);
    let noted = || meta.annotation(keys::WORKLOAD_GENERATION)?.parse().ok();
    // A spec that is invalid has no workload to observe.
    let is_followed = rollout.spec.workload_ref.is_some() && status.condition("InvalidSpec").is_none();
    let workload = workload_generation.or_else(noted).filter(|generation| is_followed && *generation > 0);
    status.observed_generation == meta.generation.to_string()
        && workload.is_none_or(|generation| status.workload_observed_generation == generation.to_string())
}

/// Between a person's write and the controller's answer, status still tells of the time before.
fn phase(rollout: &Rollout, workload_generation: Option<i64>) -> (Phase, &str) {
    let status = &rollout.status;
    let is_updating = status.stable_rs != status.current_pod_hash;
    let pending = if !is_observed(rollout, workload_generation) {
        "waiting for rollout spec update to be observed"
    } else if status.condition("InvalidSpec").is_some() {
        ""
    } else if status.abort && is_updating && status.aborted_at.is_none() {
        "waiting for the abort to be observed"
    } else if status.aborted_at.is_some() && (!status.abort || status.promote_full) {
        "waiting for the retry to be observed"
    } else if status.controller_pause && status.pause_conditions.is_empty() {
        "waiting for rollout to unpause"
    } else {
        ""
    };
    match status.phase {
        Some(phase) if pending.is_empty() => (phase, &status.message),
        _ => (Phase::Progressing, pending),
    }
}

pub(crate) fn steps(rollout: &Rollout) -> &[Step] {
    rollout.spec.canary().map_or(&[], |canary| &canary.steps)
}
