//! `restartAt`, for any strategy. The ReplicaSets take turns, and `replicas` evicts the pods.
//!
//! A ReplicaSet that carries traffic gets spare pods and so never falls below its size, which is all that
//! `shift` counts on. Where the budget offers no spare, or lets pods be unavailable, it *dips* below its size
//! instead. A dip and a move of the release exclude each other, and the move goes first.

use jiff::Timestamp;
use sluice_protocol::{ByRevision, Restart, RestartSeen, Role, Routing, SetSeen, Size, Sizing, Turn};
use sluice_resources::{PodHash, Rollout, RolloutStatus, Start};

use crate::{
    handoffs::Handoffs,
    target::{Keep, Target, TrafficMode},
    wait::WaitingOn,
};

#[derive(Default)]
pub struct Restarter {
    /// An intent that allows a dip may be in force, until a later one is sealed.
    pub may_dip: bool,
    /// What the restart is waiting for, while it runs.
    pub wait: Option<WaitingOn>,
}

/// What a restart is planned from.
pub struct Inputs<'a> {
    pub rollout: &'a Rollout,
    pub target: &'a Target<'a>,
    pub handoffs: &'a Handoffs,
    /// Traffic is waiting for more of stable's pods.
    pub is_stable_awaited: bool,
    pub now: Timestamp,
}

impl Restarter {
    /// Adds the restart to the intents that are about to be sent. If they have to wait for the end of a dip, it
    /// puts the last ones back and says so.
    pub fn join(
        &mut self,
        inputs: &Inputs<'_>,
        routing: &mut Routing,
        sizing: &mut Sizing,
    ) -> Option<WaitingOn> {
        let Inputs { rollout, target, handoffs, now, .. } = *inputs;
        let (asked, asked_traffic) = (handoffs.sizing.want(), handoffs.asked_sides());
        if !dips(asked) && handoffs.sizing.is_answered() && handoffs.sizing.is_sealed() {
            self.may_dip = false;
        }
        let is_moving = sizing.sets != asked.sets || routing.traffic.as_ref() != asked_traffic;
        let is_held = is_moving && self.may_dip;
        if is_held {
            *sizing = asked.clone();
            routing.traffic = asked_traffic.cloned();
        }

        let at = rollout.pending_restart().filter(|at| *at <= now && !target.lacks_valid_spec);
        let scheduled = rollout.pending_restart().filter(|at| *at > now).map(WaitingOn::RestartAt);
        let (mut turn, mut wait) = (None, scheduled);
        if let Some(at) = at {
            let seen = handoffs.sizing.seen();
            (turn, wait) = match seen.zip(report(handoffs, at)) {
                Some((seen, report)) => Planner { inputs, sizing, sets: &seen.sets }.plan(report),
                None => (None, Some(WaitingOn::Answer(Role::Replicas))),
            };
        }
        sizing.restart = at.map(|at| Restart { at, turn });
        if is_moving && dips(sizing) {
            sizing.restart = at.map(|at| Restart { at, turn: None });
        }
        self.may_dip |= dips(sizing);
        self.wait = wait;
        is_held.then_some(WaitingOn::Answer(Role::Replicas))
    }
}

/// Records a restart that is over, or that a new revision has made needless. Returns when one is next due.
pub fn follow(status: &mut RolloutStatus, rollout: &Rollout, handoffs: &Handoffs) -> Option<Timestamp> {
    let at = rollout.pending_restart()?;
    if status.start_since(&rollout.status).is_some_and(Start::is_edit)
        || report(handoffs, at).is_some_and(|report| report.left.is_empty())
    {
        status.restarted_at = Some(at);
    }
    Some(at)
}

fn report(handoffs: &Handoffs, at: Timestamp) -> Option<&RestartSeen> {
    handoffs.sizing.seen()?.restart.as_ref().filter(|report| report.at == at)
}

/// Whether evictions may leave fewer available pods than a size that the release counts on.
fn dips(sizing: &Sizing) -> bool {
    sizing.turn().is_some_and(|turn| {
        matches!(sizing.sets.get(&turn.hash).map(|set| set.size), Some(Size::Pods(size)) if turn.keep < size)
    })
}

struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    sizing: &'a Sizing,
    sets: &'a ByRevision<SetSeen>,
}

impl Planner<'_> {
    fn plan(&self, report: &RestartSeen) -> (Option<Turn>, Option<WaitingOn>) {
        let target = self.inputs.target;
        let order = [&target.stable, &target.newest].into_iter().chain(report.left.keys());
        let Some((hash, left)) = order.filter_map(|hash| Some((hash, *report.left.get(hash)?))).next() else {
            return (None, None);
        };
        let turn = self.turn(hash, left);
        let name = format!("ReplicaSet {}-{hash}", self.inputs.rollout.metadata.key.name);
        let size = self.size(hash) + turn.spare;
        let (reason, message) = match (&report.refusal, target.cap) {
            (Some(refusal), _) => ("EvictionRefused", refusal.clone()),
            (_, Some(cap)) if size <= turn.keep && self.room() == 0 => (
                "SurgeCap",
                format!(
                    "{name} can spare no pod for the restart, and the cap of {cap} pods is used up; raise maxSurge"
                ),
            ),
            _ => {
                let set = self.sets.get(hash);
                let available = set.map_or(0, |set| set.available);
                let failure = set.and_then(|set| set.failure.as_ref());
                let cause = failure.map_or(String::new(), |failure| format!(": {}", failure.message));
                let message = format!(
                    "{name} has {left} more to restart, and {available} of {size} pods available{cause}"
                );
                (if failure.is_some() { "PodsRefused" } else { "Restarting" }, message)
            }
        };
        (Some(turn), Some(WaitingOn::Restart { reason, message }))
    }

    fn turn(&self, hash: &PodHash, left: u32) -> Turn {
        let Inputs { rollout, target, handoffs, .. } = *self.inputs;
        let size = self.size(hash);
        let at_once = rollout.spec.unavailable(target.replicas).max(1);
        // While traffic waits for more of stable's pods, evict none below its size.
        let is_awaited = self.inputs.is_stable_awaited && *hash == target.stable;
        let least = self.need(hash).max(size.saturating_sub(if is_awaited { 0 } else { at_once }));

        // Without a router, all ReplicaSets share `maxUnavailable`.
        let shared = self
            .is_rolling()
            .then(|| target.replicas.saturating_sub(rollout.spec.unavailable(target.replicas)));
        let least_beside = |pods: &dyn Fn(&PodHash) -> u32| {
            let others = self.sets.keys().filter(|other| *other != hash).map(pods);
            least.max(others.fold(shared.unwrap_or(0), u32::saturating_sub))
        };
        let must_grow = !self.is_rolling() || least_beside(&|other| self.size(other)) >= size;
        let is_kept_up = *hash == target.newest && target.keep_aborted == Keep::ForEver && least >= size;
        let may_grow = *hash == target.stable || target.is_canary(hash) || is_kept_up;
        let earlier = handoffs.sizing.want().spare_of(hash);
        let available = |other: &PodHash| self.sets[other].available.min(self.size(other));
        // While other revisions are short of pods, a spare would only stand in for them, and allow no eviction.
        let is_of_use = earlier > 0 || !self.is_rolling() || least_beside(&available) <= size;
        let spare = if must_grow && may_grow && is_of_use {
            left.max(earlier).min(at_once).min(size).min(self.room())
        } else {
            0
        };

        let keep = match spare {
            0 => least_beside(&available).min(size),
            // A spare that stands in for another revision's missing pods does not allow an eviction.
            _ if self.is_rolling() => least_beside(&available).max(size),
            _ => size.max(self.draining_need(hash)),
        };
        Turn { hash: hash.clone(), spare, keep }
    }

    /// Whether traffic follows the pods, and no weight.
    fn is_rolling(&self) -> bool {
        matches!(self.inputs.target.mode, TrafficMode::Pods { .. })
    }

    /// The pods that a revision's traffic needs.
    fn need(&self, hash: &str) -> u32 {
        let Some(held) = self.inputs.handoffs.held() else { return u32::MAX };
        let is_pointed_at = [&held.stable, &held.canary].iter().any(|side| side.selects(hash));
        let target = self.inputs.target;
        let share = match target.mode {
            // With no room for a spare, `maxUnavailable` alone decides, as it does in an update.
            TrafficMode::Pods { .. } if self.room() == 0 => return 0,
            TrafficMode::Pods { .. } => 0,
            _ if held.stable.unpinned && *target.stable == *hash => 100,
            TrafficMode::Selector if held.stable.selects(hash) => 100,
            _ => held.share(hash),
        };
        target.least_for(share).max(is_pointed_at.into())
    }

    /// After a failover or a rise of `replicas`, traffic that is leaving may need more pods than a revision was given.
    /// While we do not know what proxies hold, that may be all traffic.
    fn draining_need(&self, hash: &str) -> u32 {
        let target = self.inputs.target;
        let has_threshold = target.threshold.is_some() && target.is_canary(hash);
        let is_pinned = *target.stable != *hash && (target.pin(hash).is_some() || has_threshold);
        if is_pinned { 0 } else { self.need(hash).min(target.replicas.max(1)) }
    }

    fn size(&self, hash: &str) -> u32 {
        match self.sizing.sets.get(hash).map(|set| set.size) {
            Some(Size::Pods(size)) => size,
            _ => self.sets.get(hash).map_or(0, |set| set.size),
        }
    }

    /// The pods that the cap leaves.
    fn room(&self) -> u32 {
        let sizes = self.sizing.sets.keys().map(|hash| self.size(hash));
        sizes.fold(self.inputs.target.cap.unwrap_or(u32::MAX), u32::saturating_sub)
    }
}
