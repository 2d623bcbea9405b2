//! One pass over one Rollout.

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use sluice_protocol::{
    Message, Newest, Parent, Pass, Purpose, Reach, Request, Retries, Role, Routing, Size, Sizing, SizingSeen,
    Store, Verb, earliest,
};
use sluice_resources::{CanaryStrategy, Object, Phase, Rollout, RolloutSpec, RolloutStatus, keys};

use crate::{
    attempt,
    canary::{self, Hold},
    handoffs::Handoffs,
    reading::Reading,
    shift::{self, Ground, Shift},
    status::{self, Facts},
    steps,
    wait::{StableWatch, Wait, WaitingOn},
    warnings::{self, Warnings},
    workload,
};

/// What is remembered of a Rollout for one term. Losing it costs time, never safety.
pub struct Release {
    pub parent: Parent,
    pub handoffs: Handoffs,
    pub retries: Retries,
    /// Sizes follow it while the spec is invalid.
    last_valid: Arc<RolloutSpec>,
    wait: Wait,
    stable: StableWatch,
    warnings: Warnings,
}

pub struct Input<'a> {
    pub object: &'a Arc<Object>,
    pub rollout: &'a Rollout,
    pub store: &'a Store,
    pub bus_connected: bool,
    pub now: Timestamp,
}

impl Release {
    pub fn new(rollout: &Rollout, epoch: u64) -> Self {
        Self {
            parent: Parent { key: rollout.metadata.key.clone(), uid: rollout.metadata.uid.clone() },
            handoffs: Handoffs::new(epoch),
            retries: Retries::default(),
            last_valid: rollout.spec.clone(),
            wait: Wait::default(),
            stable: StableWatch::default(),
            warnings: Warnings::default(),
        }
    }

    pub fn pass(&mut self, input: &Input<'_>, rng: &mut Rng) -> Pass {
        let Input { rollout, now, .. } = *input;
        if rollout.problem.is_none() {
            self.last_valid = rollout.spec.clone();
        }
        let (spec, unreadable) = (self.last_valid.clone(), CanaryStrategy::default());
        let strategy = spec.canary().unwrap_or(&unreadable);
        let reading = Reading::of(rollout, input.store, &self.handoffs);
        let mut pass = Pass::default();

        let mut next = rollout.status.clone();
        if let (Some(newest), Some(seen)) = (&reading.newest, self.handoffs.sizing.seen()) {
            attempt::follow_spec(&mut next, rollout, newest, seen);
        }
        attempt::follow_abort(&mut next, whole_seconds(now));
        // Intents follow from stored status only. The client has already stored an abort.
        let is_stored = next == rollout.status;
        let shift = self.hand_off(input, &reading, strategy, &next, is_stored || next.abort);

        let mut pause_ends = None;
        if let Some(shift) =
            shift.as_ref().filter(|_| is_stored && reading.newest.is_some() && is_updating(&next))
        {
            pass.notices = self.warnings.due(strategy, reading.replicas, shift);
            pause_ends = self.advance(&mut next, rollout, strategy, shift, now);
        }
        self.update_wait(input, &reading, shift.as_ref(), &next);

        let timers = self.describe(&mut next, input, &reading, strategy);
        let write = annotate(input, &reading).or_else(|| write_status(input, next, reading.revision));
        let retry_at = write.as_ref().and_then(|write| self.retries.held_until(write, now));
        pass.request = write.filter(|_| retry_at.is_none() && !rollout.metadata.is_hands_off());

        let (bodies, resend_at) = self.handoffs.flush(self.wait.cause(), now, rng);
        let message = |body| Message { parent: self.parent.clone(), trace: None, body };
        pass.messages = bodies.into_iter().map(message).collect();
        let timers = timers.into_iter().chain([pause_ends, self.stable.starved_from(), retry_at, resend_at]);
        pass.wake_at = earliest(timers.map(|at| at.filter(|at| *at > now)));
        pass.outranked_by = self.handoffs.outranked_by();
        pass
    }

    /// Plans the next increment, if `may_move`, and makes it the intents.
    fn hand_off(
        &mut self,
        input: &Input<'_>,
        reading: &Reading<'_>,
        strategy: &CanaryStrategy,
        status: &RolloutStatus,
        may_move: bool,
    ) -> Option<Shift> {
        let Input { rollout, now, .. } = *input;
        let handoffs = &self.handoffs;
        let mut routing = Routing {
            // Under an invalid spec the router goes on keeping the last valid one's objects.
            topology: reading.topology.clone().or_else(|| handoffs.routing.want().topology.clone()),
            traffic: handoffs.routing.want().traffic.clone(),
            drain: rollout.drain(),
            stable_drain: strategy.scale_down_delay().filter(|_| strategy.dynamic_stable_scale),
        };
        let hold = hold(rollout, reading.newest.as_ref(), handoffs);
        let target = canary::target(strategy, reading.replicas, status, hold).filter(|_| may_move);
        let (Some(target), Some(seen)) = (target, handoffs.sizing.seen()) else {
            let (sizing, seal) = (handoffs.sizing.want().clone(), handoffs.sizing.seals());
            self.handoffs.ask(routing, sizing, seal);
            return None;
        };

        let starved = self.stable.starved_from().is_some_and(|from| now >= from);
        let ground =
            Ground { target: &target, handoffs, sets: &seen.sets, revision: reading.revision, starved, now };
        let mut shift = shift::next(&ground);
        // While an owner is unsure or away, nothing is learnt about stable.
        if handoffs.silent_owner(now).is_some() {
            self.stable.update(None, now);
        } else if handoffs.sizing.is_sealed() && handoffs.held().is_some() {
            self.stable.update(shift.stable_lacks, now);
        }

        routing.traffic = shift.traffic.take();
        let sizing = Sizing {
            newest: reading.newest.clone().or(reading.refused.clone()),
            sets: std::mem::take(&mut shift.sets),
            replicas: reading.replicas,
            cap: target.cap.filter(|_| shift.moving),
            workload_limit: workload::limit(rollout, handoffs.routing.seen())
                .filter(|_| reading.newest.is_some()),
        };
        self.handoffs.ask(routing, sizing, shift.moving);
        Some(shift)
    }

    /// Returns when a running pause ends.
    fn advance(
        &self,
        status: &mut RolloutStatus,
        rollout: &Rollout,
        strategy: &CanaryStrategy,
        shift: &Shift,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let Handoffs { routing, sizing, .. } = &self.handoffs;
        let seen = sizing.seen().filter(|_| sizing.is_answered() && sizing.is_sealed());
        if seen.zip(status.stable_rs.as_ref()).is_some_and(|(seen, stable)| !seen.sets.contains_key(stable)) {
            // With no stable to compare with or go back to, this is a first deploy.
            steps::promote(status, &strategy.steps);
            return None;
        }
        let is_sized = seen.is_some_and(|seen| has_its_size(seen, sizing.want()));
        let reached = shift.gap.is_none() && is_sized && routing.is_applied() && routing.is_sealed();
        if rollout.spec.paused {
            None
        } else {
            steps::advance(status, &strategy.steps, reached, whole_seconds(now))
        }
    }

    fn update_wait(
        &mut self,
        input: &Input<'_>,
        reading: &Reading<'_>,
        shift: Option<&Shift>,
        next: &RolloutStatus,
    ) {
        let (Input { rollout, now, .. }, handoffs) = (input, &self.handoffs);
        let attempt =
            |it: &RolloutStatus| (it.current_pod_hash.clone(), it.current_step_hash.clone(), it.abort);
        if attempt(next) != attempt(&rollout.status) {
            (self.warnings, self.stable) = Default::default();
        }
        if attempt(next) != attempt(&rollout.status)
            || next.current_step_index != rollout.status.current_step_index
        {
            self.wait.update(None, *now);
        }

        let unanswered = if !handoffs.routing.is_applied() {
            Some(WaitingOn::Answer(Role::Router))
        } else {
            (!handoffs.sizing.is_applied()).then_some(WaitingOn::Answer(Role::Replicas))
        };
        let fight = handoffs.routing.seen().and_then(|seen| seen.fight.clone()).map(WaitingOn::Fight);
        let gap = shift.and_then(|shift| shift.gap.clone());
        let is_idle =
            reading.undecided && !reading.has_news(rollout) && rollout.status.phase == Some(Phase::Healthy);
        let cause = fight.or(gap).or(unanswered).or_else(|| shift?.tail.clone()).filter(|_| !is_idle);
        self.wait
            .update(cause.map(|cause| handoffs.obstacle(input.bus_connected, *now).unwrap_or(cause)), *now);
        if reading.newest.is_none() {
            self.wait.stop_progress_clock();
        }
    }

    /// Completes the status, and returns when it will change by itself.
    fn describe(
        &self,
        next: &mut RolloutStatus,
        input: &Input<'_>,
        reading: &Reading<'_>,
        strategy: &CanaryStrategy,
    ) -> [Option<Timestamp>; 2] {
        let Input { rollout, now, .. } = *input;
        let Handoffs { routing, sizing, .. } = &self.handoffs;
        let was_shown = rollout.status.condition(status::WAITING).is_some();
        let shown_from = self.wait.shown_from();
        let shown = self.wait.cause().filter(|_| shown_from.is_some_and(|from| now >= from));
        // The owners' first answers are milliseconds away. Until then the stored status is the best we have.
        if reading.undecided && shown.is_none() && *next == rollout.status {
            return [shown_from, None];
        }
        // A wait that an earlier leader showed is still the same wait.
        let shown = shown.or(self
            .wait
            .cause()
            .filter(|_| was_shown && next.current_step_index == rollout.status.current_step_index));

        next.observed_generation = rollout.metadata.generation.to_string();
        if let Some(source) = &reading.source {
            next.workload_observed_generation =
                source.generation.map(|it| it.to_string()).unwrap_or_default();
            next.selector = source.selector.to_string();
        }
        sizing.seen().into_iter().for_each(|seen| status::count(next, seen, reading.replicas));
        let live = routing
            .seen()
            .filter(|seen| routing.is_applied() && seen.problem.is_none())
            .map(|seen| &seen.live);
        if let (Some(live), Some(topology), true) = (live, &reading.topology, next.stable_rs.is_some()) {
            status::weigh(next, live, topology);
        }

        let stays_healthy = rollout.status.phase == Some(Phase::Healthy)
            && rollout.status.current_pod_hash == next.current_pod_hash;
        let is_home = |live: &Reach| {
            [&live.stable, &live.canary]
                .iter()
                .all(|side| side.only_hash() == next.stable_rs.as_ref() && !live.canary.routed)
        };
        let facts = Facts {
            rollout,
            replicas: reading.replicas,
            revision: reading.revision,
            sizes: sizing.seen(),
            problem: reading.problem.as_deref(),
            undecided: reading.undecided,
            routed_home: stays_healthy || live.is_some_and(is_home),
            waiting: shown.map(|cause| (cause.reason(), explain(cause, rollout, strategy))),
            now: whole_seconds(now),
        };
        status::describe(next, &facts);
        let deadline = self.wait.counted_since().and_then(|since| status::deadline(next, rollout, since));
        if deadline.is_some_and(|deadline| now >= deadline) {
            status::time_out(next, &facts);
            attempt::follow_abort(next, facts.now);
            status::restate(next, &facts);
        }
        [shown_from, deadline]
    }
}

fn is_updating(status: &RolloutStatus) -> bool {
    !status::is_promoted(status) && !status.abort
}

fn hold(rollout: &Rollout, newest: Option<&Newest>, handoffs: &Handoffs) -> Hold {
    let traffic = || handoffs.traffic().unwrap_or_default();
    let Some(newest) = newest else { return Hold::Frozen { weight: traffic().weight } };
    if !rollout.spec.paused {
        return Hold::No;
    }
    let weight =
        Some(traffic()).filter(|it| it.canary.as_ref() == Some(&newest.hash)).map_or(0, |it| it.weight);
    let pods = handoffs.sizing.seen().and_then(|seen| seen.sets.get(&newest.hash)).map_or(0, |set| set.size);
    Hold::Paused { weight, pods }
}

/// Whether the newest ReplicaSet exists at the size that it was given.
fn has_its_size(seen: &SizingSeen, want: &Sizing) -> bool {
    let sizes =
        want.newest.as_ref().and_then(|newest| seen.sets.get(&newest.hash).zip(want.sets.get(&newest.hash)));
    sizes.is_some_and(|(seen, want)| want.size == Size::Pods(seen.size))
}

fn explain(cause: &WaitingOn, rollout: &Rollout, strategy: &CanaryStrategy) -> String {
    let services = strategy.istio().map(|istio| istio.virtual_services()).unwrap_or_default();
    let services: Vec<_> = services.iter().map(|service| service.name.as_str()).collect();
    let message = cause.message(&rollout.metadata.key, &services.join(", "));
    let needs_double = !strategy.dynamic_stable_scale && is_updating(&rollout.status);
    match cause {
        WaitingOn::Pods { refusal: Some(_), .. } if needs_double => {
            format!("{message}; {}", warnings::peak(strategy, rollout.spec.replicas()))
        }
        _ => message,
    }
}

/// Annotations and status cannot change in one write. These go first, as Argo CD reads a workload generation
/// that is ahead of status as "not observed yet".
fn annotate(input: &Input<'_>, reading: &Reading<'_>) -> Option<Request> {
    let (rollout, newest) = (input.rollout, reading.newest.as_ref()?);
    let generation = reading.source.as_ref()?.generation.map(|generation| generation.to_string());
    let is_current = rollout.metadata.revision() == newest.revision
        && rollout.metadata.annotation(keys::WORKLOAD_GENERATION) == generation.as_deref()
        && rollout.spec.replicas.is_some();
    (!is_current).then(|| {
        let mut after = rollout.clone();
        after.metadata.annotate(keys::REVISION, Some(newest.revision.to_string()));
        after.metadata.annotate(keys::WORKLOAD_GENERATION, generation);
        Arc::make_mut(&mut after.spec).replicas.get_or_insert(1);
        Request::update(Purpose::AnnotateRollout, input.object, Object::Rollout(after))
    })
}

fn write_status(input: &Input<'_>, status: RolloutStatus, revision: u64) -> Option<Request> {
    let rollout = input.rollout;
    (status != rollout.status).then(|| {
        let notices = status::notices(rollout, &status, revision);
        let after = Box::new(Object::Rollout(Rollout { status, ..rollout.clone() }));
        Request::new(Purpose::WriteStatus, Verb::UpdateStatus { before: input.object.clone(), after })
            .with_notices(notices)
    })
}

/// Kubernetes stores times in whole seconds.
fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
