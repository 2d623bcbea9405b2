//! A scenario's VirtualServices and DestinationRule.

use serde_json::{Value, json};
use sluice_resources::{Kind, Object, Pairs, RoutingObject};

use crate::{Routing, Spec};

/// `app` is the name of the Rollout, and of its main routing objects.
pub fn traffic_routing(spec: &Spec, routing: Routing, app: &str) -> Value {
    let mut services = vec![json!({"name": app, "routes": ["primary"]})];
    services.extend(spec.names_second_service.then(|| json!({"name": "gateway", "routes": ["primary"]})));
    let mut istio = json!({"virtualServices": services});
    if routing.by_subset {
        istio["destinationRule"] =
            json!({"name": app, "stableSubsetName": "stable", "canarySubsetName": "canary"});
    }
    json!({"istio": istio})
}

/// The kind, name and spec of each object. Subsets select on `labels`.
pub fn specs<'a>(
    routing: Routing,
    app: &'a str,
    [stable, canary]: [&str; 2],
    labels: &Value,
) -> Vec<(Kind, &'a str, Value)> {
    let side = |side: &str| {
        if routing.by_subset { json!({"host": app, "subset": side}) } else { json!({"host": side}) }
    };
    let mut destinations = vec![
        json!({"destination": side(stable), "weight": 100 - routing.foreign_weight}),
        json!({"destination": side(canary), "weight": 0}),
    ];
    if routing.foreign_weight > 0 {
        destinations.push(json!({"destination": {"host": "legacy"}, "weight": routing.foreign_weight}));
    }
    let own = |name: &str| json!({"match": [{"uri": {"prefix": format!("/{name}")}}], "route": [{"destination": side(name)}]});
    let mut routes = if routing.own_routes { vec![own(canary), own(stable)] } else { Vec::new() };
    routes.push(json!({"name": "primary", "route": destinations}));

    let service = |name: &'a str| (Kind::VirtualService, name, json!({"hosts": [name], "http": routes}));
    let mut specs = vec![service(app), service("gateway")];
    if routing.by_subset {
        let subsets = ["stable", "canary", "legacy"].map(|name| json!({"name": name, "labels": labels}));
        specs.push((Kind::DestinationRule, app, json!({"host": app, "subsets": subsets})));
    }
    specs
}

pub fn subset_labels(object: &mut Object) -> Vec<&mut Pairs> {
    let Object::Routing(RoutingObject::DestinationRule(rule)) = object else { return Vec::new() };
    rule.spec.subsets.iter_mut().map(|subset| &mut subset.labels).collect()
}
