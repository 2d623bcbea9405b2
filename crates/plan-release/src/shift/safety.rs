//! The two checks that keep the capacity rule: [`is_safe`] for traffic, and [`floor`] for pods.

use sluice_protocol::{Backend, RouteBounds, Side, SideBounds, Traffic};
use sluice_resources::PodHash;

use super::state::{Routes, State};
use crate::target::{TrafficMode, lacks_only_stragglers};

/// Whether traffic may go from where it is to `next`.
///
/// The router writes its objects in any order, and proxies may hold any mix of old and new ones. So every revision
/// that gains traffic in some mix must have the pods for it.
pub fn is_safe(state: &State<'_>, next: &Traffic) -> bool {
    let Some(routes) = &state.routes else { return false };
    let (present, held) = (&routes.traffic, routes.bounds_with(next));
    let adds_route = !next.route_names(routes.report).is_subset(&present.route_names(routes.report));
    let is_side_safe = |side| {
        let gains_weight =
            next.weight_of(side) > present.weight_of(side) || (side == Side::Stable && next.stable_takes_all);
        let is_repointed = next.hash(side) != present.hash(side);
        // A selector that has yet to be written may land after the new weight.
        let may_move =
            is_repointed || (gains_weight && next.hash(side) != routes.report.live[side].only_hash());
        let strands = |left| leaves_pods_unselected(state, routes, (side, left), next, &held);
        next.hash(side).is_none_or(|hash| !may_move || can_point(state, routes, side, hash, &held))
            && !(is_repointed && present.hash(side).is_some_and(strands))
            && (!gains_weight || next.weight_of(side) <= most_weight(state, side, next, &held))
    };
    let has_pods_for_route = || held.canary.hashes.iter().all(|hash| state.has_one(hash));
    let canary_gains = adds_route || next.weight > present.weight;
    let is_backend_safe = |backend: &Backend| {
        let is_as_before = |it: &Backend| {
            it.service == backend.service && it.hash == backend.hash && it.weight >= backend.weight
        };
        present.extra.iter().any(is_as_before)
            || (state.has_one(&backend.hash) && state.cover(&backend.hash) >= held.share(&backend.hash))
    };
    Side::BOTH.into_iter().all(is_side_safe)
        && next.extra.iter().all(is_backend_safe)
        && (!adds_route || has_pods_for_route())
        && !(canary_gains && may_reach_unselected_pods(state, next, &held))
}

/// The fewest pods that a revision must keep. It is never more than it has: traffic that is leaving is no reason
/// to grow.
pub fn floor(state: &State<'_>, hash: &str) -> u32 {
    let (target, set) = (state.target, state.sets.get(hash));
    if let TrafficMode::Pods { .. } = target.mode {
        // One replica and no surge means that the old pod must go before the new one starts.
        let has_room = target.replicas > 0 && target.cap != Some(1);
        // An old revision that no Service's labels match serves nobody, and must not hold the cap against a new one.
        let is_missed = state.old().any(|old| **old == *hash)
            && set.and_then(|set| set.selected).is_some_and(|selected| {
                Side::BOTH.into_iter().all(|side| selected[side] == 0 || !state.has_service(side))
            });
        // A pod that is not ready may be by the time that a Service's move lands, if the router has yet to answer.
        let is_routing_settled =
            state.routes.as_ref().is_some_and(|routes| routes.is_sealed && routes.is_answered);
        let has_pod =
            set.is_some_and(|set| set.ready.max(set.available) > 0 || (set.size > 0 && !is_routing_settled));
        return (has_room && has_pod && state.pods(hash).may_be_selected && !is_missed).into();
    }
    // In an abort, the router may send all traffic to the stable side at any moment, without asking.
    let may_get_all = state.routes.as_ref().is_some_and(|Routes { report, .. }| {
        report.on_abort.is_some_and(|it| !it.stable_shrinks && !it.by_selector)
            && report.live.stable.selects(hash)
    });
    if may_get_all || (state.is_stable_held && *target.stable == *hash) {
        return state.reported_size(hash).min(target.replicas);
    }
    let (asked, reported) = (state.size(hash), state.reported_size(hash));
    let Some(held) = draining(state) else { return target.replicas.min(asked).min(reported) };
    // Sizes that could not be written or delivered are planned afresh, as pods that were to go may be needed again.
    // While `replicas` is silent, a revision may also have grown since the last report.
    let most = if state.is_sizing_silent {
        asked.max(reported)
    } else if state.is_sizing_blocked {
        reported
    } else {
        asked.min(reported)
    };
    state.need(hash, &held).min(most)
}

/// Where proxies may still send live traffic. `None`: anywhere.
pub fn draining(state: &State<'_>) -> Option<RouteBounds> {
    let routes = state.routes.as_ref()?;
    let held = routes.held.clone()?;
    if state.target.mode != TrafficMode::Selector {
        return Some(held);
    }
    // An earlier preview keeps its pods until the preview Service has left it, unless its deadline comes first. It
    // needs no drain, as that Service moves on to a revision that may have no pod yet.
    let is_earlier =
        |hash: &&PodHash| state.old().any(|old| old == *hash) && state.pods(hash).deadline.is_none();
    let hashes = routes.report.live.canary.hashes.iter().filter(is_earlier).cloned().collect();
    let preview = SideBounds { hashes, weight: 100, ..SideBounds::default() };
    Some(RouteBounds { canary: preview, ..through_active_service(held) })
}

/// Blue-green's active Service has all traffic.
pub fn through_active_service(bounds: RouteBounds) -> RouteBounds {
    RouteBounds { stable: SideBounds { weight: 100, ..bounds.stable }, ..RouteBounds::default() }
}

/// Whether a revision has the pods for a side to point at it.
///
/// A side that names no hash may be served by a Deployment, which we replace only with a full set of pods.
pub fn can_point(
    state: &State<'_>,
    routes: &Routes<'_>,
    side: Side,
    hash: &PodHash,
    held: &RouteBounds,
) -> bool {
    let target = state.target;
    let is_unpinned = held[side].unpinned && routes.traffic.hash(side).is_none();
    match target.mode {
        TrafficMode::Weights if is_unpinned && *hash == target.stable => {
            state.capacity(hash) > 0 && state.cover_of_available(hash) == 100
        }
        TrafficMode::Weights => {
            state.has_one(hash) && (held[side].weight == 0 || state.cover(hash) >= held.share(hash))
        }
        TrafficMode::Selector => {
            let cuts_over = target.canary.as_ref().is_some_and(|canary| canary.weight > 0);
            let is_returning = *hash == target.stable && !cuts_over && !is_unpinned;
            // A straggler must not keep the traffic on a revision that has not passed its gates.
            let is_nearly_whole = lacks_only_stragglers(state.capacity(hash), target.replicas);
            state.cover_of_available(hash) == 100
                || (is_returning && (is_nearly_whole || state.cover(hash) == 100))
        }
        TrafficMode::Pods { .. } => {
            (state.capacity_through(side, hash) > 0 || target.replicas == 0)
                && (!held[side].unpinned || state.is_ready(hash))
        }
    }
}

fn most_weight(state: &State<'_>, side: Side, next: &Traffic, held: &RouteBounds) -> u32 {
    // A stable side that names no hash selects every pod for now, but the canary's will go.
    if side == Side::Stable && next.stable.is_none() && next.canary.is_some() {
        return state.cover(&state.target.stable);
    }
    state.side_cover(side, held, next.stable.as_deref())
}

/// A pod that no Service selects loses its place in the mesh, and refuses what proxies still send it. So the last
/// Service stays on a revision until that side's traffic has drained, provided that the traffic has somewhere to go.
pub fn leaves_pods_unselected(
    state: &State<'_>,
    routes: &Routes<'_>,
    (side, left): (Side, &PodHash),
    next: &Traffic,
    held: &RouteBounds,
) -> bool {
    let target = state.target;
    // The stable Service may have left the same pods a moment ago, or have yet to. An abort waits only for the write.
    let stable_side = if target.aborted { &routes.report.live.stable } else { &held.stable };
    let has_traffic = match side {
        Side::Stable => held.stable.weight > 0,
        Side::Canary => {
            held.canary.weight > 0
                || held.canary.routed
                || (target.mode == TrafficMode::Weights
                    && stable_side.selects(left)
                    && held.stable.weight > 0)
        }
    };
    let is_last = next.hash(side.other()) != Some(left);
    let is_held_on_stable = (routes.stuck.selectors.canary || next.canary.is_none())
        && routes.report.live.canary.selects(&target.stable);
    let is_stable = |side| next.hash(side) == Some(&target.stable);
    let must_wait = match side {
        // The other Service may have yet to be written. An abort waits for that only if it is held on stable.
        Side::Stable if !is_last => {
            (!target.aborted || is_held_on_stable) && !routes.report.held.canary.selects(left)
        }
        // A move to anything but stable is a failover, and the pods that it was to leave may be back before it lands.
        Side::Stable => !is_stable(Side::Stable) || is_stable(Side::Canary) || is_held_on_stable,
        // The canary takes a side that has traffic only when stable cannot take that traffic back.
        Side::Canary => {
            let is_stable_short = state.capacity(&target.stable) < target.replicas;
            is_last && !(is_stable_short && next.canary.as_ref().is_some_and(|hash| target.is_canary(hash)))
        }
    };
    must_wait && has_traffic && state.has_services() && state.reached(side, left) > 0
}

/// Whether a lagging proxy may have the canary side on pods that both Services have left.
fn may_reach_unselected_pods(state: &State<'_>, next: &Traffic, held: &RouteBounds) -> bool {
    let is_left = |hash: &&PodHash| Side::BOTH.into_iter().all(|side| next.hash(side) != Some(hash));
    let mut left = held.canary.hashes.iter().filter(is_left);
    state.has_services() && left.any(|hash| state.reached(Side::Canary, hash) > 0)
}
