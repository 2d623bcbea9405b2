//! The virtual clock counts milliseconds from the start of a run.

use jiff::{SignedDuration, Timestamp};

/// The time at `millis` milliseconds into a run.
pub fn time(millis: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000 - 8 * 3600, 0) + SignedDuration::from_millis(millis)
}
