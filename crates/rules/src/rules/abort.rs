//! **served**, in an outage: an abort returns its traffic without the orchestrator and without NATS.

use std::sync::Arc;

use sluice_resources::{Object, keys};

use super::{Verdict, require};
use crate::{
    case::Case,
    references::Side,
    release::{Set, State},
    routers::http_route_names,
    timeline::Version,
};

/// Needs only the router.
pub fn returns_all(case: &Case) -> Verdict {
    let Some(stable) = stable(case) else { return Ok(()) };
    // The router cannot know that a stable which we once scaled down is whole again. The next clause times that case.
    let keeps_its_size = !case.release.states.iter().any(|state| state.shrinks_stable());
    if !keeps_its_size || least_serving(case, stable) == 0 {
        return Ok(());
    }
    let Some(active) = case.pointer(Side::Active) else { return weight_is_at_most(case, stable, 0) };
    let versions = &case.world.routing[active.object].versions;
    let is_on_it =
        versions.throughout(case.horizon, |it| active.hash(it.as_deref()) == case.state().current.as_deref());
    // Pods whose scale-down deadline is running are about to go, and traffic must not be sent after them.
    require!(
        !is_on_it || stable.retirement.is_some() || case.has_missed(active, stable),
        "the router is up, and {} still selects the aborted revision",
        active.name
    );
    Ok(())
}

/// A stable that may have been scaled down needs `replicas` to hold its pods before the router may count them.
pub fn returns_what_stable_covers(case: &Case) -> Verdict {
    let Some(stable) = stable(case).filter(|_| case.state().routed().is_some()) else { return Ok(()) };
    let cover = u64::from(least_serving(case, stable)) * 100 / u64::from(case.most(State::replicas));
    weight_is_at_most(case, stable, 100 - cover.min(100) as i64)
}

/// Stable's ReplicaSet, if the release has been aborted since the horizon and the router has what it needs.
fn stable<'a>(case: &Case<'a>) -> Option<&'a Set> {
    let state = case.state();
    let is_aborted = |then: &State| {
        then.aborted
            && then.attended
            && !then.promoted()
            && then.has_release_of(state)
            && then.replicas() > 0
            && !then.lacks_count
    };
    if !case.is_live() || !state.aborted || !case.long_known(is_aborted) {
        return None;
    }
    // With no orchestrator, the router goes by the records that it left on the objects of this release. It has none on
    // an object that the spec has named since, and someone else's write may have removed one.
    let release = case.release.states.iter().rev().take_while(|then| then.current == state.current);
    let began = case.clock.horizon(release.last()?.from);
    let is_unchanged =
        case.release.states.since(began).iter().all(|then| then.references == state.references);
    let is_ours = |id: usize| {
        let routing = &case.world.routing[id];
        let key = format!("{}{}", keys::OWNER_PREFIX, case.release.uid);
        let record = |version: &'a Version<Option<Arc<Object>>>| version.as_deref()?.meta().annotation(&key);
        let versions = routing.versions.since(began);
        versions[0].by.is_ours()
            && versions.windows(2).all(|it| it[1].by.is_ours() || record(&it[0]) == record(&it[1]))
            && !routing.was_hands_off(began)
    };
    let stable = case.release.set(state.stable.as_deref()?)?;
    let is_left_to_us = !stable.pods.ever_since(case.horizon, |pods| pods.hands_off);
    (is_unchanged && is_left_to_us && state.references.objects().all(is_ours)).then_some(stable)
}

fn least_serving(case: &Case, set: &Set) -> u32 {
    set.pods.since(case.horizon).iter().map(|pods| pods.serving()).min().unwrap_or(0)
}

fn weight_is_at_most(case: &Case, stable: &Set, most: i64) -> Verdict {
    // A stable side that has failed over has to be pointed back first, which may have to wait for a drain.
    let is_on_stable = case.pointer(Side::Stable).is_some_and(|side| {
        let versions = &case.world.routing[side.object].versions;
        versions.throughout(case.horizon, |it| side.hash(it.as_deref()) == Some(&*stable.hash))
            && !case.has_missed(side, stable)
    });
    // The weight of a canary side that is on stable too reaches no other revision.
    let is_shared =
        case.pointer(Side::Canary).is_some_and(|side| case.pointed_at(side, &stable.hash, case.horizon));
    let (references, most) = (case.references(), if is_shared { 100 } else { most });
    for named in references.weighted.iter().filter(|_| is_on_stable) {
        let (routing, mix) = (&case.world.routing[named.0], case.present(references, named));
        let has_more = routing.versions.throughout(case.horizon, |version| {
            mix.with(named.0, version.as_deref()).splits().any(|split| split.canary > most)
                || http_route_names(version.as_deref()).any(|route| references.manages(route))
        });
        require!(
            !has_more,
            "the router is up, and {routing} still has a managed route or a canary weight above {most}"
        );
    }
    Ok(())
}
