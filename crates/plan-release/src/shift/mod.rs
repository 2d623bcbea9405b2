//! Turns any target into the next safe increment: grow, wait until ready, shift, drain, shrink.
//!
//! That order is not written down anywhere. It follows from two gates: `sizes` removes no pod that proxies
//! may still send to, and `traffic` sends nothing to pods that are not there to stay. `gap` then says what
//! still lies between the two and the target.
//!
//! Without weights, `selectors` takes the place of `traffic`. Where pod counts move the traffic, `rolling` takes
//! that of `sizes`. `failover` has the last word on traffic: it leaves a side that has no pod.

mod failover;
mod gap;
mod pods;
mod rolling;
mod selectors;
mod sizes;
mod traffic;

use jiff::Timestamp;
use pods::Pods;
use sluice_protocol::{ByRevision, RouteBounds, SetSeen, SetWant, Side, SideBounds, Size, Traffic};
use sluice_resources::PodHash;

use crate::{
    handoffs::Handoffs,
    target::{Canary, Target, TrafficMode},
    wait::WaitingOn,
};

pub struct Shift {
    pub sets: ByRevision<SetWant>,
    /// Absent until we know for certain what it is now.
    pub traffic: Option<Traffic>,
    /// Traffic or pods have yet to move, so the owners must shut out writes that could land late.
    pub moving: bool,
    /// What keeps the target from being reached.
    pub gap: Option<WaitingOn>,
    /// What is left after that, and holds up no step.
    pub tail: Option<WaitingOn>,
    /// The pods that stable has, if traffic is waiting for it to have more.
    pub stable_lacks: Option<u32>,
    /// The cap keeps the canary below the size that it was pinned to.
    pub held_back: Option<u32>,
    /// The canary should have pods, and has none that traffic can reach.
    pub is_canary_down: bool,
    /// It has all its pods, and no less traffic than the target gives it.
    pub is_canary_whole: bool,
    /// The revision that this increment takes traffic off, as it has no pod.
    pub failed_over: Option<PodHash>,
}

/// What one increment is planned from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub target: &'a Target<'a>,
    pub handoffs: &'a Handoffs,
    pub sets: &'a ByRevision<SetSeen>,
    /// The newest revision's number, which its ReplicaSet may not carry yet.
    pub revision: u64,
    /// Stable has gained no needed pod for so long that the release goes on without it.
    pub stable_stalled: bool,
    /// The pods that stable counts as having, once an abort has stopped waiting for the rest.
    pub credit: Option<u32>,
    pub now: Timestamp,
}

pub fn next(inputs: &Inputs<'_>) -> Shift {
    let Inputs { target, handoffs, .. } = *inputs;
    if handoffs.has_weighted_traffic() && target.mode != TrafficMode::Weights {
        return leave_router(inputs);
    }
    let found = handoffs.traffic();
    let is_home =
        |traffic: &Traffic| inputs.is_home(traffic) || (target.frozen && target.stable == target.newest);
    let has_others = inputs.sets.keys().any(|hash| *hash != target.stable && inputs.has_pods(hash));
    // A move that is still under way may have made a ReplicaSet that we have yet to hear of.
    let may_have_others = handoffs.sizing.seals() && !handoffs.sizing.is_applied();
    let moving = target.canary.is_some()
        || has_others
        || may_have_others
        || found.as_ref().map_or(!target.frozen, |it| !is_home(it));
    // A report that is not sealed may be behind the objects, and going on from it would undo newer work.
    let is_known = handoffs.routing.want().traffic.is_some() || handoffs.routing.is_sealed() || !moving;
    // Only the pods can say which of several weights to go on from.
    let can_choose = handoffs.disagreement().is_none() || handoffs.sizing.is_sealed();
    let present = found.filter(|_| is_known && can_choose);
    let held = handoffs.held();

    let sets = match target.mode {
        TrafficMode::Weights => {
            let serving = present.as_ref().map(|present| sizes::serving(inputs, present));
            sizes::plan(inputs, present.as_ref(), serving, held.as_ref())
        }
        TrafficMode::Selector => {
            // The active Service has all traffic.
            let active = |bounds: RouteBounds| RouteBounds {
                stable: SideBounds { weight: 100, ..bounds.stable },
                ..RouteBounds::default()
            };
            let serving = present.as_ref().map(Traffic::bounds).map(active);
            let held =
                held.clone().map(|held| RouteBounds { canary: inputs.earlier_preview(), ..active(held) });
            sizes::plan(inputs, present.as_ref(), serving, held.as_ref())
        }
        TrafficMode::Pods { least_available } => rolling::plan(inputs, least_available),
    };
    let pods = Pods {
        inputs,
        sets: &sets,
        held_weight: held.as_ref().map_or(0, |held| inputs.share_after_takeover(held)),
    };
    let mut moved = present.map(|present| match target.mode {
        TrafficMode::Weights => traffic::plan(&pods, present, held.clone()),
        _ => selectors::plan(&pods, present),
    });
    let failed_over = moved.as_mut().and_then(|moved| failover::apply(&pods, moved));
    let (gap, tail) = gap::find(&pods, moved.as_ref(), held.as_ref());

    let (available, granted) = (pods.capacity(&target.stable), pods.granted(&target.stable));
    let is_lacking = match target.mode {
        TrafficMode::Pods { .. } => target.canary.as_ref().is_some_and(|canary| {
            let is_counted_out = inputs.old().next().is_none()
                && (pods.granted(&target.newest), granted) == (canary.pods, target.stable_pods);
            available < target.stable_pods && !is_counted_out
        }),
        _ => {
            moved.as_ref().is_some_and(|moved| moved.waits_for_stable)
                && (available < granted || inputs.stable_stalled)
        }
    };
    let canary_pods = pods.granted(&target.newest);
    let is_held_back = gap.is_none() && target.pin(&target.newest).is_some_and(|pin| canary_pods < pin);
    let has_traffic = |canary: &Canary| {
        moved.as_ref().map(|moved| &moved.traffic).is_some_and(|traffic| match target.mode {
            TrafficMode::Weights => {
                traffic.canary.as_ref() == Some(&target.newest)
                    && traffic.weight >= canary.weight
                    && traffic.routes.as_ref() == Some(&canary.routes)
            }
            TrafficMode::Selector => false,
            TrafficMode::Pods { .. } => true,
        })
    };
    let is_canary_whole = target
        .canary
        .as_ref()
        .is_some_and(|it| pods.capacity(&target.newest) >= it.pods.max(1) && has_traffic(it));
    Shift {
        is_canary_whole,
        traffic: moved.map(|moved| moved.traffic),
        moving,
        gap,
        tail,
        stable_lacks: is_lacking.then_some(available),
        held_back: is_held_back.then_some(canary_pods),
        is_canary_down: target.canary.as_ref().is_some_and(|canary| canary.pods.max(canary_pods) > 0)
            && inputs.reached(inputs.side_of(&target.newest), &target.newest) == 0,
        failed_over,
        sets,
    }
}

/// A spec has dropped its router. All traffic returns to stable, and drains, before the new strategy starts.
fn leave_router(inputs: &Inputs<'_>) -> Shift {
    let target = inputs.target;
    let target = Target {
        mode: TrafficMode::Weights,
        canary: None,
        stable_pods: target.replicas,
        cap: None,
        ..target.clone()
    };
    let shift = next(&Inputs { target: &target, ..*inputs });
    Shift { gap: shift.gap.or(Some(WaitingOn::Drain)), moving: true, ..shift }
}

impl Inputs<'_> {
    /// The revisions besides stable and the newest that have pods.
    fn old(&self) -> impl Iterator<Item = &PodHash> {
        let Target { stable, newest, .. } = self.target;
        self.sets.keys().filter(move |hash| *hash != stable && *hash != newest && self.has_pods(hash))
    }

    /// The side through which live traffic is to reach a revision.
    fn side_of(&self, hash: &str) -> Side {
        if self.target.mode == TrafficMode::Selector || *self.target.stable == *hash {
            Side::Stable
        } else {
            Side::Canary
        }
    }

    /// The pods of a revision that were last reported as available, and that a side selects.
    fn reached(&self, side: Side, hash: &str) -> u32 {
        self.sets.get(hash).map_or(0, |set| set.selected.map_or(set.available, |it| it[side]).min(set.size))
    }

    /// Whether a side's traffic has to go elsewhere. That takes more of stable's side, as the other revision has not
    /// passed its gates: pods that are ready do answer, also before `minReadySeconds` makes them available.
    fn is_empty(&self, side: Side, hash: &str) -> bool {
        let answers = |set: &SetSeen| set.selected.is_none() && set.ready.min(set.size) > 0;
        let is_stables = side == Side::Stable && *self.target.stable == *hash;
        self.reached(side, hash) == 0 && !(is_stables && self.sets.get(hash).is_some_and(answers))
    }

    /// The canary if it is to have pods, or else stable.
    fn canary_with_pods(&self) -> &PodHash {
        let Target { stable, newest, canary, .. } = self.target;
        if canary.as_ref().is_some_and(|canary| canary.pods > 0) { newest } else { stable }
    }

    /// The size that the latest intent gives a revision, or else the one that it has.
    fn size(&self, hash: &str) -> u32 {
        match self.handoffs.sizing.want().sets.get(hash).map(|set| set.size) {
            Some(Size::Pods(size)) => size,
            _ => self.sets.get(hash).map_or(0, |set| set.size),
        }
    }

    /// Sizes that cannot be written are planned afresh from this one, as pods that were to go may be needed again.
    fn size_if_held_up(&self, hash: &str) -> Option<u32> {
        let sizing = &self.handoffs.sizing;
        let is_held_up = sizing.is_answered() && sizing.blocked().is_some();
        is_held_up.then(|| self.sets.get(hash).map_or(0, |set| set.size))
    }

    /// When a revision's pods are to go, as stamped or else as last asked.
    fn deadline(&self, hash: &str) -> Option<Timestamp> {
        let asked = match self.handoffs.sizing.want().sets.get(hash).map(|set| set.size) {
            Some(Size::RetireAt(at)) => Some(at),
            _ => None,
        };
        // A report from before the retirement was asked for may be from before the pods were, too.
        let may_have_pods = self.size(hash) > 0 || (asked.is_some() && !self.handoffs.sizing.is_answered());
        self.sets.get(hash).and_then(|set| set.deadline).or(asked).filter(|_| may_have_pods)
    }

    fn has_pods(&self, hash: &str) -> bool {
        self.size(hash) > 0 || self.sets.get(hash).is_some_and(|set| set.size > 0)
    }

    /// Whether all traffic is with stable, as between releases.
    fn is_home(&self, traffic: &Traffic) -> bool {
        let Target { stable, replicas, .. } = self.target;
        // With no pods, a side that points nowhere yet is left to whatever serves it.
        let is_stable = |side: &Option<PodHash>| side.as_ref().map_or(*replicas == 0, |hash| hash == stable);
        let topology = self.handoffs.routing.want().topology.as_ref();
        let unrouted = topology.filter(|topology| !topology.has_router());
        (is_stable(&traffic.stable) || unrouted.is_some_and(|it| it.stable_service.is_none()))
            && (is_stable(&traffic.canary) || unrouted.is_some_and(|it| it.canary_service.is_none()))
            && traffic.weight == 0
            && self.handoffs.route_names(traffic).is_empty()
            && self.handoffs.routing.seen().is_some_and(|seen| !seen.has_dropped_routes)
    }

    /// The earlier canary that the canary side still points at.
    fn superseded<'t>(&self, traffic: &'t Traffic) -> Option<&'t PodHash> {
        traffic.canary.as_ref().filter(|hash| **hash != self.target.stable && !self.target.is_canary(hash))
    }

    /// A preview keeps its pods until the preview Service has left it. It needs no drain, as that Service moves on
    /// to a revision that may have no pod yet. One that is retiring goes at its deadline, whatever points at it.
    fn earlier_preview(&self) -> SideBounds {
        let selected = self.handoffs.routing.seen().into_iter().flat_map(|seen| &seen.live.canary.hashes);
        let hashes = selected
            .filter(|hash| self.old().any(|old| old == *hash) && self.deadline(hash).is_none())
            .cloned()
            .collect();
        SideBounds { hashes, weight: 100, ..SideBounds::default() }
    }

    /// Whether the canary is to take its side's share directly from what has it now, as stable cannot take it back.
    fn takes_over(&self, traffic: &Traffic) -> bool {
        let stable = Some(&self.target.stable);
        // A promoted canary may have died before the stable side could follow it.
        let is_half_promoted = traffic.canary.as_ref() == stable && traffic.stable.as_ref() != stable;
        let is_unclaimed = (traffic.canary.is_none() || is_half_promoted) && traffic.weight > 0;
        // A revision that has the stable side too gives up the canary side by weight.
        let is_superseded = self.superseded(traffic).is_some() && traffic.stable != traffic.canary;
        self.stable_stalled && self.target.canary.is_some() && (is_unclaimed || is_superseded)
    }

    /// What the newest revision may get once it has the canary side. It may be standing in for stable too.
    fn share_after_takeover(&self, held: &RouteBounds) -> u32 {
        let on_stable_side = if held.stable.selects(&self.target.newest) { held.stable.weight } else { 0 };
        (held.canary.weight + on_stable_side).min(100)
    }

    /// A stable side that names no hash yet is served by stable's pods, among others.
    fn share(&self, hash: &str, bounds: &RouteBounds) -> u32 {
        let is_implied = bounds.stable.unpinned && *self.target.stable == *hash;
        bounds.share(hash).max(if is_implied { bounds.stable.weight } else { 0 })
    }

    /// The fewest pods that a revision needs for what `bounds` can send it.
    fn need(&self, hash: &str, bounds: &RouteBounds) -> u32 {
        let target = self.target;
        let on_stable_side = bounds.stable.selects(hash);
        // Clients can call a Service directly, so it keeps one pod even at weight 0. The exception is a stable that
        // the user has asked to shrink with its weight.
        let is_routed = bounds.canary.selects(hash)
            || (on_stable_side && (bounds.stable.routed || *target.stable != *hash));
        let need =
            target.least_for(self.share(hash, bounds)).max(u32::from(is_routed && target.replicas > 0));
        target.pin(hash).filter(|_| !on_stable_side).map_or(need, |pin| need.min(pin.max(1)))
    }
}
