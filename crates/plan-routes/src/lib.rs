//! The router's planner: makes Services and the routers' objects equal a [`Routing`] intent, and reports what
//! proxies may still hold.
//!
//! - `claim` is the record, on each object, of what one Rollout owns there.
//! - `router` is the trait that each router implements, and `routers` lists them. Nothing else names a router.
//! - `managed_object` joins an object, its claims and its router, and plans the write to it.
//! - `abort` takes traffic off an aborted revision, with or without an intent. `writes` applies that to each object.
//! - `weighted` splits a list of weighted Services, which is all that several routers have.
//! - `experiment` keeps the Services of an Experiment, and says which backends are ours and when one may be added.
//! - `ports` chooses the port of such a backend.
//! - `hash_labels` reads and writes the label that points a side at one revision.
//! - `impossible` says why a wanted route or backend cannot be written.
//! - `verification` probes a load balancer until it meets an `expectation`.
//! - `drain` remembers replaced states, and `drift` notices when something keeps undoing our writes.
//!
//! The orchestrator sends only intents that are safe in any mix with earlier ones, so safety does not depend on
//! the order of the writes.

mod abort;
mod claim;
mod drain;
mod drift;
mod expectation;
mod experiment;
mod hash_labels;
mod impossible;
mod managed_object;
mod ports;
mod router;
mod routers;
mod verification;
mod weighted;
mod writes;

use std::{collections::BTreeSet, sync::Arc};

use abort::Abort;
use jiff::{SignedDuration, Timestamp};
use managed_object::ManagedObjects;
use router::Lookup;
use sluice_controller::{
    Answer, ExperimentPlan, Leftover, Outcome, Plan, ReconcileInputs, Reconciler, Request, Store, earliest,
};
use sluice_protocol::{BySide, OnAbort, RouteBounds, Routing, RoutingSeen, Topology};
use sluice_resources::{Detail, Experiment, Id, Key, Kind, Object, Rollout, RoutingKind, SpecError, Uid};

/// No bound is documented. AWS throttles a load balancer's controller, and the balancer lags behind its own API.
pub const LOAD_BALANCER_DRAIN: SignedDuration = SignedDuration::from_secs(120);

pub struct Routes {
    default_drain: SignedDuration,
    load_balancer_drain: SignedDuration,
    verifies: bool,
}

impl Routes {
    pub fn new(default_drain: SignedDuration) -> Self {
        Self { default_drain, load_balancer_drain: LOAD_BALANCER_DRAIN, verifies: false }
    }

    pub fn with_load_balancer_drain(self, load_balancer_drain: SignedDuration) -> Self {
        Self { load_balancer_drain, ..self }
    }

    /// Whether to verify load balancers. The driver must then answer [`Ask::Balancer`](sluice_controller::Ask).
    pub fn with_verification(self, verifies: bool) -> Self {
        Self { verifies, ..self }
    }

    fn drain(
        &self,
        inputs: &ReconcileInputs<'_, Routing>,
        objects: &ManagedObjects<'_>,
        (live, is_accepted): (&RouteBounds, bool),
        memory: &mut Memory,
    ) -> drain::Draining {
        let ReconcileInputs { rollout, want, now, .. } = *inputs;
        // A load balancer that the Rollout has just left still has to drain.
        memory.has_load_balancer = objects.iter().any(|object| object.is_load_balancer())
            || (memory.has_load_balancer && memory.drains.is_busy(live));
        let slowest = if memory.has_load_balancer { self.load_balancer_drain } else { SignedDuration::ZERO };
        let drain = want.and_then(|want| want.drain).or(rollout.drain());
        let drain = drain.unwrap_or(self.default_drain.max(slowest));
        let stable_drain = want.and_then(|want| want.stable_drain).unwrap_or_default().max(drain);
        if let Some(topology) = want.and_then(|want| want.topology.as_ref()) {
            if memory.stable_service.is_some() && memory.stable_service == topology.canary_service {
                memory.drains.swap_sides();
            }
            memory.stable_service.clone_from(&topology.stable_service);
        }
        let has_past = rollout.status.stable_rs.is_some();
        memory.drains.observe(&drain::Observation { live, is_accepted, has_past, drain, stable_drain }, now)
    }
}

#[derive(Default)]
pub struct Memory {
    drains: drain::Drains,
    /// The objects whose acceptance the drains have waited for.
    awaited: Vec<Uid>,
    has_load_balancer: bool,
    /// The Service that was the stable side's when the drains were last observed.
    stable_service: Option<String>,
    /// An object was hands-off when its weight was due, and has yet to get it.
    is_weight_late: bool,
    idle_sides: writes::IdleSides,
    drift: drift::Drift,
    new_backends: experiment::NewBackends,
    stable: abort::StableRead,
    verifications: verification::Verifications,
}

/// Rollouts, Experiments, Services and the kinds of every router.
const WATCHED: [Kind; 3 + RoutingKind::ALL.len()] = {
    let mut kinds = [Kind::Service; 3 + RoutingKind::ALL.len()];
    (kinds[0], kinds[1]) = (Kind::Rollout, Kind::Experiment);
    let mut at = 3;
    while at < kinds.len() {
        kinds[at] = Kind::Routing(RoutingKind::ALL[at - 3]);
        at += 1;
    }
    kinds
};

impl Reconciler for Routes {
    type Want = Routing;
    type Memory = Memory;
    const WATCHES: &'static [Kind] = &WATCHED;
    const DETAIL: Detail = Detail::Routing;

    fn concerned(object: &Object, _: &Store) -> Vec<Key> {
        Store::rollouts_over(object).collect()
    }

    fn named(want: &Routing, parent: &Key) -> Vec<Id> {
        let Some(topology) = &want.topology else { return Vec::new() };
        routers::ALL.iter().flat_map(|router| router.named(topology, parent)).collect()
    }

    fn consulted(want: &Routing, parent: &Key, store: &Store) -> Vec<Id> {
        let has_backends = want.traffic.as_ref().is_some_and(|traffic| !traffic.extra.is_empty());
        let Some(topology) = want.topology.as_ref().filter(|_| has_backends) else { return Vec::new() };
        routers::ALL
            .iter()
            .filter_map(|router| router.service_of_both_sides(topology, parent, store))
            .collect()
    }

    fn plan(&self, inputs: &ReconcileInputs<'_, Routing>, memory: &mut Memory) -> Plan<RoutingSeen> {
        let ReconcileInputs { rollout, want, store, now, .. } = *inputs;
        let (parent, uid) = (&rollout.metadata.key, &rollout.metadata.uid);
        let asked = want.and_then(|want| want.topology.as_ref());
        let (objects, problem) = gather(asked, rollout, store);

        let topology = asked.filter(|_| problem.is_none());
        let (mut live, mut routes) = (RouteBounds::default(), BTreeSet::new());
        let (mut least_weight, mut widest_share, mut readings) = (100, None, Vec::new());
        for object in &objects {
            let (mut own, mut own_routes) = (RouteBounds::default(), BTreeSet::new());
            object.read(object.current(), &mut own, &mut own_routes);
            let share: u32 = own.backends().map(|backend| backend.weight).sum();
            if share > 0 {
                widest_share = widest_share.max(Some(share));
                least_weight = least_weight.min(own.asked_weight());
            }
            live.widen(&own);
            routes.extend(own_routes.iter().cloned());
            readings.push((object, own, own_routes));
        }
        // A deleted Rollout of the same name left these selectors, and they will be removed. Report them as unset.
        if objects.iter().any(|object| object.has_claim_of_previous(parent, uid)) {
            (live.stable.unpinned, live.canary.unpinned) = (true, true);
        }
        let mut selectors = BySide::default();
        for object in &objects {
            object.read_selectors(asked.map(|it| &it.pod_labels), &mut selectors);
        }

        // A route that the spec has dropped may have lost its gateway, and must not hold up the release.
        let mut awaited = objects.iter().filter(|object| topology.is_none() || object.is_named());
        let verified = awaited.clone().filter(|_| self.verifies);
        let expected = verified.filter_map(|object| object.expectation(rollout, store)).collect();
        let verifying = memory.verifications.follow(expected, verification::is_at_rest(rollout, &live), now);
        // If the spec names such a route again, its gateway may still follow routing that we have replaced.
        let uids: Vec<_> = awaited.clone().map(|object| object.current().meta().uid.clone()).collect();
        let known = std::mem::replace(&mut memory.awaited, uids);
        if awaited.clone().any(|it| !known.contains(&it.current().meta().uid) && it.unaccepted().is_some()) {
            memory.drains.restart();
        }
        let unaccepted = awaited.find_map(|object| object.unaccepted()).or(verifying.unverified);
        let mut draining = self.drain(inputs, &objects, (&live, unaccepted.is_none()), memory);
        // An object that we may not read could send traffic anywhere.
        draining.drain_unknown |= problem.is_some()
            && want.is_some_and(|want| Self::named(want, parent).iter().any(|id| store.is_forbidden(id.0)));

        let early = memory.new_backends.hold_back(inputs, &live, draining.length, memory.has_load_balancer);
        let traffic =
            early.as_ref().map(|(traffic, _)| traffic).or(want.and_then(|want| want.traffic.as_ref()));
        let stored = objects.iter().filter_map(|object| object.on_abort()).reduce(OnAbort::merge);
        let permission = abort::permission(want, stored);
        let held = Some(&draining.held).filter(|_| !draining.drain_unknown);
        let known = abort::Routes { live: &live, held, stable_selector: &selectors.stable };
        let abort = permission.and_then(|it| Abort::of(inputs, it, &known, &mut memory.stable));
        let (has_intent, abort) = (want.is_some(), abort.as_ref());
        let lags_by_hand = traffic.is_some_and(|traffic| {
            readings.iter().any(|(object, own, _)| writes::lags_by_hand(object.current(), own, traffic))
        });
        let is_late = lags_by_hand || memory.is_weight_late;
        let must_not_gain = writes::draining_onto_one_revision(&live, held).map(|it| *it && is_late);
        let mut writer = writes::Writer {
            rollout,
            store,
            has_intent,
            topology,
            asked: traffic,
            permission,
            abort,
            overrules: false,
            must_not_gain,
            has_kept_weight: false,
            must_stay: memory.idle_sides.follow(traffic, &draining.held),
            has_kept_selector: false,
        };
        let planned: Vec<_> = readings
            .iter()
            .filter_map(|(object, own, routes)| Some((writer.request(&***object, own, routes)?, own)))
            .collect();
        let stuck = writes::stuck(&planned, inputs.retries);
        let mut writes: Vec<_> = planned.into_iter().map(|(write, _)| write).collect();
        // An abort may keep the late weight off an object too, and let it through with the next intent.
        let is_put_off = writer.overrules && (must_not_gain.stable || must_not_gain.canary);
        memory.is_weight_late = lags_by_hand || writer.has_kept_weight || is_put_off;
        let departs_from_intent =
            writer.overrules || writer.has_kept_weight || writer.has_kept_selector || early.is_some();
        // What an abort writes is no repair of drift.
        let repairs = memory.drift.review(want.filter(|_| !departs_from_intent), &mut writes, &objects, now);
        let waiting_abort =
            abort.filter(|it| it.depends_on_pods(traffic, &live) && rollout.spec.replicas != Some(0));
        writes.splice(..0, waiting_abort.and_then(Abort::read));

        let deferred = repairs.deferred || departs_from_intent;
        let is_settled = writes.is_empty() && !deferred;
        let deferred = deferred || unaccepted.is_some();
        let impossible = topology.zip(traffic).filter(|_| is_settled).and_then(|(topology, traffic)| {
            impossible::route(topology, traffic, &routes, &objects)
                .or_else(|| impossible::backend(topology, traffic, &live))
        });
        // While a repair waits, an object that has lost its record gets no seal. Nothing would remove that stamp.
        let is_ours = |object: &&Arc<Object>| {
            !repairs.deferred
                || claim::exists(object.meta(), uid)
                || writes.iter().any(|it| it.before() == Some(*object))
        };
        let existing = objects.iter().filter(|object| object.exists());
        let stamped = existing.map(|object| object.current()).filter(is_ours).cloned().collect();
        Plan {
            impossible,
            writes,
            once_sealed: Vec::new(),
            objects: stamped,
            probes: verifying.probes,
            deferred,
            wake_at: earliest([
                draining.next_change,
                repairs.wake_at,
                verifying.wake_at,
                early.as_ref().map(|(_, until)| *until),
                waiting_abort.and_then(|it| it.read_expires),
            ]),
            seen: RoutingSeen {
                lagging_weight: Some(least_weight).filter(|least| *least < live.canary.weight),
                foreign_weight: widest_share.map_or(0, |share| 100_u32.saturating_sub(share)),
                live,
                held: draining.held,
                drain_unknown: draining.drain_unknown,
                routes,
                has_dropped_routes: topology.is_some() && objects.iter().any(|it| it.has_dropped_splits()),
                problem,
                fight: repairs.conflict,
                unaccepted,
                load_balancers: verifying.statuses,
                selectors,
                on_abort: stored,
                overrules: writer.overrules,
                stuck,
            },
        }
    }

    fn finished(memory: &mut Memory, request: &Request, outcome: &Outcome) {
        memory.stable.finished(request, outcome);
    }

    fn probed(memory: &mut Memory, name: &str, answer: Result<Answer, String>) {
        memory.verifications.probed(name, answer);
    }

    fn plan_experiment(experiment: &Experiment, store: &Store, now: Timestamp) -> ExperimentPlan {
        experiment::plan(experiment, store, now)
    }

    fn leftovers(&self, parent: &Key, live: Option<&Uid>, store: &Store) -> Vec<Leftover> {
        let objects = store.dependents(Kind::Rollout, parent);
        objects
            .flat_map(|object| {
                routers::ALL.iter().flat_map(move |it| it.leftovers(object, parent, live, store))
            })
            .collect()
    }
}

/// The objects that the topology names or that carry the Rollout's record, and what is wrong with the topology.
///
/// A topology with a problem is ignored as a whole. That way a typo releases no object, and an abort still works.
fn gather<'a>(
    topology: Option<&Topology>,
    rollout: &Rollout,
    store: &'a Store,
) -> (ManagedObjects<'a>, Option<String>) {
    let (parent, uid) = (&rollout.metadata.key, &rollout.metadata.uid);
    let lookup = topology.map(|topology| Lookup { topology, rollout, store });
    let named: Result<Vec<_>, SpecError> = lookup
        .iter()
        .flat_map(|lookup| routers::ALL.iter().map(move |router| router.claimed(lookup)))
        .collect();
    let (mut objects, problem): (ManagedObjects<'a>, _) = match named {
        Ok(named) => (named.into_iter().flatten().collect(), None),
        Err(problem) => (Vec::new(), Some(problem.to_string())),
    };
    for object in store.dependents(Kind::Rollout, parent) {
        if !objects.iter().any(|known| Arc::ptr_eq(known.current(), object)) {
            objects.extend(routers::ALL.iter().find_map(|router| router.recorded(object, parent, uid)));
        }
    }
    // Even a topology with a problem says which Service is stable and which is the canary in the intent's traffic.
    if let Some(topology) = topology {
        objects.iter_mut().for_each(|object| object.follow_swap(topology));
    }
    let backends = experiment::known_backends(rollout, store);
    objects.iter_mut().for_each(|object| object.adopt_backends(&backends));
    // Weights are written first, because an abort needs nothing else.
    objects.sort_by_key(|object| !object.current().kind().has_weights());
    (objects, problem)
}
