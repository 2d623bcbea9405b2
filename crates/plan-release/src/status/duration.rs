//! `status.duration`: when the latest release began and ended, and how long it waited for a person.
//!
//! A clock starts only in the write that starts an attempt. So where an older CRD prunes the field, we do not
//! try again and again to store it.

use jiff::Timestamp;
use sluice_resources::{
    Action, Ending, Promotion, ReleaseTimes, RolloutStatus, Step,
    conditions::{BLUE_GREEN_PAUSE, PAUSE_STEP},
};

use super::{StatusInputs, newest};
use crate::{attempt, strategy::Strategy};

pub fn keep_time(status: &mut RolloutStatus, inputs: &StatusInputs<'_>) {
    let (before, now) = (&inputs.rollout.status, inputs.now);
    let available = inputs.sizes.and_then(|seen| newest(status, seen)).map(|set| set.available);
    let is_done = status.is_promoted() && available.is_some_and(|pods| pods >= inputs.replicas);
    let mut running = status.duration.clone().filter(|times| times.finished_at.is_none());

    if status.start_since(before).is_some() && (running.is_some() || !is_done) {
        let completion_status = rollback(status, inputs);
        // A rollback in mid-update is the end of that update, so its clock runs on.
        let times = running.filter(|_| completion_status.is_some());
        let times =
            times.map_or(ReleaseTimes { rollout_started_at: Some(now), ..ReleaseTimes::default() }, |it| *it);
        running = Some(Box::new(ReleaseTimes { completion_status, ..times }));
    }
    let Some(mut times) = running else { return };

    if before.promote_full && status.is_promoted() {
        times.completion_status.get_or_insert(Ending::FastPromoted);
    }
    if status.abort {
        (times.finished_at, times.completion_status) = (Some(now), Some(Ending::Aborted));
    } else if is_done {
        times.finished_at = Some(now);
        times.completion_status.get_or_insert(Ending::Promoted);
    }
    let is_paused = times.finished_at.is_none() && waits_for_a_person(status, inputs);
    follow_pause(&mut times, is_paused, now);
    status.duration = Some(times);
}

/// What kind of rollback an attempt that starts now is, if it is one.
fn rollback(status: &RolloutStatus, inputs: &StatusInputs<'_>) -> Option<Ending> {
    let before = &inputs.rollout.status;
    let (newest, stable, seen) =
        (status.current_pod_hash.as_ref()?, before.stable_rs.as_ref()?, inputs.sizes?);
    if newest == stable {
        return (!before.is_promoted()).then_some(Ending::FastRolledBack);
    }
    attempt::revisions_between(newest, stable, seen)?;
    let window = inputs.rollout.spec.rollback_window();
    let is_fast = status.promote_full || attempt::is_within_window(newest, stable, seen, window);
    Some(if is_fast { Ending::FastRolledBack } else { Ending::RolledBack })
}

fn waits_for_a_person(status: &RolloutStatus, inputs: &StatusInputs<'_>) -> bool {
    let ends_by_itself = |reason: &str| match inputs.strategy {
        Strategy::Canary(canary) => {
            let step = status.current_step_index.and_then(|index| canary.steps.get(index as usize));
            reason == PAUSE_STEP && matches!(step.and_then(Step::action), Some(Action::Pause(Some(_))))
        }
        Strategy::BlueGreen(it) => {
            reason == BLUE_GREEN_PAUSE && matches!(it.promotion(), Promotion::After(_))
        }
    };
    inputs.rollout.spec.paused || status.pause_conditions.iter().any(|pause| !ends_by_itself(&pause.reason))
}

fn follow_pause(times: &mut ReleaseTimes, is_paused: bool, now: Timestamp) {
    if is_paused {
        times.manual_pause_started_at.get_or_insert(now);
    } else if let Some(since) = times.manual_pause_started_at.take() {
        let total = times.total_manual_pause_duration_seconds.get_or_insert(0);
        *total = total.saturating_add(now.duration_since(since).as_secs().max(0));
    }
}
