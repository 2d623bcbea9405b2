//! The routing objects that a Rollout names, and what in them is its own.

use std::sync::Arc;

use serde_json::Value;
use sluice_resources::{
    CanaryStrategy, Destination, Key, Kind, Object, Pairs, PingOrPong, Rest, Rollout, Route,
    VirtualServiceRef, keys,
};

use crate::admission::list;

/// A routing object's place in `World::routing`.
pub type RoutingId = usize;

#[derive(Default, PartialEq)]
pub struct References {
    namespace: Arc<str>,
    pub virtual_services: Vec<(RoutingId, VirtualServiceRef)>,
    /// Subsets come first, as they decide where a destination names both a subset and a Service.
    pub pointers: Vec<Pointer>,
    pub managed_routes: Vec<String>,
    /// Managed routes must keep within the routes that are split.
    pub inherits_routes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Canary,
    Stable,
    /// Gets all of a blue-green Rollout's traffic.
    Active,
    /// Gets none of it.
    Preview,
}

/// A subset or a Service, whose hash label says which ReplicaSet serves one side.
#[derive(PartialEq)]
pub struct Pointer {
    pub object: RoutingId,
    pub side: Side,
    pub name: String,
    pub is_subset: bool,
}

/// The shares of one route's traffic, in percent. Ours are rounded up, so that no trickle reads as 0.
pub struct Split {
    pub canary: i64,
    pub stable: i64,
    pub foreign: i64,
}

impl References {
    pub fn of(rollout: &Rollout, mut id: impl FnMut(Kind, Key) -> RoutingId) -> Self {
        let (canary, services) = (rollout.spec.canary(), services(rollout));
        let inherits_routes = rollout.metadata.annotation(keys::INHERIT_ROUTE) != Some("false");
        let (istio, rollout) = (canary.and_then(CanaryStrategy::istio), &rollout.metadata.key);
        let listed = istio.map_or(&[][..], |istio| istio.virtual_services());
        let virtual_services = listed
            .iter()
            .map(|named| (id(Kind::VirtualService, named.key(rollout)), named.clone()))
            .collect();
        let mut pointers = Vec::new();
        if let Some(rule) = istio.and_then(|istio| istio.destination_rule.as_ref()) {
            let object = id(Kind::DestinationRule, rollout.sibling(&rule.name));
            let subsets =
                [(Side::Canary, &rule.canary_subset_name), (Side::Stable, &rule.stable_subset_name)];
            pointers.extend(subsets.map(|(side, name)| Pointer {
                object,
                side,
                name: name.clone(),
                is_subset: true,
            }));
        }
        for (side, name) in services {
            if let Some(name) = name {
                let object = id(Kind::Service, rollout.sibling(name));
                pointers.push(Pointer { object, side, name: name.clone(), is_subset: false });
            }
        }
        let managed_routes =
            canary.into_iter().flat_map(CanaryStrategy::managed_routes).map(str::to_owned).collect();
        Self {
            namespace: rollout.namespace.clone(),
            virtual_services,
            pointers,
            managed_routes,
            inherits_routes,
        }
    }

    /// May name an object more than once.
    pub fn objects(&self) -> impl Iterator<Item = RoutingId> {
        self.virtual_services
            .iter()
            .map(|(id, _)| *id)
            .chain(self.pointers.iter().map(|pointer| pointer.object))
    }

    pub fn names(&self, id: RoutingId) -> bool {
        self.objects().any(|object| object == id)
    }

    /// Whether the same subsets and Services are in use, whichever side each is on.
    pub fn has_pointers_of(&self, other: &Self) -> bool {
        self.pointers.iter().map(Pointer::place).eq(other.pointers.iter().map(Pointer::place))
    }

    pub fn manages(&self, route: &Route) -> bool {
        route.name.as_ref().is_some_and(|name| self.managed_routes.contains(name))
    }

    /// The position of the pointer that a destination goes through. `rule_host` is the DestinationRule's,
    /// which tells our subsets from others of the same name.
    pub fn pointer_of(&self, destination: &Destination, rule_host: Option<&str>) -> Option<usize> {
        self.pointers.iter().position(|pointer| match pointer.is_subset {
            true => {
                destination.subset.as_ref() == Some(&pointer.name)
                    && rule_host.is_none_or(|host| self.same_host(&destination.host, host))
            }
            false => self.same_host(&destination.host, &pointer.name),
        })
    }

    fn side_of(&self, destination: &Destination, rule_host: Option<&str>) -> Option<Side> {
        self.pointer_of(destination, rule_host).map(|position| self.pointers[position].side)
    }

    fn same_host(&self, host: &str, ours: &str) -> bool {
        let [theirs, wanted] = [host, ours].map(|host| {
            let mut labels = host.split('.');
            let service = (labels.next(), labels.next().unwrap_or(&self.namespace));
            labels.next().is_none_or(|label| label == "svc").then_some(service)
        });
        host == ours || ours.starts_with('*') || theirs.is_some() && theirs == wanted
    }

    /// Every route of a VirtualService, and whether the Rollout sets its weights.
    pub fn routes<'a>(
        &'a self,
        named: &'a VirtualServiceRef,
        service: &'a Object,
        rule_host: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a Route, bool)> {
        let [http, tls, tcp] = route_lists(service);
        // A valid Rollout that selects nothing has one route to choose from.
        let has_both_sides = move |route: &Route| {
            let has = |side| {
                route.destinations().iter().any(|to| self.side_of(&to.destination, rule_host) == Some(side))
            };
            has(Side::Canary) && has(Side::Stable)
        };
        let http = http.iter().enumerate().map(move |(index, route)| {
            let selected = match &route.name {
                _ if self.manages(route) => route.mirror.is_some() && has_both_sides(route),
                _ if named.routes.is_empty() => has_both_sides(route),
                Some(name) => {
                    named.routes.contains(name) && http[..index].iter().all(|it| it.name != route.name)
                }
                None => false,
            };
            (route, selected)
        });
        let tls = tls.iter().map(move |route| match named.tls_routes.as_slice() {
            [] => (route, has_both_sides(route)),
            all => (route, all.iter().any(|it| on_port(route, it.port) && for_hosts(route, &it.sni_hosts))),
        });
        let tcp = tcp.iter().map(move |route| match named.tcp_routes.as_slice() {
            [] => (route, has_both_sides(route)),
            all => (route, all.iter().any(|it| on_port(route, it.port))),
        });
        http.chain(tls).chain(tcp)
    }

    pub fn split(&self, route: &Route, rule_host: Option<&str>) -> Split {
        let weight = |side: Option<Side>| -> i64 {
            let on_side =
                route.destinations().iter().filter(|to| self.side_of(&to.destination, rule_host) == side);
            on_side.map(|to| i64::from(to.weight.unwrap_or(0).max(0))).sum()
        };
        let total = total_weight(route).max(1);
        let [canary, stable] =
            [Side::Canary, Side::Stable].map(|side| (100 * weight(Some(side)) + total - 1) / total);
        Split { canary, stable, foreign: 100 * weight(None) / total }
    }
}

/// Istio gives each destination its weight's part of this.
pub fn total_weight(route: &Route) -> i64 {
    route.destinations().iter().map(|to| i64::from(to.weight.unwrap_or(0).max(0))).sum()
}

/// Ping and pong keep their places when they swap sides.
fn services(rollout: &Rollout) -> [(Side, Option<&String>); 2] {
    if let Some(strategy) = rollout.spec.blue_green() {
        return [
            (Side::Active, Some(&strategy.active_service)),
            (Side::Preview, strategy.preview_service.as_ref()),
        ];
    }
    let canary = rollout.spec.canary();
    let Some(pair) = canary.and_then(|canary| canary.ping_pong.as_ref()) else {
        return [
            (Side::Canary, canary.and_then(|canary| canary.canary_service.as_ref())),
            (Side::Stable, canary.and_then(|canary| canary.stable_service.as_ref())),
        ];
    };
    let [ping, pong] = match rollout.status.canary.stable_ping_pong {
        Some(PingOrPong::Ping) => [Side::Stable, Side::Canary],
        _ => [Side::Canary, Side::Stable],
    };
    [(ping, Some(&pair.ping_service)), (pong, Some(&pair.pong_service))]
}

impl Pointer {
    pub fn place(&self) -> (RoutingId, &str) {
        (self.object, &self.name)
    }

    /// `None` selects all pods.
    pub fn hash<'a>(&self, object: Option<&'a Object>) -> Option<&'a str> {
        self.labels(object)?.get(keys::POD_HASH).map(String::as_str)
    }

    pub fn labels<'a>(&self, object: Option<&'a Object>) -> Option<&'a Pairs> {
        match object? {
            Object::DestinationRule(rule) => {
                Some(&rule.spec.subsets.iter().find(|it| it.name == self.name)?.labels)
            }
            Object::Service(service) => Some(&service.spec.selector),
            _ => None,
        }
    }
}

/// The http, tls and tcp routes. Other kinds of object have none.
pub fn route_lists(object: &Object) -> [&[Route]; 3] {
    match object {
        Object::VirtualService(service) => [&service.spec.http, &service.spec.tls, &service.spec.tcp],
        _ => [&[]; 3],
    }
}

pub fn http_routes(object: Option<&Object>) -> &[Route] {
    object.map_or(&[], |object| route_lists(object)[0])
}

pub fn count_routes(object: Option<&Object>, name: &str) -> usize {
    http_routes(object).iter().filter(|route| route.name.as_deref() == Some(name)).count()
}

fn on_port(route: &Route, port: Option<i64>) -> bool {
    match route.matches.as_deref().unwrap_or_default() {
        [] => port.is_none(),
        entries => entries.iter().all(|entry: &Rest| entry.get("port").and_then(Value::as_i64) == port),
    }
}

fn for_hosts(route: &Route, hosts: &[String]) -> bool {
    let matched = || route.matches.iter().flatten().flat_map(|entry| list(entry, "sniHosts"));
    matched().all(|name| hosts.iter().any(|host| name == host))
        && hosts.iter().all(|host| matched().any(|name| name == host))
}
