//! Backoff for retries.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sluice_resources::{Key, Kind};

use crate::{Outcome, Request};

const FIRST_MS: i64 = 250;
const LONGEST_MS: i64 = 5_000;

/// Exponential backoff up to five seconds. Jitter shortens each wait by up to half.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    tries: u32,
    not_before: Option<Timestamp>,
}

impl Backoff {
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.not_before.is_none_or(|at| now >= at)
    }

    pub fn not_before(&self) -> Option<Timestamp> {
        self.not_before
    }

    pub fn tried(&mut self, now: Timestamp, rng: &mut Rng) {
        let longest = (FIRST_MS << self.tries.min(8)).min(LONGEST_MS);
        self.tries = self.tries.saturating_add(1);
        self.not_before = Some(now + SignedDuration::from_millis(rng.i64(longest / 2..=longest)));
    }
}

/// One parent's failed requests. Each object has its own backoff, so one that cannot be written does not delay the
/// others.
#[derive(Debug, Default)]
pub struct Retries(BTreeMap<(Kind, Key), (Backoff, Outcome)>);

impl Retries {
    pub fn record(&mut self, request: &Request, outcome: &Outcome, now: Timestamp, rng: &mut Rng) {
        if outcome.failure().is_none() {
            self.0.remove(&request.target());
            return;
        }
        let (backoff, last) = self.0.entry(request.target()).or_insert((Backoff::default(), Outcome::Done));
        backoff.tried(now, rng);
        *last = outcome.clone();
    }

    /// The outcome of the last request for the same object, if that request failed.
    pub fn last_failure(&self, request: &Request) -> Option<&Outcome> {
        self.0.get(&request.target()).map(|(_, outcome)| outcome)
    }

    /// The end of this request's backoff, or `None` if it may be made now.
    pub fn held_until(&self, request: &Request, now: Timestamp) -> Option<Timestamp> {
        self.0.get(&request.target())?.0.not_before().filter(|at| *at > now)
    }

    /// Ends every backoff early. Call it when the wanted state has changed.
    pub fn hurry(&mut self) {
        self.0.values_mut().for_each(|(backoff, _)| backoff.not_before = None);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
