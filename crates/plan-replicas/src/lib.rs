//! The replicas service's planner: makes ReplicaSets equal a [`Sizing`] intent, and keeps their deadlines.
//!
//! - `sizes` resizes and retires; `newest` creates and annotates the present template's ReplicaSet.
//! - `stable` grows stable, and keeps its pods, for an abort or an autoscaler that the orchestrator has not answered.
//! - `ephemeral` keeps `canaryMetadata` and `stableMetadata` on templates and on live pods.
//! - `affinity` keeps the newest revision's pods away from stable's; `restart` evicts pods for `restartAt`, and
//!   `evicting` fences that.
//! - `upkeep` marks and prunes history; `workload` scales a referenced Deployment down, and back up.
//! - `adoption` adopts orphans and releases relabelled ReplicaSets; `restore` brings back a deleted stable.
//! - `copies` makes, repairs and deletes the copies of tracked configuration.
//! - `selection` counts the pods that each side selects.
//! - `experiment` keeps the ReplicaSets of an Experiment.

mod adoption;
mod affinity;
mod copies;
mod ephemeral;
mod evicting;
mod experiment;
mod newest;
mod owned;
mod restart;
mod restore;
mod selection;
mod sizes;
mod stable;
mod upkeep;
mod workload;

use std::cmp::Ordering;

use adoption::Adoption;
use jiff::Timestamp;
use owned::Owned;
use restart::Evictions;
use sizes::Resize;
use sluice_controller::{
    ExperimentPlan, Leftover, Outcome, Plan, Purpose, ReconcileInputs, Reconciler, Request, Store, earliest,
};
use sluice_protocol::{Part, Sizing, SizingSeen};
use sluice_resources::{Experiment, Id, Key, Kind, Object, Uid};

pub struct Replicas;

#[derive(Default)]
pub struct Memory {
    adoption: Adoption,
    evictions: Evictions,
    pruning: copies::Pruning,
    stable: stable::Memory,
}

impl Reconciler for Replicas {
    type Want = Sizing;
    type Memory = Memory;
    const WATCHES: &'static [Kind] = &[
        Kind::Rollout,
        Kind::ReplicaSet,
        Kind::Pod,
        Kind::Deployment,
        Kind::Experiment,
        Kind::ConfigMap,
        Kind::Secret,
    ];

    fn concerned(object: &Object, store: &Store) -> Vec<Key> {
        let meta = object.meta();
        match object {
            Object::Pod(_) => {
                let set =
                    meta.controller().and_then(|it| store.get(Kind::ReplicaSet, &meta.key.sibling(&it.name)));
                set.into_iter().flat_map(|set| Store::rollouts_over(set)).collect()
            }
            Object::ReplicaSet(set) if meta.controller().is_none() && set.hash().is_some() => {
                let neighbours = store.in_namespace(Kind::Rollout, &meta.key.namespace);
                neighbours.map(|rollout| rollout.meta().key.clone()).collect()
            }
            Object::ReplicaSet(set) => {
                Store::rollouts_over(object).chain(copies::rollouts_lending(set, store)).collect()
            }
            Object::Config(_) => store.rollouts_configured_by(object),
            Object::Experiment(_) => Vec::new(),
            _ => store.rollouts_borrowing(object).chain(Store::rollouts_over(object)).collect(),
        }
    }

    fn named(want: &Sizing, parent: &Key) -> Vec<Id> {
        let copies = want.newest.iter().flat_map(|newest| copies::of_newest(newest, parent));
        copies.map(|entry| entry.id(parent)).collect()
    }

    fn consulted(want: &Sizing, parent: &Key, store: &Store) -> Vec<Id> {
        copies::consulted(want, parent, store)
    }

    fn plan(&self, inputs: &ReconcileInputs<'_, Sizing>, memory: &mut Memory) -> Plan<SizingSeen> {
        let ReconcileInputs { rollout, want, store, retries, now } = *inputs;
        let (strays, sets): (Vec<_>, Vec<_>) = Owned::all(rollout, store)
            .into_iter()
            .partition(|owned| adoption::is_stray(owned, rollout, store));
        let inheritable = adoption::inheritable(rollout, store);
        let mut seen = SizingSeen { may_inherit: !inheritable.is_empty(), ..SizingSeen::default() };
        // Report orphans even before they are adopted, or the orchestrator would think that their revisions are
        // missing.
        let orphans = adoption::orphans(rollout, store);
        let known = orphans.iter().chain(sets.iter().rev());
        seen.sets.extend(known.map(|owned| (owned.hash.into(), owned.seen(inputs))));

        let counted: Vec<_> = sets.iter().chain(&orphans).chain(&inheritable).collect();
        seen.sized_for = upkeep::sized_for(rollout, &counted);
        let is_stable = |owned: &Owned<'_>| rollout.status.stable_rs.as_deref() == Some(owned.hash);
        let stable = sets.iter().find(|owned| is_stable(owned));
        let own = stable.and_then(|stable| memory.stable.plan(inputs, stable, &counted, seen.sized_for));
        if let Some((stable, own)) = stable.zip(own.as_ref()) {
            seen.abort_hold = own.hold;
            seen.own_size = own.is_own_size.then(|| (stable.hash.into(), stable.set.spec.replicas));
        }
        let mut resize = Resize::new(rollout, want, &counted, now);
        let (mut shrinks, mut grows, mut others, mut pods) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for owned in &sets {
            let mut after = owned.set.clone();
            let own = own.as_ref().filter(|_| is_stable(owned));
            let least = own.map_or_else(|| memory.evictions.least_size(inputs, owned), |own| own.least);
            let change = resize.apply(owned, &mut after, least);
            if !owned.set.metadata.is_hands_off() {
                stable::stamp(&mut after, rollout, own.and_then(|own| own.hold));
            }
            // While the spec is invalid, leave pod metadata and affinity as they are.
            if let Some((want, newest)) = want.and_then(|want| Some((want, want.newest.as_ref()?)))
                && rollout.problem.is_none()
            {
                let part = want.sets.get(owned.hash).map_or(Part::Old, |set| set.part);
                ephemeral::inject(&mut after, rollout, part);
                upkeep::mark_stable(&mut after, rollout, newest);
                if *newest.hash == *owned.hash {
                    newest::annotate(&mut after, rollout, newest.revision);
                    affinity::renew(&mut after, rollout, want);
                }
                pods.extend(ephemeral::next_pod(owned, store, retries, now));
            }
            if after == *owned.set {
                continue;
            }
            let queue = match after.spec.replicas.cmp(&owned.set.spec.replicas) {
                Ordering::Less => &mut shrinks,
                Ordering::Greater => &mut grows,
                Ordering::Equal => &mut others,
            };
            let (purpose, kube_event) = change.unwrap_or((Purpose::UpdateReplicaSet, None));
            queue.push(
                Request::update(purpose, owned.object, Object::ReplicaSet(after.into()))
                    .with_kube_events(kube_event),
            );
        }

        let mut writes = shrinks;
        if let Some(want) = want {
            let (repairs, lost) = copies::repair(rollout, want, &sets, store);
            writes.extend(repairs);
            seen.lost_copy = lost;
        }
        writes.extend(want.and_then(|want| restore::stable(rollout, want, store)));
        if let Some((want, newest)) = want.and_then(|want| Some((want, want.newest.as_ref()?))) {
            if !seen.sets.contains_key(&newest.hash) {
                match newest::create(rollout, want, newest, store) {
                    newest::Creation::Write(write) => {
                        match retries.last_failure(&write) {
                            Some(Outcome::Invalid(cause)) => {
                                seen.refused_template = Some((newest.fingerprint, cause.clone()));
                            }
                            Some(Outcome::Refused(cause)) => {
                                seen.refused_creation = Some((newest.hash.clone(), cause.clone()));
                            }
                            _ => {}
                        }
                        writes.push(write);
                    }
                    newest::Creation::NameTaken => seen.name_taken = Some(newest.hash.clone()),
                    newest::Creation::NotYet => resize.deferred = true,
                }
            }
            let orphans: Vec<_> =
                orphans.iter().map(|it| it.object).chain(copies::orphans(&sets, store)).collect();
            others.extend(memory.adoption.requests(rollout, &orphans));
            others.extend(strays.iter().map(|stray| adoption::release(stray, rollout)));
            others.extend(workload::scale_down(rollout, want, store));
            others.extend(workload::no_longer_referenced(rollout, store));
            others.extend(upkeep::prunings(rollout, want, &sets));
            others.extend(memory.pruning.requests(rollout, newest, store));
        }
        // Under a cap, grow only once sealed. An earlier scale-up that is still in flight would add pods that we have
        // not counted.
        let once_sealed =
            if want.is_some_and(|want| want.cap.is_some()) { std::mem::take(&mut grows) } else { Vec::new() };
        let restart = memory.evictions.plan(inputs, &sets, &mut seen);
        writes.extend(grows.into_iter().chain(others).chain(pods).chain(restart.writes));

        Plan {
            writes,
            once_sealed,
            objects: sets.iter().map(|owned| owned.object.clone()).chain(restart.unsealed).collect(),
            probes: Vec::new(),
            deferred: resize.deferred,
            impossible: None,
            seen,
            wake_at: earliest([resize.next_deadline, restart.wake_at, own.and_then(|own| own.wake_at)]),
        }
    }

    fn finished(memory: &mut Memory, request: &Request, outcome: &Outcome) {
        memory.adoption.finished(request, outcome);
        memory.evictions.finished(request, outcome);
        memory.pruning.finished(request, outcome);
    }

    fn leftovers(&self, parent: &Key, live: Option<&Uid>, store: &Store) -> Vec<Leftover> {
        workload::leftovers(parent, live, store)
    }

    fn plan_experiment(experiment: &Experiment, store: &Store, now: Timestamp) -> ExperimentPlan {
        experiment::plan(experiment, store, now)
    }
}
