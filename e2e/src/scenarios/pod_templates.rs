//! What only a real API server can judge in a pod template.

use anyhow::Result;

use crate::{
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![Scenario::new(api_server_judges_an_unknown_pod_field), Scenario::new(selector_label_may_be_repeated)]
}

fn api_server_judges_an_unknown_pod_field(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.edit_spec("template: {spec: {fieldOfALaterKubernetes: true}}")?;
    let now = s.complains("InvalidSpec", &["Kubernetes refuses it", "fieldOfALaterKubernetes"])?;
    assert_eq!(now.pods(), "v1 2/2");
    s.edit_spec("template: {spec: {fieldOfALaterKubernetes: null}}")?;
    s.finished("v1").map(drop)
}

/// The API server refuses a ReplicaSet whose template has lost a label of its selector.
fn selector_label_may_be_repeated(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().canary("canaryMetadata: {labels: {app: web}}"))?;
    s.deploy_to_pause("v2")?;
    s.promote_to_end("v2")?;
    let is_selected =
        |pod: &serde_json::Value| pod["labels"]["role"] == "stable" && pod["labels"]["app"] == "web";
    s.pods_until("v2", "stable's label and the selector's", is_selected).map(drop)
}
