//! The router's planner: makes Services, DestinationRules and VirtualServices equal a [`Routing`] intent,
//! and reports what proxies may still hold.
//!
//! - `claim` is the record, on each object, of what one Rollout owns there; `resolve` derives the claims
//!   that a topology asks for, and says what is wrong with it.
//! - `pointers` reads and writes hashes. `istio` reads and writes routes, and is all that knows their form.
//! - `drain` remembers what has been replaced, and `drift` who keeps undoing our writes.
//!
//! The orchestrator sends only intents that are safe in any mix with what came before, so the order of
//! writes carries no meaning here.

mod claim;
mod drain;
mod drift;
mod edit;
mod istio;
mod pointers;
mod resolve;

use std::{collections::BTreeSet, sync::Arc};

use claim::Claim;
use edit::{Edit, ManagedObject};
use jiff::SignedDuration;
use sluice_controller::{Leftover, Plan, Purpose, ReconcileInputs, Reconciler, Request, Store, earliest};
use sluice_protocol::{BySide, RouteBounds, Routing, RoutingSeen, Traffic};
use sluice_resources::{Detail, Id, Key, Kind, Object, Uid};

pub struct Routes {
    default_drain: SignedDuration,
}

impl Routes {
    pub fn new(default_drain: SignedDuration) -> Self {
        Self { default_drain }
    }
}

#[derive(Default)]
pub struct Memory {
    drains: drain::Drains,
    drift: drift::Drift,
}

impl Reconciler for Routes {
    type Want = Routing;
    type Memory = Memory;
    const WATCHES: &'static [Kind] =
        &[Kind::Rollout, Kind::Service, Kind::VirtualService, Kind::DestinationRule];
    const DETAIL: Detail = Detail::Routing;

    fn concerned(object: &Object, _: &Store) -> Vec<Key> {
        Store::rollouts_over(object).collect()
    }

    fn named(want: &Routing, parent: &Key) -> Vec<Id> {
        want.topology.iter().flat_map(|topology| resolve::named(topology, parent)).collect()
    }

    fn plan(&self, inputs: &ReconcileInputs<'_, Routing>, memory: &mut Memory) -> Plan<RoutingSeen> {
        let ReconcileInputs { rollout, want, store, now, .. } = *inputs;
        let (parent, uid) = (&rollout.metadata.key, &rollout.metadata.uid);

        // A topology with a fault is set aside whole, so a typo lets go of nothing and an abort still works.
        let asked = want.and_then(|want| want.topology.as_ref());
        let (topology, wanted, problem) = match asked.map(|it| resolve::claims(it, rollout, store)) {
            Some(Ok(wanted)) => (asked, wanted, None),
            Some(Err(problem)) => (None, Vec::new(), Some(problem)),
            None => (None, Vec::new(), None),
        };
        let mut managed_objects = ManagedObject::gather(wanted, parent, uid, store);
        // Even a topology with a fault says which side is which in the intent's traffic.
        if let Some(asked) = asked {
            managed_objects.iter_mut().for_each(|managed_object| {
                managed_object.recorded.reorient(&managed_object.object.meta().key, asked)
            });
        }

        let edit = Edit { uid, topology, traffic: want.and_then(|want| want.traffic.as_ref()) };
        let mut writes: Vec<Request> = managed_objects
            .iter()
            .filter(|_| want.is_some())
            .filter_map(|managed_object| edit.request(managed_object))
            .collect();
        let repairs = memory.drift.review(want, &mut writes, &managed_objects, now);

        let (mut live, mut routes) = (RouteBounds::default(), BTreeSet::new());
        let mut least_weight = 100;
        for managed_object in &managed_objects {
            let mut own = RouteBounds::default();
            managed_object.read(managed_object.object, &mut own, &mut routes);
            if own.stable.weight + own.canary.weight > 0 {
                least_weight = least_weight.min(own.canary.weight);
            }
            live.widen(&own);
        }
        // A namesake's hashes will go as soon as their object may be written, so nothing may go on from them.
        let is_previous_rollouts = |managed_object: &ManagedObject<'_>| {
            Claim::all_except(managed_object.object.meta(), Some(uid)).any(|(_, it)| it.rollout == *parent)
        };
        if managed_objects.iter().any(is_previous_rollouts) {
            (live.stable.unpinned, live.canary.unpinned) = (true, true);
        }
        let mut selectors = BySide::default();
        managed_objects.iter().for_each(|managed_object| {
            managed_object.read_selectors(asked.map(|it| &it.pod_labels), &mut selectors)
        });
        let drain = want.and_then(|want| want.drain).or(rollout.drain()).unwrap_or(self.default_drain);
        let stable_drain = want.and_then(|want| want.stable_drain).unwrap_or_default().max(drain);
        let has_past = rollout.status.stable_rs.is_some();
        let draining = memory.drains.observe(&live, has_past, drain, stable_drain, now);

        let is_settled = writes.is_empty() && !repairs.deferred;
        Plan {
            impossible: edit.unbuilt_route(&routes, &managed_objects).filter(|_| is_settled),
            writes,
            once_sealed: Vec::new(),
            objects: managed_objects.iter().map(|managed_object| Arc::clone(managed_object.object)).collect(),
            deferred: repairs.deferred,
            wake_at: earliest([draining.next_change, repairs.wake_at]),
            seen: RoutingSeen {
                lagging_weight: Some(least_weight).filter(|least| *least < live.canary.weight),
                live,
                held: draining.held,
                drain_unknown: draining.drain_unknown,
                routes,
                has_dropped_routes: topology.is_some()
                    && managed_objects.iter().any(ManagedObject::has_dropped_splits),
                problem,
                fight: repairs.fight,
                selectors,
            },
        }
    }

    fn leftovers(&self, parent: &Key, live: Option<&Uid>, store: &Store) -> Vec<Leftover> {
        let to_stable = Traffic { routes: Some(Vec::new()), stable_takes_all: true, ..Traffic::default() };
        let mut leftovers = Vec::new();
        for object in store.dependents(Kind::Rollout, parent) {
            for (uid, recorded) in
                Claim::all_except(object.meta(), live).filter(|(_, it)| it.rollout == *parent)
            {
                let edit = Edit { uid: &uid, topology: Some(&Default::default()), traffic: Some(&to_stable) };
                let managed_object = ManagedObject { object, wanted: Claim::new(parent), recorded };
                let write = edit.request(&managed_object).filter(|write| write.purpose == Purpose::Release);
                leftovers.extend(write.map(|write| Leftover { uid: uid.clone(), write }));
            }
        }
        leftovers
    }
}
