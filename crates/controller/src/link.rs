//! The orchestrator's end of one parent's handoff to one owner.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{Body, Feature, Fence, Handoff, Intent, Report};

use crate::Backoff;

/// While a release waits for an owner, the intent is resent this often to check that the owner is alive.
const PROBE_EVERY: SignedDuration = SignedDuration::from_secs(4);

/// An owner that has not answered for this long is silent.
const SILENT_AFTER: SignedDuration = SignedDuration::from_secs(3);

/// A healthy owner carries out an intent and reports back within this time.
const ROUND_TRIP: SignedDuration = SignedDuration::from_secs(1);

const TOO_OLD: &str =
    "a Sluice service is too old for this Rollout; upgrade all services to the orchestrator's version";

/// Keeps the latest intent and resends it until a report answers it.
pub struct Link<W: Handoff> {
    intent: Intent<W>,
    resend: Backoff,
    /// When the oldest unanswered intent was sent.
    asked_at: Option<Timestamp>,
    sent_at: Option<Timestamp>,
    /// When the latest intent first went out.
    first_sent_at: Option<Timestamp>,
    answered: bool,
    latest: Option<Report<W::Seen>>,
    /// From the last report that answered an intent of this term.
    seen: Option<W::Seen>,
    ack_due: bool,
}

impl<W: Handoff> Link<W> {
    pub fn new(epoch: u64, want: W) -> Self {
        Self {
            intent: Intent { fence: Fence::first(epoch), to: None, seal: false, want },
            resend: Backoff::default(),
            asked_at: None,
            sent_at: None,
            first_sent_at: None,
            answered: false,
            latest: None,
            seen: None,
            ack_due: false,
        }
    }

    pub fn want(&self) -> &W {
        &self.intent.want
    }

    pub fn seals(&self) -> bool {
        self.intent.seal
    }

    pub fn set(&mut self, want: W, seal: bool) {
        if self.intent.want != want || self.intent.seal != seal {
            (self.intent.want, self.intent.seal) = (want, seal);
            self.reissue();
        }
    }

    pub fn receive(&mut self, mut report: Report<W::Seen>) {
        self.ack_due = true;
        if self.latest.as_ref().is_some_and(|latest| latest.id.outranks(report.id)) {
            return;
        }
        if self.intent.to != Some(report.id.epoch) {
            self.intent.to = Some(report.id.epoch);
            self.reissue();
        }
        if report.answers.is_some_and(|fence| fence.epoch == self.intent.fence.epoch) {
            self.seen = report.seen.take().or(self.seen.take());
        }
        let answered = report.answers == Some(self.intent.fence);
        if answered {
            (self.asked_at, self.resend) = (None, Backoff::default());
        }
        self.answered = answered;
        self.latest = Some(report);
    }

    /// The latest observation from any of the owner's terms. It may be stale: see [`is_sealed`](Self::is_sealed).
    pub fn seen(&self) -> Option<&W::Seen> {
        self.seen.as_ref()
    }

    /// Whether [`seen`](Self::seen), and the intents sent since, account for every write that can still land.
    pub fn is_sealed(&self) -> bool {
        let ours = |fence: Fence| fence.epoch == self.intent.fence.epoch;
        self.latest.as_ref().is_some_and(|report| report.sealed && report.answers.is_some_and(ours))
            && !self.is_owner_too_old()
    }

    /// Whether the owner has the latest intent, so that no earlier one is in force.
    pub fn is_answered(&self) -> bool {
        self.answered
    }

    /// Whether the latest intent was sent so recently that the report of its writes may still be on the way.
    pub fn is_in_flight(&self, now: Timestamp) -> bool {
        self.blocked().is_none() && self.first_sent_at.is_some_and(|at| now < at + ROUND_TRIP)
    }

    pub fn is_applied(&self) -> bool {
        self.answered && self.latest.as_ref().is_some_and(|report| report.applied) && !self.is_owner_too_old()
    }

    pub fn has_feature(&self, feature: Feature) -> bool {
        self.latest.as_ref().is_some_and(|report| report.features.contains(&feature))
    }

    /// An older owner ignores what it does not understand, so its report says nothing about that part of the intent.
    fn is_owner_too_old(&self) -> bool {
        W::FEATURES.iter().any(|feature| self.intent.want.needs(*feature) && !self.has_feature(*feature))
    }

    /// Applied, and sealed if that was asked for.
    pub fn is_done(&self) -> bool {
        self.is_applied() && (self.is_sealed() || !self.seals())
    }

    pub fn blocked(&self) -> Option<&str> {
        let blocked = self.latest.as_ref()?.blocked.as_deref();
        blocked.or(self.is_owner_too_old().then_some(TOO_OLD))
    }

    /// The epoch that a new term must exceed, if the owner has seen a higher fence than this term has issued.
    pub fn outranked_by(&self) -> Option<u64> {
        let highest = self.latest.as_ref()?.highest;
        highest.outranks(self.intent.fence).then_some(highest.epoch)
    }

    /// The time from which the owner counts as silent, if an intent is unanswered.
    pub fn silent_from(&self) -> Option<Timestamp> {
        self.asked_at.map(|at| at + SILENT_AFTER)
    }

    pub fn is_silent(&self, now: Timestamp) -> bool {
        self.silent_from().is_some_and(|from| now >= from)
    }

    /// Ends the backoff, so that an unanswered intent is resent at once, as after a reconnect.
    pub fn hurry(&mut self) {
        self.resend = Backoff::default();
    }

    /// Appends what is due to be sent, and returns when to call again.
    pub fn flush(
        &mut self,
        waiting: bool,
        now: Timestamp,
        rng: &mut Rng,
        out: &mut Vec<Body>,
    ) -> Option<Timestamp> {
        if let (true, Some(report)) = (std::mem::take(&mut self.ack_due), &self.latest) {
            out.push(Body::Ack { owner: W::OWNER, report: report.id });
        }
        let probe_at = self.sent_at.filter(|_| waiting).map(|at| at + PROBE_EVERY);
        let asking = !self.answered || self.asked_at.is_some() || probe_at.is_some_and(|at| now >= at);
        if !asking {
            return probe_at;
        }
        if self.resend.is_due(now) {
            out.push(W::intent_body(self.intent.clone()));
            self.resend.tried(now, rng);
            self.sent_at = Some(now);
            self.first_sent_at.get_or_insert(now);
            self.asked_at.get_or_insert(now);
        }
        self.resend.not_before()
    }

    /// Sends the intent again under a new fence, so that only a report from after now answers it.
    pub fn reissue(&mut self) {
        self.intent.fence.advance();
        (self.answered, self.first_sent_at) = (false, None);
        self.hurry();
    }
}
