//! Sizes and scale-down deadlines.

use jiff::Timestamp;
use sluice_controller::{KubeEvent, Purpose, earliest};
use sluice_protocol::{Size, Sizing};
use sluice_resources::{ReplicaSet, Rollout, keys};

use crate::Owned;

/// Applied to each of a Rollout's ReplicaSets in turn.
pub struct Resize<'a> {
    rollout: &'a Rollout,
    want: Option<&'a Sizing>,
    now: Timestamp,
    /// How many more pods fit under the cap. Pods that a scale-down has not removed yet still count against it.
    room: Option<u32>,
    /// A scale-up has to wait.
    pub deferred: bool,
    pub next_deadline: Option<Timestamp>,
}

impl<'a> Resize<'a> {
    /// `sets` are all the ReplicaSets whose pods count against the cap, including those that are not adopted yet.
    pub fn new(rollout: &'a Rollout, want: Option<&'a Sizing>, sets: &[&Owned<'_>], now: Timestamp) -> Self {
        let pods = sets.iter().map(|owned| owned.set.spec.replicas.max(owned.set.status.replicas));
        let room = want.and_then(|want| cap(want, sets)).map(|cap| pods.fold(cap, u32::saturating_sub));
        Self { rollout, want, now, room, deferred: false, next_deadline: None }
    }

    /// Returns why the size or the deadline changed, if either did.
    ///
    /// `least` is a size that the ReplicaSet gets even if the intent says less, or nothing.
    pub fn apply(
        &mut self,
        owned: &Owned<'_>,
        set: &mut ReplicaSet,
        least: u32,
    ) -> Option<(Purpose, Option<KubeEvent>)> {
        let stamped = owned.deadline(self.rollout);
        let purpose = match self.want.and_then(|want| want.size_of(owned.hash)) {
            Some(Size::Pods(size)) if size >= least => self.resize(set, size),
            Some(Size::Pods(_)) => self.overrule(set, least),
            None if least > set.spec.replicas => self.overrule(set, least),
            Some(Size::RetireAt(at)) => self.retire(set, stamped.unwrap_or(at)),
            // A deadline on stable is a user's mistake. Ignore it.
            None if self.rollout.status.stable_rs.as_deref() == Some(owned.hash) => None,
            None => self.retire(set, stamped?),
        }?;
        let (from, to) = (owned.set.spec.replicas, set.spec.replicas);
        let kube_event = (from != to).then(|| {
            let (way, name) = (if to > from { "up" } else { "down" }, &set.metadata.key.name);
            let revision = set.metadata.revision();
            let message = format!("Scaled {way} ReplicaSet {name} (revision {revision}) from {from} to {to}");
            KubeEvent::normal("ScalingReplicaSet", message)
        });
        Some((purpose, kube_event))
    }

    fn resize(&mut self, set: &mut ReplicaSet, wanted: u32) -> Option<Purpose> {
        stamp(set, None);
        let size = set.spec.replicas;
        if wanted > size && !self.may_grow(set, wanted - size) {
            self.deferred = true;
            return None;
        }
        set.spec.replicas = wanted;
        if wanted > 0 || size > 0 {
            set.metadata.annotate(keys::DESIRED_REPLICAS, self.want.map(|want| want.replicas.to_string()));
        }
        (wanted != size).then_some(if wanted > size { Purpose::ScaleUp } else { Purpose::ScaleDown })
    }

    fn overrule(&mut self, set: &mut ReplicaSet, size: u32) -> Option<Purpose> {
        self.deferred = true;
        let was = std::mem::replace(&mut set.spec.replicas, size);
        self.room = self.room.map(|room| room.saturating_sub(size.saturating_sub(was)));
        if let Some(replicas) = self.rollout.spec.replicas.filter(|_| size != was) {
            set.metadata.annotate(keys::DESIRED_REPLICAS, Some(replicas.to_string()));
        }
        (size != was).then_some(if size > was { Purpose::ScaleUp } else { Purpose::ScaleDown })
    }

    fn may_grow(&mut self, set: &ReplicaSet, by: u32) -> bool {
        // Wait until an earlier scale-down shows in status. Otherwise the pods that it is about to remove would count
        // as available after this scale-up.
        if set.status.replicas > set.spec.replicas {
            return false;
        }
        let Some(room) = &mut self.room else { return true };
        room.checked_sub(by).map(|left| *room = left).is_some()
    }

    fn retire(&mut self, set: &mut ReplicaSet, at: Timestamp) -> Option<Purpose> {
        if set.spec.replicas == 0 || self.now >= at {
            stamp(set, None);
            return (std::mem::take(&mut set.spec.replicas) > 0).then_some(Purpose::MeetDeadline);
        }
        self.next_deadline = earliest([self.next_deadline, Some(at)]);
        stamp(set, Some(at)).then_some(Purpose::StampDeadline)
    }
}

/// The cap, raised to the total of the wanted sizes if that is higher. Capacity takes priority over the surge budget.
fn cap(want: &Sizing, sets: &[&Owned<'_>]) -> Option<u32> {
    let sizes = sets.iter().filter_map(|owned| match want.size_of(owned.hash)? {
        Size::Pods(size) => Some(size),
        Size::RetireAt(_) => Some(owned.set.spec.replicas),
    });
    Some(want.cap?.max(sizes.fold(0, u32::saturating_add)))
}

/// Sets both deadline annotations in one write, so that either can later repair the other. Returns whether it changed
/// one.
fn stamp(set: &mut ReplicaSet, at: Option<Timestamp>) -> bool {
    let mut changed = false;
    for key in [keys::SCALE_DOWN_DEADLINE, keys::RETIRE_AT] {
        let text = set.metadata.annotation(key);
        // Compare parsed times, so that a user's own format of the same time is kept.
        if text.map(|text| text.parse().ok()) != at.map(Some) {
            set.metadata.annotate(key, at.map(|at| at.to_string()));
            changed = true;
        }
    }
    changed
}
