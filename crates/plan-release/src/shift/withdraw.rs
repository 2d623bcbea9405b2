//! Takes back moves that were safe when they were asked for, and no longer are.
//!
//! A move can wait for long, while the router is away or an object is hands-off, and the pods that it counted on may
//! die meanwhile, or its side get traffic again. What it was to replace still has its pods, as it has not drained.

use sluice_protocol::{BySide, RouteBounds, Side, SideBounds, Traffic};
use sluice_resources::PodHash;

use super::{
    safety::leaves_pods_unselected,
    state::{Routes, State},
};

/// Changes the traffic that the next moves go on from.
pub fn unsound_moves(state: &mut State<'_>) {
    let Some(routes) = &state.routes else { return };
    let mut traffic = routes.traffic.clone();
    if routes.disagree() {
        // The first intent of a new leader must not spread a weight that only some routes have.
        weight(state, routes, &routes.report.held, BySide { stable: true, canary: true }, &mut traffic);
    }
    // A side that names no revision reaches whatever pods there are, so it has nothing to gain from a failover. If its
    // first selector lands all the same, the report of that starts one.
    let is_first = routes.report.live.stable.unpinned && routes.report.held.stable.hashes.is_empty();
    if is_first && routes.is_of_topology && state.target.replicas > 0 {
        traffic.stable.take_if(|hash| state.is_empty(Side::Stable, hash));
    }
    // This needs to know what has yet to land, and not what has drained. So it goes on in a router's new term.
    if routes.asked.is_some() && routes.is_sealed && routes.is_of_topology {
        let held = &routes.bounds_with(&traffic);
        // Under an invalid spec no later move would ask for it again.
        traffic.stable_takes_all &= state.target.lacks_valid_spec;
        // A move off a side that named no revision may have landed before it was taken back.
        for side in Side::BOTH.into_iter().filter(|side| routes.traffic.hash(*side).is_none()) {
            *traffic.hash_mut(side) = routes.report.live[side].only_hash().cloned();
        }
        if state.is_sizing_sealed {
            Side::BOTH.into_iter().for_each(|side| selector(state, routes, held, side, &mut traffic));
            managed_routes(state, routes, held, &mut traffic);
            let lacks_pods = |side: &SideBounds, weight| {
                side.hashes.iter().any(|hash| state.capacity(hash) < state.target.least_for(weight))
            };
            let lacking = BySide {
                stable: lacks_pods(&held.stable, 100 - traffic.weight),
                canary: lacks_pods(&held.canary, traffic.weight),
            };
            if lacking.stable || lacking.canary {
                weight(state, routes, held, lacking, &mut traffic);
            }
        }
    }
    if let Some(routes) = &mut state.routes {
        routes.traffic = traffic;
    }
}

fn selector(state: &State<'_>, routes: &Routes<'_>, held: &RouteBounds, side: Side, traffic: &mut Traffic) {
    let live = &routes.report.live[side];
    let is_waiting = |hash: &&PodHash| routes.is_pending(side, hash);
    // To take back a Service's move that has just landed would leave pods unselected while they have traffic.
    let may_have_landed = state.has_services() && routes.is_in_flight;
    let lacks_pods = |hash: &PodHash| {
        let held = at_worst(routes, side, held);
        // The other side may reach the same pods, and then they need room for both weights.
        let share = if held[side].weight == 0 { 0 } else { held.share(hash) };
        // Once the move is asked for, the cap may leave no more than the least. That is no loss of pods.
        let has_too_few = state.cover(hash) < share && state.capacity(hash) < state.target.least_for(share);
        !state.has_one(hash) || (has_too_few && !may_have_landed)
    };
    // The revision that the side was to leave may have pods or traffic again, and then has to drain first.
    let is_early = routes.is_answered
        && !routes.is_in_flight
        && live.only_hash().is_some_and(|left| {
            leaves_pods_unselected(
                state,
                routes,
                (side, left),
                traffic,
                &at_worst(routes, side, &routes.report.held),
            )
        });
    let is_served = live.hashes.iter().all(|it| state.has_one(it));
    // A side with no pod is better off with a few, and gains nothing from another revision with none.
    let is_unsound = |hash: &PodHash| match is_served {
        true => is_early || lacks_pods(hash),
        false => routes.stuck.selectors[side] && !state.has_one(hash),
    };
    let Some(hash) = traffic.hash(side).filter(is_waiting) else { return };
    // A failover that has yet to land must not bring everyone to a revision that has been aborted since.
    let target = state.target;
    let is_aborted = side == Side::Stable && target.aborted && *hash == target.newest && !may_have_landed;
    if is_unsound(hash) {
        *traffic.hash_mut(side) = live.only_hash().cloned();
    } else if is_aborted && state.cover(&target.stable) == 100 {
        traffic.stable = Some(target.stable.clone());
    }
}

/// Keeps only the routes that exist, if they could reach a revision with no pod.
fn managed_routes(state: &State<'_>, routes: &Routes<'_>, held: &RouteBounds, traffic: &mut Traffic) {
    if held.canary.hashes.iter().all(|hash| state.has_one(hash)) {
        return;
    }
    // The report does not say whether each object has a route, and a blocked one may have yet to get it.
    let may_spread = routes.stuck.weights;
    if let Some(asked) = &mut traffic.routes {
        asked.retain(|it| !may_spread && routes.report.routes.contains(it.name()));
    }
}

/// A blocked move may land at any time, also early in a router's new term, when either side may have any weight.
fn at_worst(routes: &Routes<'_>, side: Side, held: &RouteBounds) -> RouteBounds {
    let mut held = held.clone();
    if routes.report.drain_unknown && routes.stuck.selectors[side] {
        (held.stable.weight, held.canary.weight) = (100, 100);
    }
    held
}

/// Whether a side may reach a revision that has too few pods for a weight. One that has the other side all to itself
/// gets the same traffic at any weight.
fn is_short(state: &State<'_>, held: &RouteBounds, side: Side, weight: u32) -> bool {
    let mut hashes = held[side].hashes.iter().filter(|hash| held[side.other()].only_hash() != Some(hash));
    hashes.any(|hash| state.capacity(hash) < state.target.least_for(weight))
}

/// Goes back toward a weight that is live somewhere, as far as the gaining side lacks the pods.
///
/// Only a side that is `lacking` gives up weight. The move may land before it is taken back, and then the other side
/// gains traffic, so it is not taken back for a side that has the fewest pods that the weight needs.
fn weight(
    state: &State<'_>,
    routes: &Routes<'_>,
    held: &RouteBounds,
    lacking: BySide<bool>,
    traffic: &mut Traffic,
) {
    let cover = |side| state.side_cover(side, held, traffic.stable.as_deref());
    let most = cover(Side::Canary).max(routes.report.least_canary_weight());
    if lacking.canary && may_lower_to(most, state, routes, held, traffic) {
        traffic.weight = traffic.weight.min(most);
    }
    if !lacking.stable {
        return;
    }

    let live = &routes.report.live;
    let least = (100 - cover(Side::Stable)).min(live.canary.weight);
    // If the weight has landed nowhere, no proxy gains any, so an earlier revision on the canary side does not count.
    let has_pods = |hash: &PodHash| state.capacity(hash) >= state.target.least_for(least);
    let may_return = !is_short(state, held, Side::Canary, least)
        || (is_held_up(routes) && live.canary.only_hash().is_some_and(has_pods));
    traffic.weight = traffic.weight.max(if may_return { least } else { least.min(cover(Side::Canary)) });
}

/// Whether the stable side may have what the canary gives up by going back to `weight`.
fn may_lower_to(
    weight: u32,
    state: &State<'_>,
    routes: &Routes<'_>,
    held: &RouteBounds,
    asked: &Traffic,
) -> bool {
    let (report, live) = (routes.report, &routes.report.live);
    // With stable at 0, only foreign destinations keep the canary below what was asked.
    if live.stable.weight == 0 {
        return false;
    }
    // A weight that was there a moment ago, on any route, has been reset by someone else and is to be repaired.
    let is_reset = report.held.canary.weight != live.canary.weight
        || (!routes.disagree() && report.least_canary_weight() < routes.weights.canary);
    // Once both sides have failed over to the same pods, a weight that has landed nowhere helps nobody, and can wait for
    // their drain.
    let are_sides_alike = !is_reset
        && report.lagging_weight.is_none()
        && live.stable.only_hash().is_some_and(|it| live.canary.only_hash() == Some(it) && state.has_one(it));
    // Taking back a weight that has landed nowhere gives stable no traffic, so it needs only a pod for what it has.
    let is_unwritten = is_held_up(routes)
        && live.canary.weight < asked.weight
        && live.stable.hashes.iter().all(|hash| state.has_one(hash));
    let stable_weight = 100_u32.saturating_sub(report.foreign_weight).saturating_sub(weight);
    are_sides_alike || is_unwritten || !is_short(state, held, Side::Stable, stable_weight)
}

/// Whether the router can write the latest weight to no object.
fn is_held_up(routes: &Routes<'_>) -> bool {
    routes.stuck.weights && routes.report.lagging_weight.is_none()
}
