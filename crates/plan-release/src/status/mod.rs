//! The part of status that describes a release: counts, conditions, phase and message, as Argo's clients
//! and Argo CD read them.

mod conditions;
mod duration;
mod highs;
mod kube_events;

pub use conditions::{
    COMPLETED, HEALTHY, INVALID_SPEC, PAUSED, PROGRESSING, TIMED_OUT, WAITING, abort, deadline,
    has_timed_out, time_out,
};
pub use duration::keep_time;
pub use highs::Highs;
use jiff::Timestamp;
pub use kube_events::kube_events;
use sluice_protocol::{RouteBounds, SetSeen, SideBounds, SizingSeen, Topology};
use sluice_resources::{LabelSelector, Phase, PodHash, Rollout, RolloutStatus, WeightStatus, Weights, keys};

use crate::strategy::Strategy;

/// What a status is written from, besides the status before it.
pub struct StatusInputs<'a> {
    pub rollout: &'a Rollout,
    pub strategy: Strategy<'a>,
    pub replicas: u32,
    pub revision: u64,
    /// Absent until `replicas` has reported.
    pub sizes: Option<&'a SizingSeen>,
    /// Why the spec is invalid.
    pub problem: Option<&'a str>,
    /// The spec is neither known to be invalid nor being followed yet.
    pub undecided: bool,
    /// The router has sent all traffic to stable.
    pub routed_home: bool,
    /// Stable's pods have the ephemeral metadata of that part.
    pub relabelled: bool,
    /// The reason and message of a wait that is long enough to show.
    pub waiting: Option<(&'static str, String)>,
    /// When a revision last had more available pods than before in this wait.
    pub pods_came_at: Option<Timestamp>,
    pub now: Timestamp,
}

pub fn count(status: &mut RolloutStatus, seen: &SizingSeen, replicas: u32, strategy: Strategy<'_>) {
    let sum = |of: fn(&SetSeen) -> u32| seen.sets.values().map(of).fold(0, u32::saturating_add);
    let active = active(status).and_then(|hash| seen.sets.get(hash));
    let serving = |of: fn(&SetSeen) -> u32| active.map_or_else(|| sum(of), of);
    status.replicas = sum(|set| set.pods);
    status.ready_replicas = serving(|set| set.ready);
    status.available_replicas = serving(|set| set.available);
    status.updated_replicas = newest(status, seen).map_or(0, |set| set.pods);
    // Behind a router, an autoscaler would read surge as demand.
    status.hpa_replicas = serving(|set| set.pods).min(strategy.routed().map_or(u32::MAX, |_| replicas));
}

/// The pods whose load an autoscaler goes by.
pub fn select(status: &mut RolloutStatus, selector: &LabelSelector) {
    let mut selector = selector.clone();
    selector.match_labels.extend(active(status).map(|hash| (keys::POD_HASH.to_owned(), hash.to_string())));
    status.selector = selector.to_string();
}

pub fn route(status: &mut RolloutStatus, live: &RouteBounds, topology: &Topology, strategy: Strategy<'_>) {
    let side = |bounds: &SideBounds, service: &Option<String>| WeightStatus {
        weight: bounds.weight,
        service_name: service.clone().unwrap_or_default(),
        pod_template_hash: bounds.only_hash().cloned(),
    };
    status.canary.weights = strategy.routed().map(|_| Weights {
        canary: side(&live.canary, &topology.canary_service),
        stable: side(&live.stable, &topology.stable_service),
    });
    let selector = |side: &SideBounds| side.only_hash().filter(|_| strategy.canary().is_none()).cloned();
    let blue_green = status.blue_green.get_or_insert_default();
    (blue_green.active_selector, blue_green.preview_selector) =
        (selector(&live.stable), selector(&live.canary));
}

/// The revision that a blue-green's active Service selects.
fn active(status: &RolloutStatus) -> Option<&PodHash> {
    status.blue_green.as_ref()?.active_selector.as_ref()
}

fn newest<'a>(status: &RolloutStatus, seen: &'a SizingSeen) -> Option<&'a SetSeen> {
    seen.sets.get(status.current_pod_hash.as_ref()?)
}

pub fn is_promoted(status: &RolloutStatus) -> bool {
    status.stable_rs.is_some() && status.stable_rs == status.current_pod_hash
}

pub fn is_updating(status: &RolloutStatus) -> bool {
    status.stable_rs != status.current_pod_hash && !status.abort
}

/// Whether all that has changed is how many pods an update has got to.
pub fn is_recount(before: &RolloutStatus, after: &RolloutStatus) -> bool {
    let less_counts = |status: &RolloutStatus| {
        let mut rest = RolloutStatus {
            replicas: 0,
            updated_replicas: 0,
            ready_replicas: 0,
            available_replicas: 0,
            hpa_replicas: 0,
            message: String::new(),
            ..status.clone()
        };
        rest.conditions.retain(|it| it.kind != PROGRESSING || it.status != "True");
        rest
    };
    before != after
        && is_updating(after)
        && after.phase == Some(Phase::Progressing)
        && less_counts(before) == less_counts(after)
}

/// Whether two say the same, if at different times.
pub fn is_restatement(before: &RolloutStatus, after: &RolloutStatus) -> bool {
    let timeless = |status: &RolloutStatus| {
        let mut status = status.clone();
        status.conditions.iter_mut().for_each(|it| it.last_update_time = Timestamp::default());
        status
    };
    timeless(before) == timeless(after)
}

/// Sets conditions, phase and message.
pub fn describe(status: &mut RolloutStatus, facts: &StatusInputs<'_>) {
    status.blue_green.get_or_insert_default();
    conditions::update(status, facts, unfinished(status, facts).is_none());
    restate(status, facts);
}

/// Sets phase and message from the conditions.
pub fn restate(status: &mut RolloutStatus, facts: &StatusInputs<'_>) {
    let (phase, mut message) = phase(status, facts);
    if let Some((_, waiting)) = &facts.waiting {
        message = if message.is_empty() { waiting.clone() } else { format!("{message}: {waiting}") };
    }
    (status.phase, status.message) = (Some(phase), message);
}

fn phase(status: &RolloutStatus, facts: &StatusInputs<'_>) -> (Phase, String) {
    if let Some(failure) = conditions::failure(status) {
        (Phase::Degraded, format!("{}: {}", failure.reason, failure.message))
    } else if facts.rollout.spec.paused {
        (Phase::Paused, "manually paused".to_owned())
    } else if let Some(pause) = status.pause_conditions.first() {
        (Phase::Paused, pause.reason.clone())
    } else if facts.rollout.pending_restart().is_some_and(|at| status.restarted_at != Some(at)) {
        (Phase::Progressing, "rollout is restarting".to_owned())
    } else {
        unfinished(status, facts)
            .map_or((Phase::Healthy, String::new()), |why| (Phase::Progressing, why.to_owned()))
    }
}

fn unfinished(status: &RolloutStatus, facts: &StatusInputs<'_>) -> Option<&'static str> {
    // Pods of other revisions must not make the new one look available.
    let available = facts.sizes.and_then(|seen| newest(status, seen)).map_or(0, |set| set.available);
    let is_blue_green = facts.strategy.canary().is_none();
    let is_plain = !is_blue_green && facts.strategy.routed().is_none();
    // With no pods, an active Service that we have never pointed is left to whatever serves it.
    let is_idle = facts.replicas == 0 && active(status).is_none();
    if facts.undecided {
        Some("waiting for rollout spec update to be observed")
    } else if status.updated_replicas < facts.replicas {
        Some("more replicas need to be updated")
    } else if available < facts.replicas {
        Some("updated replicas are still becoming available")
    } else if is_blue_green && active(status) != status.current_pod_hash.as_ref() && !is_idle {
        Some("active service cutover pending")
    } else if is_blue_green && !is_promoted(status) {
        let run = status.blue_green.as_ref().and_then(|it| it.post_promotion_analysis_run_status.as_ref());
        Some(match run {
            Some(_) => "waiting for analysis to complete",
            None => "waiting for post-promotion verification to complete",
        })
    } else if is_plain && status.replicas > status.updated_replicas {
        Some("old replicas are pending termination")
    } else if !is_promoted(status) {
        Some("waiting for all steps to complete")
    } else if !facts.routed_home {
        Some("waiting for traffic to reach the stable revision")
    } else if !facts.relabelled {
        Some("waiting for pod metadata to be updated")
    } else {
        None
    }
}
