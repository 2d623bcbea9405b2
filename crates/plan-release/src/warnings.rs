//! Advice on a surge that the user may not expect, the router's complaints, and fields that have no effect.

use std::collections::BTreeSet;

use sluice_controller::KubeEvent;
use sluice_resources::{CanaryStrategy, Rollout};

use crate::{shift::Shift, wait::WaitingOn};

/// Each is given once an attempt.
#[derive(Default)]
pub struct Warnings(BTreeSet<&'static str>);

impl Warnings {
    /// For a Rollout in mid-update.
    pub fn due(&mut self, strategy: &CanaryStrategy, replicas: u32, shift: &Shift) -> Vec<KubeEvent> {
        let mut kube_events = Vec::new();
        let mut warn = |reason, applies: bool, message: &dyn Fn() -> String| {
            if applies && self.0.insert(reason) {
                kube_events.push(KubeEvent::warning(reason, message()));
            }
        };
        let (dynamic, cap) = (strategy.dynamic_stable_scale, strategy.dynamic_cap(replicas));
        let (surge, least) = (strategy.surge(replicas), cap - replicas);
        let is_refused = shift.blocking_wait.as_ref().is_some_and(WaitingOn::is_over_quota);
        let is_ignored = strategy.max_surge.is_some() && surge < replicas;

        warn("MaxSurgeIgnored", !dynamic && is_ignored, &|| peak(strategy, replicas));
        warn("PodsRefused", !dynamic && is_refused, &|| {
            format!("Pods are refused; {}", peak(strategy, replicas))
        });
        warn("MaxSurgeRaised", dynamic && replicas > 0 && surge < least, &|| {
            format!("maxSurge allows {surge} extra pods, too few to move any traffic; using {least}")
        });
        warn("CanaryScaleHeld", shift.held_back.is_some(), &|| {
            let pods = shift.held_back.unwrap_or_default();
            format!(
                "setCanaryScale is held at {pods} pods by the cap of {cap}; raise maxSurge, or shift traffic first"
            )
        });
        kube_events
    }

    /// `blocked` is why the router cannot write.
    pub fn routing_error(&mut self, blocked: Option<&str>) -> Option<KubeEvent> {
        const REASON: &str = "TrafficRoutingError";
        blocked.filter(|_| self.0.insert(REASON)).map(|cause| KubeEvent::warning(REASON, cause.to_owned()))
    }
}

/// The generation of the spec whose unknown fields were last warned of.
#[derive(Default)]
pub struct IgnoredFields(Option<i64>);

impl IgnoredFields {
    /// Once for each edit of the spec, so a change of leader repeats nothing.
    pub fn due(&mut self, rollout: &Rollout) -> Option<KubeEvent> {
        let (fields, generation) = (&rollout.spec.ignored_fields, Some(rollout.metadata.generation));
        let is_new = rollout.status.observed_generation.parse().ok() != generation
            && std::mem::replace(&mut self.0, generation) != generation;
        (is_new && !fields.is_empty()).then(|| KubeEvent::warning("UnknownField", fields.join(". ")))
    }
}

/// What an update without `dynamicStableScale` needs, and the edit that bounds it.
pub fn peak(strategy: &CanaryStrategy, replicas: u32) -> String {
    format!(
        "stable keeps all its pods, so this update peaks at {} pods; add dynamicStableScale: true to \
         spec.strategy.canary to keep it within {}",
        u64::from(replicas) * 2,
        strategy.dynamic_cap(replicas)
    )
}
