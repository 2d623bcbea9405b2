//! Keeps an owner's writes in order, and stops late writes from taking effect.
//!
//! Every write is conditional on a `resourceVersion`. A write that timed out, or that a deposed leader still has in
//! flight, must therefore fail once the object has been written again. To *seal* an object is to write it once for that
//! purpose.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use sluice_protocol::{Fence, Stamp};
use sluice_resources::{Key, Kind, Object, Uid};

use crate::{Outcome, Purpose, Request, Verb};

pub struct Guard {
    uid: Uid,
    writer: Fence,
    /// The version that each write with an unknown result was conditional on.
    doubts: BTreeMap<(Kind, Key), u64>,
    /// Creations with an unknown result. A creation has no `resourceVersion` to invalidate, so only a live read can
    /// settle it.
    unconfirmed: BTreeSet<(Kind, Key)>,
}

/// What the stamps on a parent's objects say.
#[derive(Default)]
pub struct Inspection {
    /// The highest fence that outranks the intent in force.
    pub later_intent: Option<Fence>,
    /// The epoch of the latest term after this one.
    pub later_writer: Option<u64>,
    pub unsealed: Vec<Arc<Object>>,
    /// A write of this term has an unknown result.
    pub in_doubt: bool,
    /// Reads of the objects that this term may have created, and that the cache does not show.
    pub confirmations: Vec<Request>,
}

impl Guard {
    pub fn new(uid: Uid, epoch: u64) -> Self {
        Self { uid, writer: Fence::first(epoch), doubts: BTreeMap::new(), unconfirmed: BTreeSet::new() }
    }

    pub fn inspect(&mut self, objects: &[Arc<Object>], intent: Option<Fence>) -> Inspection {
        let is_doubted = |doubt: (&(Kind, Key), &u64), object: &Object| {
            let ((kind, key), version) = doubt;
            (*kind, key, *version) == (object.kind(), &object.meta().key, object.meta().resource_version)
        };
        self.doubts.retain(|id, version| objects.iter().any(|object| is_doubted((id, version), object)));

        self.unconfirmed
            .retain(|(kind, key)| !objects.iter().any(|it| (it.kind(), &it.meta().key) == (*kind, key)));
        let confirm = |(kind, key): &(Kind, Key)| {
            Request::new(Purpose::ConfirmCreation, Verb::Read(*kind, key.clone()))
        };

        let mut inspection = Inspection {
            in_doubt: !self.doubts.is_empty(),
            confirmations: self.unconfirmed.iter().map(confirm).collect(),
            ..Inspection::default()
        };
        for object in objects {
            let stamp = Stamp::read(object.meta(), &self.uid);
            if stamp.intent.outranks(intent.unwrap_or_default()) {
                inspection.later_intent = inspection.later_intent.max(Some(stamp.intent));
            }
            if stamp.writer.epoch != self.writer.epoch && stamp.writer.outranks(self.writer) {
                inspection.later_writer = inspection.later_writer.max(Some(stamp.writer.epoch));
            }
            let ours = stamp.writer.epoch == self.writer.epoch
                && intent.is_some_and(|intent| intent.epoch == stamp.intent.epoch);
            let doubted = self.doubts.iter().any(|doubt| is_doubted(doubt, object));
            // A hands-off object needs no seal: the edit that marked it already invalidated every earlier write.
            if (!ours || doubted) && !object.meta().is_hands_off() {
                inspection.unsealed.push(object.clone());
            }
        }
        inspection
    }

    /// Stamps a creation, or an update of one of `objects`. A write that releases the object erases the stamp instead.
    pub fn stamp(&mut self, request: &mut Request, objects: &[Arc<Object>], intent: Fence) {
        let meta = match &mut request.verb {
            Verb::CreateReplicaSet(draft) => &mut draft.set.metadata,
            Verb::Update { before, after } if objects.iter().any(|object| Arc::ptr_eq(object, before)) => {
                after.meta_mut()
            }
            _ => return,
        };
        if request.purpose == Purpose::Release {
            Stamp::erase(meta, &self.uid);
        } else {
            Stamp { intent, writer: self.writer.advance() }.write(meta, &self.uid);
        }
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        match (outcome, request.before(), request.purpose) {
            (Outcome::Unknown(_), Some(before), _) => {
                self.doubts.insert(request.target(), before.meta().resource_version);
            }
            (Outcome::Unknown(_), _, Purpose::CreateReplicaSet) => {
                self.unconfirmed.insert(request.target());
            }
            (Outcome::Done, _, Purpose::ConfirmCreation) => {
                self.unconfirmed.remove(&request.target());
            }
            _ => {}
        }
    }
}
