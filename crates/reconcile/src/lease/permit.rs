//! Whether this replica leads, right now.

use tokio::{sync::watch, time::Instant};

use crate::failure::Failure;

/// The epoch of the current term, and the deadline for renewing it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ActiveTerm {
    pub epoch: u64,
    pub until: Instant,
}

/// How far start-up has come. It only rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caches {
    Cold,
    /// Not full, but they hold an abort that this replica could serve.
    HoldAnAbort,
    Warm,
}

/// The driver's view of the election.
pub struct Leadership {
    pub(super) active_term: watch::Receiver<Option<ActiveTerm>>,
    pub(super) outranked: watch::Sender<u64>,
    pub(super) caches: watch::Sender<Caches>,
}

impl Leadership {
    pub async fn changed(&mut self) -> Result<(), watch::error::RecvError> {
        self.active_term.changed().await
    }

    pub fn permit(&self) -> Option<Permit> {
        let epoch = self.active_term.borrow().as_ref()?.epoch;
        Some(Permit { epoch, active_term: self.active_term.clone() }).filter(Permit::is_valid)
    }

    /// A replica stands for election only when it could do some work.
    pub fn note_caches(&self, caches: Caches) {
        if caches > *self.caches.borrow() {
            self.caches.send_replace(caches);
        }
    }

    /// Ends the current term if its epoch is at most `epoch`. If we still hold the Lease, a term with a higher epoch
    /// starts.
    pub fn rise_above(&self, epoch: u64) {
        self.outranked.send_replace(epoch);
    }
}

/// The right to write and send during one term. Once invalid, it stays so.
#[derive(Clone)]
pub struct Permit {
    pub epoch: u64,
    active_term: watch::Receiver<Option<ActiveTerm>>,
}

impl Permit {
    /// Checks the deadline itself, because after a process pause the elector may not have run yet.
    pub fn is_valid(&self) -> bool {
        let active_term = self.active_term.borrow();
        active_term
            .is_some_and(|active_term| active_term.epoch == self.epoch && Instant::now() < active_term.until)
    }

    pub fn check(&self) -> Result<(), Failure> {
        self.is_valid().then_some(()).ok_or_else(|| Failure::not_sent("this replica no longer leads"))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_permit_lasts_for_its_own_term_and_until_the_deadline() {
        let (now, later) = (Instant::now(), Instant::now() + Duration::from_secs(3600));
        let cases = [
            (Some(ActiveTerm { epoch: 7, until: later }), true),
            (Some(ActiveTerm { epoch: 7, until: now }), false),
            (Some(ActiveTerm { epoch: 8, until: later }), false),
            (None, false),
        ];
        for (active_term, want) in cases {
            assert_eq!(
                Permit { epoch: 7, active_term: watch::channel(active_term).1 }.is_valid(),
                want,
                "{active_term:?}"
            );
        }
    }
}
