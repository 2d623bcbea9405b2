//! Chooses the next weight, routes and selectors for a router. Each move toward the target is tried in turn, and kept
//! if it [is safe](is_safe).

use sluice_protocol::{ManagedRoute, RouteBounds, Side, Traffic};
use sluice_resources::PodHash;

use super::{
    safety::is_safe,
    state::{Moved, Routes, State},
};
use crate::target::{Canary, Target};

pub fn plan(state: &State<'_>, routes: &Routes<'_>) -> Moved {
    let target = state.target;
    let mut mover = Mover { state, target, routes, next: routes.traffic.clone(), waits_for_stable: false };
    if target.lacks_valid_spec {
        return mover.finish();
    }
    mover.remove_routes();
    if routes.held.is_some() {
        mover.repoint_stable();
        mover.lower_weight();
        mover.repoint_canary();
        mover.raise_weight();
        mover.add_routes();
        mover.return_dropped_routes();
    } else if mover.sides_are_apart() && !mover.may_have_forgotten_failover() {
        // We do not know what proxies hold. But the sides point at different revisions only after the stable side has
        // drained, or has come back from a failover, which we remember. So we can tell how far to lower the weight.
        mover.lower_weight();
    } else if target.aborted && mover.next.stable.is_none() && routes.report.live.stable.unpinned {
        // A stable side that has never named a revision reaches stable's pods on every proxy.
        mover.lower_weight();
    } else if mover.has_stand_in() && target.aborted && state.cover(&target.stable) == 100 {
        // Proxies may still give the stable side any weight, which stable now has the pods for.
        mover.repoint_stable();
        mover.lower_weight();
    }
    mover.finish()
}

struct Mover<'a> {
    state: &'a State<'a>,
    target: &'a Target<'a>,
    routes: &'a Routes<'a>,
    next: Traffic,
    waits_for_stable: bool,
}

impl Mover<'_> {
    fn try_move(&mut self, next: Traffic) -> bool {
        let is_kept = next == self.next || is_safe(self.state, &next);
        if is_kept {
            self.next = next;
        }
        is_kept
    }

    fn try_pointing(&mut self, side: Side, hash: &PodHash) -> bool {
        self.try_move(self.next.pointing(side, hash))
    }

    /// Takes the last of `weights` that is safe. Each moves more traffic than the one before.
    fn move_weight(&mut self, weights: impl Iterator<Item = u32>) {
        let weights: Vec<_> = weights.collect();
        let safe =
            weights.partition_point(|&weight| is_safe(self.state, &Traffic { weight, ..self.next.clone() }));
        self.next.weight = weights[..safe].last().copied().unwrap_or(self.next.weight);
    }

    fn remove_routes(&mut self) {
        let present = self.next.route_names(self.routes.report);
        self.next.routes =
            Some(self.wanted_routes().iter().filter(|it| present.contains(it.name())).cloned().collect());
    }

    fn repoint_stable(&mut self) {
        let stable = &self.target.stable;
        if !self.try_pointing(Side::Stable, stable) {
            self.waits_for_stable |= self.next.stable.is_some() && self.state.cover(stable) < 100;
        }
    }

    fn lower_weight(&mut self) {
        let wanted = self.wanted_weight();
        if self.next.weight > wanted && self.may_stable_side_gain() {
            self.move_weight((wanted..self.next.weight).rev());
        }
        self.waits_for_stable |=
            self.next.weight > wanted && self.state.cover(&self.target.stable) < 100 - wanted;
    }

    fn repoint_canary(&mut self) {
        let (state, target) = (self.state, self.target);
        let takes_over = state.takes_over(&self.next);
        if self.wants_canary() || takes_over {
            let held = self.held().canary;
            // The new revision gets nothing that was meant for an earlier one, unless stable cannot take it.
            let is_clear = (held.weight == 0 || takes_over) && !held.routed;
            // The canary waits until the stable side has moved to stable and drained. A stable that lacks pods may never
            // get there, and must not block its own fix. That includes a dynamic stable which the newest revision's weight
            // has left too few pods for even one percent.
            let is_stable_short = !state.has_one(&target.stable)
                || (self.next.stable.as_ref() == Some(&target.newest) && state.cover(&target.stable) == 0);
            let has_stand_in = self.next.stable.as_ref().is_some_and(|hash| *hash != target.stable)
                && is_stable_short
                && state.is_sizing_sealed;
            let may_part = self.stable_has_drained() || target.stable_stalled || has_stand_in;
            if self.is_on_canary()
                || (is_clear && may_part && self.try_pointing(Side::Canary, &target.newest))
            {
                return;
            }
        }
        // While the canary side keeps an aborted stand-in selected, the stable side can leave it with no drain.
        let stable_side_goes_first = target.aborted
            && self.is_failed_over()
            && state.has_services()
            && state.has_one(&target.newest)
            && state.has_one(&target.stable)
            && state.granted(&target.stable) >= target.replicas;
        if stable_side_goes_first {
            self.waits_for_stable = true;
            return;
        }
        if self.next.weight > 0 || self.try_pointing(Side::Canary, &target.stable) {
            return;
        }
        // A Service waits for its traffic to drain first, however many pods stable has.
        let is_draining = state.has_services() && self.held().canary.weight > 0;
        self.waits_for_stable |=
            !is_draining && self.next.canary.is_some() && state.cover(&target.stable) < 100;
        // A revision that is to have no pod gives up its side, which makes room under the cap for one that is.
        let is_idle = self.held().canary.weight == 0;
        let stand_in = self.next.stable.clone().filter(|hash| *hash != target.stable);
        if let Some(stand_in) = stand_in.filter(|_| is_idle) {
            self.try_pointing(Side::Canary, &stand_in);
        }
    }

    fn raise_weight(&mut self) {
        let is_ready = self.must_free_stable_side() || self.state.is_ready(&self.target.newest);
        // An abort does not wait for registration, which moving the stable side instead would need as well.
        let ends_abort = self.target.aborted
            && self.state.is_half_promoted(&self.next)
            && self.state.cover(&self.target.stable) == 100;
        if is_ready && (ends_abort || self.is_canary_side_registered()) {
            self.move_weight(self.next.weight + 1..=self.wanted_weight());
        }
    }

    fn add_routes(&mut self) {
        if self.is_canary_side_registered() {
            self.try_move(Traffic { routes: Some(self.wanted_routes().to_vec()), ..self.next.clone() });
        }
    }

    fn return_dropped_routes(&mut self) {
        if self.routes.report.has_dropped_routes && self.stable_has_drained() && self.may_stable_side_gain() {
            self.try_move(Traffic { stable_takes_all: true, ..self.next.clone() });
        }
    }

    /// A stable that is short of pods blocks no step: the canary keeps what stable cannot take back.
    fn finish(mut self) -> Moved {
        if !self.target.lacks_valid_spec {
            let canary = self.selected_canary().filter(|canary| canary.weight == self.next.weight);
            self.next.fine_weight = canary.and_then(|canary| canary.fine_weight);
        }
        let (target, next) = (self.target, &self.next);
        let has_arrived =
            target.canary.as_ref().map_or(self.state.is_all_on_stable(self.routes, next), |canary| {
                let stands_in = |hash: &PodHash| *hash == target.newest || next.canary == next.stable;
                let is_idle =
                    |hash: &PodHash| *hash == target.stable || (target.stable_stalled && stands_in(hash));
                let points_right = if self.wants_canary() {
                    self.is_on_canary()
                } else {
                    next.canary.as_ref().is_none_or(is_idle)
                };
                let is_stable_short = target.stable_stalled && target.replicas > 0;
                let weighs_right =
                    next.weight == canary.weight || (is_stable_short && next.weight > canary.weight);
                points_right && weighs_right && next.routes.as_ref() == Some(&canary.routes)
            });
        Moved { has_arrived, traffic: self.next, waits_for_stable: self.waits_for_stable }
    }

    fn held(&self) -> RouteBounds {
        self.routes.bounds_with(&self.next)
    }

    /// Whether the router has had the time to learn the pods that the canary side points at.
    fn is_canary_side_registered(&self) -> bool {
        !self.target.registers_slowly || self.held().canary.only_hash().is_some()
    }

    /// Whether the canary side is to point at the canary.
    fn wants_canary(&self) -> bool {
        self.target.canary.as_ref().is_some_and(|it| it.pods > 0 || it.weight > 0 || !it.routes.is_empty())
    }

    fn is_on_canary(&self) -> bool {
        self.next.canary.as_ref().is_some_and(|hash| self.target.is_canary(hash))
    }

    /// The target's canary, if the canary side points at it. No other revision is to have a weight or routes.
    fn selected_canary(&self) -> Option<&Canary> {
        self.target.canary.as_ref().filter(|_| self.is_on_canary())
    }

    fn wanted_weight(&self) -> u32 {
        if self.must_free_stable_side() {
            100
        } else {
            self.selected_canary().map_or(0, |canary| canary.weight)
        }
    }

    fn wanted_routes(&self) -> &[ManagedRoute] {
        self.selected_canary().map_or(&[], |canary| &canary.routes)
    }

    /// The stable side is on the wrong revision, and can move most safely with no weight.
    fn must_free_stable_side(&self) -> bool {
        self.state.is_half_promoted(&self.next) || self.is_failed_over()
    }

    /// Whether both sides are on the newest revision, where they went when stable had no pod.
    fn is_failed_over(&self) -> bool {
        let Target { stable, newest, .. } = self.target;
        stable != newest && Side::BOTH.into_iter().all(|side| self.next.hash(side) == Some(newest))
    }

    /// Whether neither side is on stable, as after a failover.
    fn has_stand_in(&self) -> bool {
        Side::BOTH
            .into_iter()
            .all(|side| self.next.hash(side).is_some_and(|hash| *hash != self.target.stable))
    }

    fn sides_are_apart(&self) -> bool {
        self.next.stable.as_ref() == Some(&self.target.stable)
            && self.next.canary.as_ref().is_some_and(|canary| *canary != self.target.stable)
    }

    /// Whether the stable side may have come back from a failover just before our term. It then has no more weight than
    /// the canary side's revision has the pods for. An abort does not wait to find out.
    fn may_have_forgotten_failover(&self) -> bool {
        let covers_stable_side = |hash: &PodHash| self.state.cover(hash) >= 100 - self.next.weight;
        !self.routes.was_held_known
            && !self.target.aborted
            && self.next.canary.as_ref().is_some_and(covers_stable_side)
    }

    /// The stable side gains no weight while it may still reach the previous stable after a promotion, as users should
    /// not be sent back to that.
    fn may_stable_side_gain(&self) -> bool {
        let stable = &self.target.stable;
        self.state.may_load_stable_side(&self.next)
            && (self.stable_has_drained() || self.next.canary.as_ref().is_some_and(|it| it != stable))
    }

    fn stable_has_drained(&self) -> bool {
        self.held().stable.hashes.iter().all(|hash| *hash == self.target.stable)
    }
}
