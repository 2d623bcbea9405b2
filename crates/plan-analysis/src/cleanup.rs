//! Deletes expired Jobs and runs. It works only from stored state, so a restart misses nothing.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sluice_controller::{Purpose, Request, Store, Verb};
use sluice_resources::{AnalysisPhase, AnalysisRun, Job, Kind, Measurement, Object};

use crate::{after, assess::JOB_NAME, jobs::next_key};

/// Leaves a person the time to read the logs of a Job that has failed.
const LEAST_JOB_TTL_SECONDS: i64 = 300;

/// The deletion of each Job that is no longer needed, and when it is due.
pub fn job_deletions<'a>(
    run: &'a AnalysisRun,
    store: &'a Store,
) -> impl Iterator<Item = (Request, Timestamp)> {
    store.dependents(Kind::AnalysisRun, &run.metadata.key).filter_map(|object| {
        let Object::Job(job) = &**object else { return None };
        let meta = &job.metadata;
        let is_ours = meta.controller()?.uid == run.metadata.uid && !meta.is_hands_off();
        if !is_ours || meta.deletion_timestamp.is_some() {
            return None;
        }
        let from = if is_wanted(job, run) { job_expiry(job, run)? } else { Timestamp::MIN };
        Some((Request::new(Purpose::DeleteJob, Verb::Delete(object.clone())), from))
    })
}

/// When the Job's `ttlSecondsAfterFinished` ends. It counts from the stored measurement, so a Job is never deleted
/// before its result is recorded.
fn job_expiry(job: &Job, run: &AnalysisRun) -> Option<Timestamp> {
    run.status.metric_results.iter().zip(&run.spec.metrics).find_map(|(result, metric)| {
        let ended = result.measurements.iter().find(|it| is_of(it, job))?.finished_at?;
        let seconds = metric.to_json()["provider"]["job"]["spec"]["ttlSecondsAfterFinished"].as_i64()?;
        Some(after(ended, SignedDuration::from_secs(seconds.max(LEAST_JOB_TTL_SECONDS))))
    })
}

fn is_of(measurement: &Measurement, job: &Job) -> bool {
    measurement.metadata.get(JOB_NAME).is_some_and(|name| *name == *job.metadata.key.name)
}

/// A running Job is wanted while its measurement is open. A finished Job is wanted while status retains its
/// measurement.
fn is_wanted(job: &Job, run: &AnalysisRun) -> bool {
    let key = &job.metadata.key;
    let has_ended = job.condition("Complete").or(job.condition("Failed")).is_some();
    run.status.metric_results.iter().any(|result| {
        let is_open = !run.status.phase.is_final() && !result.phase.is_final();
        let mut own = result.measurements.iter().filter(|it| is_of(it, job));
        own.any(|it| has_ended || it.finished_at.is_none()) || (is_open && next_key(run, result) == *key)
    })
}

/// When `ttlStrategy` has the run deleted.
pub fn expiry(run: &AnalysisRun) -> Option<Timestamp> {
    let ttl = run.spec.ttl_strategy?;
    let by_phase = match run.status.phase {
        AnalysisPhase::Pending | AnalysisPhase::Running => return None,
        AnalysisPhase::Successful => ttl.seconds_after_success,
        AnalysisPhase::Failed => ttl.seconds_after_failure,
        AnalysisPhase::Inconclusive | AnalysisPhase::Error => None,
    };
    let seconds = by_phase.or(ttl.seconds_after_completion)?;
    Some(after(run.status.completed_at?, SignedDuration::from_secs(seconds.into())))
}

pub fn delete(run: &Arc<Object>) -> Request {
    Request::new(Purpose::DeleteRun, Verb::Delete(run.clone()))
}
