//! Where managed routes may stand in a VirtualService, and what they must inherit.

use sluice_resources::{Object, Rest, Route};

use super::routes::{http_routes, routes};
use crate::references::{References, Selection};

/// Each of the user's routes, with the managed routes just ahead of it.
fn runs<'a>(claims: &[&References], routes: &'a [Route]) -> impl Iterator<Item = &'a [Route]> {
    routes.split_inclusive(move |route| !claims.iter().any(|it| it.manages(route.name.as_deref())))
}

/// A rewrite applies to a whole route, so paths with different rewrites need one copy each.
pub fn inherited_copies(claims: &[&References], service: Option<&Object>, name: &str) -> usize {
    let in_run = |run: &[Route]| {
        let rewrites =
            || run.iter().filter(|it| it.name.as_deref() == Some(name)).map(|it| it.rest.get("rewrite"));
        rewrites().map(|rewrite| rewrites().filter(|it| *it == rewrite).count()).max()
    };
    runs(claims, http_routes(service)).filter_map(in_run).max().unwrap_or(0)
}

pub fn misplaced_route(
    claims: &[&References],
    references: &References,
    selection: &Selection,
    service: &Object,
) -> Option<String> {
    let selected = routes(references, selection, service, None);
    let sources: Vec<_> = selected.filter(|(_, is_split)| *is_split).map(|(route, _)| route).collect();
    runs(claims, http_routes(Some(service))).enumerate().find_map(|(at, run)| {
        let source =
            run.last().filter(|route| sources.contains(route) && !references.manages(route.name.as_deref()));
        misplaced(references, run, at == 0, source)
    })
}

/// What is wrong with our routes in one of the `runs`. `source` is its last route, if that is split.
fn misplaced(
    references: &References,
    run: &[Route],
    is_first: bool,
    source: Option<&Route>,
) -> Option<String> {
    let ours: Vec<_> = run.iter().filter(|route| references.manages(route.name.as_deref())).collect();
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
