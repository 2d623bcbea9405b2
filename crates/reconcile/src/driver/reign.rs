//! One term: a controller, and what is kept on its behalf.

use std::ops::ControlFlow;

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{Controller, Message, Notice, Outcome, Store};
use sluice_resources::{Key, Kind, Object};
use sluice_service::trace_id;
use tracing::info;

use super::{
    Outputs,
    queue::{Lane, Queue},
    traces::HandoffSpans,
};
use crate::{cache::Changed, events::Entry, lease::Permit, writer::Job};

/// A timer that is already due waits this long, so that no controller can spin.
const SOONEST: SignedDuration = SignedDuration::from_millis(2);

pub struct Reign<C> {
    pub permit: Permit,
    pub queue: Queue,
    controller: C,
    spans: HandoffSpans,
}

/// The epoch that ends the term.
pub struct Outranked(pub u64);

impl<C: Controller> Reign<C> {
    pub fn begin(controller: C, permit: Permit, store: &Store) -> Self {
        let mut reign = Self { permit, queue: Queue::default(), controller, spans: HandoffSpans::default() };
        store.all().for_each(|object| reign.wake_concerned(object, store));
        reign
    }

    pub fn store_changed(&mut self, changed: &Changed, store: &Store) {
        let rollouts = changed.absences.then(|| store.all().filter(|object| object.kind() == Kind::Rollout));
        for object in changed.objects.iter().chain(rollouts.into_iter().flatten()) {
            self.wake_concerned(object, store);
        }
    }

    pub fn bus_changed(&mut self, connected: bool, store: &Store) {
        for parent in self.controller.bus_changed(connected) {
            self.wake(parent, store);
        }
    }

    pub fn receive(&mut self, message: Message, store: &Store) {
        self.wake(message.parent.key.clone(), store);
        self.controller.receive(message);
    }

    pub fn fire_timers(&mut self, store: &Store) {
        let now = Timestamp::now();
        while let Some(parent) = self.queue.take_due(now) {
            self.wake(parent, store);
        }
    }

    pub fn finished(&mut self, job: Job, outcome: &Outcome, store: &Store, outputs: &Outputs) {
        self.controller.finished(&job.parent, &job.request, outcome, Timestamp::now());
        if *outcome == Outcome::Done {
            self.announce(&job.parent, job.request.notices, job.trace.as_deref(), store, outputs);
        }
        self.queue.request_ended(&job.parent);
        self.wake(job.parent, store);
    }

    /// Runs a pass and does what it asks for, but for the request, which it returns.
    pub fn pass(
        &mut self,
        parent: Key,
        store: &Store,
        outputs: &Outputs,
    ) -> ControlFlow<Outranked, Option<Job>> {
        let now = Timestamp::now();
        let pass = outputs
            .metrics
            .pass_seconds
            .observe_closure_duration(|| self.controller.pass(&parent, store, now));
        if let Some(epoch) = pass.outranked_by {
            return ControlFlow::Break(Outranked(epoch.max(self.permit.epoch)));
        }
        for mut message in pass.messages.into_iter().take_while(|_| self.permit.is_valid()) {
            self.spans.attach(&mut message);
            outputs.handoffs.send(message);
        }
        if store.rollout(&parent).is_none() {
            self.spans.forget(&parent);
        }
        self.announce(&parent, pass.notices, pass.trace.as_deref(), store, outputs);
        self.queue.set_timer(&parent, pass.wake_at.map(|at| at.max(now + SOONEST)));
        ControlFlow::Continue(pass.request.map(|request| {
            let (kind, key) = request.target();
            let held = store.get(kind, &key).map(|object| object.meta().resource_version);
            self.queue.request_started(parent.clone());
            Job { parent, request, permit: self.permit.clone(), trace: pass.trace, held }
        }))
    }

    fn announce(
        &self,
        parent: &Key,
        notices: Vec<Notice>,
        trace: Option<&str>,
        store: &Store,
        outputs: &Outputs,
    ) {
        for notice in notices {
            info!(rollout = %parent, detail = notice.message, trace_id = trace_id(trace), "{}", notice.reason);
            outputs.events.record(Entry {
                rollout: parent.clone(),
                uid: store.rollout(parent).map(|rollout| rollout.metadata.uid.clone()),
                notice,
                at: Timestamp::now(),
                permit: self.permit.clone(),
            });
        }
    }

    fn wake_concerned(&mut self, object: &Object, store: &Store) {
        for parent in self.controller.concerned(object, store) {
            self.wake(parent, store);
        }
    }

    fn wake(&mut self, parent: Key, store: &Store) {
        // An abort has settled once it is on record and the canary has no pods left.
        let aborting = store.rollout(&parent).map(|rollout| &rollout.status).is_some_and(|status| {
            status.abort && (status.aborted_at.is_none() || status.updated_replicas > 0)
        });
        self.queue.push(parent, if aborting { Lane::Abort } else { Lane::Normal });
    }
}
