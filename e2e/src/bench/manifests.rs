//! The objects of the benchmark, all made from `app.yaml`.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sluice_resources::{Key, Template, keys};

pub const REPLICAS: u64 = 2;

/// How many old ReplicaSets an app has. Its first image has the next number.
pub const HISTORY: usize = 2;

/// As one JSON list, which is quicker to parse again for each app than YAML.
static APP: LazyLock<String> = LazyLock::new(|| {
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(include_str!("app.yaml")).expect("app.yaml should be YAML");
    Value::from(objects).to_string()
});

pub struct App {
    pub service: Value,
    pub routing: [Value; 2],
    pub rollout: Value,
}

impl App {
    pub fn new(key: &Key, version: usize) -> Result<Self> {
        let text = APP.replace("APP", &key.name).replace("IMAGE_TAG", &format!("1.{version}.0"));
        let mut objects: [Value; 4] = serde_json::from_str(&text)?;
        objects.iter_mut().for_each(|object| object["metadata"]["namespace"] = (*key.namespace).into());
        let [service, virtual_service, rule, rollout] = objects;
        Ok(Self { service, routing: [virtual_service, rule], rollout })
    }

    /// The ReplicaSet that this version would have left behind, as the revision of that number.
    pub fn old_set(&self, revision: usize, owner: &Value) -> Result<Value> {
        let (metadata, spec) = (&self.rollout["metadata"], &self.rollout["spec"]);
        let (mut template, mut selector) = (spec["template"].clone(), spec["selector"].clone());
        let hash = Template::of(&template).hash(None);
        template["metadata"]["labels"][keys::POD_HASH] = (*hash).into();
        selector["matchLabels"][keys::POD_HASH] = (*hash).into();
        let name = metadata["name"].as_str().context("the Rollout has no name")?;
        Ok(json!({
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "metadata": {
                "namespace": metadata["namespace"],
                "name": format!("{name}-{hash}"),
                "labels": template["metadata"]["labels"],
                "annotations": {keys::REVISION: revision.to_string(), keys::DESIRED_REPLICAS: REPLICAS.to_string()},
                "ownerReferences": [{
                    "apiVersion": owner["apiVersion"],
                    "kind": "Rollout",
                    "name": name,
                    "uid": owner["metadata"]["uid"],
                    "controller": true,
                    "blockOwnerDeletion": true,
                }],
            },
            "spec": {"replicas": 0, "selector": selector, "template": template},
        }))
    }

    /// The same pods as a Deployment, of which none run.
    pub fn deployment(&self) -> Value {
        let (metadata, spec) = (&self.rollout["metadata"], &self.rollout["spec"]);
        let spec = json!({"replicas": 0, "selector": spec["selector"], "template": spec["template"]});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    }
}

#[cfg(test)]
mod tests {
    use sluice_resources::Rollout;

    use super::*;

    #[test]
    fn an_app_is_a_valid_rollout_with_a_template_of_3_kb() {
        let app = App::new(&Key::new("team-000", "app-00000"), 1).unwrap();
        let size = app.rollout["spec"]["template"].to_string().len();
        assert!((2_900..3_200).contains(&size), "{size}");
        let rollout = Rollout::from_json(&app.rollout).unwrap();
        assert_eq!((rollout.problem, u64::from(rollout.spec.replicas())), (None, REPLICAS));
    }
}
