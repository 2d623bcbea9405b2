//! Drives an [`AnalysisController`] over one run, against a cluster that carries out every request.

use std::{mem, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_controller::{
    Answer, Controller, Observation, Outcome, Probe, Reading, Request, Store, Term, Verb,
};
use sluice_plan_analysis::AnalysisController;
use sluice_resources::{AnalysisPhase, Key, Kind, MetricResult, Object, RunStatus, Serving, keys};

pub const UID: &str = "00000000-0000-0000-0000-000000000007";
pub const WEB: &str = "provider: {web: {url: 'http://app.test'}}";

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub struct Bench {
    analyst: AnalysisController,
    pub store: Store,
    version: u64,
    now: Timestamp,
    wake_at: Option<Timestamp>,
    /// Those that are neither answered nor dropped.
    pub probes: Vec<Probe>,
    pub events: Vec<&'static str>,
    pub observations: Vec<Observation>,
    /// The manifests of all Jobs ever created.
    pub created: Vec<Value>,
    /// Met by the next requests in turn, before all go well again.
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
pub enum Fault {
    None,
    /// The request is not carried out.
    Fails(Outcome),
    /// It is, but the answer is lost.
    Unanswered,
    CrashBefore,
    CrashAfter,
}

pub fn number(value: f64) -> Result<Answer, String> {
    Ok(Answer::Reading(Reading::Scalar(value), Vec::new()))
}

fn analyst() -> AnalysisController {
    AnalysisController::new(Term { epoch: 1, instance: None })
}

fn key(name: &str) -> Key {
    Key::new("shop", name)
}

impl Bench {
    pub fn new(spec: &str) -> Self {
        Self::with_faults(spec, Vec::new())
    }

    pub fn with_faults(spec: &str, faults: Vec<Fault>) -> Self {
        let mut bench = Self {
            analyst: analyst(),
            store: Store::default(),
            version: 0,
            now: START,
            wake_at: None,
            probes: Vec::new(),
            events: Vec::new(),
            observations: Vec::new(),
            created: Vec::new(),
            faults,
        };
        let spec: Value = serde_saphyr::from_str(spec).expect("the spec should be YAML");
        let metadata = json!({"namespace": "shop", "name": "run", "uid": UID});
        bench.put(Kind::AnalysisRun, json!({"metadata": metadata, "spec": spec}));
        bench.settle();
        bench
    }

    pub fn status(&self) -> &RunStatus {
        &self.store.run(&key("run")).expect("the run should exist").status
    }

    pub fn ending(&self) -> (AnalysisPhase, &str) {
        (self.status().phase, &self.status().message)
    }

    pub fn result(&self) -> &MetricResult {
        &self.status().metric_results[0]
    }

    /// Less the run's UID.
    pub fn jobs(&self) -> Vec<String> {
        let jobs = self.store.in_namespace(Kind::Job, "shop");
        jobs.map(|job| job.meta().key.name.replace(&format!("{UID}."), "")).collect()
    }

    pub fn seconds(&self) -> i64 {
        self.now.duration_since(START).as_secs()
    }

    pub fn is_at_rest(&self) -> bool {
        self.wake_at.is_none() && self.probes.is_empty()
    }

    /// Answers the oldest probe, after waiting for one if need be.
    pub fn answer(&mut self, answer: Result<Answer, String>) -> Probe {
        while self.probes.is_empty() {
            self.wait();
        }
        let probe = self.probes.remove(0);
        self.analyst.probed(&(Kind::AnalysisRun, key("run")), probe.id, answer);
        self.settle();
        probe
    }

    /// Until the timer fires.
    pub fn wait(&mut self) {
        self.now =
            self.wake_at.expect("a timer should be set").max(self.now + SignedDuration::from_millis(1));
        self.settle();
    }

    pub fn edit_run(&mut self, edit: impl FnOnce(&mut Value)) {
        self.edit(Kind::AnalysisRun, "run", edit);
    }

    /// Makes it a background run. Its revision serves from now on, or not yet.
    pub fn set_serving(&mut self, serves: bool) {
        let serving = if serves { Serving::Since(self.now) } else { Serving::NotYet };
        self.edit_run(|run| {
            run["metadata"]["labels"] = json!({keys::RUN_TYPE: "Background"});
            run["metadata"]["annotations"] = json!({keys::SERVING_SINCE: serving.to_string()});
        });
    }

    pub fn terminate(&mut self) {
        self.edit_run(|run| run["spec"]["terminate"] = true.into());
    }

    pub fn end_job(&mut self, name: &str, condition: &str) {
        let condition = json!({"type": condition, "status": "True", "reason": "Why", "message": "in words"});
        self.edit(Kind::Job, &format!("{UID}.{name}"), |job| {
            job["status"]["conditions"] = json!([condition])
        });
    }

    pub fn delete_job(&mut self, name: &str) {
        self.store.forget(Kind::Job, &key(&format!("{UID}.{name}")), u64::MAX);
        self.settle();
    }

    pub fn restart(&mut self) {
        self.crash();
        self.settle();
    }

    fn crash(&mut self) {
        (self.analyst, self.probes) = (analyst(), Vec::new());
    }

    fn edit(&mut self, kind: Kind, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut json = json!(self.store.get(kind, &key(name)).expect("the object should exist"));
        edit(&mut json);
        self.put(kind, json);
        self.settle();
    }

    fn put(&mut self, kind: Kind, json: Value) {
        let mut object = Object::decode(kind, &json).expect("the object should decode");
        self.version += 1;
        object.meta_mut().resource_version = self.version;
        self.store.watched(Arc::new(object));
    }

    fn settle(&mut self) {
        for _ in 0..100 {
            let mut pass = self.analyst.pass(&(Kind::AnalysisRun, key("run")), &self.store, self.now);
            self.probes.retain(|probe| !pass.dropped_probes.contains(&probe.id));
            self.probes.append(&mut pass.probes);
            self.observations.append(&mut pass.observations);
            self.wake_at = pass.wake_at;
            match pass.request {
                Some(request) => self.meet(request),
                None if self.wake_at.is_some_and(|at| at <= self.now) => {}
                None => return,
            }
        }
        panic!("the analyst never comes to rest");
    }

    fn meet(&mut self, mut request: Request) {
        let fault = if self.faults.is_empty() { Fault::None } else { self.faults.remove(0) };
        // A name is taken where a deposed leader's creation got there first.
        let is_taken = matches!((&fault, &request.verb), (Fault::Fails(Outcome::Stale), Verb::Create(..)));
        if is_taken || !matches!(fault, Fault::Fails(_) | Fault::CrashBefore) {
            self.carry_out(&request);
        }
        let outcome = match fault {
            Fault::CrashBefore | Fault::CrashAfter => return self.crash(),
            Fault::Fails(outcome) => outcome,
            Fault::Unanswered => Outcome::Unknown("no answer".to_owned()),
            Fault::None => {
                self.events
                    .extend(mem::take(&mut request.kube_events).iter().map(|kube_event| kube_event.reason));
                Outcome::Done
            }
        };
        self.analyst.finished(&(Kind::AnalysisRun, key("run")), &request, &outcome, self.now);
    }

    fn carry_out(&mut self, request: &Request) {
        let (kind, key) = request.target();
        match &request.verb {
            Verb::UpdateStatus { after, .. } => self.put(kind, json!(after)),
            Verb::Create(_, _, manifest) => {
                self.created.push((**manifest).clone());
                self.put(kind, (**manifest).clone());
            }
            Verb::Delete(_) => drop(self.store.forget(kind, &key, u64::MAX)),
            Verb::Read(..) => {}
            other => panic!("the analyst has no right to {other:?}"),
        }
    }
}
