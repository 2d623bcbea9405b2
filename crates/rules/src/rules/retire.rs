//! **retire**: a ReplicaSet reaches 0 at its deadline, whatever happens to the annotations.

use jiff::{SignedDuration, Timestamp};
use sluice_resources::Object;

use super::{Verdict, require};
use crate::{
    Change,
    case::Case,
    clock::before,
    pending::{Retirement, Stamp},
    references::Side,
    release::{Release, Set, State},
    timeline::Timeline,
};

const DEFAULT_DELAY: SignedDuration = SignedDuration::from_secs(30);

/// What a change did to the annotations.
pub struct Edit<'a> {
    change: &'a Change,
    old: Stamp,
    new: Stamp,
}

impl<'a> Edit<'a> {
    pub fn of(change: &'a Change, old: Option<&Object>) -> Self {
        Self { change, old: Stamp::of(old), new: Stamp::of(change.object.as_deref()) }
    }

    pub fn is_persons_deadline(&self) -> bool {
        !self.change.by.is_ours() && self.new.public.is_some() && self.new.public != self.old.public
    }
}

/// Judges any change to a ReplicaSet, and returns its retirement from then on.
pub fn follow(
    case: &Case,
    set: &Set,
    retirement: Option<Retirement>,
    edit: &Edit,
) -> Verdict<Option<Retirement>> {
    if !case.is_live() {
        return Ok(None);
    }
    let ours = edit.change.by.is_ours();
    let old_size = set.pods.previous().map_or(0, |old| old.size);
    let cleared = ours && edit.new == Stamp::default();
    let restamped = ours && edit.new.copy != edit.old.copy;
    let may_end = |it: &Retirement| it.is_called_off(case, set) || it.predates_demotion(case, set);
    let mut retirement = retirement.filter(|it| !((cleared || restamped) && may_end(it)));
    if ours && set.size() > old_size {
        let retiring =
            edit.new.copy.is_some() || retirement.as_ref().is_some_and(|it| !it.is_forgotten(case));
        require!(!retiring, "ReplicaSet {} grew to {} while it was retiring", set.key, set.size());
    }
    if ours && set.size() < old_size && !is_over_revision_limit(case, set) {
        retirement.iter().try_for_each(|it| it.allows_shrink(case, set))?;
        outlives_delay(case, set)?;
    }
    match (&mut retirement, edit.new.copy) {
        _ if set.size() == 0 => return Ok(None),
        (Some(retirement), _) => retirement.take_in(case, edit),
        // An adopted orphan may have a deadline that a user set, and that we have not copied yet.
        (None, Some(copy)) if ours => {
            retirement = Some(Retirement::new(case, set, edit, edit.new.public.unwrap_or(copy)));
        }
        (None, _) => {}
    }
    Ok(retirement)
}

/// Cancels the retirement of a ReplicaSet that is wanted again, if someone else has removed its annotations. We make no
/// write in that case.
pub fn end_unstamped(release: &mut Release) {
    let state = release.states.current();
    for set in release.sets.iter_mut().filter(|set| set.retirement.is_some() && state.wants(&set.hash)) {
        set.retirement.take_if(|retirement| retirement.stamp == Stamp::default());
    }
}

pub fn in_time(case: &Case) -> Verdict {
    for set in &case.release.sets {
        let Some(retirement) = &set.retirement else { continue };
        let deadline = retirement.deadline();
        let late =
            retirement.deadlines.throughout(case.horizon, |it| case.is_overdue(*it, SignedDuration::ZERO));
        let damaged = retirement.stamp != Stamp { public: Some(deadline), copy: Some(deadline) }
            && retirement.stamp_changed_at < case.horizon;
        let excused = || {
            !case.is_live()
                || !case.long_known(|state| state.attended)
                || set.pods.ever_since(case.horizon, |pods| pods.hands_off)
                || retirement.is_forgotten(case)
                || retirement.is_called_off(case, set)
        };
        let (key, size) = (&set.key, set.size());
        require!(!late || excused(), "ReplicaSet {key} was due to reach 0 at {deadline}, and is at {size}");
        require!(!damaged || excused(), "the deadline {deadline} of ReplicaSet {key} has not been repaired");
    }
    Ok(())
}

impl Retirement {
    fn new(case: &Case, set: &Set, edit: &Edit, deadline: Timestamp) -> Self {
        let states = &case.release.states;
        let known = states.position(case.horizon);
        let cause = states[known..].iter().position(|state| !state.wants(&set.hash));
        Self {
            deadlines: Timeline::new(case.now, edit.change.by, deadline),
            first_state: cause.map_or(known, |offset| known + offset),
            horizon: case.horizon,
            stamp: edit.new,
            stamp_changed_at: case.now,
            wiped_at: None,
        }
    }

    pub fn deadline(&self) -> Timestamp {
        self.deadlines.current().value
    }

    fn take_in(&mut self, case: &Case, edit: &Edit) {
        if edit.new == self.stamp {
            return;
        }
        let ours = edit.change.by.is_ours();
        let recent = |time: &Timestamp| self.deadlines.ever_since(case.horizon, |deadline| deadline == time);
        let next = match edit.new.public {
            public if edit.is_persons_deadline() => public,
            _ if ours => edit.new.copy.filter(|time| recent(time) || self.is_forgotten(case)),
            // Fall back to our copy if a user's deadline was removed before we copied it.
            None => edit.new.copy.filter(|time| self.deadlines.iter().any(|it| it.value == *time)),
            Some(_) => None,
        };
        if let Some(next) = next.filter(|next| *next != self.deadline()) {
            self.deadlines.push(case.now, edit.change.by, next);
        }
        if [edit.new.public, edit.new.copy].contains(&Some(self.deadline())) {
            self.wiped_at = None;
        } else if !ours {
            self.wiped_at.get_or_insert(case.now);
        }
        (self.stamp, self.stamp_changed_at) = (edit.new, case.now);
    }

    /// Whether the deadline may have been lost: it was only in memory, and there was a fault.
    fn is_forgotten(&self, case: &Case) -> bool {
        self.wiped_at
            .is_some_and(|wiped| case.clock.was_disturbed(before(wiped, case.clock.limits.lag), case.now))
    }

    /// Whether the ReplicaSet has been stable since it got this deadline, as when it was hands-off all that time. Users
    /// are then owed its scale-down delay, which needs a new deadline.
    fn predates_demotion(&self, case: &Case, set: &Set) -> bool {
        // An orphan's deadline is noted only when it is adopted, which may be after that deadline.
        let stamped_by = self.deadlines.current().from.min(self.deadline());
        set.demoted_at.is_some_and(|at| stamped_by < before(at, case.clock.limits.lag))
    }

    /// Whether we may have seen that the ReplicaSet is wanted again.
    fn is_called_off(&self, case: &Case, set: &Set) -> bool {
        let states = &case.release.states;
        let known = states.position(case.horizon).max(self.first_state);
        // With 0 replicas, nothing waits for a drain. Once there are replicas again, routing that has not drained
        // counts.
        let skipped_drain = states.ever_since(self.horizon, |it| it.replicas() == 0);
        let stamped_at = if skipped_drain { Timestamp::MIN } else { self.deadlines[0].from };
        // `drain_start` shortens the drain by one slack, to be sure that it is still running. Here we ask whether it
        // may still be running, so add that slack back, and one more.
        let drain_start = before(case.drain_start(), case.clock.limits.slack * 2);
        // A router that went down during the skipped drain has not reported its end.
        let unheard =
            if skipped_drain { case.now.duration_since(case.horizon) } else { SignedDuration::ZERO };
        let drain_start = before(drain_start, unheard);
        // A drain starts only once the gateways have accepted the change.
        let unaccepted_since = case.references().weighted.iter().filter_map(|(id, _)| {
            case.world.routing[*id].held(Timestamp::MIN, drain_start).get(1).map(|version| version.from)
        });
        let drain_start = unaccepted_since.fold(drain_start, Timestamp::min);
        let routed_since = case.horizon.min(drain_start).max(stamped_at);
        states[known..].iter().any(|state| state.wants(&set.hash))
            || case
                .references()
                .pointers
                .iter()
                .any(|it| it.side != Side::Preview && case.pointed_at(it, &set.hash, routed_since))
    }

    fn allows_shrink(&self, case: &Case, set: &Set) -> Verdict {
        let since = if self.is_forgotten(case) { Timestamp::MIN } else { case.horizon };
        require!(
            self.deadlines
                .ever_since(since, |deadline| case.may_have_reached(*deadline, SignedDuration::ZERO)),
            "ReplicaSet {} shrank to {} before its deadline, {}",
            set.key,
            set.size(),
            self.deadline()
        );
        Ok(())
    }
}

/// The former stable keeps all its pods for `scaleDownDelaySeconds`, whether or not its deadline is stamped.
fn outlives_delay(case: &Case, set: &Set) -> Verdict {
    let Some(demoted) = set.demoted_at else { return Ok(()) };
    let allows = |state: &State| {
        let fixed = state.routed().filter(|canary| !canary.dynamic_stable_scale);
        let written =
            fixed.map(|it| it.scale_down_delay()).or(state.spec.blue_green().map(|it| it.scale_down_delay()));
        let delay = written.map(|written| written.unwrap_or(DEFAULT_DELAY));
        set.size() >= state.replicas() || delay.is_none_or(|delay| case.may_have_reached(demoted, delay))
    };
    require!(
        case.release.states.ever_since(case.horizon.min(demoted), allows)
            || set.size() >= set.least_available(case.horizon),
        "ReplicaSet {} was stable until {demoted}, and shrank to {} within its scale-down delay",
        set.key,
        set.size()
    );
    Ok(())
}

/// Whether enough other old ReplicaSets are waiting that `scaleDownDelayRevisionLimit` leaves no room.
fn is_over_revision_limit(case: &Case, set: &Set) -> bool {
    case.states().any(|state| {
        let waiting = case.release.sets.iter().filter(|other| {
            other.key != set.key
                && !state.wants(&other.hash)
                && other.pods.ever_since(case.horizon, |it| it.size > 0)
        });
        let limit = match state.spec.blue_green() {
            Some(strategy) => strategy.scale_down_delay_revision_limit(),
            None => state.routed().and_then(|canary| canary.scale_down_delay_revision_limit()),
        };
        limit.is_some_and(|limit| waiting.count() >= limit as usize)
    })
}
