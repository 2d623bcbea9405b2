//! How stale a fact may be when we act on it.

use jiff::{SignedDuration, Timestamp};

/// The times that a history is held to.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The default drain time. A Rollout's `sluice.dev/drain` overrides it.
    pub drain: SignedDuration,
    /// How long news of a change may take to affect our writes when nothing is disturbed.
    pub lag: SignedDuration,
    /// How far the services' clocks may be from the history's. Deadlines are whole seconds.
    pub slack: SignedDuration,
}

pub struct Clock {
    pub limits: Limits,
    /// Sorted, and merged where they overlap.
    disturbances: Vec<(Timestamp, Timestamp)>,
}

impl Clock {
    pub fn new(limits: Limits) -> Self {
        Self { limits, disturbances: Vec::new() }
    }

    pub fn disturb(&mut self, from: Timestamp, until: Timestamp) {
        self.disturbances.push((from, until));
        self.disturbances.sort_unstable();
        self.disturbances.dedup_by(|later, earlier| {
            let overlaps = later.0 <= earlier.1;
            if overlaps {
                earlier.1 = earlier.1.max(later.1);
            }
            overlaps
        });
    }

    pub fn was_disturbed(&self, from: Timestamp, until: Timestamp) -> bool {
        self.disturbances.iter().any(|&(start, end)| start <= until && end >= from)
    }

    /// The start of the latest undisturbed stretch of one lag. Whatever happened before it, we know.
    pub fn horizon(&self, now: Timestamp) -> Timestamp {
        let mut calm_until = now;
        for &(start, end) in self.disturbances.iter().rev().filter(|(start, _)| *start < now) {
            if calm_until.duration_since(end) > self.limits.lag {
                break;
            }
            calm_until = start;
        }
        before(calm_until, self.limits.lag)
    }
}

pub fn before(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}
