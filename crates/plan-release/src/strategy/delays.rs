//! How long revisions keep their pods after they have lost their traffic.

use jiff::{SignedDuration, Timestamp};
use sluice_resources::{RolloutStatus, conditions::COMPLETED};

use crate::target::Keep;

pub const DEFAULT_DELAY: SignedDuration = SignedDuration::from_secs(30);

/// How long an aborted revision keeps its pods. A delay of 0 is for ever.
pub fn keep_aborted(status: &RolloutStatus, delay: Option<SignedDuration>) -> Keep {
    match delay {
        Some(SignedDuration::ZERO) => Keep::ForEver,
        _ => keep(status.aborted_at, delay),
    }
}

/// How long a former stable keeps its pods.
pub fn keep_former_stables(status: &RolloutStatus, delay: Option<SignedDuration>) -> Keep {
    keep(status.condition(COMPLETED).map(|condition| condition.last_transition_time), delay)
}

fn keep(since: Option<Timestamp>, delay: Option<SignedDuration>) -> Keep {
    since.zip(delay).map_or(Keep::No, |(at, delay)| at.checked_add(delay).map_or(Keep::ForEver, Keep::Until))
}
