//! One Rollout's links to the two owners, and what may be in force at the far end.
//!
//! An intent that was sent may be obeyed until a later one is reported. So the facts that a shift stands on
//! are the last reports, made worse by every intent since.
//!
//! `shift` is shown the two sides only, with the share of an Experiment's `backends` counted as stable's. So stable
//! keeps the pods to take that share back at any moment.

mod backends;

use fastrand::Rng;
use jiff::Timestamp;
use sluice_controller::{Link, earliest};
use sluice_protocol::{
    Backend, Body, ByRevision, BySide, OnAbort, Part, Role, RouteBounds, Routing, RoutingSeen, SetSeen,
    SideBounds, Size, Sizing, Stuck, Topology, Traffic,
};
use sluice_resources::PodHash;

use crate::{
    shift::{Pods, Routes, State},
    target::Target,
    wait::WaitingOn,
};

pub struct Handoffs {
    pub routing: Link<Routing>,
    pub sizing: Link<Sizing>,
    /// Covers the traffic of every routing intent that may be in force.
    asked_bounds: RouteBounds,
    /// Each side in every report since the last that knew what proxies hold. A router's new term does not.
    last_held: BySide<SideBounds>,
    /// There has been such a report in our own term.
    was_held_known: bool,
    /// The least and the greatest size in any sizing intent that may be in force.
    asked_sizes: ByRevision<(u32, u32)>,
    /// The router has reported on the present topology.
    topology_checked: bool,
    /// Stable's and the canary's weight when the router last had nothing left to write.
    applied_weights: Option<BySide<u32>>,
    /// The spec has a router, or proxies may still follow one that it had.
    pub has_weighted_traffic: bool,
    /// The extra backends to add to the next routing intent.
    pub backends: Vec<Backend>,
    /// The latest intent's traffic and the router's report without extra backends, if they have any.
    folded_traffic: Option<Box<Traffic>>,
    folded_report: Option<Box<RoutingSeen>>,
}

impl Handoffs {
    pub fn new(epoch: u64) -> Self {
        Self {
            routing: Link::new(epoch, Routing::default()),
            sizing: Link::new(epoch, Sizing::default()),
            asked_bounds: RouteBounds::default(),
            last_held: BySide::default(),
            was_held_known: false,
            asked_sizes: ByRevision::new(),
            topology_checked: false,
            applied_weights: None,
            has_weighted_traffic: false,
            backends: Vec::new(),
            folded_traffic: None,
            folded_report: None,
        }
    }

    pub fn receive(&mut self, body: Body) {
        match body {
            Body::RoutingReport(report) => self.routing.receive(*report),
            Body::SizingReport(report) => self.sizing.receive(*report),
            _ => return,
        }
        self.folded_report = self.routing.seen().and_then(backends::fold);
        if let Some(seen) = self.routing.seen() {
            if !seen.drain_unknown {
                (self.last_held, self.was_held_known) = (BySide::default(), true);
            }
            self.last_held.stable.widen(&seen.held.stable);
            self.last_held.canary.widen(&seen.held.canary);
        }
        self.topology_checked |= self.routing.is_answered();
        if self.routing.is_answered() && self.routing.is_sealed() {
            self.asked_bounds = RouteBounds::default();
        }
        if let Some(seen) = self.sides_seen().filter(|_| self.routing.is_applied()) {
            self.applied_weights = Some(weights(seen));
        }
        if self.sizing.is_answered() && self.sizing.is_sealed() {
            self.asked_sizes.clear();
        }
        self.count_latest_intents();
    }

    pub fn ask(&mut self, mut routing: Routing, sizing: Sizing, seal: bool) {
        self.folded_traffic =
            routing.traffic.as_mut().and_then(|traffic| backends::attach(traffic, &self.backends));
        self.topology_checked &= routing.topology == self.routing.want().topology;
        self.routing.set(routing, seal);
        self.sizing.set(sizing, seal);
        self.count_latest_intents();
    }

    /// The latest intent's traffic, without its extra backends.
    pub fn asked_sides(&self) -> Option<&Traffic> {
        self.folded_traffic.as_deref().or(self.routing.want().traffic.as_ref())
    }

    fn sides_seen(&self) -> Option<&RoutingSeen> {
        self.folded_report.as_deref().or(self.routing.seen())
    }

    /// Restates the traffic that was asked for, where a new topology would give it another meaning.
    pub fn carry_over_to(&mut self, topology: &Option<Topology>) {
        let asked = self.routing.want();
        let Some(new) = topology else { return };
        let traffic = match (&asked.traffic, &asked.topology) {
            // With no topology, the router took the sides from its records, which `pingPong` may have swapped since.
            (Some(_), None) => None,
            // Our weight of 0 meant nothing, so the release goes on from the weights that the router finds.
            (Some(_), Some(old)) if new.has_router() && !old.has_router() => None,
            (_, old) if !old.as_ref().is_some_and(|old| new.swaps(old)) => return,
            // What the router has found so far has the sides the wrong way round.
            (None, _) => None,
            // Where the two Services swap roles, as under `pingPong`, each keeps its revision and its weight.
            (Some(traffic), _) => Some(Traffic {
                stable: traffic.canary.clone(),
                canary: traffic.stable.clone(),
                weight: if new.has_router() { 100 - traffic.weight } else { 0 },
                // They would follow the canary side to its new revision.
                routes: Some(Vec::new()),
                ..Traffic::default()
            }),
        };
        let seal = asked.traffic.is_some() || self.sizing.seals();
        self.applied_weights = self
            .applied_weights
            .filter(|_| traffic.is_some())
            .map(|it| BySide { stable: it.canary, canary: it.stable });
        let routing = Routing { topology: topology.clone(), traffic, ..asked.clone() };
        self.ask(routing, self.sizing.want().clone(), seal);
    }

    fn count_latest_intents(&mut self) {
        if let Some(bounds) = self.asked_sides().map(Traffic::bounds) {
            self.asked_bounds.widen(&bounds);
        }
        for (hash, set) in &self.sizing.want().sets {
            let size = if let Size::Pods(size) = set.size { size } else { 0 };
            self.asked_sizes
                .entry(hash.clone())
                .and_modify(|(least, most)| (*least, *most) = (size.min(*least), size.max(*most)))
                .or_insert((size, size));
        }
        let has_router = self.routing.want().topology.as_ref().is_some_and(Topology::has_router)
            || self.routing.seen().is_some_and(|seen| seen.has_dropped_routes);
        let is_draining = || self.held().is_none_or(|held| held.canary.weight > 0 || held.canary.routed);
        self.has_weighted_traffic = has_router || (self.has_weighted_traffic && is_draining());
    }

    /// The router's report, if it is about this topology.
    pub fn verdict_on(&self, topology: &Option<Topology>) -> Option<&RoutingSeen> {
        self.routing.seen().filter(|_| self.topology_checked && self.routing.want().topology == *topology)
    }

    /// What proxies may hold, now or once the intents under way have landed. `None`: anything.
    pub fn held(&self) -> Option<RouteBounds> {
        let mut held = self.sides_seen().filter(|_| self.knows_what_is_held())?.held.clone();
        held.widen(&self.asked_bounds);
        Some(held)
    }

    pub fn knows_what_is_held(&self) -> bool {
        let routing = &self.routing;
        routing.is_sealed()
            && routing.want().traffic.is_some()
            && routing.seen().is_some_and(|seen| !seen.drain_unknown)
    }

    /// All that `shift` plans from. `sets` is from the latest sizing report.
    pub fn state<'a>(
        &'a self,
        target: &'a Target<'a>,
        sets: &'a ByRevision<SetSeen>,
        now: Timestamp,
    ) -> State<'a> {
        let Self { routing, sizing, .. } = self;
        let routes = self.traffic().zip(self.sides_seen()).map(|(traffic, report)| Routes {
            traffic,
            asked: self.asked_sides(),
            report,
            held: self.held(),
            last_held: BySide {
                stable: &self.last_held.stable.hashes,
                canary: &self.last_held.canary.hashes,
            },
            was_held_known: self.was_held_known,
            weights: self.applied_weights.unwrap_or(weights(report)),
            is_sealed: routing.is_sealed(),
            is_of_topology: self.topology_checked,
            is_answered: routing.is_answered(),
            is_in_flight: routing.is_in_flight(now),
            stuck: if routing.is_answered() { report.stuck } else { Stuck::default() },
        });
        let unreported = sizing.want().sets.keys().filter(|hash| !sets.contains_key(*hash));
        State {
            target,
            routes,
            topology: routing.want().topology.as_ref(),
            has_weighted_traffic: self.has_weighted_traffic,
            selectors: &sizing.want().selectors,
            sets,
            pods: sets
                .keys()
                .chain(unreported)
                .map(|hash| (hash.clone(), self.pods(hash, sets.get(hash))))
                .collect(),
            is_stable_held: sizing.seen().is_some_and(|seen| seen.abort_hold.is_some()),
            is_sizing_sealed: sizing.is_sealed(),
            is_sizing_blocked: self.is_sizing_blocked(),
            is_sizing_silent: sizing.is_silent(now),
            may_inherit: sizing.seen().is_some_and(|seen| seen.may_inherit),
            may_have_unreported_sets: sizing.seals() && !sizing.is_applied(),
            now,
        }
    }

    pub fn is_sizing_blocked(&self) -> bool {
        self.sizing.is_answered() && self.sizing.blocked().is_some()
    }

    fn pods(&self, hash: &str, set: Option<&SetSeen>) -> Pods {
        let want = self.sizing.want().sets.get(hash);
        let asked = want.map(|set| set.size);
        let (size, retires_at) = match (asked, set.map_or(0, |set| set.size)) {
            (Some(Size::Pods(size)), reported) => match self.unplanned_size() {
                Some((grown, own)) if **grown == *hash => (size.max(*own), None),
                // Stable has taken the room that this revision was to grow into.
                Some(_) => (size.min(reported), None),
                None => (size, None),
            },
            // It retires with the pods that it has, and an earlier intent may have added some since the report.
            (Some(Size::RetireAt(at)), size) => {
                let unreported = self.asked_sizes.get(hash).filter(|_| !self.sizing.is_answered());
                (unreported.map_or(size, |(_, most)| size.max(*most)), Some(at))
            }
            (None, size) => (size, None),
        };
        // A report from before the retirement was asked for may be from before the pods were, too.
        let may_have_pods = size > 0 || (retires_at.is_some() && !self.sizing.is_answered());
        // An order to go sooner that could not be written leaves the deadline standing.
        let keeps_pods = self.is_sizing_blocked() && set.is_some_and(|set| set.size > 0);
        Pods {
            size,
            spare: self.sizing.want().spare_of(hash),
            is_pending: asked.is_some() && !self.sizing.is_applied(),
            staying: self.capacity(hash),
            deadline: set.and_then(|set| set.deadline).or(retires_at).filter(|_| may_have_pods || keeps_pods),
            has_void_deadline: matches!(asked, Some(Size::Pods(1..)))
                && want.is_some_and(|set| set.part != Part::Canary)
                && set.is_some_and(|set| set.deadline.is_some()),
            may_be_selected: self.may_select(hash),
            granted: 0,
        }
    }

    /// The size that `replicas` has given stable by itself, until an intent has been planned from it.
    fn unplanned_size(&self) -> Option<&(PodHash, u32)> {
        let own = self.sizing.seen()?.own_size.as_ref();
        own.filter(|(_, size)| self.sizing.want().known_own_size != Some(*size))
    }

    /// The pods of a revision that are available, and that no intent or deadline is about to remove.
    pub fn capacity(&self, hash: &str) -> u32 {
        let set = self.sizing.seen().and_then(|seen| seen.sets.get(hash));
        let set = set.filter(|set| self.sizing.is_sealed() && set.deadline.is_none());
        set.map_or(0, |set| set.available.min(self.least_size(hash)))
    }

    /// The least size that a revision has, or that an intent under way may give it.
    pub fn least_size(&self, hash: &str) -> u32 {
        let size = self.sizing.seen().and_then(|seen| seen.sets.get(hash)).map_or(0, |set| set.size);
        size.min(self.asked_sizes.get(hash).map_or(u32::MAX, |(least, _)| *least))
    }

    /// Whether a Service selects a revision now, or may once the intents under way have landed.
    fn may_select(&self, hash: &str) -> bool {
        let selects = |bounds: &RouteBounds| bounds.stable.selects(hash) || bounds.canary.selects(hash);
        let is_known = self.routing.is_sealed() && self.topology_checked;
        let has_sides = self.routing.want().topology.as_ref().is_none_or(|it| !it.is_empty());
        selects(&self.asked_bounds)
            || self.routing.seen().filter(|_| is_known).map_or(has_sides, |seen| selects(&seen.live))
    }

    /// The router's permission as last granted, by this leader or an earlier one.
    pub fn on_abort(&self) -> Option<OnAbort> {
        let (asked, stored) = (self.routing.want(), self.routing.seen().and_then(|seen| seen.on_abort));
        if asked.traffic.is_some() { asked.on_abort } else { stored }
    }

    /// The traffic to go on from: the latest intent's, less what the router has taken back for an abort. In a new term
    /// it is what the router found.
    pub fn traffic(&self) -> Option<Traffic> {
        let mut asked = self.asked_sides().cloned();
        if let Some((traffic, seen)) = asked.as_mut().zip(self.sides_seen().filter(|seen| seen.overrules)) {
            (traffic.weight, traffic.routes) =
                (traffic.weight.min(seen.live.asked_weight()), Some(Vec::new()));
            traffic.stable = seen.live.stable.only_hash().cloned().or(traffic.stable.take());
        }
        asked.or_else(|| {
            let live = &self.sides_seen().filter(|_| self.topology_checked)?.live;
            let found = Traffic {
                stable: live.stable.only_hash().cloned(),
                canary: live.canary.only_hash().cloned(),
                weight: live.asked_weight(),
                ..Traffic::default()
            };
            let has_no_sides = self.routing.want().topology.as_ref().is_some_and(Topology::is_empty);
            (*live != RouteBounds::default() || has_no_sides).then_some(found)
        })
    }

    /// The router's report, if no traffic has been asked for yet and the routing objects have different weights.
    pub fn disagreement(&self) -> Option<&RoutingSeen> {
        self.routing
            .seen()
            .filter(|seen| self.routing.want().traffic.is_none() && seen.lagging_weight.is_some())
    }

    pub fn silent_owner(&self, now: Timestamp) -> Option<Role> {
        let router = self.routing.is_silent(now).then_some(Role::Router);
        router.or(self.sizing.is_silent(now).then_some(Role::Replicas))
    }

    /// What keeps an owner from doing as asked.
    pub fn obstacle(&self, bus_connected: bool, now: Timestamp) -> Option<WaitingOn> {
        if let Some(owner) = self.silent_owner(now) {
            return Some(if bus_connected { WaitingOn::Silence(owner) } else { WaitingOn::Bus });
        }
        self.routing.blocked().or(self.sizing.blocked()).map(|cause| WaitingOn::Write(cause.to_owned()))
    }

    pub fn outranked_by(&self) -> Option<u64> {
        self.routing.outranked_by().max(self.sizing.outranked_by())
    }

    pub fn hurry(&mut self) {
        self.routing.hurry();
        self.sizing.hurry();
    }

    /// What is due to be sent, and when to call again.
    pub fn flush(
        &mut self,
        waiting: Option<&WaitingOn>,
        now: Timestamp,
        rng: &mut Rng,
    ) -> (Vec<Body>, Option<Timestamp>) {
        let probes = |owner| waiting.is_some_and(|cause| cause.depends_on(owner));
        let mut bodies = Vec::new();
        let resends = [
            self.routing.flush(probes(Role::Router), now, rng, &mut bodies),
            self.sizing.flush(probes(Role::Replicas), now, rng, &mut bodies),
        ];
        let silences =
            [self.routing.silent_from(), self.sizing.silent_from()].map(|at| at.filter(|at| *at > now));
        (bodies, earliest(resends.into_iter().chain(silences)))
    }
}

fn weights(report: &RoutingSeen) -> BySide<u32> {
    BySide { stable: report.live.stable.weight, canary: report.live.canary.weight }
}
