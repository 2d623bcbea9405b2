//! Tells a run since when its revision has served. A pod that has had no request, or has not been scraped,
//! has no data yet. So the analysis service ignores empty results until a warm-up after that time, and background
//! successes that began before it.

use sluice_controller::{Purpose, Request};
use sluice_resources::{Kind, Object, RunSlot, Serving, keys};

use super::{Exposure, GateInputs, Gates, is_measured};
use crate::wait::WaitingOn;

impl Gates {
    /// For a run that is created now.
    pub(super) fn serving_at_start(&self, slot: RunSlot, inputs: &GateInputs<'_>) -> Option<Serving> {
        match (self.serving_since, slot) {
            (Some(since), _) => Some(Serving::Since(since)),
            (None, RunSlot::Background) => Some(Serving::NotYet),
            // The release stands still at a gate, so no more traffic will come. Count from now if there is a pod.
            (None, _) => (inputs.exposure != Some(Exposure::NoPod)).then_some(Serving::Since(inputs.now)),
        }
    }

    /// Keeps the background run up to date. Pods that die do not stop its clock, or it could not catch them.
    pub(super) fn tell_background_run(&self, inputs: &GateInputs<'_>) -> Option<Request> {
        let status = &inputs.rollout.status;
        let key = inputs.key(&RunSlot::Background.get(status).filter(|_| is_measured(status))?.name);
        let (object, run) = inputs.store.get(Kind::AnalysisRun, &key).zip(inputs.store.run(&key))?;
        if !inputs.owns(run) || run.status.phase.is_final() || run.metadata.is_hands_off() {
            return None;
        }
        let has_no_replicas = inputs.rollout.spec.replicas == Some(0);
        let awaits_success = matches!(self.held, Some(WaitingOn::FirstSuccess { .. }));
        let serving = match (run.serving(), self.serving_since) {
            // No pod will come, so a release that waits for the run takes its results as they are.
            (Some(_), _) if has_no_replicas && awaits_success => None,
            (None, _) if has_no_replicas => return None,
            (None | Some(Serving::NotYet), Some(since)) => Some(Serving::Since(since)),
            (None, None) if inputs.exposure.is_some() => Some(Serving::NotYet),
            (Some(Serving::Since(_)), None) if inputs.is_meant_to_idle() => Some(Serving::NotYet),
            _ => return None,
        };
        let mut after = run.clone();
        after.metadata.annotate(keys::SERVING_SINCE, serving.map(|it| it.to_string()));
        Some(Request::update(Purpose::AnnotateRun, object, Object::AnalysisRun(Box::new(after))))
    }
}
