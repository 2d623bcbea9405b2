//! The gates that analysis puts in a release's way. A strategy says which are open, and reads their verdicts
//! from status.
//!
//! A gate goes by the run that status names for it, and by no other. A run is named first and created
//! afterwards, so a crash or a lost reply makes no second one. Its name is one that a live read has found free
//! while the gate was open, so nothing that it measured can be of an earlier attempt.
//!
//! - `slots` is where status names the runs, and `verdict` is what a run's end does to the release.
//! - `templates` looks up what a Rollout refers to, and `draft` makes a run of it.
//! - `run_requests` are the writes to runs: creating, terminating, relabelling, pruning.
//! - `background` holds a release back for its background run, and `serving` tells runs when data can have come.
//! - `watch` says what the release is waiting for.

mod background;
mod draft;
mod run_requests;
mod serving;
mod slots;
mod templates;
mod verdict;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use fastrand::Rng;
use jiff::Timestamp;
use sluice_controller::{Outcome, Purpose, Request, Retries, Store};
use sluice_resources::{
    Analysis, AnalysisPhase, AnalysisRun, AnalysisRunSpec, CurrentRun, Gate, Key, MetricPlan, PodHash,
    Rollout, RolloutStatus, Uid,
};

pub use self::{
    serving::Exposure,
    slots::{Slot, drop_open_gates, is_inconclusive, kube_events},
    templates::{Templates, rollouts_concerned},
    verdict::{INCONCLUSIVE, has_passed, is_halted},
    watch::Watch,
};
use crate::{status, wait::WaitingOn};

/// A gate that the release has come to. It stays open for as long as its verdict matters.
#[derive(Clone, Copy)]
pub struct OpenGate<'a> {
    pub gate: Gate,
    pub analysis: &'a Analysis,
    /// What is to be measured is in place. It matters only until the run is named.
    pub is_ready: bool,
}

/// What one pass knows.
pub struct GateInputs<'a> {
    pub rollout: &'a Rollout,
    pub store: &'a Store,
    /// Those that have a ReplicaSet. Absent until `replicas` has reported.
    pub revisions: Option<BTreeSet<PodHash>>,
    pub revision: u64,
    /// `None` while the spec is not known to be valid: runs then go on and may end the release, but none starts.
    pub open: Option<Vec<OpenGate<'a>>>,
    /// Of the newest revision. Absent until both owners have reported.
    pub exposure: Option<Exposure>,
    /// The owners report all that the stored status asks for.
    pub reached: bool,
    pub now: Timestamp,
}

/// What is remembered of one Rollout's runs for one term.
#[derive(Default)]
pub struct Gates {
    pub templates: Templates,
    /// Names that a live read has found free, and the version of the Rollout that they were wanted for.
    free: (u64, BTreeSet<Key>),
    /// Names to read live, as our cache lacks them.
    unsure: Vec<Key>,
    /// Runs that status does not name. A cache may lag, so the Rollout is read live before one is touched.
    suspects: BTreeSet<Uid>,
    strays: BTreeSet<Uid>,
    /// What each slot's run is to measure. Working that out parses every metric.
    plans: BTreeMap<Slot, (Arc<AnalysisRunSpec>, Vec<MetricPlan>)>,
    retries: Retries,
    refusal: Option<WaitingOn>,
    /// Why background analysis has kept this pass from taking a step.
    held: Option<WaitingOn>,
    /// Since when we have seen the newest revision serve. Losing it only makes a gate's warm-up longer.
    serving_since: Option<Timestamp>,
}

impl Gates {
    /// Brings the runs that `status` names in line with the open gates, and acts on their verdicts: a failure
    /// aborts the release, and an inconclusive run pauses it.
    pub fn follow(&mut self, status: &mut RolloutStatus, inputs: &GateInputs<'_>) {
        let stored = &inputs.rollout.status;
        self.unsure.clear();
        self.held = None;
        if self.free.0 != inputs.rollout.metadata.resource_version {
            self.free = (inputs.rollout.metadata.resource_version, BTreeSet::new());
        }
        let is_new_attempt = status.current_pod_hash != stored.current_pod_hash
            || status.current_step_hash != stored.current_step_hash
            || (stored.aborted_at.is_some() && status.aborted_at.is_none());
        let is_serving = inputs.exposure == Some(Exposure::Serving) && !is_new_attempt && is_measured(status);
        self.serving_since = is_serving.then(|| self.serving_since.unwrap_or(inputs.now));
        if is_new_attempt {
            return Slot::ALL.into_iter().for_each(|slot| slot.set(status, None));
        }
        if !is_measured(status) {
            self.plans.clear();
            return Slot::ALL.into_iter().for_each(|slot| slot.close(status));
        }
        for slot in Slot::ALL {
            self.follow_slot(slot, status, inputs);
        }
        verdict::enforce(status, inputs);
    }

    fn follow_slot(&mut self, slot: Slot, status: &mut RolloutStatus, inputs: &GateInputs<'_>) {
        let opening = inputs.opening(slot);
        let stem = opening.map(|opening| draft::stem(inputs, opening.gate));
        let named = slot.get(status).cloned();
        if inputs.open.is_some() {
            match (&named, &stem) {
                (_, None) => slot.close(status),
                (Some(named), Some(stem)) if draft::ordinal(&named.name, stem).is_none() => {
                    slot.set(status, None)
                }
                _ => {}
            }
        }
        // The pause is stored with the verdict, so its absence means that a person has resumed the release.
        if named.as_ref().is_some_and(|it| it.status == AnalysisPhase::Inconclusive) && !is_halted(status) {
            slot.set(status, None);
            // Left set, it would read as the end of a pause step that may not have begun.
            status.controller_pause = !status.pause_conditions.is_empty();
        }
        if let Some(current) = slot.get(status).filter(|it| !it.status.is_final()) {
            let key = inputs.key(&current.name);
            match inputs.store.run(&key) {
                Some(run) if inputs.owns(run) => {
                    slot.set(status, Some(verdict::of(run, self.plans_of(slot, run), slot)));
                }
                // It is yet to be created.
                None if current.status == AnalysisPhase::Pending => {}
                None if !self.is_free(key) => {}
                // It was deleted, which says nothing of the release.
                _ => slot.set(status, None),
            }
        }
        let may_start = opening.is_some_and(|it| it.is_ready) && !is_halted(status);
        if let Some(stem) = stem.filter(|_| may_start && slot.get(status).is_none()) {
            let name = draft::next_name(inputs, &stem, named.as_ref());
            if self.is_free(inputs.key(&name)) {
                slot.set(status, Some(CurrentRun { name, ..CurrentRun::default() }));
            }
        }
    }

    fn plans_of(&mut self, slot: Slot, run: &AnalysisRun) -> &[MetricPlan] {
        let (spec, plans) = self.plans.entry(slot).or_default();
        if *spec != run.spec {
            (*spec, *plans) = (run.spec.clone(), run.spec.plan().unwrap_or_default());
        }
        plans
    }

    /// Asks for a live read if that is not known.
    fn is_free(&mut self, key: Key) -> bool {
        let is_free = self.free.1.contains(&key);
        self.unsure.extend((!is_free).then_some(key));
        is_free
    }

    /// Returns whether the request was one of ours.
    pub fn finished(&mut self, request: &Request, outcome: &Outcome, now: Timestamp, rng: &mut Rng) -> bool {
        let (kind, key) = request.target();
        match (request.purpose, outcome) {
            // If there was a run after all, it is in the store now.
            (Purpose::FindRun, Outcome::Done) => drop(self.free.1.insert(key.clone())),
            (Purpose::ConfirmRunsUnused, Outcome::Done) => self.strays = std::mem::take(&mut self.suspects),
            (Purpose::FindRun | Purpose::ConfirmRunsUnused, _) => {}
            (
                Purpose::CreateRun
                | Purpose::TerminateRun
                | Purpose::RelabelRun
                | Purpose::AnnotateRun
                | Purpose::DeleteRun,
                _,
            ) => {}
            _ => return false,
        }
        self.retries.record(request, outcome, now, rng);
        let failed =
            |cause| WaitingOn::Write(format!("cannot {} ({kind} {key}): {cause}", request.purpose.name()));
        self.refusal = outcome.failure().map(failed);
        true
    }
}

/// Whether the release is at a stage that analysis has a say in. A retry counts once it has been taken up, or
/// the failure that it answers would abort it again.
fn is_measured(status: &RolloutStatus) -> bool {
    status::is_updating(status)
        && status.aborted_at.is_none()
        && status.stable_rs.is_some()
        && !status.promote_full
}

impl<'a> GateInputs<'a> {
    fn key(&self, name: &str) -> Key {
        self.rollout.metadata.key.sibling(name)
    }

    fn opening(&self, slot: Slot) -> Option<OpenGate<'a>> {
        self.open.iter().flatten().find(|opening| Slot::of(opening.gate) == slot).copied()
    }

    /// A run that is being deleted is nobody's.
    fn owns(&self, run: &AnalysisRun) -> bool {
        run.metadata.controller().is_some_and(|owner| owner.uid == self.rollout.metadata.uid)
            && run.metadata.deletion_timestamp.is_none()
    }
}
