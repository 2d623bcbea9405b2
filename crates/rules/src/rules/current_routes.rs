//! **current-routes**: the managed routes are those that this attempt's steps so far have set, each once.

use sluice_resources::{Object, Route};

use super::{Verdict, require};
use crate::{
    case::Case,
    references::{RoutingId, Side, count_routes, http_routes},
    release::State,
};

pub fn write(case: &Case, id: RoutingId, old: Option<&Object>, new: Option<&Object>) -> Verdict {
    for name in managed_names(case, id, new) {
        let (before, after) = (count_routes(old, name), count_routes(new, name));
        let service = &case.world.routing[id].key;
        require!(after <= before.max(1), "VirtualService {service} now has the route {name:?} {after} times");
        require!(
            before > 0 || is_wanted(case, id, name),
            "VirtualService {service} gained the route {name:?}, which no step of this attempt has set"
        );
    }
    Ok(())
}

pub fn in_time(case: &Case) -> Verdict {
    for (id, _) in case.release.references.iter().flat_map(|references| &references.virtual_services) {
        let routing = &case.world.routing[*id];
        for name in managed_names(case, *id, routing.object()) {
            let lingers = !is_wanted(case, *id, name)
                && routing.versions.throughout(case.horizon, |it| count_routes(it.as_deref(), name) > 0)
                && !routing.was_hands_off(case.horizon)
                && !is_users(case, *id, name);
            require!(!lingers, "VirtualService {} still has the route {name:?}", routing.key);
        }
    }
    Ok(())
}

pub fn at_rest(case: &Case) -> Verdict {
    in_time(case)?;
    let (state, references) = (case.state(), case.references());
    if !case.is_live() || !state.attended || state.invalid {
        return Ok(());
    }
    // Past the last step, the steps may have been skipped. Under `spec.paused` or a halt they wait.
    let is_on_a_step = state.index < state.steps().len() && !state.spec.paused && !state.halted;
    let canary_serves = state.current.as_deref().is_some_and(|hash| {
        case.most_available(hash) > 0
            && case.pointer(Side::Canary).is_some_and(|pointer| case.pointed_at(pointer, hash, case.horizon))
    });
    for (id, _) in &references.virtual_services {
        let routing = &case.world.routing[*id];
        let routes = http_routes(routing.object());
        if routes.is_empty() || routing.was_hands_off(case.horizon) {
            continue;
        }
        let ours = routes.iter().filter(|route| references.manages(route));
        let found: Vec<_> = ours.filter_map(|route| route.name.as_ref()).collect();
        let due =
            |name: &&String| found.contains(name) || is_on_a_step && canary_serves && state.sets_route(name);
        let expected: Vec<_> = references.managed_routes.iter().filter(due).collect();
        require!(
            found == expected,
            "VirtualService {} has the managed routes {found:?}, not {expected:?}",
            routing.key
        );
        let managed =
            |route: &&Route| routing.referrers.iter().any(|it| case.of(*it).references().manages(route));
        require!(
            !routes.iter().skip_while(managed).any(|route| references.manages(route)),
            "VirtualService {} has a managed route behind one of the user's",
            routing.key
        );
    }
    Ok(())
}

/// The routes of a VirtualService that this Rollout manages, or once did.
fn managed_names<'a>(
    case: &Case,
    id: RoutingId,
    service: Option<&'a Object>,
) -> impl Iterator<Item = &'a str> {
    let claims = &case.release.references;
    let managed = move |route: &&Route| claims.iter().any(|it| it.manages(route) && it.names(id));
    http_routes(service).iter().filter(managed).filter_map(|route| route.name.as_deref())
}

/// Whether any Rollout may, for all we know, want the route or have it frozen.
fn is_wanted(case: &Case, id: RoutingId, name: &str) -> bool {
    let is_frozen = |state: &State| !state.attended || state.invalid && !state.aborted;
    let wants = |state: &State| is_frozen(state) || state.sets_route(name);
    case.world.routing[id].referrers.iter().map(|it| &case.world.releases[*it]).any(|release| {
        release.deleted_at.is_none_or(|deleted| deleted >= case.horizon)
            && release.references.iter().any(|it| it.managed_routes.iter().any(|route| route == name))
            && release.states.ever_since(case.horizon, wants)
            && release.states.ever_since(case.horizon, |state| is_frozen(state) || state.references.names(id))
    })
}

/// A name that is no longer managed is free for the user to take.
fn is_users(case: &Case, id: RoutingId, name: &str) -> bool {
    let references = case.references();
    let managed =
        case.is_live() && references.names(id) && references.managed_routes.iter().any(|it| it == name);
    let versions = case.world.routing[id].versions.iter().rev();
    let first = versions.take_while(|version| count_routes(version.as_deref(), name) > 0).last();
    !managed && first.is_some_and(|version| !version.by.is_ours())
}
