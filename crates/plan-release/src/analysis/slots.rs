//! The places in status that name a run.

use serde::{Deserialize, Serialize};
use sluice_controller::KubeEvent;
use sluice_resources::{AnalysisPhase, CurrentRun, Gate, RolloutStatus};

/// All steps share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Slot {
    Step,
    Background,
    PrePromotion,
    PostPromotion,
}

impl Slot {
    pub const ALL: [Self; 4] = [Self::Step, Self::Background, Self::PrePromotion, Self::PostPromotion];

    pub fn of(gate: Gate) -> Self {
        match gate {
            Gate::Step(_) => Self::Step,
            Gate::Background => Self::Background,
            Gate::PrePromotion => Self::PrePromotion,
            Gate::PostPromotion => Self::PostPromotion,
        }
    }

    /// The value of a run's label `rollout-type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Step => "Step",
            Self::Background => "Background",
            Self::PrePromotion => "PrePromotion",
            Self::PostPromotion => "PostPromotion",
        }
    }

    /// Why a release was aborted, in Argo's words.
    pub fn failure(self) -> &'static str {
        match self {
            Self::Step => "Step-based analysis phase error/failed",
            Self::Background => "Background analysis phase error/failed",
            Self::PrePromotion => "Blue/green pre-promotion analysis phase error/failed",
            Self::PostPromotion => "Blue/green post-promotion analysis phase error/failed",
        }
    }

    pub fn get(self, status: &RolloutStatus) -> Option<&CurrentRun> {
        match self {
            Self::Step => status.canary.current_step_analysis_run_status.as_ref(),
            Self::Background => status.canary.current_background_analysis_run_status.as_ref(),
            Self::PrePromotion => status.blue_green.as_ref()?.pre_promotion_analysis_run_status.as_ref(),
            Self::PostPromotion => status.blue_green.as_ref()?.post_promotion_analysis_run_status.as_ref(),
        }
    }

    pub(super) fn set(self, status: &mut RolloutStatus, run: Option<CurrentRun>) {
        if self.get(status) == run.as_ref() {
            return;
        }
        let RolloutStatus { canary, blue_green, .. } = status;
        *match self {
            Self::Step => &mut canary.current_step_analysis_run_status,
            Self::Background => &mut canary.current_background_analysis_run_status,
            Self::PrePromotion => &mut blue_green.get_or_insert_default().pre_promotion_analysis_run_status,
            Self::PostPromotion => &mut blue_green.get_or_insert_default().post_promotion_analysis_run_status,
        } = run;
    }

    /// As in Argo, blue-green keeps a success or a failure on show until the next attempt.
    pub(super) fn close(self, status: &mut RolloutStatus) {
        let is_decided =
            |run: &CurrentRun| run.status.is_final() && run.status != AnalysisPhase::Inconclusive;
        if matches!(self, Self::Step | Self::Background) || !self.get(status).is_some_and(is_decided) {
            self.set(status, None);
        }
    }
}

/// Gives up the runs that are still measuring for a gate, which then starts afresh. Returns whether there was one.
/// Background analysis goes on, as it may yet abort the release.
pub fn drop_open_gates(status: &mut RolloutStatus) -> bool {
    let is_open =
        |slot: &Slot| *slot != Slot::Background && slot.get(status).is_some_and(|run| !run.status.is_final());
    let open: Vec<_> = Slot::ALL.into_iter().filter(is_open).collect();
    open.iter().for_each(|slot| slot.set(status, None));
    !open.is_empty()
}

/// Whether a run that status names has ended with no verdict.
pub fn is_inconclusive(status: &RolloutStatus) -> bool {
    Slot::ALL.iter().any(|slot| slot.get(status).is_some_and(|run| run.status == AnalysisPhase::Inconclusive))
}

/// The Kubernetes Events for the end of an inconclusive pause, and for the runs whose phase has changed.
pub fn kube_events(before: &RolloutStatus, after: &RolloutStatus) -> impl Iterator<Item = KubeEvent> {
    let is_resumed = is_inconclusive(before) && before.pause_conditions.is_empty() && !is_inconclusive(after);
    let resumed =
        (is_resumed && !before.abort).then(|| KubeEvent::normal("RolloutResumed", "Rollout is resumed"));
    resumed.into_iter().chain(phase_changes(before, after))
}

fn phase_changes(before: &RolloutStatus, after: &RolloutStatus) -> impl Iterator<Item = KubeEvent> {
    Slot::ALL.into_iter().filter_map(|slot| {
        let CurrentRun { name, status: phase, .. } = slot.get(after)?;
        let previous = match slot.get(before).filter(|it| it.name == *name).map(|it| it.status) {
            Some(previous) if previous == *phase => return None,
            None | Some(AnalysisPhase::Pending) => "NoPreviousStatus".to_owned(),
            Some(previous) => previous.to_string(),
        };
        let message =
            format!("{} Analysis Run '{name}' Status New: '{phase}' Previous: '{previous}'", slot.name());
        Some(match phase {
            AnalysisPhase::Pending => return None,
            AnalysisPhase::Running => KubeEvent::normal("AnalysisRunRunning", message),
            AnalysisPhase::Successful => KubeEvent::normal("AnalysisRunSuccessful", message),
            AnalysisPhase::Inconclusive => KubeEvent::normal("AnalysisRunInconclusive", message),
            AnalysisPhase::Error => KubeEvent::warning("AnalysisRunError", message),
            AnalysisPhase::Failed => KubeEvent::warning("AnalysisRunFailed", message),
        })
    })
}
