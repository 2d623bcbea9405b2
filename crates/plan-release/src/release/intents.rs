//! What to ask of the owners now.

use sluice_protocol::{Routing, Size, Sizing, Traffic};
use sluice_resources::{PodHash, RolloutStatus};

use super::{Context, Input, Release};
use crate::{
    experiment, resolved, restart,
    shift::{self, Shift},
    target::{Hold, Progress},
    workload,
};

impl Release {
    /// Plans the next increment from `status` and makes it the intents. With no status to plan from, traffic
    /// and sizes stay as they were asked for.
    pub(super) fn hand_off(
        &mut self,
        context: &Context<'_>,
        hold: Hold,
        status: Option<&RolloutStatus>,
    ) -> Option<Shift> {
        let (Context { resolved, strategy, .. }, Input { rollout, now, .. }) = (context, context.input);
        self.handoffs.carry_over_to(&resolved.topology);
        let handoffs = &self.handoffs;
        let last_asked = handoffs.routing.want().topology.as_ref();
        let mut routing = Routing {
            topology: resolved
                .topology
                .clone()
                .or_else(|| resolved::topology_while_invalid(rollout, last_asked)),
            traffic: handoffs.routing.want().traffic.clone(),
            on_abort: handoffs.on_abort(),
            drain: rollout.drain(),
            stable_drain: strategy
                .routed()
                .filter(|it| it.dynamic_stable_scale)
                .and_then(|it| it.scale_down_delay()),
        };
        // A new leader that has yet to hear from the router would take a restart's spare pod away under an eviction.
        let is_early = resolved.undecided
            && resolved.settles_at.is_none()
            && rollout.pending_restart().is_some()
            && handoffs.silent_owner(*now).is_none();
        let status = status.filter(|status| status.abort || !is_early);
        let target = status.and_then(|it| strategy.target(resolved.replicas, it, hold, &self.progress(it)));
        let (Some(mut target), Some(seen)) = (target, handoffs.sizing.seen()) else {
            // An aborted revision's routes can be removed without a report from `replicas`.
            let is_aborted = status.is_some_and(|status| status.abort);
            if is_aborted && handoffs.routing.is_sealed() && handoffs.disagreement().is_none() {
                routing.traffic =
                    handoffs.traffic().map(|found| Traffic { routes: Some(Vec::new()), ..found });
            }
            let (sizing, seal) = (handoffs.sizing.want().clone(), handoffs.sizing.seals() || is_aborted);
            self.handoffs.ask(routing, sizing, seal);
            return None;
        };

        let now = *now;
        target.revision = resolved.revision;
        // Waiting brings back neither a ReplicaSet that is gone nor pods that stable's side does not select.
        let stable = seen.sets.get(&target.stable);
        let is_gone = stable.is_none() && target.canary.is_some() && !seen.may_inherit;
        let is_unselected =
            stable.is_some_and(|set| set.available > 0 && set.selected.is_some_and(|it| it.stable == 0));
        target.stable_stalled =
            is_gone || is_unselected || self.stable.stalled_from().is_some_and(|from| now >= from);
        if is_gone {
            target.do_without_stable();
        }
        target.stable_credit = self.regrowth.follow(&target, handoffs, rollout.spec.progress_deadline(), now);
        let mut shift = shift::next(handoffs.state(&target, &seen.sets, now));
        // While an owner is unsure or away, nothing is learnt about stable.
        if handoffs.silent_owner(now).is_some() {
            self.stable.update(None, now);
        } else if handoffs.sizing.is_sealed() && handoffs.knows_what_is_held() {
            self.stable.update(shift.stable_lacks, now);
        } else {
            self.stable.note_pods(handoffs.capacity(&target.stable));
        }

        if seen.may_inherit {
            // A ReplicaSet that is missing from the report may yet be adopted with all its pods, and must keep them.
            shift.sets.retain(|hash, _| {
                seen.sets.contains_key(hash) || (*hash == target.newest && *hash != target.stable)
            });
        }
        routing.traffic = shift.traffic.take();
        routing.on_abort = self.aborts.permission(&target, handoffs, self.regrowth.is_shrunk());
        let mut sizing = Sizing {
            newest: resolved.newest.clone().or(resolved.refused.clone()),
            sets: std::mem::take(&mut shift.sets),
            replicas: resolved.replicas,
            cap: target.cap.filter(|_| shift.moving || seen.may_inherit),
            workload_limit: workload::limit(rollout, handoffs.routing.seen())
                .filter(|_| hold != Hold::NoValidSpec),
            restart: None,
            aborts_ended: Some(self.aborts.released()),
            known_own_size: seen.own_size.as_ref().map(|(_, size)| *size),
            selectors: handoffs
                .routing
                .seen()
                .filter(|_| shift.moving)
                .map(|it| it.selectors.clone())
                .unwrap_or_default(),
        };
        let is_stable_awaited = shift.stable_lacks.is_some();
        let inputs = restart::Inputs { rollout, target: &target, handoffs, is_stable_awaited, now };
        shift.blocking_wait = self.restart.join(&inputs, &mut routing, &mut sizing).or(shift.blocking_wait);
        shift.failed_over.take_if(|_| routing.traffic.as_ref() == handoffs.asked_sides());
        // A rollback may find no other revision with pods, while a former leader's write has yet to give one some.
        let is_rollback_new = seen.sets.len() > 1
            && stable.is_some_and(|set| set.revision < resolved.revision)
            && target.stable == target.newest;
        let is_seal_unfinished = handoffs.sizing.seals() && !handoffs.sizing.is_sealed();
        let seal = shift.moving
            || is_rollback_new
            || is_seal_unfinished
            || seen.abort_hold.is_some()
            || sizing.restart.is_some()
            || self.restart.may_dip
            || experiment::step::needs_seal(rollout, context.input.store);
        self.handoffs.ask(routing, sizing, seal);
        Some(shift)
    }

    fn progress(&self, status: &RolloutStatus) -> Progress {
        let (traffic, newest) = (self.handoffs.traffic(), status.current_pod_hash.as_ref());
        let sizing = &self.handoffs.sizing;
        let size = |hash: Option<&PodHash>| {
            let size = sizing.seen()?.sets.get(hash?)?.size;
            // What is above the size that was asked for, such as a restart's spare pods, is not there to stay.
            Some(match sizing.want().sets.get(hash?).map(|set| set.size) {
                Some(Size::Pods(asked)) => size.min(asked),
                _ => size,
            })
        };
        let reported = || status.canary.weights.as_ref().map_or(0, |weights| weights.canary.weight.min(100));
        let newests = traffic.as_ref().filter(|traffic| traffic.canary.as_ref() == newest);
        // A pause calls off a cut-over that the router has not been able to write.
        let stuck = self.handoffs.routing.seen().filter(|seen| seen.stuck.selectors.stable);
        let is_held_up = stuck.and_then(|it| it.live.stable.only_hash()).is_some_and(|it| Some(it) != newest);
        Progress {
            side_weight: traffic.as_ref().map_or_else(reported, |traffic| traffic.weight),
            weight: newests.map_or(0, |traffic| traffic.weight),
            routes: newests
                .zip(self.handoffs.routing.seen())
                .map(|(it, seen)| it.route_names(seen))
                .unwrap_or_default(),
            pods: size(newest).unwrap_or(0),
            stable_pods: size(status.stable_rs.as_ref()).unwrap_or(0),
            is_active: traffic.as_ref().is_some_and(|traffic| traffic.stable.as_ref() == newest)
                && !is_held_up,
            has_taken_over: traffic.is_none_or(|traffic| traffic.stable.is_some()),
        }
    }
}
