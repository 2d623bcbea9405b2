//! Releases the objects that a deleted parent left behind. This is needed because Rollouts have no finalizer.

use std::collections::BTreeSet;

use sluice_resources::{Key, Kind, Uid};

use crate::{Leftover, Outcome, Purpose, Request, Verb};

/// A cache may lag, so a parent counts as gone only after a live read.
#[derive(Default)]
pub struct Sweep {
    asked_about: BTreeSet<Uid>,
    gone: BTreeSet<Uid>,
}

impl Sweep {
    pub fn requests(&mut self, parent: &Key, leftovers: Vec<Leftover>) -> Vec<Request> {
        self.asked_about = leftovers.iter().map(|leftover| leftover.uid.clone()).collect();
        // The live read updated the store, so a parent that it found alive is no longer among `leftovers`.
        self.gone.retain(|uid| self.asked_about.contains(uid));
        if self.gone == self.asked_about {
            leftovers.into_iter().map(|leftover| leftover.write).collect()
        } else {
            vec![Request::new(Purpose::ConfirmParentGone, Verb::Read(Kind::Rollout, parent.clone()))]
        }
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        if request.purpose == Purpose::ConfirmParentGone && *outcome == Outcome::Done {
            self.gone = self.asked_about.clone();
        }
    }
}
