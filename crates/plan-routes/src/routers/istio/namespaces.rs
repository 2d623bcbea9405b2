//! Whether a Rollout may change a VirtualService in another namespace.
//!
//! The router may write every VirtualService, but a Rollout's author usually may not. The VirtualService's owner gives
//! consent by routing to the Rollout's namespace. A short host is no consent, because Istio looks it up in the
//! VirtualService's own namespace.

use sluice_resources::{Route, VirtualServiceSpec};

use super::split::{Protocol, Split};

pub fn routes_to(spec: &VirtualServiceSpec, namespace: &str) -> bool {
    let routes = Protocol::ALL.into_iter().flat_map(|protocol| protocol.routes(spec));
    routes.flat_map(Route::destinations).any(|entry| is_in(&entry.destination.host, namespace))
}

/// The host of a side that is not in the Rollout's namespace, in any route that would be split.
pub fn side_elsewhere<'a>(spec: &'a VirtualServiceSpec, split: &Split) -> Option<&'a str> {
    let chosen = |protocol: Protocol| {
        split.chosen(protocol, spec).into_iter().map(move |at| &protocol.routes(spec)[at])
    };
    let entries = Protocol::ALL.into_iter().flat_map(chosen).flat_map(Route::destinations);
    let sides = entries.map(|entry| &entry.destination).filter(|it| split.sides.of(it).is_some());
    sides.map(|it| it.host.as_str()).find(|host| !is_in(host, &split.sides.namespace))
}

/// `name.namespace`, or that with `.svc` and any cluster domain.
fn is_in(host: &str, namespace: &str) -> bool {
    let mut labels = host.split('.').skip(1);
    labels.next() == Some(namespace) && labels.next().is_none_or(|label| label == "svc")
}
