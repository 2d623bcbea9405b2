//! The size of each ReplicaSet: first what capacity demands, then what the budget leaves of each wish.

use std::cmp::Reverse;

use sluice_protocol::{ByRevision, Part, RouteBounds, SetWant, Side, Size, Traffic};
use sluice_resources::PodHash;

use super::{
    safety::{draining, floor, through_active_service},
    state::{Routes, State},
};
use crate::target::{Keep, TrafficMode};

/// What one ReplicaSet asks of the cap. The earlier ones in a list are served first.
struct Demand {
    hash: PodHash,
    part: Part,
    /// Given whatever the cap says.
    least: u32,
    wish: u32,
    retire: Option<Size>,
}

pub fn plan(state: &State<'_>) -> ByRevision<SetWant> {
    let (target, routes) = (state.target, state.routes.as_ref());
    let planner = Planner {
        state,
        present: routes.map(|routes| &routes.traffic),
        serving: routes.map(|routes| serving(state, routes)),
        held: draining(state),
    };

    let mut demands = vec![planner.stable()];
    demands.extend(planner.canary());
    // The side that is to gain traffic grows first. The other gets its room back as traffic leaves it.
    let is_stable_gaining =
        planner.is_returning() || planner.is_first_stable_short() || planner.is_relieving_stand_in();
    let outgoing = planner.outgoing();
    let least = demands.iter().chain(&outgoing).map(|demand| demand.least);
    let mut room = target.cap.map_or(u32::MAX, |cap| least.fold(cap, u32::saturating_sub));
    // A stalled stable yields its room, unless that is too little for the canary to take over. Only stable can then go on.
    let stable_yields =
        target.stable_stalled && demands.get(1).is_none_or(|canary| planner.can_take_over(canary, room));
    if stable_yields || !is_stable_gaining {
        demands.reverse();
    }
    demands.extend(outgoing);
    let stand_in = planner.gaining_stand_in().filter(|_| !target.lacks_valid_spec);
    if let Some(at) = demands.iter().position(|demand| Some(&demand.hash) == stand_in) {
        demands[at].wish = demands[at].wish.max(target.pods_for(100 - planner.coming_weight()));
        demands[..=at].rotate_right(1);
    }

    let sized = demands.into_iter().map(|demand| {
        let extra = demand.wish.saturating_sub(demand.least).min(room);
        room -= extra;
        let size = demand.retire.unwrap_or(Size::Pods(demand.least + extra));
        (demand.hash, SetWant { size, part: demand.part })
    });
    sized.collect()
}

/// The traffic that is both asked for and routed. Foreign destinations make it less than what was asked.
fn serving(state: &State<'_>, routes: &Routes<'_>) -> RouteBounds {
    let mut bounds = routes.traffic.bounds();
    for (side, bounds) in [(Side::Stable, &mut bounds.stable), (Side::Canary, &mut bounds.canary)] {
        // Until its selector is written, a side's traffic stays with the pods that serve it now.
        let live = routes.report.live[side].only_hash().filter(|live| !state.is_empty(side, live));
        bounds
            .hashes
            .retain(|asked| live.is_none_or(|live| live == asked) || !routes.is_pending(side, asked));
    }
    if state.target.mode == TrafficMode::Selector {
        return through_active_service(bounds);
    }
    bounds.stable.weight = bounds.stable.weight.min(routes.weights.stable);
    bounds.canary.weight = bounds.canary.weight.min(routes.weights.canary);
    // Which of several weights stays has yet to be chosen, and the others are no reason to pass the cap.
    if routes.disagree() {
        bounds.canary.weight = bounds.canary.weight.min(routes.report.least_canary_weight());
    }
    bounds
}

struct Planner<'a> {
    state: &'a State<'a>,
    /// The traffic last asked for. This and the next two may be unknown.
    present: Option<&'a Traffic>,
    /// As much of it as is routed.
    serving: Option<RouteBounds>,
    /// What proxies may still hold.
    held: Option<RouteBounds>,
}

impl Planner<'_> {
    /// The weight that the canary side is heading for: none, until it is clear of what an earlier release gave it.
    fn coming_weight(&self) -> u32 {
        let target = self.state.target;
        let is_unwinding = self.present.is_some_and(|present| {
            let is_elsewhere = present.canary.as_ref() != Some(&target.newest);
            self.state.superseded(present).is_some() || (is_elsewhere && present.weight > 0)
        }) || self.is_relieving_stand_in();
        // A canary that has lost its pods gives its weight back as soon as stable has one.
        let is_down = self.present.is_some_and(|present| present.weight > 0)
            && self.state.reached(Side::Canary, &target.newest) == 0
            && self.state.sets.contains_key(&target.stable);
        target.canary.as_ref().filter(|_| !is_unwinding && !is_down).map_or(0, |canary| canary.weight)
    }

    fn is_returning(&self) -> bool {
        self.present.is_some_and(|present| present.weight > self.coming_weight())
    }

    /// Whether stable is back from a failover, and is to take the traffic off a superseded revision through the canary
    /// side. The newest revision gets no traffic before that is done.
    fn is_relieving_stand_in(&self) -> bool {
        let target = self.state.target;
        self.present.is_some_and(|present| {
            self.state.is_half_promoted(present)
                && present.stable.as_ref() != Some(&target.newest)
                && self.state.reached(Side::Canary, &target.stable) > 0
        })
    }

    /// Whether stable has yet to be given the pods that it needs before its side can point at it.
    fn is_first_stable_short(&self) -> bool {
        let target = self.state.target;
        let unpinned = self.present.filter(|present| present.stable.is_none());
        let size = self.state.size(&target.stable).min(self.state.reported_size(&target.stable));
        self.present.is_none() || unpinned.is_some_and(|it| size < target.least_for(100 - it.weight))
    }

    /// What a revision that is staying must have, even if that means growing past the cap.
    fn least(&self, hash: &str) -> u32 {
        let (target, size) = (self.state.target, self.state.size(hash));
        let need = self.serving.as_ref().map_or(0, |serving| self.state.need(hash, serving));
        let threshold = target.threshold.filter(|_| *target.newest == *hash && size > 0);
        floor(self.state, hash).max(if threshold.is_some_and(|it| it.is_met(size, need)) { 0 } else { need })
    }

    /// The pods that a revision would keep for its draining traffic if there were no cap.
    fn for_draining(&self, hash: &str) -> u32 {
        let share = self.held.as_ref().map_or(100, |held| self.state.share(hash, held));
        self.state.target.pods_for(share).min(self.state.size(hash))
    }

    fn stable(&self) -> Demand {
        let (state, target) = (self.state, self.state.target);
        let hash = &target.stable;
        if target.canary.is_some() && !state.sets.contains_key(hash) {
            return Demand { hash: hash.clone(), part: Part::Stable, least: 0, wish: 0, retire: None };
        }
        let mut least = self.least(hash);
        if self.present.is_some_and(|present| state.takes_over(present)) {
            // Pods that the stable side does not select serve nobody, and must not hold the cap against their fix.
            let available = state.sets.get(hash).map_or(0, |set| set.available);
            least = least.min(available).min(state.reached(Side::Stable, hash).max(1));
        }
        if target.stable_credit == Some(target.replicas) {
            // All traffic is about to return, so the cap takes none of the pods that are to serve it.
            least = least.max(state.reached(Side::Stable, hash).min(state.size(hash)).min(target.replicas));
        }
        let serving = self.serving.as_ref().map_or(0, |serving| serving.share(hash));
        let (coming, present) = if target.lacks_valid_spec {
            (0, state.size(hash).min(target.replicas))
        } else {
            (100 - self.coming_weight(), self.for_draining(hash))
        };
        let wish = target.stable_pods.max(target.pods_for(serving.max(coming))).max(present);
        Demand { hash: hash.clone(), part: Part::Stable, least, wish, retire: None }
    }

    fn canary(&self) -> Option<Demand> {
        let (target, hash) = (self.state.target, &self.state.target.newest);
        let canary = target.canary.as_ref()?;
        let takes_over = self.present.filter(|present| self.state.takes_over(present));
        let inherited = match takes_over {
            Some(present) => target.pods_for(self.share_to_take_over(present)),
            None if target.pinned => 0,
            None => self.for_draining(hash),
        };
        // While nothing else serves, the canary gets one pod even if other pods use up the cap.
        let must_start = self.is_nothing_else_serving()
            && (canary.pods > 0 || self.state.target.stable_stalled)
            && (takes_over.is_some() || self.present.is_some_and(|present| present.stable.is_some()));
        let (least, wish) = (self.least(hash).max(must_start.into()), canary.pods.max(inherited));
        Some(Demand { hash: hash.clone(), part: Part::Canary, least, wish, retire: None })
    }

    /// The canary side's share, and the stable side's if the newest revision is standing in for stable too.
    fn share_to_take_over(&self, present: &Traffic) -> u32 {
        let with_canary_side = |held: &RouteBounds| {
            let stands_in = held.stable.selects(&self.state.target.newest);
            (held.canary.weight + if stands_in { held.stable.weight } else { 0 }).min(100)
        };
        self.held.as_ref().map_or(present.weight, with_canary_side).max(1)
    }

    /// Whether all the room would give the canary the pods for the traffic that it is to take over, if there is any.
    /// A stable with no pod has no better use for the room.
    fn can_take_over(&self, canary: &Demand, room: u32) -> bool {
        let (state, target) = (self.state, self.state.target);
        let Some(present) = self.present.filter(|present| state.takes_over(present)) else { return true };
        let pods = canary.least.saturating_add(room);
        target.share_for(pods) >= self.share_to_take_over(present)
            || target.pin(&canary.hash).is_some_and(|pin| pods >= pin.max(1))
            || target.threshold.is_some_and(|it| it.is_met(pods, canary.wish))
            || state.reached(Side::Stable, &target.stable) == 0
    }

    fn is_nothing_else_serving(&self) -> bool {
        let (state, target) = (self.state, self.state.target);
        let serves = |side, hash: &PodHash| *hash != target.newest && state.reached(side, hash) > 0;
        // A side that has been asked to move goes on serving until that lands.
        let still_serves = |routes: &Routes<'_>| {
            Side::BOTH
                .into_iter()
                .any(|side| routes.report.live[side].hashes.iter().any(|it| serves(side, it)))
        };
        self.present.is_some_and(|present| {
            target.replicas > 0
                && !state.routes.as_ref().is_some_and(still_serves)
                && !serves(Side::Stable, present.stable.as_ref().unwrap_or(&target.stable))
                && !present.canary.as_ref().is_some_and(|hash| serves(Side::Canary, hash))
        })
    }

    /// The revision that has the stable side in place of a stable with no pod, if traffic is returning to that side.
    fn gaining_stand_in(&self) -> Option<&PodHash> {
        let (present, target) = (self.present.filter(|_| self.is_returning())?, self.state.target);
        let is_apart =
            |hash: &&PodHash| present.canary.as_ref().is_some_and(|it| it != *hash && *it != target.stable);
        let stand_in = present.stable.as_ref().filter(|hash| **hash != target.stable);
        stand_in.filter(is_apart).filter(|_| self.state.may_load_stable_side(present))
    }

    /// Every other revision that has pods, the latest first, and an aborted one in any case.
    fn outgoing(&self) -> Vec<Demand> {
        let (state, target) = (self.state, self.state.target);
        let revision = |hash: &PodHash| {
            if *hash == target.newest {
                target.revision
            } else {
                state.sets.get(hash).map_or(0, |set| set.revision)
            }
        };
        let mut hashes: Vec<_> = state.old().collect();
        hashes.extend(
            Some(&target.newest).filter(|newest| **newest != target.stable && target.canary.is_none()),
        );
        hashes.sort_by_key(|hash| Reverse(revision(hash)));

        let mut places = target.former_stable_limit.unwrap_or(u32::MAX);
        let demand = |hash: &PodHash| {
            if *hash == target.newest {
                return self.leaving(hash, Part::Canary, target.keep_aborted, true);
            }
            // A revision above stable's was a canary that got no further, and nobody will roll back to it. The mark of a
            // former stable overrides the numbers, as a hands-off stable is not renumbered at a rollback.
            let was_stable = state.sets.get(hash).is_some_and(|set| set.was_stable);
            if state.sets.contains_key(&target.stable)
                && revision(hash) > revision(&target.stable)
                && !was_stable
            {
                return self.leaving(hash, Part::Old, Keep::No, true);
            }
            let has_place = places > 0;
            places = places.saturating_sub(state.sets.get(hash).is_some_and(|set| set.size > 0).into());
            self.leaving(
                hash,
                Part::Old,
                if has_place { target.keep_former_stables } else { Keep::No },
                has_place,
            )
        };
        hashes.into_iter().map(demand).collect()
    }

    fn leaving(&self, hash: &PodHash, part: Part, keep: Keep, may_wait: bool) -> Demand {
        let (state, target) = (self.state, self.state.target);
        // Traffic that cannot leave needs its pods, also when `replicas` is raised.
        let is_stable_down = part == Part::Canary && state.reached(Side::Stable, &target.stable) == 0;
        let is_stuck =
            state.target.stable_stalled || is_stable_down || (target.lacks_valid_spec && !target.pinned);
        let (size, kept) =
            (state.size(hash), if is_stuck { self.least(hash) } else { floor(self.state, hash) });
        let demand = |least, wish, retire| Demand { hash: hash.clone(), part, least, wish, retire };
        let retiring = |at| demand(size, size, Some(Size::RetireAt(at)));

        let is_released = self.held.is_some() && kept == 0;
        // Pods that have been asked for, and not yet reported, are kept for the drain once they are. At 0 replicas
        // a revision needs no pod, but a deadline must still wait for its drain, as `replicas` may rise again.
        let may_be_kept = !state.is_sizing_blocked
            && self.held.as_ref().is_some_and(|held| {
                state.need(hash, held) > 0 || state.share(hash, held) > 0 || held.canary.selects(hash)
            });
        match (state.pods(hash).deadline, keep) {
            (Some(at), _) if target.lacks_valid_spec || self.held.is_none() => retiring(at),
            _ if target.lacks_valid_spec => demand(size.min(state.reported_size(hash)).max(kept), size, None),
            (_, Keep::ForEver) => demand(kept, if target.replicas == 0 { 0 } else { size }, None),
            // To retire it now would bring that deadline back, which is earlier than its delay allows.
            (Some(at), Keep::Until(until))
                if state.pods(hash).has_void_deadline && at.max(state.now) < until =>
            {
                demand(kept, size.min(state.reported_size(hash)), None)
            }
            (Some(at), _) if is_released && may_wait => retiring(at),
            (_, Keep::Until(at)) if is_released && at > state.now && size > 0 => {
                if may_be_kept {
                    demand(0, size, None)
                } else {
                    retiring(at)
                }
            }
            _ if is_released => demand(0, 0, None),
            _ if self.gains_on_lagging_proxies(hash) => {
                demand(size.min(state.reported_size(hash)).min(target.replicas).max(kept), size, None)
            }
            (_, Keep::Until(_)) => demand(kept, size, None),
            (_, Keep::No) if self.is_about_to_stand_in(hash) => demand(kept, size, None),
            (_, Keep::No) => demand(kept, self.for_draining(hash), None),
        }
    }

    /// An abort gives the stable side weight as soon as it is back on stable, while proxies may still have it on this
    /// revision.
    fn gains_on_lagging_proxies(&self, hash: &PodHash) -> bool {
        let target = self.state.target;
        target.aborted
            && self.present.is_some_and(|it| it.weight > 0 && it.stable.as_ref() == Some(&target.stable))
            && self.held.as_ref().is_some_and(|held| held.stable.selects(hash))
    }

    /// Whether the stable side has no pod, so that all its traffic fails over to this revision on the canary side.
    fn is_about_to_stand_in(&self, hash: &PodHash) -> bool {
        self.present.is_some_and(|present| {
            present.canary.as_ref() == Some(hash)
                && present.stable.as_ref().is_some_and(|stable| self.state.is_empty(Side::Stable, stable))
        })
    }
}
