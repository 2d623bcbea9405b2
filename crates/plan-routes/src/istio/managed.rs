//! Header and mirror routes.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sluice_protocol::{ManagedRoute, Topology};
use sluice_resources::{HeaderRoute, MirrorRoute, Rest, Route, VirtualServiceSpec, WeightedDestination};

use super::{
    inherit,
    split::{Protocol, Split, is_among},
};
use crate::claim::Side;

/// Those of `owned` that exist.
pub fn managed_names(spec: &VirtualServiceSpec, owned: &BTreeSet<String>) -> BTreeSet<String> {
    spec.http.iter().filter(|route| is_among(route, owned)).filter_map(|route| route.name.clone()).collect()
}

/// Removes our routes that are not wanted, and touches no other.
pub fn keep_only(spec: &mut VirtualServiceSpec, owned: &BTreeSet<String>, wanted: &[ManagedRoute]) {
    let is_wanted = |route: &Route| wanted.iter().any(|wanted| route.name.as_deref() == Some(wanted.name()));
    spec.http.retain(|route| !is_among(route, owned) || is_wanted(route));
}

/// Makes `routes` our only ones, and puts them first but for those named in `ahead`.
pub fn replace(
    spec: &mut VirtualServiceSpec,
    owned: &BTreeSet<String>,
    routes: Vec<Route>,
    ahead: &BTreeSet<String>,
) {
    spec.http.retain(|route| !is_among(route, owned));
    let at = spec.http.iter().take_while(|route| is_among(route, ahead)).count();
    spec.http.splice(at..at, routes);
}

/// The wanted routes in order of precedence, modelled on the first HTTP route that is split.
pub fn render(
    spec: &VirtualServiceSpec,
    splits: &[Split],
    wanted: &[ManagedRoute],
    topology: &Topology,
) -> Vec<Route> {
    let model = splits.iter().find_map(|split| {
        let primary = &spec.http[*split.chosen(Protocol::Http, spec).first()?];
        Some((primary, &primary.destinations()[split.sides.find(primary, Side::Canary)?]))
    });
    let Some((primary, canary)) = model else { return Vec::new() };

    let in_order =
        topology.managed_routes.iter().filter_map(|name| wanted.iter().find(|it| it.name() == name));
    let routes = in_order.map(|route| match route {
        ManagedRoute::Header(header) => header_route(header, canary, topology.inherit_route),
        ManagedRoute::Mirror(mirror) => mirror_route(mirror, primary, canary, topology.inherit_route),
    });
    if topology.inherit_route {
        routes.filter_map(|route| inherit::from_primary(route, primary)).collect()
    } else {
        routes.collect()
    }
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

fn mirror_route(
    mirror: &MirrorRoute,
    primary: &Route,
    canary: &WeightedDestination,
    inherits: bool,
) -> Route {
    let entries = mirror.matches.iter().map(|it| {
        let headers = Some(&it.headers).filter(|headers| !headers.is_empty());
        conditions([("method", json!(it.method)), ("uri", json!(it.path)), ("headers", json!(headers))])
    });
    Route {
        name: Some(mirror.name.clone()),
        matches: Some(entries.collect()),
        route: Some(primary.destinations().iter().map(|entry| copy(entry, inherits)).collect()),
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
