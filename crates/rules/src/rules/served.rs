//! **served**: no traffic stays on a side that has no available pod while the other side has some, and none stays
//! on an aborted revision while stable can serve. Pods that die and users who edit are no excuse.
//!
//! The other rules judge our writes. This one judges what callers get.

use jiff::{SignedDuration, Timestamp};

use super::{Verdict, require};
use crate::{
    case::Case,
    clock::before,
    pending::{Violation, ViolationKind},
    references::{Pointer, Side},
    release::{Pods, Set, State},
    routers::http_route_names,
    timeline::Version,
};

/// How long to wait for the last few pods of a stable that is growing back.
const STRAGGLER_WAIT: SignedDuration = SignedDuration::from_secs(10);

/// The violations that exist after a change.
pub fn follow(case: &Case) -> Vec<Violation> {
    let state = case.state();
    // A user who marks an object hands-off has taken over responsibility for the traffic. That holds for an object that
    // the spec has dropped too, as we could not return its traffic.
    let is_held = || {
        let mut objects = case.release.references.iter().flat_map(|references| references.objects());
        objects.any(|id| case.world.routing[id].was_hands_off(Timestamp::MAX))
            || case.release.sets.iter().any(|set| set.pods.current().hands_off)
    };
    if !case.is_live()
        || !state.attended
        || state.stable.is_none()
        || state.lacks_count
        || state.replicas() == 0
        || is_held()
    {
        return Vec::new();
    }
    let empty = [Side::Stable, Side::Canary, Side::Active].into_iter().filter(|side| is_empty(case, *side));
    let violation = |kind| {
        let known = case.release.violations.iter().find(|violation| violation.kind == kind);
        known.copied().unwrap_or(Violation { kind, since: case.now })
    };
    empty.map(ViolationKind::EmptySide).chain(aborted(case)).map(violation).collect()
}

pub fn in_time(case: &Case) -> Verdict {
    for Violation { kind, since } in &case.release.violations {
        let drain = case.state().drain.unwrap_or(case.clock.limits.drain);
        let (start, wait) = match kind {
            ViolationKind::EmptySide(_) => (*since, SignedDuration::ZERO),
            ViolationKind::AbortedShare => time_to_grow_back(case, *since, drain),
            // The revision must stay behind a Service until its share has drained.
            ViolationKind::AbortedSide => (*since, drain),
        };
        let is_late = match wait {
            SignedDuration::ZERO => start < case.horizon,
            // A service that has restarted starts its waits again.
            _ => {
                case.is_overdue(start, wait)
                    && !case.clock.was_disturbed(before(case.horizon, wait), case.now)
            }
        };
        require!(!is_late, "since {}, {}", since.strftime("%T%.3f"), kind.describe());
    }
    Ok(())
}

fn is_empty(case: &Case, side: Side) -> bool {
    let Some(pointer) = case.pointer(side) else { return false };
    if case.target(pointer).is_none_or(|hash| case.reached(pointer, hash) > 0) {
        return false;
    }
    let state = case.state();
    // Stable's ready pods serve even before `minReadySeconds` is up, so there is no need to fail over to an unchecked
    // revision.
    let stable = case.target(pointer).filter(|hash| side != Side::Canary && state.is_stable(hash));
    let answers = |set: &Set| set.pods.current().ready.min(set.size()) > 0 && !case.has_missed(pointer, set);
    if stable.and_then(|hash| case.release.set(hash)).is_some_and(answers) {
        return false;
    }
    let other = case.references().pointers.iter().find(|other| other.side != side);
    // If there is no second Service, the other side is the release's other revision.
    let revisions = [state.stable.as_deref(), state.current.as_deref().filter(|_| !state.aborted)];
    let mut candidates = revisions.into_iter().chain([other.and_then(|other| case.target(other))]).flatten();
    candidates.any(|hash| {
        let is_behind = |other: &Pointer| case.target(other) == Some(hash) && case.reached(other, hash) > 0;
        // Pods with a scale-down deadline are about to be removed, so traffic must not fail over to them.
        case.release.set(hash).is_some_and(|set| set.retirement.is_none())
            && (case.reached(pointer, hash) > 0 || (has_share(case, side) && other.is_some_and(is_behind)))
    })
}

fn aborted(case: &Case) -> Option<ViolationKind> {
    let state = case.state();
    let (stable, aborted) = (state.stable.as_deref()?, state.current.as_deref()?);
    let pods = |hash| case.release.set(hash).map_or(0, |set| set.pods.current().serving());
    let home = case.pointer(Side::Active).or(case.pointer(Side::Stable));
    if !state.aborted || state.promoted() || home.map_or(pods(stable), |it| case.reached(it, stable)) == 0 {
        return None;
    }
    let is_on_it = |side| case.pointer(side).is_some_and(|pointer| case.target(pointer) == Some(aborted));
    let has_traffic = match state.plain() {
        Some(_) => pods(aborted) > 0,
        None => {
            is_on_it(Side::Active)
                || [Side::Stable, Side::Canary]
                    .into_iter()
                    .any(|side| is_on_it(side) && has_share(case, side))
        }
    };
    let can_leave = || case.pointer(Side::Canary).is_some_and(|canary| case.reached(canary, stable) > 0);
    let has_side = is_on_it(Side::Canary) && can_leave();
    has_traffic.then_some(ViolationKind::AbortedShare).or(has_side.then_some(ViolationKind::AbortedSide))
}

/// Whether a weight or a managed route leads to a side. The canary also has what is left on a dropped router's
/// routes, until we have released them.
fn has_share(case: &Case, side: Side) -> bool {
    let present = case.references();
    let earlier = case.release.references.iter().map(|references| &**references);
    let earlier = earlier
        .filter(|it| side == Side::Canary && !std::ptr::eq(*it, present) && it.pointers == present.pointers);
    let dropped = earlier.flat_map(|it| it.weighted.iter().map(move |named| (it, named)));
    let named = present.weighted.iter().map(|named| (present, named));
    named.chain(dropped.filter(|(_, named)| case.is_claimed(named.0))).any(|(references, named)| {
        let mix = case.present(references, named);
        let mut splits = mix.splits();
        let mut routes = http_route_names(case.world.routing[named.0].object());
        match side {
            Side::Canary => splits.any(|it| it.canary > 0) || routes.any(|route| references.manages(route)),
            _ => splits.any(|it| it.stable > 0),
        }
    })
}

/// From when, and for how long, traffic may wait for stable.
///
/// A stable that we scaled down would be overloaded by all the traffic, so it grows first. Each new pod restarts the
/// wait. The user's progress deadline says how long pods may take.
fn time_to_grow_back(case: &Case, since: Timestamp, drain: SignedDuration) -> (Timestamp, SignedDuration) {
    let state = case.state();
    let stable = state.stable.as_deref().and_then(|hash| case.release.set(hash));
    // Without a router, removing the aborted pods takes time. And a new leader cannot know what the previous one scaled
    // down, nor a restored Rollout what its predecessor did.
    let may_be_shrunk = |stable: &&Set| {
        case.release.states.iter().any(|it| it.shrinks_stable())
            && (!was_never_shrunk(stable, case.most(State::replicas), since)
                || state.plain().is_some()
                || stable.created < case.release.states[0].from
                || case.clock.was_disturbed(Timestamp::MIN, case.now))
    };
    let Some(stable) = stable.filter(may_be_shrunk) else {
        return (since, SignedDuration::ZERO);
    };
    let last_change = |set: &Set| {
        let counts = |at: usize| (set.pods[at].size, set.pods[at].available);
        (1..set.pods.len()).rfind(|at| counts(*at) != counts(at - 1)).map(|at| set.pods[at].from)
    };
    // A written `maxSurge` may leave no room until another revision has met its deadline.
    let deadlines = case.release.sets.iter().filter_map(|set| Some(set.retirement.as_ref()?.deadline()));
    let start = case.release.sets.iter().filter_map(last_change).chain(deadlines).fold(since, Timestamp::max);
    // A new `spec.replicas` changes how many pods stable has to gain.
    let scaled = case.release.states.windows(2).rfind(|pair| pair[0].replicas() != pair[1].replicas());
    let start = scaled.map_or(start, |pair| start.max(pair[1].from));
    let pods = stable.pods.current();
    // A router that the spec has dropped has to drain before the aborted pods may go.
    let had_router = state.plain().is_some() && case.release.states.iter().any(|it| it.routed().is_some());
    // `scaleDownDelaySeconds` lengthens the drain of what leaves the stable side.
    let drain = drain.max(state.routed().and_then(|it| it.scale_down_delay()).unwrap_or_default());
    let is_nearly_back =
        !had_router && pods.size >= state.replicas() && lacks_only_stragglers(pods.serving(), pods.size);
    (start, if is_nearly_back { STRAGGLER_WAIT } else { state.spec.progress_deadline().max(drain) + drain })
}

/// Whether stable's size has stayed at `replicas` or more since it last had all its pods before `time`.
fn was_never_shrunk(stable: &Set, replicas: u32, time: Timestamp) -> bool {
    let is_since_whole = |pods: &&Version<Pods>| pods.from >= time || pods.serving() < replicas;
    stable.pods.iter().rev().take_while(is_since_whole).all(|pods| pods.size >= replicas)
}

/// Whether stable has been asked for all the pods that the spec wanted at the time, from its start or since it last had
/// them. We did not shrink such a stable: it lacks pods that never started, or that a rise of `replicas` has added.
fn has_followed_replicas(case: &Case, stable: &Set, replicas: u32) -> bool {
    let first = stable.pods.iter().take_while(|pods| pods.size == 0).count();
    let mut end = case.now;
    for pods in stable.pods[first..].iter().rev() {
        let known = case.release.states.since(case.clock.horizon(end)).iter().filter(|it| it.from <= end);
        let wanted = known.map(|state| state.replicas()).fold(replicas, u32::min);
        if pods.size < wanted || (pods.from < case.horizon && pods.serving() >= wanted) {
            return pods.size >= wanted;
        }
        end = pods.from;
    }
    true
}

/// Whether most pods are available, and at most a quarter of them, or one, is missing.
pub fn lacks_only_stragglers(available: u32, wanted: u32) -> bool {
    available * 2 > wanted && wanted.saturating_sub(available) <= (wanted / 4).max(1)
}

/// Whether this rule lets stable take more traffic than its available pods cover, from a revision that is no longer
/// wanted. **capacity** and **budget** give way to it, as a busy stable serves users better than a bad revision.
pub fn lets_stable_take(case: &Case, hash: &str, need: u32) -> bool {
    let (Some(stable), available) = (case.release.set(hash), case.most_available(hash)) else { return false };
    let replicas = case.least(State::replicas);
    // This covers a rollback but not a promotion, where the former stable is good code and can keep the traffic
    // meanwhile.
    let is_undone = |state: &State| {
        let is_later =
            |set: &Set| set.created > stable.created && set.pods.ever_since(case.horizon, |it| it.size > 0);
        state.promoted()
            && (case.release.states.iter().any(|it| it.is_stable(hash) && !it.promoted())
                || case.release.sets.iter().any(is_later))
    };
    let is_overdue = |state: &State| {
        let earlier = case.release.states.iter().rev().skip_while(|it| !std::ptr::eq(&it.value, state));
        let began = earlier.take_while(|it| it.aborted || it.promoted()).last();
        began.is_some_and(|first| case.may_have_reached(first.from, state.spec.progress_deadline()))
    };
    available > 0
        && case.states().filter(|state| state.is_stable(hash) && (state.aborted || is_undone(state))).any(
            |state| {
                !state.shrinks_stable()
                    || lacks_only_stragglers(available, need.min(stable.size()))
                    || was_never_shrunk(stable, replicas, case.horizon)
                    || has_followed_replicas(case, stable, replicas)
                    || is_overdue(state)
            },
        )
}
