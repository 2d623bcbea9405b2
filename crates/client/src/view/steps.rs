//! What has become of each step. Status has only an index, which an abort resets and a full promotion moves to the
//! end, so the rest comes from the record of attempts.

use serde::Serialize;
use sluice_resources::{
    Ending, Rollout, Step,
    history::{History, StepOutcome},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum StepMark {
    Done,
    Current,
    Ahead,
    Skipped,
    /// The update was aborted at this step.
    Stopped,
    NotReached,
    /// The record does not say, as for a release from before it began.
    Unknown,
}

pub(super) fn of(rollout: &Rollout) -> &[Step] {
    rollout.spec.canary().map_or(&[], |canary| &canary.steps)
}

pub(super) fn marks(rollout: &Rollout, history: &History) -> Vec<StepMark> {
    let (status, count) = (&rollout.status, of(rollout).len() as u32);
    let reached = status.current_step_index.unwrap_or(0).saturating_add(1);
    let is_rewound = status.abort && status.aborted_at.is_some() && !status.is_promoted();
    // The record is written just after status. Until it agrees, it says nothing about this state.
    let attempt = history.current(status).filter(|attempt| {
        let agrees = match attempt.outcome {
            Some(Ending::Aborted) => is_rewound,
            Some(Ending::Superseded) => false,
            Some(_) => status.is_promoted(),
            None => !is_rewound && !status.is_promoted(),
        };
        agrees && attempt.steps == count
    });
    let mark = |number: u32| match attempt.map(|it| it.step_outcome(number)) {
        // Status is still about other steps than these.
        _ if status.current_step_hash != rollout.step_hash => StepMark::Ahead,
        _ if !is_rewound && !status.is_promoted() && number >= reached => {
            match (status.abort, number == reached) {
                (false, true) => StepMark::Current,
                (false, false) => StepMark::Ahead,
                (true, true) => StepMark::Stopped,
                (true, false) => StepMark::NotReached,
            }
        }
        Some(Some(StepOutcome::Done)) => StepMark::Done,
        Some(Some(StepOutcome::Skipped)) => StepMark::Skipped,
        Some(Some(StepOutcome::Stopped)) => StepMark::Stopped,
        Some(Some(StepOutcome::NotReached)) => StepMark::NotReached,
        Some(None) if status.promote_full && attempt.is_some_and(|it| it.skipped_from.is_none()) => {
            StepMark::Unknown
        }
        Some(None) => StepMark::Done,
        None => StepMark::Unknown,
    };
    (1..=count).map(mark).collect()
}
