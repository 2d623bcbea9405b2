//! Serves an abort from the router's own watch of the Rollout, so that it needs neither the orchestrator nor NATS.
//!
//! The router only ever takes traffic off the aborted revision. What it has taken stays off, whatever the intent in
//! force says, until the orchestrator declares the abort over. The one exception is a stable with no pod at all: then
//! the orchestrator's failover is obeyed.

use jiff::{SignedDuration, Timestamp};
use sluice_controller::{Outcome, Purpose, ReconcileInputs, Request, Verb};
use sluice_protocol::{OnAbort, RouteBounds, Routing, Traffic};
use sluice_resources::{Key, Kind, Object, Pairs, PodHash, Rollout, contains_all};

/// How long a read of the stable ReplicaSet is trusted, and so how often it is repeated while traffic waits for pods.
const READ_LASTS: SignedDuration = SignedDuration::from_secs(1);

/// The last live read of a stable ReplicaSet. The router does not watch ReplicaSets, as it needs one only in an abort.
#[derive(Default)]
pub struct StableRead {
    key: Key,
    /// Absent until the first pass after the answer.
    at: Option<Timestamp>,
}

impl StableRead {
    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        if request.purpose == Purpose::ReadStable && *outcome == Outcome::Done {
            *self = Self { key: request.target().1, at: None };
        }
    }

    /// When the read of this ReplicaSet stops counting, if it counts now.
    fn expiry(&mut self, key: &Key, now: Timestamp) -> Option<Timestamp> {
        let end = *self.at.get_or_insert(now) + READ_LASTS;
        (self.key == *key && now < end).then_some(end)
    }
}

/// The permission in force: the intent's, or else the stored one.
pub fn permission(want: Option<&Routing>, stored: Option<OnAbort>) -> Option<OnAbort> {
    let Some(want) = want.filter(|want| want.traffic.is_some()) else { return stored };
    let granted = want.on_abort?;
    Some(OnAbort {
        served: stored.map(|it| it.served).filter(|at| *at > granted.ended).unwrap_or(0),
        ..granted
    })
}

/// An abort that is being served, or whose result still stands.
pub struct Abort<'a> {
    by_selector: bool,
    stable: &'a PodHash,
    /// More traffic may return. Otherwise only what has returned stays, as after a retry that the orchestrator has yet
    /// to plan for.
    may_move: bool,
    is_on_stable: bool,
    /// Absent without a recent read.
    pods: Option<StablePods>,
    key: Key,
    /// When the read has to be repeated.
    pub read_expires: Option<Timestamp>,
}

#[derive(Clone, Copy, Default)]
struct StablePods {
    /// The stable side reaches at least one available pod.
    are_there: bool,
    /// The traffic that they can be given, in percent.
    cover: u32,
}

impl<'a> Abort<'a> {
    /// `selector` is what the stable side needs of a pod, besides its hash.
    pub fn of(
        inputs: &ReconcileInputs<'a, Routing>,
        permission: OnAbort,
        live: &RouteBounds,
        selector: &Pairs,
        read: &mut StableRead,
    ) -> Option<Self> {
        let ReconcileInputs { rollout, want, store, now, .. } = *inputs;
        let stable = rollout.status.stable_rs.as_ref()?;
        let is_requested = rollout.status.abort
            && !rollout.status.is_promoted()
            && rollout.metadata.resource_version > permission.ended;
        // Weights say nothing about stable while its side is on another revision, or is about to be.
        let asked = want.and_then(|want| want.traffic.as_ref()?.stable.as_ref());
        let is_elsewhere = live.stable.hashes.iter().chain(asked).any(|hash| hash != stable);
        if !(is_requested || permission.served > permission.ended)
            || (is_elsewhere && !permission.by_selector)
        {
            return None;
        }
        let key = rollout.metadata.key.sibling(&format!("{}-{stable}", rollout.metadata.key.name));
        let read_expires = read.expiry(&key, now);
        // A side that names no hash may be served by a Deployment, which only the orchestrator knows how to replace.
        let may_move = is_requested && live.stable.only_hash().is_some();
        let pods = read_expires.map(|_| match store.get(Kind::ReplicaSet, &key).map(|it| &**it) {
            Some(set) => StablePods::of(set, rollout, permission, selector),
            None => StablePods::default(),
        });
        Some(Self {
            by_selector: permission.by_selector,
            stable,
            may_move,
            is_on_stable: live.stable.only_hash() == Some(stable),
            pods,
            key,
            read_expires,
        })
    }

    /// The traffic to write to one object, in place of `asked`. `own` is where that object sends it now.
    pub fn traffic(&self, asked: &Traffic, own: &RouteBounds) -> Traffic {
        let is_stable_down = self.pods.is_some_and(|pods| !pods.are_there);
        let cover = self.pods.filter(|_| self.may_move).map_or(0, |pods| pods.cover);
        let mut traffic = Traffic { routes: Some(Vec::new()), ..asked.clone() };
        if self.by_selector {
            if cover == 100 || (self.is_on_stable && !is_stable_down) {
                traffic.stable = Some(self.stable.clone());
            }
        } else if !(is_stable_down && asked.weight == 100) {
            traffic.weight = asked.weight.min(own.asked_weight()).min(100 - cover);
        }
        traffic
    }

    /// Whether stable's pods decide what happens next: more traffic could return, or the intent may be a failover.
    pub fn depends_on_pods(&self, asked: Option<&Traffic>, live: &RouteBounds) -> bool {
        if self.by_selector {
            let asks_for_stable = asked.and_then(|it| it.stable.as_ref()).map(|hash| hash == self.stable);
            return if self.is_on_stable {
                asks_for_stable == Some(false)
            } else {
                self.may_move && asks_for_stable != Some(true)
            };
        }
        let (asked, live) = (asked.map(|it| it.weight), live.asked_weight());
        (self.may_move && live > 0 && asked != Some(0)) || (asked == Some(100) && live < 100)
    }

    /// The read to make now, if the last one is too old.
    pub fn read(&self) -> Option<Request> {
        let read = || Request::new(Purpose::ReadStable, Verb::Read(Kind::ReplicaSet, self.key.clone()));
        self.read_expires.is_none().then(read)
    }
}

impl StablePods {
    fn of(object: &Object, rollout: &Rollout, permission: OnAbort, selector: &Pairs) -> Self {
        let Object::ReplicaSet(set) = object else { return Self::default() };
        let is_usable = set.hash() == rollout.status.stable_rs.as_deref()
            && set.metadata.deletion_timestamp.is_none()
            && contains_all(&set.spec.template.metadata.labels, selector);
        let available = if is_usable { set.status.available_replicas.min(set.spec.replicas) } else { 0 };
        let is_dynamic = rollout.spec.canary().is_some_and(|canary| canary.dynamic_stable_scale);
        let cover = if permission.stable_shrinks || is_dynamic {
            // A scale-down may be under way. The hold voids it, and keeps these pods until we have given the hold up.
            let is_held = set.abort_hold(&rollout.metadata.uid).is_some_and(|hold| hold > permission.ended);
            let replicas = rollout.spec.replicas.map_or(set.sized_for(), |_| rollout.spec.replicas()).max(1);
            if is_held { (u64::from(available) * 100 / u64::from(replicas)).min(100) as u32 } else { 0 }
        } else if available > 0 && !(permission.by_selector && set.deadline().is_some()) {
            100
        } else {
            0
        };
        Self { are_there: available > 0, cover }
    }
}
