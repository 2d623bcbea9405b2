//! One Rollout at one moment, with all that we may have known of it.

use jiff::{SignedDuration, Timestamp};
use sluice_resources::{Object, VirtualServiceRef};

use crate::{
    clock::{Clock, before},
    mix::{Mix, Share},
    references::{Pointer, References, RoutingId, Side},
    release::{Release, Set, State},
    timeline::Version,
    world::{ReleaseId, World},
};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub world: &'a World,
    pub clock: &'a Clock,
    pub release: &'a Release,
    pub now: Timestamp,
    pub horizon: Timestamp,
}

impl<'a> Case<'a> {
    pub fn of(&self, id: ReleaseId) -> Self {
        Self { release: &self.world.releases[id], ..*self }
    }

    pub fn state(&self) -> &'a State {
        self.release.states.current()
    }

    /// The states that we may have acted on.
    pub fn states(&self) -> impl Iterator<Item = &'a State> + use<'a> {
        self.release.states.since(self.horizon).iter().map(|version| &version.value)
    }

    pub fn least(&self, measure: impl Fn(&State) -> u32) -> u32 {
        self.states().map(measure).min().unwrap_or(0)
    }

    pub fn most(&self, measure: impl Fn(&State) -> u32) -> u32 {
        self.states().map(measure).max().unwrap_or(0)
    }

    /// Whether this has been so for longer than it takes us to act on it.
    pub fn long_known(&self, holds: impl Fn(&State) -> bool) -> bool {
        self.release.states.throughout(self.horizon, holds)
    }

    pub fn is_live(&self) -> bool {
        self.release.deleted_at.is_none()
    }

    /// Whether the time has come, by any service's clock.
    pub fn may_have_reached(&self, start: Timestamp, wait: SignedDuration) -> bool {
        self.now.duration_since(start) + self.clock.limits.slack >= wait
    }

    /// Whether the time has come by every service's clock, and we have had our lag to act.
    pub fn is_overdue(&self, start: Timestamp, wait: SignedDuration) -> bool {
        self.horizon.duration_since(start) - self.clock.limits.slack > wait
    }

    pub fn references(&self) -> &'a References {
        &self.state().references
    }

    pub fn most_available(&self, hash: &str) -> u32 {
        // One that has just been deleted and restored is two entries.
        let sets = self.release.sets.iter().filter(|set| *set.hash == *hash);
        sets.map(|set| set.most_available(self.horizon)).max().unwrap_or(0)
    }

    pub fn least_available(&self, hash: &str) -> u32 {
        let set = self.release.set(hash).filter(|set| !self.was_unselected(set));
        set.map_or(0, |set| set.least_available(self.horizon))
    }

    /// Whether the Rollout had a single revision before our last write, with no ReplicaSet and no pod that ever served.
    /// There is nothing to protect then, so the next revision is the first.
    pub fn replaces_a_first_deploy(&self) -> bool {
        let is_unused = |set: &Set| set.is_deleted && set.pods.iter().all(|pods| pods.available == 0);
        self.release.states.previous().is_some_and(|old| {
            old.promoted() && self.release.sets.iter().filter(|set| old.is_stable(&set.hash)).all(is_unused)
        })
    }

    pub fn least_size(&self, set: &Set) -> u32 {
        set.pods.since(self.horizon).iter().map(|pods| pods.size).min().unwrap_or(0)
    }

    /// The subset, or else the Service, that decides where a side goes.
    pub fn pointer(&self, side: Side) -> Option<&'a Pointer> {
        self.references().pointers.iter().find(|pointer| pointer.side == side)
    }

    pub fn pointed_at(&self, pointer: &Pointer, hash: &str, since: Timestamp) -> bool {
        let versions = &self.world.routing[pointer.object].versions;
        versions.ever_since(since, |version| pointer.hash(version.as_deref()) == Some(hash))
    }

    pub fn was_unpinned(&self, pointer: &Pointer, since: Timestamp) -> bool {
        let versions = &self.world.routing[pointer.object].versions;
        versions.ever_since(since, |version| pointer.hash(version.as_deref()).is_none())
    }

    /// The revision that the last write has moved a pointer to. A repair of another's edit is no move.
    pub fn newly_selected(&self, pointer: &Pointer) -> Option<&'a str> {
        let routing = &self.world.routing[pointer.object];
        let hash = pointer.hash(routing.object())?;
        routing.before_our_write().iter().all(|version| pointer.hash(*version) != Some(hash)).then_some(hash)
    }

    /// The VirtualServices that have been referenced in the same way since the horizon.
    pub fn steady_services(&self) -> impl Iterator<Item = &'a (RoutingId, VirtualServiceRef)> {
        let references = self.references();
        references.virtual_services.iter().filter(move |named| {
            self.states().all(|state| {
                let then = &*state.references;
                std::ptr::eq(then, references)
                    || then.has_pointers_of(references) && then.virtual_services.contains(named)
            })
        })
    }

    /// The mix of the objects as they are now.
    pub fn present(&self, references: &'a References, named: &'a (RoutingId, VirtualServiceRef)) -> Mix<'a> {
        let mix = Mix::new(references, Some(named));
        references.objects().fold(mix, |mix, id| mix.with(id, self.world.routing[id].object()))
    }

    /// The earliest time from which proxies may hold a version.
    pub fn drain_start(&self) -> Timestamp {
        let drain = |state: &State| state.drain.unwrap_or(self.clock.limits.drain);
        // A drain that has ended stays ended when the annotation is raised later.
        let states = self.release.states.since(before(self.horizon, drain(self.state())));
        let least = states.iter().map(|state| drain(state)).min().unwrap_or_default();
        let open = least - self.clock.limits.slack - SignedDuration::from_nanos(1);
        before(self.now, open)
    }

    /// Every mix that proxies may hold. With `written`, only those that hold that object's newest version.
    pub fn mixes(&self, written: Option<RoutingId>) -> Vec<Mix<'a>> {
        // Routing from before the first revision was a namesake's, whose pods went with it.
        let first_revision = self.release.states.iter().find(|state| state.stable.is_some());
        let start = first_revision.map_or(Timestamp::MIN, |state| state.from).max(self.drain_start());
        let references = self.references();
        let mut pointer_objects: Vec<_> = references.pointers.iter().map(|pointer| pointer.object).collect();
        pointer_objects.dedup();
        let mut all = Vec::new();
        let is_steady =
            |active: &&Pointer| self.states().all(|state| state.references.pointers.contains(active));
        let active = self.pointer(Side::Active).filter(is_steady);
        pointer_objects.retain(|id| active.is_none_or(|active| active.object == *id));
        for named in self.steady_services().map(Some).chain(active.map(|_| None)) {
            let objects = || pointer_objects.iter().copied().chain(named.map(|named| named.0));
            if written.is_some_and(|written| objects().all(|id| id != written)) {
                continue;
            }
            all.extend(objects().fold(vec![Mix::new(references, named)], |mixes, id| {
                let versions = &self.world.routing[id].versions;
                let held =
                    if written == Some(id) { &versions[versions.len() - 1..] } else { versions.since(start) };
                let counted = (0..held.len()).filter(|&at| self.counts(&held[at..]));
                let versions = counted.map(|at| -> Option<&Object> { held[at].value.as_deref() });
                versions.flat_map(|version| mixes.iter().map(move |mix| mix.with(id, version))).collect()
            }));
        }
        all
    }

    /// Whether we answer for the first of these versions: another's counts once it has stood for a lag.
    fn counts<T>(&self, versions: &[Version<T>]) -> bool {
        let until = versions.get(1).map_or(self.now, |next| next.from);
        versions[0].by.is_ours() || versions[0].from < self.clock.horizon(until)
    }

    /// The largest share that any mix gives a ReplicaSet.
    pub fn share(&self, hash: &str) -> Share {
        self.mixes(None).iter().map(|mix| mix.share(hash)).max().unwrap_or_default()
    }
}
