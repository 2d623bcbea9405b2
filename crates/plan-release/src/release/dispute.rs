//! Backs off when another writer keeps replacing what status says that the release waits for.
//!
//! Two leaders can wait for different things, and without NATS the former one does not learn of its successor. Each
//! would answer the other's write at once, and every such write is a public event that crowds out a real one.

use fastrand::Rng;
use jiff::Timestamp;
use sluice_controller::Backoff;
use sluice_resources::{RolloutStatus, conditions::WAITING};

#[derive(Default)]
pub struct Dispute {
    /// The message of the condition `Waiting` in our last write of status.
    written: Option<String>,
    backoff: Backoff,
}

impl Dispute {
    pub fn record(&mut self, before: &RolloutStatus, after: &RolloutStatus, now: Timestamp, rng: &mut Rng) {
        if self.only_repeats_wait(before, after) {
            self.backoff.tried(now, rng);
        } else if self.written.as_deref() != wait(after) {
            *self = Self { written: wait(after).map(String::from), ..Self::default() };
        }
    }

    /// When `next` may be written, if not now. A status that has any other news is never held.
    pub fn held_until(
        &self,
        stored: &RolloutStatus,
        next: &RolloutStatus,
        now: Timestamp,
    ) -> Option<Timestamp> {
        self.backoff.not_before().filter(|at| *at > now && self.only_repeats_wait(stored, next))
    }

    fn only_repeats_wait(&self, stored: &RolloutStatus, next: &RolloutStatus) -> bool {
        let less_wait = |status: &RolloutStatus| {
            let mut rest = RolloutStatus { message: String::new(), journal: None, ..status.clone() };
            rest.conditions.retain(|it| it.kind != WAITING);
            rest
        };
        wait(next) == self.written.as_deref()
            && wait(next) != wait(stored)
            && less_wait(stored) == less_wait(next)
    }
}

fn wait(status: &RolloutStatus) -> Option<&str> {
    status.condition(WAITING).map(|it| &*it.message)
}
