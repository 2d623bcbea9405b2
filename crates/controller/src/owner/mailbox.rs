//! An owner's end of one parent's handoff: the intent in force, and the report until it is acknowledged.

use fastrand::Rng;
use jiff::Timestamp;
use sluice_protocol::{Body, Fence, Handoff, Intent, Message, Parent, Report};

use crate::Backoff;

pub struct Mailbox<W: Handoff> {
    pub parent: Parent,
    pub intent: Option<Intent<W>>,
    pub trace: Option<String>,
    /// The highest of the orchestrator's fences that has arrived.
    pub highest: Fence,
    /// The epoch of a later owner term. We learn of it when the orchestrator acknowledges a report that outranks ours.
    pub successor: Option<u64>,
    id: Fence,
    report: Option<Report<W::Seen>>,
    acknowledged: bool,
    resend: Backoff,
}

impl<W: Handoff> Mailbox<W> {
    pub fn new(parent: Parent, epoch: u64) -> Self {
        Self {
            parent,
            intent: None,
            trace: None,
            highest: Fence::default(),
            successor: None,
            id: Fence::first(epoch),
            report: None,
            acknowledged: false,
            resend: Backoff::default(),
        }
    }

    /// Returns whether a new intent is in force.
    pub fn receive(&mut self, message: Message) -> bool {
        if let Body::Ack { report, .. } = message.body {
            self.acknowledged |= report == self.id;
            self.successor = self.successor.or(report.outranks(self.id).then_some(report.epoch));
            return false;
        }
        let Some(intent) = W::into_intent(message.body) else { return false };
        // Even a stale intent gets our report in reply, because its sender may not have received it.
        self.acknowledged = false;
        self.hurry();
        let is_old = intent.fence == self.highest || self.highest.outranks(intent.fence);
        let is_new = intent.to == Some(self.id.epoch) && !is_old;
        if is_new {
            self.highest = intent.fence;
            (self.intent, self.trace) = (Some(intent), message.trace);
        }
        is_new
    }

    pub fn hurry(&mut self) {
        self.resend = Backoff::default();
    }

    pub fn id(&self) -> Fence {
        self.id
    }

    /// Sets the current report. Pass it with the current [`id`](Self::id), which advances if the content has changed.
    pub fn post(&mut self, mut report: Report<W::Seen>) {
        if self.report.as_ref() != Some(&report) {
            report.id = self.id.advance();
            (self.report, self.acknowledged) = (Some(report), false);
            self.hurry();
        }
    }

    /// The report if it is due, and when to call again.
    pub fn flush(&mut self, now: Timestamp, rng: &mut Rng) -> (Option<Message>, Option<Timestamp>) {
        if self.acknowledged {
            return (None, None);
        }
        let due = self.report.as_ref().filter(|_| self.resend.is_due(now)).cloned();
        let message = due.map(|report| {
            self.resend.tried(now, rng);
            Message { parent: self.parent.clone(), trace: self.trace.clone(), body: W::report_body(report) }
        });
        (message, self.resend.not_before())
    }
}
