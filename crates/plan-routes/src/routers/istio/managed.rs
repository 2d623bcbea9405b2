//! Header and mirror routes.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sluice_protocol::{ManagedRoute, Side, Topology};
use sluice_resources::{HeaderRoute, MirrorRoute, Rest, Route, VirtualServiceSpec, WeightedDestination};

use super::{
    conditions::Inexpressible,
    inherit,
    split::{Protocol, Split, is_among, title},
};

/// Those of `owned` that exist.
pub fn managed_names(spec: &VirtualServiceSpec, owned: &BTreeSet<String>) -> BTreeSet<String> {
    spec.http.iter().filter(|route| is_among(route, owned)).filter_map(|route| route.name.clone()).collect()
}

/// Removes our routes that are not wanted, and touches no other.
pub fn keep_only(spec: &mut VirtualServiceSpec, owned: &BTreeSet<String>, wanted: &[ManagedRoute]) {
    let is_wanted = |route: &Route| wanted.iter().any(|wanted| route.name.as_deref() == Some(wanted.name()));
    spec.http.retain(|route| !is_among(route, owned) || is_wanted(route));
}

/// The managed routes of the other Rollouts on a VirtualService, by whether they go ahead of ours or behind.
#[derive(Default)]
pub struct OtherRoutes {
    pub ahead: BTreeSet<String>,
    pub behind: BTreeSet<String>,
}

/// Replaces our routes with the wanted ones.
///
/// A route that inherits goes directly before each of its sources. The first match wins, so any higher it would take
/// requests from the user's other routes. Without inheritance it goes to the top, as in Argo, and is modelled on the
/// first route that is split.
pub fn set_routes(
    spec: &mut VirtualServiceSpec,
    splits: &[Split],
    wanted: &[ManagedRoute],
    topology: &Topology,
    owned: &BTreeSet<String>,
    others: &OtherRoutes,
) {
    spec.http.retain(|route| !is_among(route, owned));
    let in_order =
        topology.managed_routes.iter().filter_map(|name| wanted.iter().find(|it| it.name() == name));
    let sources = sources(spec, splits);
    let mut placed: Vec<(usize, Route)> = Vec::new();
    if topology.inherit_route {
        let place = |source: usize| {
            source - spec.http[..source].iter().rev().take_while(|it| is_among(it, &others.behind)).count()
        };
        for route in in_order {
            let copies = inherited(spec, &sources, route, others).unwrap_or_default();
            placed.extend(copies.into_iter().map(|(source, copy)| (place(source), copy)));
        }
    } else if let Some(source) = sources.first() {
        let at = spec.http.iter().take_while(|route| is_among(route, &others.ahead)).count();
        placed.extend(in_order.map(|route| (at, source.model(route, spec, false))));
    }
    // Insert from the end, so that the earlier positions stay valid.
    placed.sort_by_key(|(at, _)| *at);
    placed.into_iter().rev().for_each(|(at, route)| spec.http.insert(at, route));
}

/// Why a route that inherits is left out of a VirtualService although some of its requests may belong there.
pub fn inexpressible(spec: &VirtualServiceSpec, splits: &[Split], route: &ManagedRoute) -> Option<String> {
    inherited(spec, &sources(spec, splits), route, &OtherRoutes::default()).err()
}

pub fn has_sources(spec: &VirtualServiceSpec, splits: &[Split]) -> bool {
    !sources(spec, splits).is_empty()
}

/// An HTTP route that is split, by its position and that of its canary destination.
#[derive(Clone, Copy, PartialEq)]
struct Source {
    at: usize,
    canary: usize,
}

/// In the order that the Rollout lists them, each once.
fn sources(spec: &VirtualServiceSpec, splits: &[Split]) -> Vec<Source> {
    let mut sources = Vec::new();
    for split in splits {
        for at in split.chosen(Protocol::Http, spec) {
            let source = split.sides.find(&spec.http[at], Side::Canary).map(|canary| Source { at, canary });
            sources.extend(source.filter(|source| !sources.contains(source)));
        }
    }
    sources
}

impl Source {
    fn model(self, route: &ManagedRoute, spec: &VirtualServiceSpec, inherits: bool) -> Route {
        let source = &spec.http[self.at];
        let canary = &source.destinations()[self.canary];
        match route {
            ManagedRoute::Header(header) => header_route(header, canary, inherits),
            ManagedRoute::Mirror(mirror) => mirror_route(mirror, source, canary, inherits),
        }
    }
}

/// The copies of one route, each with the position of its source. If one copy cannot be written, none is.
/// Otherwise the step would pass although some of its requests had never reached the canary.
fn inherited(
    spec: &VirtualServiceSpec,
    sources: &[Source],
    route: &ManagedRoute,
    others: &OtherRoutes,
) -> Result<Vec<(usize, Route)>, String> {
    let mut all = Vec::new();
    for source @ Source { at, .. } in sources {
        let is_users = |it: &&Route| !is_among(it, &others.ahead) && !is_among(it, &others.behind);
        let earlier: Vec<_> = spec.http[..*at].iter().filter(is_users).collect();
        let copies = inherit::from_source(source.model(route, spec, true), &spec.http[*at], &earlier);
        let copies = copies.map_err(|Inexpressible(field)| {
            let title = title(&spec.http[*at], *at);
            format!("Istio has no single match for both its condition on {field} and that of route {title}")
        })?;
        all.extend(copies.into_iter().map(|copy| (*at, copy)));
    }
    Ok(all)
}

/// A destination's own policies, such as headers, are kept only by a route that inherits.
fn copy(entry: &WeightedDestination, inherits: bool) -> WeightedDestination {
    WeightedDestination { rest: if inherits { entry.rest.clone() } else { Rest::new() }, ..entry.clone() }
}

fn header_route(header: &HeaderRoute, canary: &WeightedDestination, inherits: bool) -> Route {
    let entries =
        header.matches.iter().map(|it| conditions([("headers", json!({&it.header_name: it.header_value}))]));
    Route {
        name: Some(header.name.clone()),
        matches: Some(entries.collect()),
        route: Some(vec![WeightedDestination { weight: Some(100), ..copy(canary, inherits) }]),
        ..Route::default()
    }
}

fn mirror_route(mirror: &MirrorRoute, source: &Route, canary: &WeightedDestination, inherits: bool) -> Route {
    let entries = mirror.matches.iter().map(|it| {
        let headers = Some(&it.headers).filter(|headers| !headers.is_empty());
        conditions([("method", json!(it.method)), ("uri", json!(it.path)), ("headers", json!(headers))])
    });
    Route {
        name: Some(mirror.name.clone()),
        matches: Some(entries.collect()),
        route: Some(source.destinations().iter().map(|entry| copy(entry, inherits)).collect()),
        mirror: Some(canary.destination.clone()),
        rest: conditions([("mirrorPercentage", json!({"value": mirror.percentage.unwrap_or(100)}))]),
    }
}

fn conditions<const N: usize>(fields: [(&str, Value); N]) -> Rest {
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}
