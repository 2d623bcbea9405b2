//! What an owner's planner provides.

use std::sync::Arc;

use jiff::Timestamp;
use sluice_protocol::Handoff;
use sluice_resources::{Detail, Id, Key, Kind, Object, Rollout, Uid};

use crate::{Outcome, Request, Retries, Store};

/// Plans one kind of object. Fences, hands-off, retries and reports are the [`Owner`](crate::Owner)'s work.
pub trait Reconciler: Send {
    type Want: Handoff;
    /// Kept per parent for one term.
    type Memory: Default + Send;
    const WATCHES: &'static [Kind];
    /// How much of its Rollout a plan may look at.
    const DETAIL: Detail = Detail::Pods;

    /// The parents that depend on an object, other than a Rollout, whatever their intents name.
    fn concerned(object: &Object, store: &Store) -> Vec<Key>;

    /// The objects that an intent refers to.
    fn named(_want: &Self::Want, _parent: &Key) -> Vec<Id> {
        Vec::new()
    }

    fn plan(
        &self,
        inputs: &ReconcileInputs<'_, Self::Want>,
        memory: &mut Self::Memory,
    ) -> Plan<<Self::Want as Handoff>::Seen>;

    fn finished(_memory: &mut Self::Memory, _request: &Request, _outcome: &Outcome) {}

    /// The writes that let go of what parents of this name, other than `live`, have left behind.
    fn leftovers(&self, _parent: &Key, _live: Option<&Uid>, _store: &Store) -> Vec<Leftover> {
        Vec::new()
    }
}

pub struct ReconcileInputs<'a, W> {
    pub rollout: &'a Rollout,
    /// Silence is not an order: without an intent, plan only what is already recorded on the objects.
    pub want: Option<&'a W>,
    pub store: &'a Store,
    pub retries: &'a Retries,
    pub now: Timestamp,
}

pub struct Plan<S> {
    /// All that is left to write, most urgent first. One is made, and then the planner is asked again.
    pub writes: Vec<Request>,
    /// Writes that must wait until no earlier write can still land.
    pub once_sealed: Vec<Request>,
    /// The objects that are, or are about to be, the parent's: those to stamp and to seal.
    pub objects: Vec<Arc<Object>>,
    /// More is to be written, but not yet.
    pub deferred: bool,
    /// A part of the intent that no write can bring about: the cause and the fix.
    pub impossible: Option<String>,
    pub seen: S,
    pub wake_at: Option<Timestamp>,
}

pub struct Leftover {
    pub uid: Uid,
    pub write: Request,
}
