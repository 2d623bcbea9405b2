//! The next traffic. Proxies may hold any mix of old and new objects, so each move is allowed only if every
//! revision that gains by it, in any mix, has the pods.

use sluice_protocol::{ManagedRoute, RouteBounds, RoutingSeen, Side, SideBounds, Traffic};
use sluice_resources::PodHash;

use super::Pods;
use crate::target::Target;

pub struct Moved {
    pub traffic: Traffic,
    /// More would go back to stable if it had the pods.
    pub waits_for_stable: bool,
    /// It is all that the target asks for.
    pub has_arrived: bool,
}

/// `held` is what proxies may hold, if that is known.
pub fn plan(pods: &Pods<'_>, present: Traffic, held: Option<RouteBounds>) -> Moved {
    let mut mover =
        Mover { pods, held: held.clone().unwrap_or_default(), next: present, waits_for_stable: false };
    // A new term has found routing objects that disagree, and its first intent must not spread the wrong weight.
    if let Some(seen) = pods.inputs.handoffs.disagreement() {
        mover.held.widen(&seen.live);
        mover.withdraw_weight(seen);
    }
    let target = pods.inputs.target;
    if !target.frozen {
        let moves: &[fn(&mut Mover<'_>)] = match held {
            Some(_) => &[
                |it| it.withdraw(),
                |it| it.remove_routes(),
                |it| it.repoint_stable(),
                |it| it.lower_weight(),
                |it| it.repoint_canary(),
                |it| it.raise_weight(),
                |it| it.add_routes(),
                |it| it.return_dropped_routes(),
            ],
            // The two sides part only once the stable side has drained. So while they are apart, stable's
            // is the only hash that it can have, and an abort need not wait to learn the rest.
            None if mover.sides_are_apart() => &[|it| it.remove_routes(), |it| it.lower_weight()],
            // Proxies may still give the stable side any weight, so stable must be fit for all of it.
            None if mover.is_failed_over() && target.aborted && pods.cover(&target.stable) == 100 => {
                &[|it| it.remove_routes(), |it| it.repoint_stable(), |it| it.lower_weight()]
            }
            None => &[|it| it.remove_routes()],
        };
        for make in moves {
            mover.held.widen(&mover.next.bounds());
            make(&mut mover);
        }
    }
    let has_arrived = has_arrived(pods, &mover.next);
    Moved { traffic: mover.next, waits_for_stable: mover.waits_for_stable, has_arrived }
}

/// A stable that is short of pods blocks no step: the canary keeps what stable cannot take back.
fn has_arrived(pods: &Pods<'_>, traffic: &Traffic) -> bool {
    let (inputs, target) = (pods.inputs, pods.inputs.target);
    let Some(canary) = &target.canary else { return inputs.is_home(traffic) };
    let side = traffic.canary.as_ref();
    let points_right = if wants_canary(pods) {
        side == Some(&target.newest)
    } else {
        let stands_in = |hash: &PodHash| *hash == target.newest || side == traffic.stable.as_ref();
        side.is_none_or(|hash| *hash == target.stable || (inputs.stable_stalled && stands_in(hash)))
    };
    let weighs_right =
        traffic.weight == canary.weight || (inputs.stable_stalled && traffic.weight > canary.weight);
    points_right && weighs_right && traffic.routes.as_ref() == Some(&canary.routes)
}

/// Whether the canary side is to point at the canary.
fn wants_canary(pods: &Pods<'_>) -> bool {
    let target = pods.inputs.target;
    target
        .canary
        .as_ref()
        .is_some_and(|canary| canary.pods > 0 || canary.weight > 0 || !canary.routes.is_empty())
}

struct Mover<'a> {
    pods: &'a Pods<'a>,
    /// Widened after each move, as proxies may get the moves in any order.
    held: RouteBounds,
    next: Traffic,
    waits_for_stable: bool,
}

impl Mover<'_> {
    fn sides_are_apart(&self) -> bool {
        let stable = &self.pods.inputs.target.stable;
        self.next.stable.as_ref() == Some(stable)
            && self.next.canary.as_ref().is_some_and(|canary| canary != stable)
    }

    /// Whether both sides are on the newest revision, where they went when stable had no pod.
    fn is_failed_over(&self) -> bool {
        let Target { stable, newest, .. } = self.pods.inputs.target;
        stable != newest
            && [&self.next.stable, &self.next.canary].iter().all(|side| side.as_ref() == Some(newest))
    }

    /// Whether the canary side has the stable revision, and the stable side has yet to follow it there.
    fn is_half_promoted(&self) -> bool {
        let stable = &self.pods.inputs.target.stable;
        self.next.canary.as_ref() == Some(stable)
            && self.next.stable.as_ref().is_some_and(|hash| hash != stable)
    }

    /// A pod that no Service selects loses its place in the mesh, and refuses what proxies still send it. So the last
    /// Service stays on a revision until that side's traffic has drained.
    fn must_stay(&self, side: Side) -> bool {
        let (inputs, next) = (self.pods.inputs, &self.next);
        let (hash, other, has_traffic) = match side {
            Side::Stable => (&next.stable, &next.canary, self.held.stable.weight > 0),
            Side::Canary => {
                (&next.canary, &next.stable, self.held.canary.weight > 0 || self.held.canary.routed)
            }
        };
        has_traffic
            && self.has_services()
            && hash != other
            && hash.as_ref().is_some_and(|hash| inputs.reached(side, hash) > 0)
    }

    /// For the same reason, the canary side gains nothing while proxies may think it on pods that it has left.
    fn may_reach_unselected_pods(&self) -> bool {
        let is_selected =
            |hash| [&self.next.stable, &self.next.canary].iter().any(|side| side.as_ref() == Some(hash));
        let mut left = self.held.canary.hashes.iter().filter(|hash| !is_selected(hash));
        self.has_services() && left.any(|hash| self.pods.inputs.reached(Side::Canary, hash) > 0)
    }

    /// Whether the canary Service has yet to reach the revision that the stable Service is to leave. Written the other
    /// way round, the two moves would leave that revision unselected.
    fn awaits_canary_service(&self) -> bool {
        let (inputs, next) = (self.pods.inputs, &self.next);
        let is_on_its_way = |hash: &PodHash| {
            inputs.reached(Side::Stable, hash) > 0
                && inputs.handoffs.routing.seen().is_some_and(|seen| !seen.held.canary.selects(hash))
        };
        self.has_services()
            && self.held.stable.weight > 0
            && !inputs.target.aborted
            && next.stable.as_ref().filter(|_| next.stable == next.canary).is_some_and(is_on_its_way)
    }

    /// While an earlier canary has the canary side, the stable side cannot hand its weight over, and the cap may leave
    /// stable no room for a full set. Pods for that weight are then enough.
    fn stable_can_relieve_stand_in(&self) -> bool {
        let (inputs, next) = (self.pods.inputs, &self.next);
        next.stable.as_ref() == Some(&inputs.target.newest)
            && inputs.superseded(next).is_some()
            && self.pods.has_one(&inputs.target.stable)
            && self.pods.cover_of_available(&inputs.target.stable) >= self.held.stable.weight
    }

    fn has_services(&self) -> bool {
        let topology = self.pods.inputs.handoffs.routing.want().topology.as_ref();
        topology.is_none_or(|it| it.stable_service.is_some() || it.canary_service.is_some())
    }

    fn is_on_canary(&self) -> bool {
        self.next.canary.as_ref().is_some_and(|hash| self.pods.inputs.target.is_canary(hash))
    }

    /// The weight and routes that belong to the revision that the canary side points at.
    fn due(&self) -> (u32, &[ManagedRoute]) {
        let canary = self.pods.inputs.target.canary.as_ref().filter(|_| self.is_on_canary());
        let (weight, routes) = canary.map_or((0, &[][..]), |canary| (canary.weight, &canary.routes));
        (if self.must_free_stable_side() { 100 } else { weight }, routes)
    }

    /// The stable side is on the wrong revision, and can move most safely with no weight.
    fn must_free_stable_side(&self) -> bool {
        self.is_half_promoted() || self.is_failed_over()
    }

    /// The most weight that a side can take from the other. A revision that has the other side all to itself
    /// gains nothing.
    fn cover(&self, gaining: &SideBounds, losing: &SideBounds) -> u32 {
        let gainers = gaining.hashes.iter().filter(|hash| losing.only_hash() != Some(hash));
        gainers.map(|hash| self.pods.cover(hash)).min().unwrap_or(100)
    }

    /// The most weight that the stable side can take.
    fn stable_cover(&self) -> u32 {
        let target = self.pods.inputs.target;
        match (&self.next.stable, &self.next.canary) {
            // The side stands in for a stable with no pod, and the newest revision must not gain by that.
            (Some(hash), _) if *hash != target.stable && *hash == target.newest => 0,
            // A former stable may have the pods, but users who have seen its successor should not meet it again.
            (_, canary)
                if !self.stable_has_drained()
                    && canary.as_ref().is_none_or(|hash| *hash == target.stable) =>
            {
                0
            }
            // The side selects every pod for now, but the canary's will go.
            (None, Some(_)) => self.pods.cover(&self.pods.inputs.target.stable),
            _ => self.held_stable_cover(),
        }
    }

    fn held_stable_cover(&self) -> u32 {
        let (target, mut gaining) = (self.pods.inputs.target, self.held.stable.clone());
        // A proxy that lags behind the stable side's return is no reason to keep everyone on an aborted revision.
        if target.aborted && self.next.stable.as_ref() == Some(&target.stable) {
            gaining.hashes.retain(|hash| *hash == target.stable);
        }
        self.cover(&gaining, &self.held.canary)
    }

    fn stable_has_drained(&self) -> bool {
        self.held.stable.hashes.iter().all(|hash| *hash == self.pods.inputs.target.stable)
    }

    /// Whether a side can be pointed at stable.
    fn stable_can_take(&self, side: &SideBounds, present: Option<&PodHash>) -> bool {
        let stable = &self.pods.inputs.target.stable;
        // A side that names no hash may be served by a Deployment, which we replace only with a full set.
        if present.is_none() && side.unpinned {
            return self.pods.capacity(stable) > 0 && self.pods.cover_of_available(stable) == 100;
        }
        self.pods.has_one(stable) && (side.weight == 0 || self.pods.cover(stable) == 100)
    }

    /// A move can wait for long, while the router is away or an object is hands-off. If the pods that it counted
    /// on have died meanwhile, it is taken back. What it was to replace still has its pods, as it has not drained.
    fn withdraw(&mut self) {
        let (pods, handoffs) = (self.pods, self.pods.inputs.handoffs);
        let Some(seen) = handoffs.routing.seen().filter(|_| handoffs.sizing.is_sealed()) else { return };
        let (live, held) = (&seen.live, &self.held);
        // To take back a Service's move that has just landed would leave pods unselected while they have traffic.
        let may_have_landed = self.has_services() && handoffs.routing.is_in_flight(pods.inputs.now);

        let sides = [
            (&mut self.next.stable, &live.stable, &seen.held.stable, held.stable.weight),
            (&mut self.next.canary, &live.canary, &seen.held.canary, held.canary.weight),
        ];
        for (asked, live, lately, weight) in sides {
            // A hash that was there a moment ago has been reset, and is to be repaired.
            let is_waiting = |hash: &&PodHash| !lately.selects(hash);
            // Once the move is asked for, the cap may leave no more than the least. That is no loss of pods.
            let least = pods.inputs.target.least_for(weight);
            let lacks_pods = |hash: &PodHash| {
                let is_short = pods.cover(hash) < weight && pods.capacity(hash) < least;
                !pods.has_one(hash) || (is_short && !may_have_landed)
            };
            if asked.as_ref().filter(is_waiting).is_some_and(lacks_pods)
                && live.hashes.iter().all(|it| pods.has_one(it))
            {
                *asked = live.only_hash().cloned();
            }
        }

        if !held.canary.hashes.iter().all(|hash| pods.has_one(hash)) {
            self.next
                .routes
                .iter_mut()
                .for_each(|routes| routes.retain(|route| seen.routes.contains(route.name())));
        }
        let lacks_pods = |side: &SideBounds, weight| {
            side.hashes.iter().any(|hash| pods.capacity(hash) < pods.inputs.target.least_for(weight))
        };
        if lacks_pods(&held.canary, self.next.weight) || lacks_pods(&held.stable, 100 - self.next.weight) {
            self.withdraw_weight(seen);
        }
    }

    /// Goes back toward a weight that is live somewhere, as far as the gaining side lacks the pods.
    fn withdraw_weight(&mut self, seen: &RoutingSeen) {
        let (pods, live, held) = (self.pods, &seen.live, &self.held);
        let (canary_cover, stable_cover) = (self.cover(&held.canary, &held.stable), self.held_stable_cover());
        let most = canary_cover.max(seen.least_canary_weight());
        let stable_need = pods.inputs.target.least_for(100 - most);
        // With stable at 0, only foreign destinations keep the canary below what was asked.
        if live.stable.weight > 0 && held.stable.hashes.iter().all(|hash| pods.capacity(hash) >= stable_need)
        {
            self.next.weight = self.next.weight.min(most);
        }
        self.next.weight =
            self.next.weight.max((100 - stable_cover).min(live.canary.weight).min(canary_cover));
    }

    fn remove_routes(&mut self) {
        let present = self.pods.inputs.handoffs.route_names(&self.next);
        self.next.routes =
            Some(self.due().1.iter().filter(|it| present.contains(it.name())).cloned().collect());
    }

    fn repoint_stable(&mut self) {
        let stable = &self.pods.inputs.target.stable;
        if self.next.stable.as_ref() == Some(stable) {
            return;
        }
        // Only the canary side can take the stable side's weight, and only if it has stable's pods.
        let must_drain =
            (self.is_half_promoted() && self.must_stay(Side::Stable)) || self.awaits_canary_service();
        let can_take = self.stable_can_take(&self.held.stable, self.next.stable.as_ref())
            || self.stable_can_relieve_stand_in();
        if !must_drain && can_take {
            self.next.stable = Some(stable.clone());
        } else {
            self.waits_for_stable |= self.next.stable.is_some() && self.pods.cover(stable) < 100;
        }
    }

    fn lower_weight(&mut self) {
        let (due, stable) = (self.due().0, &self.pods.inputs.target.stable);
        if self.next.weight > due {
            self.next.weight = due.max(100 - self.stable_cover()).min(self.next.weight);
            self.waits_for_stable |= self.next.weight > due && self.pods.cover(stable) < 100 - due;
        }
    }

    fn repoint_canary(&mut self) {
        let (pods, target, held) = (self.pods, self.pods.inputs.target, &self.held);
        let takes_over = pods.inputs.takes_over(&self.next);
        if wants_canary(pods) || takes_over {
            // The new revision gets nothing that was meant for an earlier one, unless stable cannot take it.
            let is_clear = held.canary.weight == 0
                || (takes_over && pods.cover(&target.newest) >= pods.inputs.share_after_takeover(held));
            // The canary waits until the stable side has moved to stable and drained. A stable that lacks pods may never
            // get there, and must not block its own fix.
            let is_stood_in_for = self.next.stable.as_ref().is_some_and(|hash| *hash != target.stable)
                && !pods.has_one(&target.stable)
                && pods.inputs.handoffs.sizing.is_sealed();
            let may_part = self.stable_has_drained() || pods.inputs.stable_stalled || is_stood_in_for;
            let may_move = is_clear && !held.canary.routed && may_part;
            if self.is_on_canary() || (may_move && pods.has_one(&target.newest)) {
                self.next.canary = Some(target.newest.clone());
                return;
            }
        }
        if self.next.weight == 0
            && self.next.canary.as_ref() != Some(&target.stable)
            && !self.must_stay(Side::Canary)
        {
            if self.stable_can_take(&held.canary, self.next.canary.as_ref()) {
                self.next.canary = Some(target.stable.clone());
            } else {
                self.waits_for_stable |= self.next.canary.is_some() && pods.cover(&target.stable) < 100;
                // An aborted revision makes room under the cap, so that stable can have a pod again.
                let stand_in =
                    self.next.stable.as_ref().filter(|hash| **hash != target.stable && pods.has_one(hash));
                if target.canary.is_none() && held.canary.weight == 0 && stand_in.is_some() {
                    self.next.canary = stand_in.cloned();
                }
            }
        }
    }

    fn raise_weight(&mut self) {
        let due = self.due().0;
        let is_ready = self.must_free_stable_side() || self.pods.is_ready(&self.pods.inputs.target.newest);
        if self.next.weight < due && is_ready && !self.may_reach_unselected_pods() {
            self.next.weight =
                due.min(self.cover(&self.held.canary, &self.held.stable)).max(self.next.weight);
        }
    }

    fn add_routes(&mut self) {
        if self.held.canary.hashes.iter().all(|hash| self.pods.has_one(hash))
            && !self.may_reach_unselected_pods()
        {
            self.next.routes = Some(self.due().1.to_vec());
        }
    }

    fn return_dropped_routes(&mut self) {
        let has_dropped_routes =
            self.pods.inputs.handoffs.routing.seen().is_some_and(|seen| seen.has_dropped_routes);
        self.next.stable_takes_all =
            has_dropped_routes && self.stable_has_drained() && self.stable_cover() == 100;
    }
}
