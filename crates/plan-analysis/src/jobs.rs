//! Measurements that are Jobs.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sluice_controller::{Answer, Ask, Outcome, Purpose, Request, Store, StuckPod, Verb};
use sluice_resources::{
    AnalysisPhase, AnalysisRun, JobMetric, Key, Kind, Measurement, MetricPlan, MetricResult, Object, Pairs,
    keys,
};

use crate::{
    after,
    assess::{self, JOB_NAME},
    reading,
    run_pass::RunPass,
    shortened,
};

/// A Job's name becomes a label of its pods.
const LONGEST_NAME: usize = 63;

/// If Kubernetes deleted a Job while this service was down, its result would be lost. So the Job's own time to live is
/// a year, and `cleanup` enforces the one that the user asked for.
const LEAST_TTL_SECONDS: i64 = 365 * 24 * 3600;

const MOST_WORDS_BYTES: usize = 512;

/// The Job of one measurement.
pub struct JobWatch {
    key: Key,
    /// The request that creates the Job. `None` once the Job is known to exist.
    creation: Option<Box<Request>>,
    /// Whether a live read has confirmed that the Job is gone. Its absence from the cache may only be lag.
    was_read: bool,
    last_check: Timestamp,
    /// Why its pods were not running at the last check.
    stuck: Option<StuckPod>,
}

impl JobWatch {
    pub fn start(job: &JobMetric, plan: &MetricPlan, ordinal: u32, run_pass: &RunPass) -> Self {
        let key = key(run_pass.run, &plan.spec.name, ordinal);
        let manifest = Box::new(manifest(job, &key, &plan.spec.name, run_pass.run));
        let creation = Request::new(Purpose::CreateJob, Verb::Create(Kind::Job, key.clone(), manifest));
        Self {
            key,
            creation: Some(Box::new(creation)),
            was_read: false,
            last_check: run_pass.now,
            stuck: None,
        }
    }

    pub fn resume(result: &MetricResult, run_pass: &RunPass) -> Option<Self> {
        let key = match assess::in_flight(result).and_then(|it| it.metadata.get(JOB_NAME)) {
            Some(name) => run_pass.run.metadata.key.sibling(name),
            None => run_pass.store.get(Kind::Job, &next_key(run_pass.run, result))?.meta().key.clone(),
        };
        Some(Self { key, creation: None, was_read: false, last_check: run_pass.now, stuck: None })
    }

    pub fn finding(
        &mut self,
        plan: &MetricPlan,
        pods: Option<Result<Answer, String>>,
        run_pass: &RunPass,
    ) -> Option<Measurement> {
        let name = &self.key.name;
        let Some(Object::Job(job)) = run_pass.store.get(Kind::Job, &self.key).map(|it| &**it) else {
            let gone =
                || self.measurement(AnalysisPhase::Error, format!("Job {name} was deleted before it ended"));
            return self.was_read.then(gone);
        };
        (self.creation, self.was_read) = (None, false);
        // Kubernetes' message may quote a command with a Secret in it. A new leader has not read the Secrets and could
        // not mask them, so leave the message out.
        let words = |reason: &str, message: &str| {
            let is_quotable = plan.secrets.is_empty() && !message.is_empty();
            shortened(
                if is_quotable { format!("{reason}: {message}") } else { reason.to_owned() },
                MOST_WORDS_BYTES,
            )
        };
        if let Some(Ok(Answer::JobPods(stuck))) = pods {
            self.stuck = stuck;
        }
        let (phase, message) = match (job.condition("Failed"), job.condition("Complete"), &self.stuck) {
            (Some(why), ..) => {
                (AnalysisPhase::Failed, format!("Job {name} failed: {}", words(&why.reason, &why.message)))
            }
            (_, Some(_), _) => (AnalysisPhase::Successful, String::new()),
            (.., Some(pod)) if pod.lacks_image() => (
                AnalysisPhase::Inconclusive,
                format!("Job {name} cannot start: {}", words(&pod.reason, &pod.message)),
            ),
            (.., Some(pod)) => {
                (AnalysisPhase::Running, format!("Job {name} waits: {}", words(&pod.reason, &pod.message)))
            }
            _ => (AnalysisPhase::Running, String::new()),
        };
        Some(self.measurement(phase, message))
    }

    /// A Job's status does not say why its pods cannot start, so check the pods, less often as the Job gets older.
    pub fn check_pods(&mut self, started: Timestamp, run_pass: &mut RunPass) -> Option<Ask> {
        run_pass.store.get(Kind::Job, &self.key)?;
        run_pass.is_due(self.next_check(started)).then(|| {
            self.last_check = run_pass.now;
            Ask::JobPods(self.key.name.to_string())
        })
    }

    pub fn next_check(&self, started: Timestamp) -> Timestamp {
        let age = self.last_check.duration_since(started).as_secs().max(0);
        after(self.last_check, SignedDuration::from_secs((2 * age).isqrt().max(1)))
    }

    pub fn request(&self, store: &Store) -> Option<Request> {
        let read = || Request::new(Purpose::ConfirmJobGone, Verb::Read(Kind::Job, self.key.clone()));
        store
            .get(Kind::Job, &self.key)
            .is_none()
            .then(|| self.creation.as_deref().cloned().unwrap_or_else(read))
    }

    /// Returns the measurement, if the outcome ends it.
    pub fn finished(&mut self, request: &Request, outcome: &Outcome) -> Option<Measurement> {
        if request.target() != (Kind::Job, self.key.clone()) {
            return None;
        }
        match (request.purpose, outcome) {
            (Purpose::ConfirmJobGone, Outcome::Done) => self.was_read = true,
            (Purpose::CreateJob, Outcome::Done | Outcome::Stale) => self.creation = None,
            (Purpose::CreateJob, Outcome::Invalid(cause) | Outcome::Refused(cause)) => {
                return Some(reading::error(format!("cannot create Job {}: {cause}", self.key.name)));
            }
            // The creation may or may not have succeeded. It is safe to repeat, because the name is the same.
            _ => {}
        }
        None
    }

    fn measurement(&self, phase: AnalysisPhase, message: String) -> Measurement {
        let names = [(JOB_NAME, &self.key.name), ("job-namespace", &self.key.namespace)];
        let metadata = Pairs::from(names.map(|(key, value)| (key.to_owned(), value.to_string())));
        Measurement { phase, message, metadata, ..Measurement::default() }
    }
}

/// The key of the Job for the next measurement.
pub fn next_key(run: &AnalysisRun, result: &MetricResult) -> Key {
    key(run, &result.name, assess::ordinal(result))
}

fn key(run: &AnalysisRun, metric: &str, ordinal: u32) -> Key {
    let uid = &run.metadata.uid;
    let room = LONGEST_NAME.saturating_sub(format!("{uid}..{ordinal}").len());
    let plain = metric.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let plain = plain.trim_matches('-');
    let part = if plain == metric && plain.len() <= room {
        plain.to_owned()
    } else {
        // Two metrics whose names differ only in what was cut must not share a Job.
        let digest = format!("{:x}", Sha256::digest(metric));
        let stem = &plain[..plain.len().min(room.saturating_sub(9))];
        format!("{stem}-{}", &digest[..8]).trim_start_matches('-').to_owned()
    };
    run.metadata.key.sibling(&format!("{uid}.{part}.{ordinal}"))
}

fn manifest(job: &JobMetric, key: &Key, metric: &str, run: &AnalysisRun) -> Value {
    let meta = &run.metadata;
    let mut own = job.metadata.clone();
    own.labels.insert(keys::RUN_UID.to_owned(), meta.uid.to_string());
    let notes = [
        (keys::RUN_NAME, &*meta.key.name),
        (keys::RUN_NAMESPACE, &*key.namespace),
        (keys::RUN_METRIC, metric),
    ];
    own.annotations.extend(notes.map(|(key, value)| (key.to_owned(), value.to_owned())));

    let mut spec = job.spec.clone();
    // If one of these is not an object, leave it for the API server to reject.
    let labels = ["template", "metadata", "labels"]
        .into_iter()
        .try_fold(&mut spec, |parent, field| Some(parent.as_object_mut()?.entry(field).or_insert(json!({}))));
    if let Some(labels) = labels.and_then(Value::as_object_mut) {
        labels.insert(keys::RUN_UID.to_owned(), json!(meta.uid));
    }
    if let Some(ttl) = spec.get_mut("ttlSecondsAfterFinished")
        && ttl.as_i64().is_some_and(|seconds| seconds < LEAST_TTL_SECONDS)
    {
        *ttl = json!(LEAST_TTL_SECONDS);
    }
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "namespace": key.namespace,
            "name": key.name,
            "labels": own.labels,
            "annotations": own.annotations,
            "ownerReferences": [{
                "apiVersion": "argoproj.io/v1alpha1",
                "kind": "AnalysisRun",
                "name": meta.key.name,
                "uid": meta.uid,
                "controller": true,
                "blockOwnerDeletion": true,
            }],
        },
        "spec": spec,
    })
}
