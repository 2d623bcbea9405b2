//! The places in a Rollout's status that name an AnalysisRun.

use serde::{Deserialize, Serialize};

use crate::{AnalysisPhase, CurrentRun, Gate, RolloutStatus};

/// All steps share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RunSlot {
    Step,
    Background,
    PrePromotion,
    PostPromotion,
}

impl RunSlot {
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

    pub fn get(self, status: &RolloutStatus) -> Option<&CurrentRun> {
        match self {
            Self::Step => status.canary.current_step_analysis_run_status.as_ref(),
            Self::Background => status.canary.current_background_analysis_run_status.as_ref(),
            Self::PrePromotion => status.blue_green.as_ref()?.pre_promotion_analysis_run_status.as_ref(),
            Self::PostPromotion => status.blue_green.as_ref()?.post_promotion_analysis_run_status.as_ref(),
        }
    }

    pub fn set(self, status: &mut RolloutStatus, run: Option<CurrentRun>) {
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
}

impl RolloutStatus {
    /// The runs that this status names.
    pub fn runs(&self) -> impl Iterator<Item = (RunSlot, &CurrentRun)> {
        RunSlot::ALL.into_iter().filter_map(|slot| Some((slot, slot.get(self)?)))
    }

    /// Whether one of them has ended with no verdict.
    pub fn is_inconclusive(&self) -> bool {
        self.runs().any(|(_, run)| run.status == AnalysisPhase::Inconclusive)
    }
}
