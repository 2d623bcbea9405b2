//! What `replicas` does for stable by itself, so that an abort and an autoscaler work without the orchestrator.
//!
//! It only ever adds pods, or keeps them. The orchestrator takes them away again, once it has planned with them.

use jiff::{SignedDuration, Timestamp};
use sluice_controller::ReconcileInputs;
use sluice_protocol::{Part, Size, Sizing};
use sluice_resources::{ReplicaSet, Rollout, keys};

use crate::Owned;

/// An orchestrator that is well answers a change of `spec.replicas` much sooner.
const ORCHESTRATOR_WAIT: SignedDuration = SignedDuration::from_secs(3);

#[derive(Default)]
pub struct Memory {
    /// The version of the Rollout in which we first saw the present abort.
    abort: Option<u64>,
    /// Since when `spec.replicas` has been above what the sizes were planned for.
    behind_since: Option<Timestamp>,
    /// The ReplicaSet that has pods which no intent has planned with.
    grown: Option<String>,
}

pub struct OwnPlan {
    /// The fewest pods for stable, whatever the intent says.
    pub least: u32,
    /// Whether to report the size as our own choice.
    pub is_own_size: bool,
    /// While this abort's stamp is on stable, the router counts on its pods.
    pub hold: Option<u64>,
    pub wake_at: Option<Timestamp>,
}

impl Memory {
    /// `sets`: the ReplicaSets that count toward the cap. `sized_for`: the `spec.replicas` they were last sized for.
    pub fn plan(
        &mut self,
        inputs: &ReconcileInputs<'_, Sizing>,
        stable: &Owned<'_>,
        sets: &[&Owned<'_>],
        sized_for: Option<u32>,
    ) -> Option<OwnPlan> {
        let ReconcileInputs { rollout, want, now, .. } = *inputs;
        let (size, intent) = (stable.set.spec.replicas, want.filter(|want| !want.sets.is_empty()));
        // Our view of the Rollout may be behind a promotion.
        let asked = match intent
            .map(|want| (want.sets.get(stable.hash).map(|it| it.part), want.size_of(stable.hash)))
        {
            Some((Some(Part::Stable), Some(Size::Pods(asked)))) => asked,
            Some(_) => return None,
            None => size,
        };
        let replicas = rollout.spec.replicas.map_or(stable.set.sized_for(), |_| rollout.spec.replicas());
        let (hold, is_aborted) = self.hold(rollout, stable.set, intent.map_or(Some(0), |it| it.aborts_ended));

        let planned_for = intent.map(|want| want.replicas).or(sized_for).unwrap_or(replicas);
        let is_behind =
            replicas > planned_for && rollout.spec.replicas.is_some() && rollout.problem.is_none();
        self.behind_since = is_behind.then(|| self.behind_since.unwrap_or(now));
        let grows_at = self.behind_since.map(|since| since + ORCHESTRATOR_WAIT);
        let goal = match grows_at {
            _ if is_aborted => replicas,
            Some(at) if now >= at => asked.saturating_add(replicas - planned_for).min(replicas),
            _ => 0,
        };
        let grown = goal.min(size.saturating_add(room(rollout, stable.set, sets, replicas)));

        // An orchestrator that sends no `aborts_ended` is too old to confirm our size, and its word stands.
        let is_planned_with =
            |want: &Sizing| want.known_own_size == Some(size) || want.aborts_ended.is_none();
        if grown > size.max(asked) {
            self.grown = Some(stable.hash.to_owned());
        } else if !is_behind && intent.is_some_and(is_planned_with) {
            self.grown = None;
        }
        let has_grown = self.grown.as_deref() == Some(stable.hash);
        let kept = if has_grown { size } else { hold.map_or(0, |_| size.min(replicas)) };
        let least = grown.max(kept);
        Some(OwnPlan {
            least,
            is_own_size: has_grown || least > asked,
            hold,
            wake_at: grows_at.filter(|at| *at > now),
        })
    }

    /// The hold that stable is to carry, and whether an abort asks for all its pods now. `ended` is absent if the
    /// orchestrator knows nothing of holds, and so would never release one.
    fn hold(&mut self, rollout: &Rollout, set: &ReplicaSet, ended: Option<u64>) -> (Option<u64>, bool) {
        let (status, version) = (&rollout.status, rollout.metadata.resource_version);
        let is_open = |abort: &u64| ended.is_some_and(|ended| *abort > ended);
        let is_aborted = status.abort && !status.is_promoted();
        self.abort = self.abort.filter(is_open).or(Some(version).filter(is_open)).filter(|_| is_aborted);
        let stamped = set.abort_hold(&rollout.metadata.uid).filter(is_open);
        // The spec cannot tell whether the router waits for a hold, as `dynamicStableScale` may have been on before.
        let abort = self.abort.filter(|_| rollout.spec.canary().is_some_and(|canary| canary.has_router()));
        (stamped.max(abort), abort.is_some())
    }
}

/// How many pods stable may gain now.
fn room(rollout: &Rollout, stable: &ReplicaSet, sets: &[&Owned<'_>], replicas: u32) -> u32 {
    // Until a scale-down shows in status, the pods that it removes would count as available after the growth.
    if stable.status.replicas > stable.spec.replicas {
        return 0;
    }
    let cap = rollout.spec.canary().and_then(|canary| canary.cap(replicas, rollout.status.is_updating()));
    let pods = sets.iter().map(|owned| owned.set.spec.replicas.max(owned.set.status.replicas));
    pods.fold(cap.unwrap_or(u32::MAX), u32::saturating_sub)
}

/// Puts the hold on a ReplicaSet, or takes it off.
pub fn stamp(set: &mut ReplicaSet, rollout: &Rollout, hold: Option<u64>) {
    set.metadata
        .annotate(keys::ABORT_HOLD, hold.map(|version| format!("{}/{version}", rollout.metadata.uid)));
}
