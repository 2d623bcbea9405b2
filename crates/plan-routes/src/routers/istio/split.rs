//! Which routes of a VirtualService a Rollout splits between stable and canary.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_protocol::Side;
use sluice_resources::{Route, TcpRouteRef, TlsRouteRef, VirtualServiceRef, VirtualServiceSpec};

use super::{scale::Scale, sides::Sides};

/// The routes of one VirtualService whose weights a Rollout sets. An empty list means the sole route, which has no name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Split {
    pub sides: Sides,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    http: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tls: Vec<TlsRouteRef>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tcp: Vec<TcpRouteRef>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Tls,
    Tcp,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Http, Self::Tls, Self::Tcp];

    pub fn routes(self, spec: &VirtualServiceSpec) -> &[Route] {
        match self {
            Self::Http => &spec.http,
            Self::Tls => &spec.tls,
            Self::Tcp => &spec.tcp,
        }
    }

    pub fn routes_mut(self, spec: &mut VirtualServiceSpec) -> &mut [Route] {
        match self {
            Self::Http => &mut spec.http,
            Self::Tls => &mut spec.tls,
            Self::Tcp => &mut spec.tcp,
        }
    }

    /// Its name in messages, and the Rollout's field that selects its routes.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Http => ("HTTP", "routes"),
            Self::Tls => ("TLS", "tlsRoutes"),
            Self::Tcp => ("TCP", "tcpRoutes"),
        }
    }
}

impl Split {
    pub fn new(
        sides: &Sides,
        named: &VirtualServiceRef,
        spec: &VirtualServiceSpec,
        is_managed: &dyn Fn(&str) -> bool,
    ) -> Result<Self, Fault> {
        let (http, tls, tcp) = (named.routes.clone(), named.tls_routes.clone(), named.tcp_routes.clone());
        let mut split = Self { sides: sides.clone(), http, tls, tcp };
        if spec.http.is_empty() && !(split.tls.is_empty() && split.tcp.is_empty()) {
            // Argo's manifests often list `routes` for a VirtualService that serves no HTTP.
            split.http.clear();
        }
        check(&split, spec, is_managed)?;
        if split.http.is_empty() {
            // Record the only route by its name, so that we still find it after others have been added before it.
            let names = spec.http.iter().filter(|it| sides.has_both(it)).filter_map(|it| it.name.clone());
            split.http.extend(names.filter(|name| !is_managed(name)));
        }
        Ok(split)
    }

    /// The positions of the routes to split, the primary one first.
    pub fn chosen(&self, protocol: Protocol, spec: &VirtualServiceSpec) -> Vec<usize> {
        let routes = protocol.routes(spec);
        let named = self.named(protocol, routes);
        if named.is_empty() {
            let is_candidate = |route: &Route| route.name.is_none() && self.sides.has_both(route);
            return routes.iter().position(is_candidate).into_iter().collect();
        }
        named.into_iter().flatten().filter(|at| self.sides.has_both(&routes[*at])).collect()
    }

    /// For each entry of the Rollout's list, the routes that it names.
    fn named(&self, protocol: Protocol, routes: &[Route]) -> Vec<Vec<usize>> {
        let all = |is_meant: &dyn Fn(&Route) -> bool| {
            (0..routes.len()).filter(|at| is_meant(&routes[*at])).collect()
        };
        match protocol {
            Protocol::Http => {
                let first = |name| routes.iter().position(|route| route.name.as_ref() == Some(name));
                self.http.iter().map(|name| first(name).into_iter().collect()).collect()
            }
            Protocol::Tls => self
                .tls
                .iter()
                .map(|named| {
                    let hosts = named.sni_hosts.iter().map(String::as_str).collect();
                    all(&|route| has_port(route, named.port) && sni_hosts(route) == hosts)
                })
                .collect(),
            Protocol::Tcp => self.tcp.iter().map(|named| all(&|route| has_port(route, named.port))).collect(),
        }
    }
}

pub fn is_among(route: &Route, names: &BTreeSet<String>) -> bool {
    route.name.as_ref().is_some_and(|name| names.contains(name))
}

/// A route as messages name it.
pub fn title(route: &Route, at: usize) -> String {
    route.name.as_ref().map_or_else(|| format!("#{at}"), |name| format!("'{name}'"))
}

fn has_port(route: &Route, port: Option<i64>) -> bool {
    let mut ports = route.matches.iter().flatten().filter_map(|entry| entry.get("port")?.as_i64()).peekable();
    ports.peek().is_some() == port.is_some() && ports.all(|found| Some(found) == port)
}

fn sni_hosts(route: &Route) -> BTreeSet<&str> {
    let lists = route.matches.iter().flatten().filter_map(|entry| entry.get("sniHosts")?.as_array());
    lists.flatten().filter_map(Value::as_str).collect()
}

/// Each message is printed after the VirtualService's name.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(
        "has invalid HTTP routes. Error: HTTP Route '{0}' is not found in the defined Virtual Service. It has {1:?}"
    )]
    NoSuchName(String, Vec<String>),
    #[error("has invalid {0} routes. Error: No matching {0} routes found in the defined Virtual Service")]
    NoMatch(&'static str, &'static str, usize),
    #[error("has several {0} routes")]
    Ambiguous(&'static str, &'static str),
    #[error("has invalid {0} routes. Error: {1} not found in route {2}")]
    SideMissing(&'static str, String, String, String),
    #[error("has {0} more than once in route {1}")]
    SideRepeated(String, String),
    #[error("has weights in route {1} that total {0}, too much to split by percent")]
    TotalWeight(u64, String),
    #[error("delegates route {0}")]
    Delegated(String),
    #[error("has no route to split")]
    NothingToSplit,
}

impl Fault {
    pub fn fix(&self) -> String {
        match self {
            Self::NoSuchName(..) => "add the route, or correct routes".to_owned(),
            Self::NoMatch(_, field, index) => format!("correct {field}[{index}]"),
            Self::Ambiguous(_, field) => format!("list those to split under {field}"),
            Self::SideMissing(.., hint) => format!("add that destination{hint}"),
            Self::SideRepeated(..) => "keep one destination for each side".to_owned(),
            Self::TotalWeight(..) => "make them total 100".to_owned(),
            Self::Delegated(_) => "name the delegate VirtualService instead".to_owned(),
            Self::NothingToSplit => "add one with the stable and the canary destination".to_owned(),
        }
    }
}

fn check(split: &Split, spec: &VirtualServiceSpec, is_managed: &dyn Fn(&str) -> bool) -> Result<(), Fault> {
    let mut implied_fault = None;
    let mut splits_any = false;
    for protocol in Protocol::ALL {
        let ((label, field), routes) = (protocol.names(), protocol.routes(spec));
        let named = split.named(protocol, routes);
        if let Some(entry) = named.iter().position(Vec::is_empty) {
            return Err(match protocol {
                Protocol::Http => {
                    let found = routes.iter().filter_map(|route| route.name.clone());
                    Fault::NoSuchName(
                        split.http[entry].clone(),
                        found.filter(|name| !is_managed(name)).collect(),
                    )
                }
                _ => Fault::NoMatch(label, field, entry),
            });
        }
        for at in named.iter().flatten() {
            check_route(&split.sides, label, &routes[*at], *at)?;
            splits_any = true;
        }
        if !named.is_empty() {
            continue;
        }
        // A fault in a route that the Rollout does not list matters only if a route leads to both of its sides.
        let is_users = |(_, route): &(usize, &Route)| !route.name.as_deref().is_some_and(is_managed);
        let users: Vec<_> = routes.iter().enumerate().filter(is_users).collect();
        let checked = match users[..] {
            [] => continue,
            [(at, route)] => check_route(&split.sides, label, route, at),
            _ => Err(Fault::Ambiguous(label, field)),
        };
        match checked {
            Ok(()) => splits_any = true,
            Err(fault) if users.iter().any(|(_, route)| split.sides.has_both(route)) => return Err(fault),
            Err(fault) => implied_fault = implied_fault.or(Some(fault)),
        }
    }
    if splits_any { Ok(()) } else { Err(implied_fault.unwrap_or(Fault::NothingToSplit)) }
}

fn check_route(sides: &Sides, protocol: &'static str, route: &Route, at: usize) -> Result<(), Fault> {
    let title = || title(route, at);
    if route.rest.contains_key("delegate") {
        return Err(Fault::Delegated(title()));
    }
    for side in [Side::Canary, Side::Stable] {
        match route.destinations().iter().filter(|entry| sides.of(&entry.destination) == Some(side)).count() {
            0 => return Err(Fault::SideMissing(protocol, sides.describe(side), title(), sides.hint())),
            1 => {}
            _ => return Err(Fault::SideRepeated(sides.describe(side), title())),
        }
    }
    Scale::of(route, sides).map(drop).ok_or_else(|| Fault::TotalWeight(route.total_weight(), title()))
}
