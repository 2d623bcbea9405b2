//! **observed-steps**, at a release's end: the cut-over and the promotion wait for every earlier step and pause.

use jiff::Timestamp;
use sluice_resources::{BlueGreenStrategy, Promotion};

use super::{Verdict, require};
use crate::{
    case::Case,
    references::{RoutingId, Side},
    release::{Set, State},
};

/// Our write to the Rollout, if it names another revision as stable.
pub fn write(case: &Case) -> Verdict {
    let (Some(old), new) = (case.release.states.previous(), case.state()) else { return Ok(()) };
    let Some(hash) = new.stable.as_deref() else { return Ok(()) };
    let Some(former) = old.stable.as_deref() else { return first_stable_serves(case, hash) };
    if case.replaces_a_first_deploy() {
        return Ok(());
    }
    let plays_ping_pong = |state: &State| state.spec.canary().is_some_and(|it| it.ping_pong.is_some());
    require!(
        (former != hash) == (old.ping_is_stable != new.ping_is_stable) || !case.states().all(plays_ping_pong),
        "stablePingPong must change with stableRS, and only then"
    );
    if former == hash || !case.is_live() {
        return Ok(());
    }
    require!(old.index >= old.steps().len(), "revision {hash} became stable at step {}", old.index);
    let need = case.least(|state| state.enough_of(state.replicas()));
    if let Some(active) = case.pointer(Side::Active) {
        require!(
            need == 0 || case.pointed_at(active, hash, case.horizon),
            "revision {hash} became stable before {} pointed at it",
            active.name
        );
    } else if case.states().all(|state| state.plain().is_some()) {
        let available = case.most_available(hash);
        require!(available >= need, "revision {hash} became stable with {available} of {need} pods");
    }
    Ok(())
}

/// A Rollout that has lost its status must not make an unproven revision stable.
fn first_stable_serves(case: &Case, hash: &str) -> Verdict {
    // A revision that was already stable stays so, even while its pods start.
    let was_stable = || {
        case.world
            .releases
            .iter()
            .flat_map(|it| it.states.iter())
            .any(|it| it.is_stable(hash) && it.from < case.now)
    };
    let serves = |set: &&Set| set.pods.throughout(case.horizon, |pods| pods.serving() > 0);
    let serving = case.release.sets.iter().filter(|set| set.retirement.is_none()).find(serves);
    require!(
        case.most_available(hash) > 0 || serving.is_none() || was_stable(),
        "revision {hash} was taken for stable with no available pod, while another revision serves"
    );
    Ok(())
}

/// Our write to a Service, if it moves the active one to a revision that is not stable.
pub fn reroute(case: &Case, written: RoutingId) -> Verdict {
    let Some(active) = case.pointer(Side::Active).filter(|it| it.object == written) else { return Ok(()) };
    let Some(hash) = case.newly_selected(active) else { return Ok(()) };
    if !case.is_live() || case.states().any(|state| state.stable.is_none() || state.is_stable(hash)) {
        return Ok(());
    }
    // This is a failover. An unchecked revision is better for users than none, and does not become stable this way.
    // Stable may have died while someone had removed the Service's hash.
    let is_stable_down = case.was_unpinned(active, case.horizon)
        && case.state().stable.as_deref().is_some_and(|stable| case.least_available(stable) == 0);
    if case.had_empty_side() || is_stable_down {
        return Ok(());
    }
    let mut why = "it is not the newest, or is aborted".to_owned();
    for state in case.states().filter(|state| state.is_current(hash) && !state.aborted) {
        match may_cut_over(case, state, hash) {
            Ok(()) => return Ok(()),
            Err(cause) => why = cause,
        }
    }
    Err(format!("{} moved to revision {hash}, but {why}", active.name))
}

fn may_cut_over(case: &Case, state: &State, hash: &str) -> Verdict {
    let (available, replicas) = (case.most_available(hash), case.least(State::replicas));
    require!(available >= replicas, "it has {available} of {replicas} pods");
    require!(!state.spec.paused, "spec.paused is set");
    // An abort that is retried before we have stamped it may never show in a watch, so it starts no new attempt.
    let states = &case.release.states;
    let ended =
        states.iter().rfind(|it| it.attempt < state.attempt && (it.abort_seen || !it.has_release_of(state)));
    let first = ended.map_or(0, |it| it.attempt + 1);
    let attempt = || states.iter().filter(|other| (first..=state.attempt).contains(&other.attempt));
    let began = attempt().next().map_or(case.now, |first| case.clock.horizon(first.from));
    let is_over = |state: &State| {
        let is_due = match state.spec.blue_green().map(BlueGreenStrategy::promotion) {
            Some(Promotion::ByHand) => false,
            Some(Promotion::After(length)) => {
                state.paused_at.is_some_and(|start| case.may_have_reached(start, length))
            }
            Some(Promotion::AtOnce) | None => true,
        };
        is_due || state.resumed || state.promote_full || is_within_window(case, state)
    };
    // An active Service that selects no revision yet has nothing to protect.
    let was_unpinned = case.pointer(Side::Active).is_some_and(|active| case.was_unpinned(active, began));
    let is_warm = case.release.set(hash).is_some_and(|set| kept_pods_since_stable(case, set, began));
    require!(
        attempt().any(|state| is_over(state)) || is_warm || was_unpinned,
        "its pause has not run out and nobody has resumed it"
    );
    Ok(())
}

/// Whether it is a former stable whose scale-down delay had not ended.
fn kept_pods_since_stable(case: &Case, set: &Set, until: Timestamp) -> bool {
    let states = &case.release.states;
    let successor =
        states.iter().rposition(|state| state.is_stable(&set.hash)).and_then(|at| states.get(at + 1));
    successor.is_some_and(|state| {
        set.pods.since(state.from).iter().all(|pods| pods.size > 0 || pods.from >= until)
    })
}

/// Whether the newest revision was once stable, and is older than stable with fewer than `rollbackWindow` in between.
pub fn is_within_window(case: &Case, state: &State) -> bool {
    let [Some(newest), Some(stable)] =
        [&state.current, &state.stable].map(|it| case.release.set(it.as_deref()?))
    else {
        return false;
    };
    let is_within = |to: Timestamp| {
        let between = case
            .release
            .sets
            .iter()
            .filter(|set| !set.is_deleted && newest.created < set.created && set.created < to);
        newest.created <= to && between.count() < case.most(|state| state.spec.rollback_window()) as usize
    };
    // A stable that was restored within the lag may still be known by the age of the deleted one.
    let is_known = |set: &&Set| set.hash == stable.hash && set.pods.current().from >= case.horizon;
    let mut ages = case.release.sets.iter().filter(is_known).chain([stable]).map(|set| set.created);
    was_stable(case, state) && ages.any(is_within)
}

/// Whether the newest revision was stable before some other, for this Rollout or one that it was restored from.
pub fn was_stable(case: &Case, state: &State) -> bool {
    let same_name = case.world.releases.iter().filter(|it| it.key == case.release.key);
    same_name.flat_map(|it| it.states.iter()).any(|then| then.stable == state.current && !then.promoted())
}
