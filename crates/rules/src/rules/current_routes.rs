//! **current-routes**: the managed routes are those that this attempt's steps so far have set, each once.
//!
//! Unless `sluice.dev/inherit-route` is `false`, that means once ahead of each route that is split, and a managed route
//! takes no other route's requests.

use sluice_resources::{Object, Rest, Route};

use super::{Verdict, require};
use crate::{
    case::Case,
    references::{References, RoutingId, Side, count_routes, http_routes},
    release::State,
};

pub fn write(case: &Case, id: RoutingId, old: Option<&Object>, new: Option<&Object>) -> Verdict {
    for name in managed_names(case, id, new) {
        let (before, after) = (copies(case, id, old, name), copies(case, id, new, name));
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
    // Past the last step, the steps may have been skipped. Under `spec.paused` or after an inconclusive run they wait.
    let is_on_a_step = state.index < state.steps().len() && !state.spec.paused && !state.halted;
    let canary_serves = state.current.as_deref().is_some_and(|hash| {
        case.most_available(hash) > 0
            && case.pointer(Side::Canary).is_some_and(|pointer| case.pointed_at(pointer, hash, case.horizon))
    });
    for named @ (id, _) in &references.virtual_services {
        let routing = &case.world.routing[*id];
        let routes = http_routes(routing.object());
        if routes.is_empty() || routing.was_hands_off(case.horizon) {
            continue;
        }
        let is_due = |name: &&String| is_on_a_step && canary_serves && state.sets_route(name);
        let is_absent = |name: &&String| count_routes(routing.object(), name) == 0;
        let missing: Vec<_> = references.managed_routes.iter().filter(is_due).filter(is_absent).collect();
        require!(missing.is_empty(), "VirtualService {} lacks the managed routes {missing:?}", routing.key);

        let selected = routing.object().into_iter().flat_map(|it| references.routes(&named.1, it, None));
        let sources: Vec<_> = selected.filter(|(_, is_split)| *is_split).map(|(route, _)| route).collect();
        for (at, run) in runs(case, *id, routes).enumerate() {
            let source = run.last().filter(|route| sources.contains(route) && !references.manages(route));
            let fault = misplaced(references, run, at == 0, source);
            require!(fault.is_none(), "VirtualService {} has {}", routing.key, fault.unwrap_or_default());
        }
    }
    Ok(())
}

/// Each of the user's routes, with the managed routes just ahead of it.
fn runs<'a>(case: &Case, id: RoutingId, routes: &'a [Route]) -> impl Iterator<Item = &'a [Route]> {
    let releases = case.world.routing[id].referrers.iter().map(|it| &case.world.releases[*it]);
    let claims: Vec<_> = releases.flat_map(|release| release.references.iter().cloned()).collect();
    routes.split_inclusive(move |route| !claims.iter().any(|it| it.manages(route)))
}

/// How many copies of a managed route there are where one would do. A rewrite applies to a whole route, so paths with
/// different rewrites need one each.
fn copies(case: &Case, id: RoutingId, service: Option<&Object>, name: &str) -> usize {
    if !case.release.references.iter().any(|it| it.inherits_routes) {
        return count_routes(service, name);
    }
    let in_run = |run: &[Route]| {
        let rewrites =
            || run.iter().filter(|it| it.name.as_deref() == Some(name)).map(|it| it.rest.get("rewrite"));
        rewrites().map(|rewrite| rewrites().filter(|it| *it == rewrite).count()).max()
    };
    runs(case, id, http_routes(service)).filter_map(in_run).max().unwrap_or(0)
}

/// What is wrong with our routes in one of the `runs`. `source` is its last route, if that is split.
fn misplaced(
    references: &References,
    run: &[Route],
    is_first: bool,
    source: Option<&Route>,
) -> Option<String> {
    let ours: Vec<_> = run.iter().filter(|route| references.manages(route)).collect();
    let rank =
        |route: &Route| references.managed_routes.iter().position(|it| Some(it) == route.name.as_ref());
    let is_ordered = |a: &&Route, b: &&Route| {
        rank(a) < rank(b) || rank(a) == rank(b) && a.rest.get("rewrite") != b.rest.get("rewrite")
    };
    if !ours.is_sorted_by(is_ordered) {
        let names: Vec<_> = ours.iter().filter_map(|route| route.name.as_ref()).collect();
        return Some(format!("the managed routes {names:?}, out of order or repeated"));
    }
    let fault = ours.iter().find_map(|route| match source {
        Some(source) if references.inherits_routes => (!keeps_within(route, source))
            .then_some("a managed route that lacks its source's match or policies"),
        _ if !is_first => Some("a managed route behind one of the user's"),
        _ => references.inherits_routes.then_some("a managed route ahead of one that is not split"),
    });
    fault.map(str::to_owned)
}

/// Whether a route has all the match conditions and policies of its source.
fn keeps_within(route: &Route, source: &Route) -> bool {
    let bases = source.matches.as_deref().unwrap_or_default();
    let is_within = |entry: &Rest| {
        let keeps = |base: &Rest| base.keys().all(|key| entry.contains_key(key) || key == "ignoreUriCase");
        bases.is_empty() || bases.iter().any(keeps)
    };
    let mut policies = source.rest.keys().filter(|key| !key.starts_with("mirror"));
    route.matches.as_ref().is_some_and(|entries| !entries.is_empty() && entries.iter().all(is_within))
        && policies.all(|key| route.rest.contains_key(key))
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

/// Whether, since the horizon, any Rollout has wanted the route, or been in a state in which its routes must not
/// change.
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
