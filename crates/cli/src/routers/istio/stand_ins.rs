//! The specs of the plainest VirtualService and DestinationRule that fit a Rollout.

use serde_json::{Value, json};
use sluice_resources::{Key, Kind, Rollout, VirtualServiceRef};

use crate::plan::Objects;

fn all(objects: &Objects, kind: Kind) -> impl Iterator<Item = &Value> {
    objects.iter().filter(move |((of, _), _)| *of == kind).map(|(_, json)| json)
}

/// Stable's and the canary's.
fn subsets(rollout: &Rollout) -> Option<[&String; 2]> {
    rollout.spec.canary()?.subsets()
}

pub fn destination_rule(rollout: &Rollout, objects: &Objects) -> Value {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let names = subsets(rollout).map(Vec::from).unwrap_or_default();
    let lists = all(objects, Kind::VirtualService)
        .flat_map(|it| ["http", "tls", "tcp"].map(|list| &it["spec"][list]));
    let mut destinations =
        lists.flat_map(items).flat_map(|it| items(&it["route"])).map(|it| &it["destination"]);
    let used = destinations.find(|it| names.iter().any(|name| it["subset"] == **name));
    let host = used.map_or_else(|| json!(rollout.metadata.key.name), |it| it["host"].clone());
    json!({"host": host, "subsets": names.iter().map(|name| json!({"name": name})).collect::<Value>()})
}

pub fn virtual_service(key: &Key, rollout: &Rollout, objects: &Objects) -> Value {
    let (own, canary) = (&rollout.metadata.key, rollout.spec.canary());
    let in_full =
        |host: &str| if host.contains('.') { host.to_owned() } else { format!("{host}.{}", own.namespace) };
    let rule = all(objects, Kind::DestinationRule).next().and_then(|it| it["spec"]["host"].as_str());
    let sides = match subsets(rollout).zip(rule) {
        Some((subsets, host)) => subsets.map(|subset| json!({"host": host, "subset": subset})),
        None => {
            let services = canary.map(|canary| canary.services(None)).unwrap_or_default();
            services.map(|service| json!({"host": service.map(|name| in_full(name))}))
        }
    };
    let split = json!([{"destination": sides[0], "weight": 100}, {"destination": sides[1], "weight": 0}]);

    let named = canary.and_then(|canary| canary.istio()).map_or(&[][..], |istio| istio.virtual_services());
    let named: Vec<&VirtualServiceRef> = named.iter().filter(|it| it.key(own) == *key).collect();
    let mut http: Vec<_> =
        named.iter().flat_map(|it| &it.routes).map(|name| json!({"name": name, "route": split})).collect();
    let tls = named.iter().flat_map(|it| &it.tls_routes);
    let tls: Vec<_> = tls
        .map(|it| json!({"match": [{"port": it.port, "sniHosts": it.sni_hosts}], "route": split}))
        .collect();
    let tcp = named.iter().flat_map(|it| &it.tcp_routes);
    let tcp: Vec<_> = tcp.map(|it| json!({"match": [{"port": it.port}], "route": split})).collect();
    if http.is_empty() && tls.is_empty() && tcp.is_empty() {
        http.push(json!({"route": split}));
    }
    json!({"http": http, "tls": tls, "tcp": tcp})
}
