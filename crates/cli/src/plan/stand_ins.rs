//! The plainest objects that fit a Rollout, for those that its files lack.

use serde_json::{Value, json};
use sluice_resources::{Key, Kind, Rollout, VirtualServiceRef};

use super::cast::Objects;

fn object(key: &Key, spec: Value) -> Value {
    json!({"metadata": {"namespace": key.namespace, "name": key.name}, "spec": spec})
}

/// Makes a block name one template, which passes at once. Its arguments and rules would match nothing there.
pub fn analysis(block: &mut Value, rollout: &Key, objects: &mut Objects) {
    let key = rollout.sibling("stand-in.sluice.dev");
    let metric = json!({"name": "stand-in", "provider": {"web": {"url": "http://stand-in.invalid"}}});
    if let Some(fields) = block.as_object_mut() {
        fields.retain(|field, _| field == "startingStep");
        fields.insert("templates".to_owned(), json!([{"templateName": key.name}]));
    }
    objects.insert((Kind::AnalysisTemplate, key.clone()), object(&key, json!({"metrics": [metric]})));
}

/// `json` is the Rollout's.
pub fn add(kind: Kind, key: &Key, rollout: &Rollout, json: &mut Value, objects: &mut Objects) {
    let stand_in = match kind {
        Kind::Service => object(key, json!({})),
        Kind::DestinationRule => object(key, destination_rule(rollout, objects)),
        Kind::VirtualService => object(key, virtual_service(key, rollout, objects)),
        Kind::Deployment | Kind::ReplicaSet | Kind::PodTemplate => workload(kind, key, json, objects),
        _ => return,
    };
    objects.insert((kind, key.clone()), stand_in);
}

fn all(objects: &Objects, kind: Kind) -> impl Iterator<Item = &Value> {
    objects.iter().filter(move |((of, _), _)| *of == kind).map(|(_, json)| json)
}

/// Stable's and the canary's.
fn subsets(rollout: &Rollout) -> Option<[&String; 2]> {
    let rule = rollout.spec.canary()?.istio()?.destination_rule.as_ref()?;
    Some([&rule.stable_subset_name, &rule.canary_subset_name])
}

fn destination_rule(rollout: &Rollout, objects: &Objects) -> Value {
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

fn virtual_service(key: &Key, rollout: &Rollout, objects: &Objects) -> Value {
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

/// Its pods have every label that a Service asks for, and the Rollout selects them by a label of their own.
fn workload(kind: Kind, key: &Key, rollout: &mut Value, objects: &Objects) -> Value {
    let own = json!({"sluice.dev/stand-in": key.name});
    let selectors = all(objects, Kind::Service).map(|it| &it["spec"]["selector"]).chain([&own]);
    let labels: Value =
        selectors.filter_map(Value::as_object).flatten().map(|(key, it)| (key, it.clone())).collect();
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    rollout["spec"]["selector"] = json!({"matchLabels": own});
    let mut workload = object(key, json!({}));
    let holder = if kind == Kind::PodTemplate { &mut workload } else { &mut workload["spec"] };
    holder["template"] = template;
    workload
}
