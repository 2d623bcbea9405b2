//! Advancing from step to step, pausing, and promotion.

use jiff::{SignedDuration, Timestamp};
use sluice_resources::{Action, PauseCondition, RolloutStatus, Step};

use crate::attempt::clear_pause;

const PAUSE_STEP: &str = "CanaryPauseStep";

/// Takes at most one step. `reached` says that the owners report all that the steps so far ask for.
///
/// Returns when a running pause ends.
pub fn advance(
    status: &mut RolloutStatus,
    steps: &[Step],
    reached: bool,
    now: Timestamp,
) -> Option<Timestamp> {
    let index = status.current_step_index.unwrap_or(0);
    let Some(step) = steps.get(index as usize) else {
        clear_pause(status);
        if reached {
            promote(status, steps);
        }
        return None;
    };
    let is_done = match step.action() {
        Some(Action::Pause(duration)) => match pause(status, duration, reached, now) {
            Pause::Until(end) => return end,
            Pause::Over => true,
        },
        _ => reached,
    };
    clear_pause(status);
    status.current_step_index = Some(index + u32::from(is_done));
    None
}

pub fn promote(status: &mut RolloutStatus, steps: &[Step]) {
    status.stable_rs.clone_from(&status.current_pod_hash);
    status.current_step_index = (!steps.is_empty()).then_some(steps.len() as u32);
    status.promote_full = false;
    clear_pause(status);
}

enum Pause {
    Until(Option<Timestamp>),
    Over,
}

fn pause(
    status: &mut RolloutStatus,
    duration: Option<SignedDuration>,
    reached: bool,
    now: Timestamp,
) -> Pause {
    let Some(started) = status.pause_conditions.iter().find(|pause| pause.reason == PAUSE_STEP) else {
        // A client resumes by removing the condition and leaving the flag.
        if status.controller_pause {
            return Pause::Over;
        }
        // Time spent before the traffic has moved says nothing about the canary.
        if reached {
            status.pause_conditions.push(PauseCondition { reason: PAUSE_STEP.to_owned(), start_time: now });
            status.controller_pause = true;
        }
        return Pause::Until(None);
    };
    // The start is stored in whole seconds, so one more keeps the pause from being short.
    let end = duration
        .and_then(|it| started.start_time.checked_add(it.checked_add(SignedDuration::from_secs(1))?).ok());
    if end.is_some_and(|end| now >= end) { Pause::Over } else { Pause::Until(end) }
}
