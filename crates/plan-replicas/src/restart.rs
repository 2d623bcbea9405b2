//! `restartAt`: evicts the pods that are older than it, as far as the intent allows.
//!
//! A ReplicaSet's status lags behind an eviction, so this counts the pods themselves.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use sluice_controller::{Outcome, Purpose, ReconcileInputs, Request, Verb, earliest};
use sluice_protocol::{Part, RestartSeen, Size, Sizing, SizingSeen};
use sluice_resources::{Key, Kind, Object, keys};

use crate::{
    Owned,
    evicting::{self, Evicting},
};

#[derive(Default)]
pub struct Evictions {
    /// The version of each pod whose eviction got no answer, and so may still happen.
    doubts: BTreeMap<Key, u64>,
    evicting: Evicting,
}

#[derive(Default)]
pub struct RestartPlan {
    pub writes: Vec<Request>,
    /// The pods that have to be sealed against an earlier eviction.
    pub unsealed: Vec<Arc<Object>>,
    pub wake_at: Option<Timestamp>,
}

/// One ReplicaSet's pods.
#[derive(Default)]
struct PodCounts<'a> {
    pods: u32,
    available: u32,
    has_ready_pod: bool,
    /// Pods that are available now, but whose unanswered eviction may still happen.
    doubted: u32,
    /// The pods to restart.
    stale: Vec<(&'a Arc<Object>, PodState)>,
    changes_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq)]
enum PodState {
    Unready,
    Doubted,
    Ready,
}

impl Evictions {
    /// Adds the restart to `seen`.
    pub(crate) fn plan(
        &mut self,
        inputs: &ReconcileInputs<'_, Sizing>,
        sets: &[Owned<'_>],
        seen: &mut SizingSeen,
    ) -> RestartPlan {
        let ReconcileInputs { rollout, want, store, retries, now } = *inputs;
        let due = rollout.pending_restart().filter(|at| *at <= now);
        if due.is_none() {
            // An eviction of our own that is still open is no longer wanted, and is sealed like a former leader's.
            *self = Self::default();
        }
        let mut plan = RestartPlan::default();
        for owned in sets.iter().filter(|_| want.is_some()) {
            plan.unsealed.extend(self.evicting.unsealed(owned, store).into_iter().cloned());
            plan.writes.extend(due.is_none().then(|| evicting::clear(owned, store)).flatten());
        }
        let seal = |pod| Request::update(Purpose::Seal, pod, Object::clone(pod));
        plan.writes.extend(plan.unsealed.iter().map(seal));
        let Some(at) = due else { return RestartPlan { wake_at: rollout.pending_restart(), ..plan } };

        let order = want.and_then(|want| want.restart.as_ref()).filter(|order| order.at == at);
        let mut restart = RestartSeen { at, ..RestartSeen::default() };
        for owned in sets {
            let counts = self.counts(inputs, owned, at);
            plan.wake_at = earliest([plan.wake_at, counts.changes_at]);
            if let Some(set) = seen.sets.get_mut(owned.hash) {
                // Our clock may be behind the one that times `minReadySeconds`, which is no reason to fail over.
                set.available = set.available.min(counts.available.max(counts.has_ready_pod.into()));
            }
            if !counts.stale.is_empty() {
                restart.left.insert(owned.hash.into(), counts.stale.len() as u32);
            }
            let Some(order) = order.filter(|_| plan.unsealed.is_empty()) else { continue };
            let turn = order.turn.as_ref().filter(|turn| *turn.hash == *owned.hash);
            // The intent may be from before an abort, in which the router counts on all of stable's pods.
            let is_held =
                seen.abort_hold.is_some() && rollout.status.stable_rs.as_deref() == Some(owned.hash);
            let keep = turn.map(|turn| turn.keep.max(if is_held { rollout.spec.replicas() } else { 0 }));
            let is_old =
                want.and_then(|want| want.sets.get(owned.hash)).is_some_and(|set| set.part == Part::Old);
            for (pod, state) in counts.next(keep, owned, is_old) {
                // An unready pod that turns ready gets a new version, which fences its eviction.
                let announcement = match state {
                    PodState::Unready => None,
                    PodState::Doubted | PodState::Ready => evicting::announce(pod, owned, store),
                };
                let eviction =
                    announcement.unwrap_or_else(|| Request::new(Purpose::EvictPod, Verb::Evict(pod.clone())));
                let held_by = [pod, owned.object].into_iter().find(|it| it.meta().is_hands_off());
                let cause = match held_by {
                    Some(object) => Some(format!("{} is annotated {}", object.title(), keys::HANDS_OFF)),
                    None => retries.last_failure(&eviction).and_then(Outcome::failure).map(str::to_owned),
                };
                let refusal = cause.map(|cause| format!("cannot evict {}: {cause}", pod.title()));
                restart.refusal = restart.refusal.or(refusal);
                plan.writes.extend(held_by.is_none().then_some(eviction));
            }
        }
        seen.restart = Some(restart);
        plan
    }

    /// The fewest pods for an old revision that is still draining. A scale-down must not leave it only those whose
    /// eviction may still happen.
    pub(crate) fn least_size(&self, inputs: &ReconcileInputs<'_, Sizing>, owned: &Owned<'_>) -> u32 {
        let want = inputs.want.and_then(|want| want.sets.get(owned.hash)).filter(|it| it.part == Part::Old);
        let (Some(Size::Pods(size @ 1..)), Some(at)) =
            (want.map(|it| it.size), inputs.rollout.pending_restart())
        else {
            return 0;
        };
        size.saturating_add(self.counts(inputs, owned, at).doubted).min(owned.set.spec.replicas)
    }

    pub fn finished(&mut self, request: &Request, outcome: &Outcome) {
        self.evicting.finished(request, outcome);
        if let (Verb::Evict(pod), Outcome::Unknown(_)) = (&request.verb, outcome) {
            self.doubts.insert(pod.meta().key.clone(), pod.meta().resource_version);
        }
    }

    fn counts<'a>(
        &self,
        inputs: &ReconcileInputs<'a, Sizing>,
        owned: &Owned<'_>,
        at: Timestamp,
    ) -> PodCounts<'a> {
        let (set, now) = (owned.set, inputs.now);
        let min_ready = SignedDuration::from_secs(set.spec.min_ready_seconds.into());
        let mut counts = PodCounts::default();
        for object in inputs.store.dependents(Kind::ReplicaSet, &set.metadata.key) {
            let Object::Pod(pod) = &**object else { continue };
            let meta = &pod.metadata;
            if meta.deletion_timestamp.is_some()
                || meta.controller().is_none_or(|it| it.uid != set.metadata.uid)
            {
                continue;
            }
            let is_in_doubt = self.doubts.get(&meta.key) == Some(&meta.resource_version);
            let state = match pod.ready_since {
                None => PodState::Unready,
                Some(_) if is_in_doubt => PodState::Doubted,
                Some(_) => PodState::Ready,
            };
            // As in Kubernetes, times are compared only if `minReadySeconds` is set. Otherwise clock skew could make a
            // ready pod look unavailable.
            let available_at = pod.ready_since.and_then(|since| {
                if min_ready.is_zero() { Some(now) } else { since.checked_add(min_ready).ok() }
            });
            let is_available = available_at.is_some_and(|at| at <= now);
            counts.pods += 1;
            counts.available += u32::from(is_available && !is_in_doubt);
            counts.has_ready_pod |= state == PodState::Ready;
            counts.doubted += u32::from(is_available && is_in_doubt);
            counts.changes_at = earliest([counts.changes_at, available_at.filter(|_| !is_available)]);
            if meta.creation_timestamp < at {
                counts.stale.push((object, state));
            }
        }
        counts
    }
}

impl<'a> PodCounts<'a> {
    /// The pods to evict next: an unready one, which serves no traffic, and ready ones above `keep`. It returns at
    /// most one in each state, because a disruption budget that refuses one would refuse the next too.
    fn next(
        &self,
        keep: Option<u32>,
        owned: &Owned<'_>,
        is_old: bool,
    ) -> impl Iterator<Item = (&'a Arc<Object>, PodState)> {
        let size = owned.set.spec.replicas;
        // A scale-down that is under way may remove available pods too.
        let staying = |pods: u32| pods.saturating_sub(self.pods.saturating_sub(size));
        let has_one_over = |pods| keep.is_some_and(|keep| staying(pods) > keep);
        // An unanswered eviction is settled only by evicting again, but the pod may still be serving. If there is no
        // pod to spare, retry only while all the others are available. An old revision can wait for its drain instead.
        let at_best = self.available + self.doubted;
        let may_end_doubt = has_one_over(at_best) || (!is_old && staying(at_best) >= size);
        let first = |state| {
            let pods = self.stale.iter().filter(|(_, it)| *it == state).copied();
            pods.min_by_key(|(pod, _)| pod.meta().is_hands_off())
        };
        let doubted = first(PodState::Doubted).filter(|_| may_end_doubt);
        let ready = first(PodState::Ready).filter(|_| has_one_over(self.available));
        [first(PodState::Unready), doubted, ready].into_iter().flatten()
    }
}
