//! The retry policy for a notification service.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Policy {
    /// `None` retries until the notifier's give-up time.
    pub most_retries: Option<u32>,
    pub first_wait: Duration,
    pub longest_wait: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self { most_retries: None, first_wait: Duration::from_secs(1), longest_wait: Duration::from_secs(30) }
    }
}

impl Policy {
    pub fn allows_another(&self, tries: u32) -> bool {
        self.most_retries.is_none_or(|most| tries <= most)
    }

    /// The wait after `tries` failures. `jitter`, from 0 to 1, shortens the backoff by up to half. The wait is never
    /// less than the endpoint's `Retry-After`.
    pub fn wait(&self, tries: u32, retry_after: Option<Duration>, jitter: f64) -> Duration {
        let doubled = self.first_wait.saturating_mul(2_u32.saturating_pow(tries.saturating_sub(1)));
        let back_off = doubled.min(self.longest_wait).mul_f64(1.0 - jitter / 2.0);
        back_off.max(retry_after.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_with_jitter_and_never_undercut_retry_after() {
        let cases = [
            (1, None, 0.0, 1_000),
            (1, None, 1.0, 500),
            (4, None, 0.0, 8_000),
            (u32::MAX, None, 0.0, 30_000),
            (1, Some(90), 1.0, 90_000),
            (3, Some(0), 0.0, 4_000),
        ];
        for (tries, asked, jitter, want) in cases {
            let wait = Policy::default().wait(tries, asked.map(Duration::from_secs), jitter);
            assert_eq!(wait.as_millis(), want, "{tries} {asked:?} {jitter}");
        }
    }

    #[test]
    fn retry_max_counts_the_tries_after_the_first() {
        let policy = Policy { most_retries: Some(2), ..Policy::default() };
        assert_eq!([1, 2, 3].map(|tries| policy.allows_another(tries)), [true, true, false]);
    }
}
