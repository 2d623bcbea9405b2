//! Retry delays, and a rate limit for log lines.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const QUIET_FOR: Duration = Duration::from_secs(10);

/// Exponential backoff up to `longest`. Jitter shortens each delay by up to half.
pub fn retry_delay(failures: usize, longest: Duration) -> Duration {
    let full = (FIRST_DELAY * (1 << failures.min(16))).min(longest);
    full.mul_f64(1.0 - fastrand::f64() / 2.0)
}

/// Lets one log line through every ten seconds.
#[derive(Debug, Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    pub fn allows(&self) -> bool {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let due = last.is_none_or(|at| at.elapsed() >= QUIET_FOR);
        if due {
            *last = Some(Instant::now());
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_longest() {
        for (failures, full_ms) in [(0, 100), (3, 800), (5, 2_000), (usize::MAX, 2_000)] {
            let delay = retry_delay(failures, Duration::from_secs(2)).as_millis();
            assert!((full_ms / 2..=full_ms).contains(&delay), "{failures} failures: {delay} ms");
        }
    }

    #[test]
    fn a_throttle_holds_back_the_second_line() {
        let throttle = Throttle::default();
        assert_eq!([throttle.allows(), throttle.allows()], [true, false]);
    }
}
