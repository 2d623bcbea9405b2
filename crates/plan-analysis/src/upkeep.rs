//! Deletes the Jobs and runs that have had their time. It goes by what is stored, so no change is missed.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{Purpose, Request, Store, Verb};
use sluice_resources::{AnalysisPhase, AnalysisRun, Job, Kind, Object};

use crate::{
    after,
    jobs::{JOB_NAME, next_key},
};

pub fn spent_jobs<'a>(run: &'a AnalysisRun, store: &'a Store) -> impl Iterator<Item = Request> {
    store.dependents(Kind::AnalysisRun, &run.metadata.key).filter_map(|object| {
        let Object::Job(job) = &**object else { return None };
        let meta = &job.metadata;
        let is_ours = meta.controller()?.uid == run.metadata.uid && !meta.is_hands_off();
        (is_ours && meta.deletion_timestamp.is_none() && !is_wanted(job, run))
            .then(|| Request::new(Purpose::DeleteJob, Verb::Delete(object.clone())))
    })
}

/// A Job runs only for a measurement that is open, and once it has ended stays as long as that is kept.
fn is_wanted(job: &Job, run: &AnalysisRun) -> bool {
    let key = &job.metadata.key;
    let has_ended = job.condition("Complete").or(job.condition("Failed")).is_some();
    run.status.metric_results.iter().any(|result| {
        let is_open = !run.status.phase.is_final() && !result.phase.is_final();
        let mut own = result
            .measurements
            .iter()
            .filter(|it| it.metadata.get(JOB_NAME).is_some_and(|name| *name == *key.name));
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
