//! What a release is waiting for, and the status that says so.

use jiff::Timestamp;
use sluice_protocol::{Part, Role, RouteBounds};
use sluice_resources::{
    Kind, Object, Phase, RolloutSpec, RolloutStatus, Start,
    conditions::{CONFIG_SETTLING, HEALTHY, TIMED_OUT, WAITING},
};

use super::{Context, Input, Release};
use crate::{
    analysis::Watch,
    conditions::whole_seconds,
    config,
    handoffs::Handoffs,
    shift::Shift,
    status::{self, StatusInputs},
    wait::WaitingOn,
    warnings,
};

impl Release {
    pub(super) fn update_wait(
        &mut self,
        context: &Context<'_>,
        shift: Option<&Shift>,
        watch: &Watch,
        next: &RolloutStatus,
    ) {
        let (Input { rollout, bus_connected, now, .. }, resolved) = (context.input, &context.resolved);
        let (handoffs, stored) = (&self.handoffs, &rollout.status);
        let starts_afresh =
            next.start_since(stored).is_some_and(Start::is_edit) || next.abort != stored.abort;
        if starts_afresh {
            (self.warnings, self.stable) = Default::default();
        }
        // A new leader that has not heard from the owners yet has no reason to doubt a settled Rollout. The
        // phase is Healthy sooner, while old pods have yet to go.
        let is_settled = stored.condition(HEALTHY).is_some_and(|it| it.status == "True")
            && stored.phase != Some(Phase::Progressing);
        let is_idle = resolved.undecided && is_settled && !resolved.has_news(rollout);
        let moves_on = starts_afresh || next.current_step_index != stored.current_step_index;
        if is_idle || moves_on {
            self.wait = Default::default();
        }
        if is_idle {
            return;
        }

        let applied =
            [(Role::Router, handoffs.routing.is_done()), (Role::Replicas, handoffs.sizing.is_done())];
        let unapplied =
            applied.into_iter().find(|(_, applied)| !applied).map(|(owner, _)| WaitingOn::Answer(owner));
        let work = resolved
            .settles_at
            .map(|_| WaitingOn::Config(config::settling_message(rollout)))
            .or_else(|| watch.gate.clone())
            .or_else(|| shift?.blocking_wait.clone())
            .or(unapplied)
            .or_else(|| shift?.cleanup_wait.clone());
        let may_inherit =
            next.stable_rs.is_none() && handoffs.sizing.seen().is_some_and(|seen| seen.may_inherit);
        let work =
            work.or_else(|| self.restart.wait.clone()).or(may_inherit.then_some(WaitingOn::Predecessor));
        // Without NATS no report comes. But our own cache shows whether pods are still missing, so the deadline runs on.
        let is_still_true = |work: &WaitingOn| {
            let WaitingOn::Pods { hash, available, wanted, .. } = work else { return false };
            let key = rollout.replica_set_key(hash);
            matches!(context.input.store.get(Kind::ReplicaSet, &key).map(|it| &**it), Some(Object::ReplicaSet(set))
                if set.spec.replicas == *wanted && set.status.available_replicas <= *available)
        };
        // Time at a gate never counts, even if status names an owner's failing write as the cause.
        let is_at_a_gate = watch.gate.as_ref().is_some_and(|gate| !gate.counts_against_deadline());
        let work = work.map(|work| match handoffs.obstacle(*bus_connected, *now) {
            Some(WaitingOn::Bus) if is_still_true(&work) => work,
            Some(obstacle) => obstacle,
            None => match (work, handoffs.routing.seen().and_then(|seen| seen.unaccepted.clone())) {
                (WaitingOn::Drain | WaitingOn::Answer(Role::Router), Some(cause)) => {
                    WaitingOn::Acceptance(cause)
                }
                (work, _) => work,
            },
        });
        let drift = handoffs.routing.seen().and_then(|seen| seen.fight.clone()).map(WaitingOn::Drift);
        self.wait.update(
            work.or_else(|| self.retries.refusal()).or_else(|| watch.fault.clone()),
            drift,
            *now,
        );
        // At a pause the deadline runs only from when the canary loses its pods, however long stable has lacked some.
        let is_at_a_pause = !stored.pause_conditions.is_empty() && !stored.is_canary_down();
        // Nothing is asked of the owners for a new step until its status is stored, which may take a while.
        if stored.freeze().is_some() || is_at_a_gate || is_at_a_pause || moves_on {
            self.wait.stop_clock(*now);
        }
    }

    /// Completes the status, and returns when it will change by itself.
    pub(super) fn describe(&self, next: &mut RolloutStatus, context: &Context<'_>) -> [Option<Timestamp>; 2] {
        let (Input { rollout, now, .. }, resolved) = (context.input, &context.resolved);
        let (Handoffs { routing, sizing, .. }, stored) = (&self.handoffs, &rollout.status);
        let shown_from = self.wait.shown_from();
        let is_long = shown_from.is_some_and(|from| *now >= from);
        config::describe(next, rollout, resolved, sizing.seen(), whole_seconds(*now));
        // The owners' first answers are milliseconds away. Until then the stored status is the best we have.
        if resolved.undecided && resolved.settles_at.is_none() && !is_long && next == stored {
            return [shown_from, None];
        }

        let is_observed = next.condition(CONFIG_SETTLING).is_none();
        if is_observed {
            next.observed_generation = rollout.metadata.generation.to_string();
        }
        if let Some(source) = resolved.source.as_ref().filter(|_| is_observed) {
            next.workload_observed_generation =
                source.generation.map(|it| it.to_string()).unwrap_or_default();
        }
        let live =
            routing.seen().filter(|seen| routing.is_applied() && seen.problem.is_none()).map(|it| &it.live);
        if let (Some(live), Some(topology), Some(_)) = (live, &resolved.topology, &next.stable_rs) {
            status::route(next, live, topology, context.strategy);
        }
        if let Some(seen) = self.handoffs.verdict_on(&resolved.topology).filter(|it| it.problem.is_none()) {
            status::name_load_balancers(next, seen.load_balancers.as_deref());
        }
        if let Some(source) = &resolved.source {
            status::select(next, source.selector);
        }
        if let Some(seen) = sizing.seen() {
            status::count(next, seen, resolved.replicas, context.strategy);
        }

        // A wait that status already shows, perhaps from an earlier leader, stays there until it ends.
        let is_shown =
            stored.condition(WAITING).is_some() && next.current_step_index == stored.current_step_index;
        let shown = self.wait.cause().filter(|_| is_long || is_shown);
        // Drift is repaired at once, and should not flash a settled Rollout as Progressing.
        let stays_healthy =
            stored.phase == Some(Phase::Healthy) && stored.current_pod_hash == next.current_pod_hash;
        let inputs = StatusInputs {
            rollout,
            strategy: context.strategy,
            replicas: resolved.replicas,
            revision: resolved.revision,
            sizes: sizing.seen(),
            problem: resolved.problem.as_deref(),
            undecided: resolved.undecided,
            routed_to_stable: stays_healthy
                || live.is_some_and(|live| reaches_only_stable(live, next, resolved.replicas)),
            relabelled: stays_healthy || self.is_relabelled(next, &rollout.spec),
            waiting: shown.map(|cause| (cause.reason(), explain(cause, context))),
            pods_came_at: self.peaks.raised_at,
            now: whole_seconds(*now),
        };
        status::describe(next, &inputs);

        let is_judged =
            (next.phase == Some(Phase::Progressing) || next.is_canary_down()) && !resolved.undecided;
        let counted_since = self.wait.counted_since().filter(|_| is_judged);
        let deadline = counted_since.and_then(|since| status::deadline(next, rollout, since));
        let deadline = deadline.and_then(|at| {
            let started = at.checked_sub(rollout.spec.progress_deadline()).ok()?;
            at.checked_sub(self.downtime.spent(started)).ok()
        });
        // `progressDeadlineAbort` also acts on a deadline that passed before it was set.
        let is_overdue = resolved.newest.is_some() && next.progress_reason() == TIMED_OUT;
        if is_overdue || deadline.is_some_and(|deadline| *now >= deadline) {
            status::time_out(next, &inputs);
            status::restate(next, &inputs);
        }
        status::keep_time(next, &inputs);
        [shown_from, deadline]
    }

    /// Users select on these labels as soon as a release is Healthy. A pod that cannot be written is not waited for.
    fn is_relabelled(&self, status: &RolloutStatus, spec: &RolloutSpec) -> bool {
        let sizing = &self.handoffs.sizing;
        let part =
            status.stable_rs.as_ref().and_then(|hash| sizing.want().sets.get(hash)).map(|set| set.part);
        spec.stable_metadata().or(spec.canary_metadata()).is_none()
            || (part == Some(Part::Stable) && (sizing.is_applied() || sizing.blocked().is_some()))
    }
}

/// Whether only stable can get traffic, whatever the weights.
fn reaches_only_stable(live: &RouteBounds, status: &RolloutStatus, replicas: u32) -> bool {
    let mut sides =
        [&live.stable, &live.canary].into_iter().filter(|side| side.unpinned || !side.hashes.is_empty());
    !live.canary.routed
        && sides.all(|side| side.only_hash() == status.stable_rs.as_ref() || (replicas == 0 && side.unpinned))
}

fn explain(cause: &WaitingOn, context: &Context<'_>) -> String {
    let rollout = context.input.rollout;
    let routed = context.strategy.routed();
    let routing = match routed.filter(|strategy| strategy.has_router()) {
        Some(strategy) => strategy.router_refs().title(),
        None => format!(
            "Service {}",
            rollout.spec.services().map(|(_, name)| name).collect::<Vec<_>>().join(", ")
        ),
    };
    let message = cause.message(&rollout.metadata.key, &routing);
    match routed.filter(|strategy| !strategy.dynamic_stable_scale) {
        Some(strategy) if cause.is_over_quota() && rollout.status.is_updating() => {
            format!("{message}; {}", warnings::peak(strategy, context.resolved.replicas))
        }
        _ => message,
    }
}
