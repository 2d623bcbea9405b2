//! The canary strategy: what the steps so far ask for.

use jiff::SignedDuration;
use sluice_protocol::ManagedRoute;
use sluice_resources::{Action, CanaryScale, CanaryStrategy, RolloutStatus, Step};

use crate::{
    status::COMPLETED,
    target::{Canary, Keep, Target, pods_for},
};

const DEFAULT_DELAY: SignedDuration = SignedDuration::from_secs(30);

/// Why a release may not go on, and where it stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    No,
    /// `spec.paused`: the canary gets no more than it has, but still follows `spec.replicas`.
    Paused {
        weight: u32,
        pods: u32,
    },
    /// The spec is invalid, or not yet known to be valid.
    Frozen {
        weight: u32,
    },
}

/// `None` before the first revision.
pub fn target<'a>(
    strategy: &'a CanaryStrategy,
    replicas: u32,
    status: &RolloutStatus,
    hold: Hold,
) -> Option<Target<'a>> {
    let (stable, newest) = (status.stable_rs.clone()?, status.current_pod_hash.clone()?);
    let (dynamic, min_pods) = (strategy.dynamic_stable_scale, strategy.min_pods());
    let pods_for = |share| pods_for(replicas, share, min_pods);
    let is_updating = stable != newest && !status.abort;

    let (canary, stable_share) = match hold {
        Hold::Frozen { weight } if !status.abort => (None, 100 - weight),
        _ if !is_updating => (None, 100),
        _ => {
            let mut asked = Asked::by(&strategy.steps, status.current_step_index);
            if let Hold::Paused { weight, .. } = hold {
                asked.weight = asked.weight.min(weight);
            }
            let (mut pods, sized_weight) = match asked.scale {
                CanaryScale::MatchTrafficWeight => (pods_for(asked.weight), asked.weight),
                CanaryScale::Weight(weight) => (pods_for(weight), weight),
                CanaryScale::Replicas(pods) => (pods, 0),
            };
            let mut pinned = asked.scale != CanaryScale::MatchTrafficWeight;
            if let Hold::Paused { pods: present, .. } = hold
                && pods > present.max(pods_for(asked.weight))
            {
                (pods, pinned) = (present.max(pods_for(asked.weight)), false);
            }
            // Whatever was pinned, traffic needs a pod; and a Rollout scaled to 0 has none.
            let has_traffic = asked.weight > 0 || !asked.routes.is_empty();
            let pods = if replicas == 0 { 0 } else { pods.max(has_traffic.into()) };
            let stable_share = 100 - asked.weight.min(sized_weight);
            (Some(Canary { weight: asked.weight, routes: asked.routes, pods, pinned }), stable_share)
        }
    };

    let promoted_at = status.condition(COMPLETED).map(|condition| condition.last_transition_time);
    let delay = strategy.scale_down_delay().unwrap_or(DEFAULT_DELAY);
    let abort_delay = strategy.abort_scale_down_delay().or((!dynamic).then_some(DEFAULT_DELAY));
    Some(Target {
        replicas,
        stable,
        stable_pods: if dynamic { pods_for(stable_share) } else { replicas },
        newest,
        canary,
        frozen: matches!(hold, Hold::Frozen { .. }) && !status.abort,
        // Going back to stable is urgent, so only a cap that the user wrote slows it.
        cap: (dynamic && (is_updating || strategy.max_surge.is_some())).then(|| cap(strategy, replicas)),
        min_pods,
        threshold: strategy.replica_progress_threshold.as_ref(),
        keep_aborted: match (abort_delay, status.aborted_at) {
            (Some(SignedDuration::ZERO), _) => Keep::ForEver,
            (Some(delay), Some(at)) => at.checked_add(delay).map_or(Keep::ForEver, Keep::Until),
            _ => Keep::No,
        },
        keep_former_stables: promoted_at
            .filter(|_| !dynamic)
            .map_or(Keep::No, |at| at.checked_add(delay).map_or(Keep::ForEver, Keep::Until)),
        former_stable_limit: strategy.scale_down_delay_revision_limit(),
    })
}

/// With less surge than this, no pod could be added, or those added would earn no weight.
pub fn least_surge(replicas: u32) -> u32 {
    replicas.div_ceil(100).max(1)
}

pub fn cap(strategy: &CanaryStrategy, replicas: u32) -> u32 {
    replicas.saturating_add(strategy.surge(replicas).max(least_surge(replicas)))
}

/// The sum of the steps up to and including the current one.
struct Asked {
    weight: u32,
    scale: CanaryScale,
    routes: Vec<ManagedRoute>,
}

impl Asked {
    fn by(steps: &[Step], index: Option<u32>) -> Self {
        let mut asked = Self { weight: 0, scale: CanaryScale::MatchTrafficWeight, routes: Vec::new() };
        let Some(so_far) = index.and_then(|index| steps.get(..=index as usize)) else {
            return Self { weight: 100, ..asked };
        };
        for action in so_far.iter().filter_map(Step::action) {
            match action {
                Action::SetWeight(weight) => asked.weight = weight.min(100),
                Action::SetCanaryScale(scale) => asked.scale = scale,
                Action::SetHeaderRoute(route) => {
                    asked.set(ManagedRoute::Header(route.clone()), !route.matches.is_empty())
                }
                Action::SetMirrorRoute(route) => {
                    asked.set(ManagedRoute::Mirror(route.clone()), !route.matches.is_empty())
                }
                Action::Pause(_) => {}
            }
        }
        asked
    }

    /// A step without a match removes its route.
    fn set(&mut self, route: ManagedRoute, has_match: bool) {
        self.routes.retain(|known| known.name() != route.name());
        self.routes.extend(has_match.then_some(route));
    }
}
