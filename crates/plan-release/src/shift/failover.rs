//! Takes traffic off a side that has no pod, if another revision has one.
//!
//! It outranks the steps, a pause and an invalid spec, and asks for no capacity: a few pods serve better than none.
//! The ordinary moves bring the traffic back once the pods have returned.

use sluice_protocol::{BySide, RoutingSeen, Side, SideBounds, Traffic};
use sluice_resources::PodHash;

use super::state::{Moved, Routes, State};
use crate::target::TrafficMode;

/// Returns the revision that traffic leaves.
pub fn apply(state: &State<'_>, moved: &mut Moved) -> Option<PodHash> {
    let target = state.target;
    let routes = state.routes.as_ref().filter(|_| target.replicas > 0)?;
    let live = &routes.report.live;
    let (before, traffic) = (moved.traffic.clone(), &mut moved.traffic);
    let points_at = |asked: &Option<PodHash>, live: &SideBounds| asked.clone().or(live.only_hash().cloned());
    let (stable, canary) =
        (points_at(&traffic.stable, &live.stable), points_at(&traffic.canary, &live.canary));
    let empty = |side, hash: &Option<PodHash>| hash.clone().filter(|hash| state.is_empty(side, hash));
    // Stable has passed its gates, so it comes first. An aborted revision is used only while a side still has it.
    let fallback = |side, other: &Option<PodHash>| {
        let newest = Some(&target.newest).filter(|_| !target.aborted);
        let known = [Some(&target.stable), other.as_ref(), newest].into_iter().flatten();
        let mut candidates = known.chain(&live.canary.hashes).chain(&live.stable.hashes);
        candidates.find(|hash| state.capacity_through(side, hash) > 0).cloned()
    };

    // An old report takes no traffic off stable. The router may have found its pods back, and served an abort.
    let may_be_back = state.is_sizing_silent && live.stable.only_hash() == Some(&target.stable);
    let empty_stable = empty(Side::Stable, &stable).filter(|_| !may_be_back);
    // A preview has no live traffic.
    let empty_canary = empty(Side::Canary, &canary).filter(|_| target.mode != TrafficMode::Selector);
    let new_stable = empty_stable.as_ref().and_then(|_| fallback(Side::Stable, &canary));
    let new_canary = empty_canary.as_ref().and_then(|_| fallback(Side::Canary, &stable));
    traffic.stable = new_stable.clone().or(traffic.stable.take());
    traffic.canary = new_canary.clone().or(traffic.canary.take());

    if target.mode == TrafficMode::Weights {
        let is_back_on_stable = new_stable.as_ref() == Some(&target.stable);
        let is_empty =
            BySide { stable: empty_stable.is_some() && !is_back_on_stable, canary: empty_canary.is_some() };
        move_weight(state, routes, &BySide { stable, canary }, is_empty, traffic);
    }
    let has_moved = *traffic != before;
    moved.has_arrived &= !has_moved;
    // A dynamic stable that has given up all its weight goes to 0 pods by plan, which is worth no warning.
    let is_planned = target.mode == TrafficMode::Weights && before.weight == 100;
    empty_stable.filter(|_| !is_planned).or(empty_canary).filter(|_| has_moved)
}

/// `asked` is where the sides pointed before the failover, and `is_empty` which of them is to give up its weight.
///
/// If both were empty, only their selectors move. Proxies could get a new weight first, and send the traffic to a side
/// that is still empty.
fn move_weight(
    state: &State<'_>,
    routes: &Routes<'_>,
    asked: &BySide<Option<PodHash>>,
    is_empty: BySide<bool>,
    traffic: &mut Traffic,
) {
    let RoutingSeen { live, held, .. } = routes.report;
    // A side whose selector has yet to leave an empty revision serves nobody, wherever it has been asked to point.
    let left_on = |side: Side| live[side].only_hash().filter(|hash| state.is_empty(side, hash));
    let must_give_up =
        |side: Side| is_empty[side] || (routes.stuck.selectors[side] && left_on(side).is_some());
    let is_served = |side: Side| {
        // No caller is worse off if every proxy has the other side on that same revision.
        let is_worse = |hash: &PodHash| {
            let other = &held[side.other()];
            other.unpinned || other.hashes.iter().any(|other| other != hash)
        };
        asked[side].as_ref().is_some_and(|hash| state.capacity_through(side, hash) > 0)
            && !left_on(side).is_some_and(is_worse)
    };
    let is_unpinned = asked.stable.is_none() && live.stable.unpinned;
    if must_give_up(Side::Stable) && is_served(Side::Canary) {
        (traffic.weight, traffic.stable_takes_all) = (100, false);
    } else if must_give_up(Side::Canary) && (is_unpinned || is_served(Side::Stable)) {
        (traffic.weight, traffic.routes) = (0, Some(Vec::new()));
    }

    // The other side's selector may be the first to reach pods, or the only one that can.
    let may_stay_behind = |side: Side| {
        let other = side.other();
        left_on(side).is_some() && traffic.hash(other).is_some_and(|hash| !state.is_empty(other, hash))
    };
    let least = if may_stay_behind(Side::Stable) { routes.traffic.weight } else { 0 };
    let most = if may_stay_behind(Side::Canary) { routes.traffic.weight } else { 100 };
    traffic.weight = traffic.weight.clamp(least, most);
}
