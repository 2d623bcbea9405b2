//! The measurements in progress for one run.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use jiff::Timestamp;
use sluice_controller::{Answer, Outcome, Pass, Purpose, Request, Verb};
use sluice_resources::{AnalysisRun, AnalysisRunSpec, MetricPlan, Object, RunStatus, SpecError};

use crate::{assess, record, run_pass::RunPass, task::Task};

pub struct RunState {
    spec: Arc<AnalysisRunSpec>,
    plans: Result<Vec<MetricPlan>, SpecError>,
    /// By the metric's index in the spec. A task stays until status has counted its measurement.
    tasks: BTreeMap<usize, Task>,
}

impl RunState {
    pub fn new(run: &AnalysisRun) -> Self {
        Self { spec: run.spec.clone(), plans: run.spec.plan(), tasks: BTreeMap::new() }
    }

    /// Whether the run is unfinished, and its spec still asks for the same measurements.
    pub fn fits(&self, run: &AnalysisRun) -> bool {
        let (old, new) = (&self.spec, &run.spec);
        !run.status.phase.is_final()
            && (&old.metrics, &old.args, &old.dry_run, &old.measurement_retention)
                == (&new.metrics, &new.args, &new.dry_run, &new.measurement_retention)
    }

    pub fn clear(self, pass: &mut Pass) {
        pass.dropped_probes.extend(self.tasks.values().filter_map(Task::probe));
    }

    /// Returns the requests that are wanted, the most urgent first.
    pub fn work(&mut self, object: &Arc<Object>, run_pass: &mut RunPass) -> Vec<Request> {
        let (run, now) = (run_pass.run, run_pass.now);
        let plans = match &self.plans {
            Ok(plans) => plans,
            Err(cause) => return vec![write(object, run, assess::invalid(&run.status, cause, now))],
        };

        let mut findings = Vec::new();
        for (index, plan) in plans.iter().enumerate() {
            let result = run.status.result(&plan.spec.name);
            let current = result.filter(|it| !it.phase.is_final()).map(assess::ordinal);
            let is_done =
                |task: &Task| Some(task.ordinal) != current || result.is_some_and(|it| task.is_stored_in(it));
            if self.tasks.get(&index).is_some_and(is_done) {
                run_pass.pass.dropped_probes.extend(self.tasks.remove(&index).and_then(|task| task.probe()));
            }
            if let Some(task) = result.and_then(|result| Task::resume(plan, result, run_pass)) {
                self.tasks.entry(index).or_insert(task);
            }
            findings.push(self.tasks.get_mut(&index).and_then(|task| task.finding(plan, run_pass)));
        }
        let status = assess::next_status(run, plans, findings, now);

        let mut requests = Vec::new();
        for (index, plan) in plans.iter().enumerate().filter(|_| !status.phase.is_final()) {
            // Start measurements only from the stored status, because the write of the new one may still fail.
            let Some(stored) = run.status.result(&plan.spec.name) else { continue };
            if status.result(&stored.name).is_some_and(|result| result.phase.is_final()) {
                continue;
            }
            if let Entry::Vacant(slot) = self.tasks.entry(index) {
                let due = assess::due(plan, stored, run, now);
                if due.is_some_and(|due| run_pass.is_due(due)) {
                    slot.insert(Task::new(assess::ordinal(stored), now));
                }
            }
            if let Some(task) = self.tasks.get_mut(&index) {
                requests.extend(task.advance(&run.spec.metrics[index], plan, run_pass));
            }
        }
        (status != run.status).then(|| write(object, run, status)).into_iter().chain(requests).collect()
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome, now: Timestamp) {
        self.tasks.values_mut().for_each(|task| task.finished(request, outcome, now));
    }

    pub fn probed(&mut self, id: u64, answer: Result<Answer, String>) {
        if let Some(task) = self.tasks.values_mut().find(|task| task.probe() == Some(id)) {
            task.answer(answer);
        }
    }
}

fn write(object: &Arc<Object>, run: &AnalysisRun, status: RunStatus) -> Request {
    let kube_events = record::kube_events(&run.status, &status);
    let after = AnalysisRun { metadata: run.metadata.clone(), spec: run.spec.clone(), status };
    let verb =
        Verb::UpdateStatus { before: object.clone(), after: Box::new(Object::AnalysisRun(Box::new(after))) };
    Request::new(Purpose::WriteStatus, verb).with_kube_events(kube_events)
}
