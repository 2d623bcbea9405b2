//! All that is known of a Rollout's routes and pods when an increment is planned. `Handoffs` builds it.

use jiff::Timestamp;
use sluice_protocol::{
    ByRevision, BySide, RouteBounds, RoutingSeen, SetSeen, SetWant, Side, Size, Stuck, Topology, Traffic,
};
use sluice_resources::{Pairs, PodHash};

use crate::target::{Target, TrafficMode};

pub struct State<'a> {
    pub target: &'a Target<'a>,
    /// Absent while the router has not said where traffic goes.
    pub routes: Option<Routes<'a>>,
    pub topology: Option<&'a Topology>,
    /// The spec has a router, or proxies may still follow one that it had.
    pub has_weighted_traffic: bool,
    /// The labels that each side needs of a pod, besides its hash.
    pub selectors: &'a BySide<Pairs>,
    /// The ReplicaSets as last reported.
    pub sets: &'a ByRevision<SetSeen>,
    /// What the intents under way make of them.
    pub pods: ByRevision<Pods>,
    /// `replicas` keeps stable's pods for an abort, as the router may count on them.
    pub is_stable_held: bool,
    /// No resize but those of the intents under way can still land.
    pub is_sizing_sealed: bool,
    /// `replicas` cannot write the sizes that were last asked for.
    pub is_sizing_blocked: bool,
    /// `replicas` has stopped answering, so `sets` may be out of date.
    pub is_sizing_silent: bool,
    /// A move that is under way may have made a ReplicaSet that is not in `sets` yet.
    pub may_have_unreported_sets: bool,
    /// An earlier Rollout of this name may have left ReplicaSets that are not in `sets`.
    pub may_inherit: bool,
    pub now: Timestamp,
}

pub struct Routes<'a> {
    /// The traffic to go on from.
    pub traffic: Traffic,
    /// The latest intent's traffic. A new leader has none yet, and goes on from what the router found.
    pub asked: Option<&'a Traffic>,
    pub report: &'a RoutingSeen,
    /// What proxies may hold, now or once the intents under way have landed. `None`: anything.
    pub held: Option<RouteBounds>,
    /// The revisions that proxies could have on each side since a router last knew what they hold.
    pub last_held: BySide<&'a [PodHash]>,
    /// We have heard from such a router. Otherwise `last_held` starts with what a new one found.
    pub was_held_known: bool,
    /// Each side's weight as routed, leaving out drift that the router is about to repair.
    pub weights: BySide<u32>,
    /// No write but those of the intents under way can still land.
    pub is_sealed: bool,
    /// The report is about the present topology. Otherwise it may have the sides the wrong way round.
    pub is_of_topology: bool,
    /// The report answers the latest intent.
    pub is_answered: bool,
    /// The latest intent went out so lately that it may have landed without a report yet.
    pub is_in_flight: bool,
    /// The parts of the latest intent that the router has, and cannot or may not write.
    pub stuck: Stuck,
}

#[derive(Clone, Copy, Default)]
pub struct Pods {
    /// The size that the latest intent gives the ReplicaSet, or else the one that it has.
    pub size: u32,
    /// The pods that the latest intent adds to that for a restart.
    pub spare: u32,
    /// An intent that names it has yet to be carried out.
    pub is_pending: bool,
    /// Its available pods that no intent or deadline is about to remove.
    pub staying: u32,
    /// When its pods are to go, as stamped or else as last asked.
    pub deadline: Option<Timestamp>,
    /// The latest intent keeps its pods, and `replicas` has yet to remove the deadline that an earlier one gave it. A
    /// canary's deadline is not void, as it stands again if that canary gets no further.
    pub has_void_deadline: bool,
    /// A Service selects it now, or may once the intents under way have landed.
    pub may_be_selected: bool,
    /// The size that this increment gives it. 0 until the sizes are planned.
    pub granted: u32,
}

impl Routes<'_> {
    /// Whether a new leader has found routes with different weights.
    pub fn disagree(&self) -> bool {
        self.asked.is_none() && self.report.lagging_weight.is_some()
    }

    /// Whether a side's move to a revision has yet to land. If the side was there a moment ago, someone else has reset
    /// it and the router is about to repair that, unless it cannot write.
    pub fn is_pending(&self, side: Side, hash: &PodHash) -> bool {
        let RoutingSeen { live, held, .. } = self.report;
        // A hash that a deleted Rollout of the same name left is removed first, and so has to be written again.
        let is_elsewhere = !live[side].hashes.is_empty() && live[side].only_hash() != Some(hash);
        !held[side].selects(hash) || (self.stuck.selectors[side] && is_elsewhere)
    }

    /// What proxies are known to hold, widened by `next`.
    pub fn bounds_with(&self, next: &Traffic) -> RouteBounds {
        let mut bounds = self.held.as_ref().unwrap_or(&self.report.held).clone();
        if self.held.is_none() {
            self.last_held.stable.iter().for_each(|hash| bounds.stable.add(hash.clone()));
            self.last_held.canary.iter().for_each(|hash| bounds.canary.add(hash.clone()));
        }
        if self.disagree() {
            bounds.widen(&self.report.live);
        }
        bounds.widen(&self.traffic.bounds());
        bounds.widen(&next.bounds());
        bounds
    }
}

impl State<'_> {
    pub fn pods(&self, hash: &str) -> Pods {
        self.pods.get(hash).copied().unwrap_or_default()
    }

    pub fn size(&self, hash: &str) -> u32 {
        self.pods(hash).size
    }

    pub fn reported_size(&self, hash: &str) -> u32 {
        self.sets.get(hash).map_or(0, |set| set.size)
    }

    pub fn has_pods(&self, hash: &str) -> bool {
        self.size(hash) > 0 || self.reported_size(hash) > 0
    }

    pub fn grant(&mut self, sets: &ByRevision<SetWant>) {
        for (hash, set) in sets {
            let granted = if let Size::Pods(size) = set.size { size } else { 0 };
            self.pods.insert(hash.clone(), Pods { granted, ..self.pods(hash) });
        }
    }

    pub fn granted(&self, hash: &str) -> u32 {
        self.pods(hash).granted
    }

    /// The revisions besides stable and the newest that have pods.
    pub fn old(&self) -> impl Iterator<Item = &PodHash> {
        let Target { stable, newest, .. } = self.target;
        self.sets.keys().filter(move |hash| *hash != stable && *hash != newest && self.has_pods(hash))
    }

    /// The side through which live traffic is to reach a revision.
    pub fn side_of(&self, hash: &str) -> Side {
        let is_stables = self.target.mode == TrafficMode::Selector || *self.target.stable == *hash;
        if is_stables { Side::Stable } else { Side::Canary }
    }

    pub fn has_service(&self, side: Side) -> bool {
        self.topology.is_none_or(|it| match side {
            Side::Stable => it.stable_service.is_some(),
            Side::Canary => it.canary_service.is_some(),
        })
    }

    pub fn has_services(&self) -> bool {
        self.has_service(Side::Stable) || self.has_service(Side::Canary)
    }

    /// The pods of a revision that were last reported as available, and that a side selects.
    pub fn reached(&self, side: Side, hash: &str) -> u32 {
        self.sets.get(hash).map_or(0, |set| set.selected.map_or(set.available, |it| it[side]).min(set.size))
    }

    /// Whether a side's traffic has to go elsewhere. Stable's pods count as soon as they are ready, before
    /// `minReadySeconds` makes them available, because the alternative is a revision that has not passed its gates.
    pub fn is_empty(&self, side: Side, hash: &str) -> bool {
        let answers = |set: &SetSeen| set.selected.is_none() && set.ready.min(set.size) > 0;
        let is_stables = side == Side::Stable && *self.target.stable == *hash;
        let is_unknown = self.may_inherit && !self.sets.contains_key(hash);
        self.reached(side, hash) == 0
            && !is_unknown
            && !(is_stables && self.sets.get(hash).is_some_and(answers))
    }

    /// Whether all traffic is with stable, as between releases.
    pub fn is_all_on_stable(&self, routes: &Routes<'_>, traffic: &Traffic) -> bool {
        let Target { stable, replicas, .. } = self.target;
        let has_router = self.topology.is_none_or(Topology::has_router);
        let is_done = |side| {
            // With no pods, a side that points nowhere yet is left to whatever serves it.
            let is_left =
                *replicas == 0 && routes.report.live[side].only_hash().is_none_or(|hash| hash == stable);
            traffic.hash(side).map_or(is_left, |hash| hash == stable)
                || !(has_router || self.has_service(side))
        };
        Side::BOTH.into_iter().all(is_done)
            && traffic.weight == 0
            && traffic.route_names(routes.report).is_empty()
            && !routes.report.has_dropped_routes
    }

    /// The earlier canary that the canary side still points at.
    pub fn superseded<'t>(&self, traffic: &'t Traffic) -> Option<&'t PodHash> {
        traffic.canary.as_ref().filter(|hash| **hash != self.target.stable && !self.target.is_canary(hash))
    }

    /// Whether only the canary side is on stable.
    pub fn is_half_promoted(&self, traffic: &Traffic) -> bool {
        let stable = &self.target.stable;
        traffic.canary.as_ref() == Some(stable) && traffic.stable.as_ref().is_some_and(|hash| hash != stable)
    }

    /// Whether the stable side may be given more weight, as far as the revision that it points at goes.
    ///
    /// The newest revision has not passed its gates, so while it stands in for stable it keeps to the share that it has.
    /// The exception is a cap that is too tight for three revisions. Stable then gets room only once a superseded canary
    /// has gone, and that canary's traffic has nowhere else to go.
    pub fn may_load_stable_side(&self, traffic: &Traffic) -> bool {
        let target = self.target;
        if target.stable == target.newest || traffic.stable.as_ref() != Some(&target.newest) {
            return true;
        }
        let on_stable_side = target.pods_for(100 - traffic.weight);
        let for_three =
            on_stable_side.saturating_mul(2).saturating_add(target.pods_for(traffic.weight).max(1));
        target.canary.is_some()
            && !target.paused
            && self.superseded(traffic).is_some()
            && target.cap.is_some_and(|cap| cap < for_three)
    }

    /// Whether the canary is to take its side's share directly from what has it now, as stable cannot take it back.
    pub fn takes_over(&self, traffic: &Traffic) -> bool {
        let stable = Some(&self.target.stable);
        // A promoted canary may have died before the stable side could follow it.
        let is_only_on_canary_side = traffic.canary.as_ref() == stable && traffic.stable.as_ref() != stable;
        let is_unclaimed = (traffic.canary.is_none() || is_only_on_canary_side) && traffic.weight > 0;
        // A revision that has the stable side too gives up the canary side by weight.
        let superseded = self.superseded(traffic).filter(|_| traffic.stable != traffic.canary);
        // A release that is held gains no traffic that other pods can go on serving.
        let is_superseded =
            superseded.is_some_and(|it| !self.target.paused || self.reached(Side::Canary, it) == 0);
        self.target.stable_stalled && self.target.canary.is_some() && (is_unclaimed || is_superseded)
    }
}

/// The traffic that an increment asks for.
pub struct Moved {
    pub traffic: Traffic,
    /// More would go back to stable if it had the pods.
    pub waits_for_stable: bool,
    /// It is all that the target asks for.
    pub has_arrived: bool,
}
