//! One pass over one Rollout: `intents` for the owners, then a step if one is due, then status (`describe`)
//! and the one write that the pass may make (`writes`).

mod describe;
mod dispute;
mod gates;
mod intents;
mod writes;

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use sluice_controller::{Pass, Store, earliest};
use sluice_protocol::{Message, Parent, Size, Sizing, SizingSeen};
use sluice_resources::{Object, Rollout, RolloutSpec, RolloutStatus, conditions::HEALTHY};
use writes::Writes;

use crate::{
    aborts::Aborts,
    analysis::Gates,
    attempt,
    autoscaler::AutoscalerCheck,
    conditions::whole_seconds,
    config::Settling,
    experiment::step::{self as experiment_step, ExperimentGate},
    first_stable, freeze,
    handoffs::Handoffs,
    outage,
    regrowth::Regrowth,
    resolved::ResolvedSpec,
    restart::{self, Restarter},
    shift::Shift,
    status::PodPeaks,
    strategy::{Strategy, blue_green, steps},
    target::Hold,
    wait::{StableWatch, Wait},
    warnings::{IgnoredFields, Warnings},
};

/// What is remembered of a Rollout for one term. Losing it costs time, never safety.
pub struct Release {
    pub parent: Parent,
    pub handoffs: Handoffs,
    pub retries: Writes,
    pub gates: Gates,
    pub experiment: ExperimentGate,
    pub autoscaler: AutoscalerCheck,
    /// Sizes follow it while the spec is invalid.
    last_valid: Arc<RolloutSpec>,
    settling: Settling,
    wait: Wait,
    stable: StableWatch,
    regrowth: Regrowth,
    aborts: Aborts,
    downtime: outage::Downtime,
    peaks: PodPeaks,
    warnings: Warnings,
    ignored_fields: IgnoredFields,
    restart: Restarter,
}

pub struct Input<'a> {
    pub object: &'a Arc<Object>,
    pub rollout: &'a Rollout,
    pub store: &'a Store,
    pub bus_connected: bool,
    pub now: Timestamp,
}

/// What every part of a pass works from.
struct Context<'a> {
    input: &'a Input<'a>,
    resolved: ResolvedSpec<'a>,
    strategy: Strategy<'a>,
}

impl Context<'_> {
    /// `next` is the status that is about to be stored.
    fn hold(&self, next: &RolloutStatus) -> Hold {
        let rollout = self.input.rollout;
        let is_paused = rollout.is_held() || rollout.status.is_halted() || next.freeze().is_some();
        match (&self.resolved.newest, is_paused) {
            (None, _) => Hold::NoValidSpec,
            (_, true) => Hold::Paused,
            _ => Hold::No,
        }
    }
}

impl Release {
    pub fn new(rollout: &Rollout, epoch: u64) -> Self {
        Self {
            parent: Parent::of(rollout),
            handoffs: Handoffs::new(epoch),
            retries: Writes::default(),
            gates: Gates::default(),
            experiment: ExperimentGate::default(),
            autoscaler: AutoscalerCheck::default(),
            last_valid: rollout.spec.clone(),
            settling: Settling::default(),
            wait: Wait::inherit(&rollout.status),
            stable: StableWatch::default(),
            regrowth: Regrowth::default(),
            aborts: Aborts::default(),
            downtime: outage::Downtime::default(),
            peaks: PodPeaks::default(),
            warnings: Warnings::default(),
            ignored_fields: IgnoredFields::default(),
            restart: Restarter::default(),
        }
    }

    pub fn pass(&mut self, input: &Input<'_>, rng: &mut Rng) -> Pass {
        let Input { rollout, now, .. } = *input;
        let second = whole_seconds(now);
        if rollout.problem.is_none() {
            self.last_valid = rollout.spec.clone();
        }
        let spec = self.last_valid.clone();
        let resolved = ResolvedSpec::of(
            rollout,
            input.store,
            &self.handoffs,
            &mut self.gates.templates,
            &mut self.settling,
            now,
        );
        let context = Context { input, resolved, strategy: Strategy::of(&spec, &rollout.status) };
        let resolved = &context.resolved;
        let mut pass = Pass::default();

        let mut next = rollout.status.clone();
        if let (Some(newest), Some(seen)) = (&resolved.newest, self.handoffs.sizing.seen())
            && first_stable::choose(&mut next, rollout, newest, &self.handoffs)
        {
            attempt::follow_spec(&mut next, rollout, newest, seen);
        }
        attempt::follow_abort(&mut next, second);
        self.aborts.follow(&mut next, rollout, &self.handoffs, second);
        let (store, sizes) = (input.store, self.handoffs.sizing.seen());
        let freeze_ends = freeze::follow(
            &mut next,
            &freeze::Inputs { rollout, store, sizes, revision: resolved.revision, now },
        );
        let hold = context.hold(&next);
        // Intents follow from stored status only. The client has already stored an abort.
        let is_stored = next == rollout.status;
        self.handoffs.backends = experiment_step::backends(rollout, &next, hold, &self.handoffs, input.store);
        let shift = self.hand_off(&context, hold, (is_stored || next.abort).then_some(&next));

        let reached = is_stored && shift.as_ref().is_some_and(|shift| self.has_reached(shift));
        let inputs = context.inputs(self, reached);
        self.gates.follow(&mut next, &inputs);
        self.experiment.follow(&mut next, &inputs);
        let is_down = is_stored && shift.as_ref().is_some_and(|shift| shift.is_canary_down);
        // Under a hold the target shrinks to what the canary has, so reaching it does not show that the canary is back.
        let is_whole = is_stored && shift.as_ref().is_some_and(|shift| shift.is_canary_whole);
        let is_back = (reached || (is_whole && self.handoffs.routing.is_applied())) && hold == Hold::No;
        self.downtime.follow(&rollout.status, second);
        outage::follow(&mut next, &rollout.status, is_down, is_back, second);

        let mut pause_ends = None;
        let may_step = is_stored && resolved.newest.is_some() && next.is_updating();
        if let Some(shift) = shift.as_ref().filter(|_| may_step) {
            if let Some(routed) = context.strategy.routed() {
                pass.kube_events = self.warnings.due(routed, resolved.replicas, shift);
            }
            let unmoved = next.clone();
            let is_done = reached && experiment_step::lets_pass(rollout, &next, input.store);
            pause_ends = self.advance(&mut next, &context, is_done);
            self.gates.hold_back(&mut next, unmoved, &inputs);
            if next.current_step_index != rollout.status.current_step_index {
                next.canary.current_experiment = None;
            }
        }
        let restart_at = restart::follow(&mut next, rollout, &self.handoffs);
        let (experiment_request, experiment_retry_at) = self.experiment.request(&inputs, &self.handoffs);
        let mut watch = self.gates.watch(&next, &inputs);
        watch.gate = watch.gate.or_else(|| self.experiment.wait(&next, &inputs));
        watch.fault = watch.fault.or_else(|| self.experiment.fault());
        self.update_wait(&context, shift.as_ref(), &watch, &next);
        self.peaks.follow(self.handoffs.sizing.seen(), self.wait.counted_since().is_some(), second);
        let changes_at = self.describe(&mut next, &context);

        pass.kube_events
            .extend(shift.and_then(|shift| shift.failed_over).map(|hash| outage::kube_event(rollout, &hash)));
        pass.kube_events.extend(self.warnings.routing_error(self.handoffs.routing.blocked()));
        pass.kube_events.extend(self.ignored_fields.due(rollout));

        let (write, retry_at) = self.retries.next(&context, next, &self.handoffs.sizing);
        let (run_request, run_retry_at) = self.gates.request(&inputs);
        pass.request = write.or(run_request).or(experiment_request);
        let (bodies, resend_at) = self.handoffs.flush(self.wait.cause(), now, rng);
        let message = |body| Message { parent: self.parent.clone(), trace: None, body };
        pass.messages = bodies.into_iter().map(message).collect();
        let timers = [
            pause_ends,
            freeze_ends,
            resolved.settles_at,
            self.stable.stalled_from(),
            self.regrowth.changes_at,
            retry_at,
            resend_at,
            restart_at,
            run_retry_at,
            experiment_retry_at,
            watch.changes_at,
        ];
        pass.wake_at = earliest(changes_at.into_iter().chain(timers).map(|at| at.filter(|at| *at > now)));
        pass.outranked_by = self.handoffs.outranked_by();
        pass
    }

    /// Returns when a running pause ends.
    fn advance(&self, status: &mut RolloutStatus, context: &Context<'_>, reached: bool) -> Option<Timestamp> {
        // Under a pause or a halt, `reached` only means that the release has stopped moving, not that its step is done.
        let stored = context.input.rollout;
        if stored.is_held() || stored.status.is_halted() || status.is_halted() {
            return None;
        }
        let now = whole_seconds(context.input.now);
        // The gates protect the revision behind the active Service. If none has ever served, skip them.
        let has_never_served = status.condition(HEALTHY).is_none()
            && context.resolved.replicas > 0
            && status.stable_rs.as_ref().is_some_and(|stable| self.handoffs.capacity(stable) == 0)
            && self.handoffs.routing.seen().is_some_and(|seen| seen.live.stable.unpinned);
        match context.strategy {
            Strategy::BlueGreen(_) if reached && has_never_served && !status.is_preview_cleared() => {
                blue_green::clear(status);
                None
            }
            Strategy::Canary(strategy) => steps::advance(status, strategy, reached, now),
            Strategy::BlueGreen(strategy) => blue_green::advance(status, strategy, reached, now),
        }
    }

    /// Whether the owners report all that the stored status asks for.
    fn has_reached(&self, shift: &Shift) -> bool {
        let Handoffs { routing, sizing, .. } = &self.handoffs;
        let seen = sizing.seen().filter(|_| sizing.is_answered() && sizing.is_sealed());
        let is_sized = seen.is_some_and(|seen| has_its_size(seen, sizing.want()));
        // A size that the cap holds back is final only once the other revisions have reached theirs.
        let is_final = shift.held_back.is_none() || sizing.is_applied();
        shift.blocking_wait.is_none() && is_sized && is_final && routing.is_applied() && routing.is_sealed()
    }
}

/// Whether the newest ReplicaSet exists at the size that it was given.
fn has_its_size(seen: &SizingSeen, want: &Sizing) -> bool {
    let Some(hash) = want.newest.as_ref().map(|newest| &newest.hash) else { return false };
    seen.sets.get(hash).is_some_and(|seen| want.size_of(hash) == Some(Size::Pods(seen.size)))
}
