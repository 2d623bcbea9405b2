//! How long an aborted revision keeps its traffic while stable lacks pods.
//!
//! A stable that has kept its size takes all traffic back at once, whatever pods it has lost. One that we shrank would
//! fall over, so it takes traffic as its pods come. Those that do not come are not waited for for ever.

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{SetSeen, Size};
use sluice_resources::PodHash;

use crate::{
    handoffs::Handoffs,
    target::{Target, lacks_only_stragglers},
};

/// How long the last few pods are waited for.
const STRAGGLER_WAIT: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct Regrowth {
    /// The stable revision, and what it has yet to recover from.
    shrunk: Option<(PodHash, Option<Shrink>)>,
    /// The stable revision that a release has set out to replace, until that release has no pod left.
    challenged: Option<PodHash>,
    /// The last pass let stable take all traffic back, as it was not shrunk.
    has_returned: bool,
    lacking: Option<Lack>,
    /// When the answer may change with no news.
    pub changes_at: Option<Timestamp>,
}

/// A scale-down of stable whose pods have yet to come back.
#[derive(Clone, Copy)]
struct Shrink {
    /// How far stable has come back.
    regained: u32,
    outcome: Outcome,
}

/// What the reports have shown of a scale-down. One that was only asked for may have landed between two of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Asked,
    Blocked,
    Landed,
}

/// The most pods that stable has had and been asked to have, and since when neither has risen.
#[derive(Clone, Copy)]
struct Lack {
    available: u32,
    wanted: u32,
    since: Timestamp,
}

impl Regrowth {
    /// Whether stable has yet to get back pods that we took from it.
    pub fn is_shrunk(&self) -> bool {
        self.shrunk.as_ref().is_some_and(|(_, shrink)| shrink.is_some())
    }

    /// Pods that stable has lost by itself do not make it shrunk, also if `replicas` falls afterwards. Nor does a
    /// scale-down that could not be written, and has been called off.
    fn follow_size(&mut self, target: &Target<'_>, size: u32, available: u32, outcome: Outcome) {
        let known = self.shrunk.take().filter(|(hash, _)| *hash == target.stable);
        // A new leader cannot know what the last one did.
        let unknown = target.shrinks_stable.then_some(Shrink { regained: 0, outcome: Outcome::Landed });
        let earlier = known.map_or(unknown, |(_, shrink)| shrink);
        let outcome = earlier.map_or(outcome, |it| it.outcome.max(outcome));
        let earlier = earlier.filter(|_| outcome != Outcome::Blocked).map(|it| it.regained);
        let least = earlier.into_iter().chain(target.shrinks_stable.then_some(size)).min();
        let regained = least.map(|least| least.max(available)).filter(|pods| *pods < target.replicas);
        self.shrunk = Some((target.stable.clone(), regained.map(|regained| Shrink { regained, outcome })));
    }

    /// Returns how many pods stable counts as having, if that is to be more than are available.
    /// `deadline` is how long the user lets pods take.
    pub fn follow(
        &mut self,
        target: &Target<'_>,
        handoffs: &Handoffs,
        deadline: SignedDuration,
        now: Timestamp,
    ) -> Option<u32> {
        let (stable, replicas) = (&target.stable, target.replicas);
        let (sets, earlier) = (&handoffs.sizing.seen()?.sets, self.lacking.take());
        self.changes_at = None;
        let has_returned = std::mem::take(&mut self.has_returned);
        let set = sets.get(stable)?;
        let size = handoffs.least_size(stable);
        let available = set.available.min(size);

        let unlanded = if handoffs.is_sizing_blocked() { Outcome::Blocked } else { Outcome::Asked };
        let outcome = if set.size < replicas { Outcome::Landed } else { unlanded };
        // Once traffic has returned, a smaller size is asked for only to follow `replicas`. If that rises again before
        // the scale-down lands, stable has lost nothing.
        self.follow_size(target, if has_returned { set.size } else { size }, available, outcome);

        // Putting stable's template back is an abort too. A new leader can tell that only by an unproven revision.
        let is_unproven =
            |other: &SetSeen| other.size > 0 && !other.was_stable && other.created > set.created;
        let is_undone = target.newest == *stable
            && (self.challenged.as_ref() == Some(stable) || sets.values().any(is_unproven));
        if target.newest != *stable {
            self.challenged = Some(stable.clone());
        } else if sets.iter().all(|(hash, other)| hash == stable || other.size == 0) {
            self.challenged = None;
        }
        if !(target.aborted || is_undone && !target.lacks_valid_spec) {
            return None;
        }
        if !self.is_shrunk() {
            self.has_returned = true;
            return Some(replicas);
        }

        // Pods that the cap has no room for do not come either, unless a drain or a deadline is about to make some.
        let is_starved = earlier.is_some_and(|it| available <= it.available) || is_at_a_standstill(handoffs);
        let wanted = match handoffs.sizing.want().sets.get(stable)?.size {
            Size::Pods(wanted) if available < wanted || is_starved => wanted,
            _ => return None,
        };
        let is_stuck = |lack: &Lack| available <= lack.available && wanted <= lack.wanted;
        // While `replicas` is away, pods may come that we do not hear of.
        let earlier = earlier.filter(|lack| is_stuck(lack) && handoffs.silent_owner(now).is_none());
        let lack = *self.lacking.insert(earlier.unwrap_or(Lack { available, wanted, since: now }));
        let [stragglers_end, end] =
            [STRAGGLER_WAIT, deadline].map(|wait| lack.since.saturating_add(wait).unwrap_or(Timestamp::MAX));
        self.changes_at = [stragglers_end, end].into_iter().filter(|at| *at > now).min();
        if now >= end {
            Some(replicas)
        } else {
            (now >= stragglers_end && lacks_only_stragglers(available, wanted)).then_some(size)
        }
    }
}

/// Whether the owners have done all that was asked, and no drain or scale-down deadline is running.
fn is_at_a_standstill(handoffs: &Handoffs) -> bool {
    let Handoffs { routing, sizing, .. } = handoffs;
    routing.is_applied()
        && sizing.is_applied()
        && routing.seen().is_some_and(|seen| !seen.drain_unknown && seen.held == seen.live)
        && sizing.seen().is_some_and(|seen| seen.sets.values().all(|set| set.deadline.is_none()))
}
