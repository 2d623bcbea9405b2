//! The time that a controller is given.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

/// NTP slews the wall clock and the monotonic clock alike, so only a clock step or a suspend separates them by this
/// much.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(1);

/// Starts at the wall clock's time and then runs monotonically, so no step of the wall clock shortens a drain.
pub struct Clock {
    wall: Timestamp,
    started: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { wall: Timestamp::now(), started: Instant::now() }
    }

    pub fn now(&self) -> Timestamp {
        self.wall + self.started.elapsed()
    }

    pub fn has_left_the_wall_clock(&self) -> bool {
        // Read our clock before and after the wall clock, so that a process pause between readings does not look like a
        // jump.
        let (before, wall, after) = (self.now(), Timestamp::now(), self.now());
        !(before - TOLERANCE..=after + TOLERANCE).contains(&wall)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_either_way_is_noticed() {
        for (hours, want) in [(0, false), (1, true), (-1, true)] {
            let mut clock = Clock::start();
            clock.wall += SignedDuration::from_hours(hours);
            assert_eq!(clock.has_left_the_wall_clock(), want, "{hours}");
        }
    }
}
