//! The plainest objects that fit a Rollout, for those that its files lack.

use serde_json::{Value, json};
use sluice_resources::{Key, Kind, Rollout};

use super::cast::Objects;
use crate::routers;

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
        Kind::Routing(kind) => object(key, routers::stand_in(kind, key, rollout, objects)),
        Kind::Deployment | Kind::ReplicaSet | Kind::PodTemplate => workload(kind, key, json, objects),
        _ => return,
    };
    objects.insert((kind, key.clone()), stand_in);
}

fn all(objects: &Objects, kind: Kind) -> impl Iterator<Item = &Value> {
    objects.iter().filter(move |((of, _), _)| *of == kind).map(|(_, json)| json)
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
