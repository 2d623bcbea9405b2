//! Drives the analysis controller for all of the simulated Rollout's runs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sluice_controller::{Answer, Controller, Outcome, Pass, Request, Store, Term, earliest};
use sluice_plan_analysis::AnalysisController;
use sluice_protocol::Message;
use sluice_resources::{Detail, Id, Key, Kind, Object};

use crate::manifests;

/// Runs the analysis controller for each AnalysisRun in turn. A simulated process has only one parent, but that
/// controller has one per run.
pub struct EveryRun {
    analyst: AnalysisController,
    /// The runs for which the controller may hold state.
    pub runs: BTreeSet<Id>,
    requester: Id,
    probers: BTreeMap<u64, Id>,
}

impl EveryRun {
    pub fn new(term: Term) -> Self {
        Self {
            analyst: AnalysisController::new(term),
            runs: BTreeSet::new(),
            requester: (Kind::AnalysisRun, Key::default()),
            probers: BTreeMap::new(),
        }
    }
}

impl Controller for EveryRun {
    fn watches() -> &'static [Kind] {
        AnalysisController::watches()
    }

    fn detail() -> Detail {
        AnalysisController::detail()
    }

    fn concerned(&self, _: &Object, _: &Store) -> Vec<Id> {
        vec![(Kind::Rollout, manifests::key(manifests::NAME))]
    }

    fn receive(&mut self, _: Message) {}

    fn bus_changed(&mut self, _: bool) -> Vec<Id> {
        Vec::new()
    }

    fn pass(&mut self, (_, parent): &Id, store: &Store, now: Timestamp) -> Pass {
        let mut all = Pass::default();
        let runs = store.in_namespace(Kind::AnalysisRun, &parent.namespace);
        self.runs.extend(runs.map(|run| (Kind::AnalysisRun, run.meta().key.clone())));
        for key in self.runs.clone() {
            let pass = self.analyst.pass(&key, store, now);
            self.runs.retain(|known| *known != key || store.run(&key.1).is_some());
            self.probers.extend(pass.probes.iter().map(|probe| (probe.id, key.clone())));
            all.probes.extend(pass.probes);
            all.wake_at = earliest([all.wake_at, pass.wake_at]);
            // The request's response triggers another pass, which handles the remaining runs.
            if pass.request.is_some() {
                (all.request, self.requester) = (pass.request, key);
                break;
            }
        }
        all
    }

    fn finished(&mut self, _: &Id, request: &Request, outcome: &Outcome, now: Timestamp) {
        self.analyst.finished(&self.requester, request, outcome, now);
    }

    fn probed(&mut self, _: &Id, id: u64, answer: Result<Answer, String>) {
        if let Some(run) = self.probers.remove(&id) {
            self.analyst.probed(&run, id, answer);
        }
    }
}
