//! The orchestrator's planner. For each Rollout, a pass (`release`) goes:
//!
//! 1. `reading` validates the spec, and `attempt` reacts to the user: a new revision, abort, retry, full promotion.
//!    `first_stable` picks stable for a Rollout that has none.
//! 2. The `strategy`, `canary` or `blue_green`, turns the progress so far into a `target`.
//! 3. `shift` finds the next sizes and traffic that are safe, given the owners' reports in `handoffs`,
//!    and says what it is waiting for (`wait`). `restart` adds what `restartAt` needs. `regrowth` says when an
//!    abort stops waiting for stable's pods.
//! 4. `analysis` gives the verdicts of the open gates, and `steps` or `blue_green` advances once the target is reached.
//!    `outage` stops their clocks while the new revision has no pod.
//! 5. `status` describes the result.
//! 6. `journal` announces what is stored, as public events and as spans of the release's `trace`.

mod analysis;
mod attempt;
mod blue_green;
mod canary;
mod first_stable;
mod handoffs;
mod inheritance;
mod journal;
mod outage;
mod proportion;
mod reading;
mod regrowth;
mod release;
mod restart;
mod shift;
mod status;
mod steps;
mod strategy;
mod summary;
mod target;
mod trace;
mod wait;
mod warnings;
mod workload;

use std::collections::HashMap;

use fastrand::Rng;
use jiff::Timestamp;
use journal::Journals;
use release::Release;
use sluice_controller::{Controller, KubeEvent, Outcome, Pass, Request, Store, Summary, Term, Verb};
use sluice_protocol::{Message, events::Event};
use sluice_resources::{Key, Kind, Object, keys};

pub struct Orchestrator {
    term: Term,
    rng: Rng,
    bus_connected: bool,
    /// Boxed, as a map's table is often half empty.
    releases: HashMap<Key, Box<Release>>,
    journals: Option<Journals>,
}

impl Orchestrator {
    pub fn new(term: Term) -> Self {
        Self {
            rng: Rng::with_seed(term.epoch),
            term,
            bus_connected: true,
            releases: HashMap::new(),
            journals: None,
        }
    }

    /// Also keeps a journal on each Rollout, and so yields public events and traces. The driver must answer
    /// [`Pass::publish`].
    pub fn announcing(self, cluster: &str) -> Self {
        self.announcing_with_id(cluster, None)
    }

    /// `cluster_id` tells the cluster from others of the same name.
    pub fn announcing_with_id(self, cluster: &str, cluster_id: Option<String>) -> Self {
        Self { journals: Some(Journals::new(cluster, cluster_id, &self.term)), ..self }
    }

    fn plan(&mut self, key: &Key, store: &Store, now: Timestamp) -> Pass {
        let object = store.get(Kind::Rollout, key).filter(|object| {
            let meta = object.meta();
            meta.deletion_timestamp.is_none() && meta.instance() == self.term.instance.as_deref()
        });
        let (Some(object), Some(rollout)) = (object, store.rollout(key)) else {
            let is_deleted = store.rollout(key).is_none_or(|it| it.metadata.deletion_timestamp.is_some());
            let deleted = self.releases.remove(key).filter(|_| is_deleted).map(|_| {
                KubeEvent::normal(
                    "RolloutDeleted",
                    format!("Rollout {}/{} is deleted.", key.name, key.namespace),
                )
            });
            return Pass { kube_events: Vec::from_iter(deleted), ..Pass::default() };
        };
        if self.releases.get(key).is_some_and(|release| release.parent.uid != rollout.metadata.uid) {
            self.releases.remove(key);
        }
        let mut greeting = None;
        let release = self.releases.entry(key.clone()).or_insert_with(|| {
            let added = || {
                KubeEvent::normal(
                    "RolloutAddedToInformer",
                    format!("Rollout resource added to informer: {key}"),
                )
            };
            greeting = rollout.status.phase.is_none().then(added);
            Box::new(Release::new(rollout, self.term.epoch))
        });
        let input = release::Input { object, rollout, store, bus_connected: self.bus_connected, now };
        let mut pass = release.pass(&input, &mut self.rng);
        pass.kube_events.extend(greeting);
        pass
    }
}

impl Controller for Orchestrator {
    fn watches() -> &'static [Kind] {
        // The three workloads as targets of `workloadRef`, and ReplicaSets also for events and metrics. What
        // pods there are, `replicas` reports.
        &[
            Kind::Rollout,
            Kind::Deployment,
            Kind::ReplicaSet,
            Kind::PodTemplate,
            Kind::AnalysisRun,
            Kind::AnalysisTemplate,
            Kind::ClusterAnalysisTemplate,
        ]
    }

    fn concerned(&self, object: &Object, store: &Store) -> Vec<Key> {
        match object {
            Object::Rollout(rollout) => vec![rollout.metadata.key.clone()],
            Object::ReplicaSet(set) if set.workload_template.is_none() => Vec::new(),
            Object::AnalysisRun(_) => Store::rollouts_over(object).collect(),
            Object::AnalysisTemplate(_) | Object::ClusterAnalysisTemplate(_) => {
                analysis::rollouts_concerned(object, store)
            }
            _ => store.rollouts_borrowing(object).collect(),
        }
    }

    fn receive(&mut self, message: Message) {
        let release = self.releases.get_mut(&message.parent.key);
        if let Some(release) = release.filter(|release| release.parent == message.parent) {
            release.handoffs.receive(message.body);
            self.journals.iter_mut().for_each(|journals| journals.report_arrived(&message.parent.key));
        }
    }

    fn bus_changed(&mut self, connected: bool) -> Vec<Key> {
        self.bus_connected = connected;
        self.releases.values_mut().for_each(|release| release.handoffs.hurry());
        self.releases.keys().cloned().chain(self.journals.iter_mut().flat_map(Journals::hurry)).collect()
    }

    fn pass(&mut self, key: &Key, store: &Store, now: Timestamp) -> Pass {
        let mut pass = self.plan(key, store, now);
        if let Some(journals) = &mut self.journals {
            let handoffs = self.releases.get(key).map(|release| &release.handoffs);
            journals.join(
                &mut pass,
                key,
                store,
                handoffs.map(|it| (it.routing.seen(), it.sizing.seen())),
                now,
            );
        }
        if let Some(Verb::CreateRun(draft)) = pass.request.as_mut().map(|request| &mut request.verb) {
            draft.run.metadata.annotate(keys::TRACEPARENT, pass.trace.clone());
        }
        pass
    }

    fn finished(&mut self, key: &Key, request: &Request, outcome: &Outcome, now: Timestamp) {
        // The journal backs off by itself, so that its failures hold back no status write.
        let was_journals = self.journals.as_mut().is_some_and(|it| it.finished(key, request, outcome, now));
        if let Some(release) = self.releases.get_mut(key).filter(|_| !was_journals)
            && !release.gates.finished(request, outcome, now, &mut self.rng)
        {
            release.retries.record(request, outcome, now, &mut self.rng);
        }
    }

    fn published(&mut self, key: &Key, taken: &[Event], now: Timestamp) {
        self.journals.iter_mut().for_each(|journals| journals.published(key, taken, now));
    }

    fn recall(&mut self, last_events: Vec<Event>, store: &Store) -> Vec<Key> {
        self.journals.as_mut().map_or_else(Vec::new, |journals| journals.recall(last_events, store))
    }

    fn summary(&self, key: &Key, store: &Store) -> Option<Summary> {
        let unpublished = self.journals.as_ref().map_or(0, |journals| journals.unpublished(key));
        Some(summary::of(store.rollout(key)?, &self.releases.get(key)?.handoffs, store, unpublished))
    }
}
