//! Tools that deploy the application, and go by the field managers of its objects.

use std::{fs, process::Command};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    cluster::run_to_end,
    scene::{Manifest, Scene},
    suite::Scenario,
    tools,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(helm_upgrades_a_canary_on_subsets),
        Scenario::new(helm_upgrades_a_canary_on_services),
        Scenario::new(argo_cd_finds_argos_field_manager),
        Scenario::new(server_side_apply_merges_pod_lists_by_key),
    ]
}

/// `helm upgrade --install` with no further flag, of a chart that holds the manifest.
fn helm_upgrade(s: &Scene, manifest: &Manifest) -> Result<()> {
    let plane = &s.cluster.plane;
    let chart = plane.run.path(&format!("{}-chart", s.namespace()));
    fs::create_dir_all(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}")?;
    for (index, object) in manifest.objects.iter().enumerate() {
        fs::write(chart.join(format!("templates/{index}.yaml")), serde_saphyr::to_string(object)?)?;
    }
    let mut helm = Command::new(tools::HELM.path()?);
    helm.env("KUBECONFIG", plane.kubeconfig()).env("KUBECACHEDIR", plane.run.path("kubectl"));
    run_to_end(helm.args(["upgrade", "--install", "--namespace", s.namespace(), "web"]).arg(chart)).map(drop)
}

/// Upgrades at rest, and again in mid-update with an edit of the route.
fn release_with_helm(s: &Scene, manifest: Manifest) -> Result<()> {
    helm_upgrade(s, &manifest)?;
    s.finished("v1")?;
    let mut next = manifest.tag("v2");
    helm_upgrade(s, &next)?;
    s.paused("v2", 1)?;

    for service in next.objects.iter_mut().filter(|object| object["kind"] == "VirtualService") {
        service["spec"]["http"][0]["timeout"] = "9s".into();
    }
    helm_upgrade(s, &next)?;
    s.until("the edit to land, and a repair", |now| {
        now.route("primary")["timeout"] == "9s"
            && now.weights() == [50, 50]
            && now.targets() == [Some("v1"), Some("v2")]
    })?;
    s.promote_to_end("v2").map(drop)
}

fn helm_upgrades_a_canary_on_subsets(s: &Scene) -> Result<()> {
    release_with_helm(s, Manifest::subsets())
}

fn helm_upgrades_a_canary_on_services(s: &Scene) -> Result<()> {
    release_with_helm(s, Manifest::hosts())
}

/// Argo CD's `managedFieldsManagers` ignores the fields that the named manager holds.
fn argo_cd_finds_argos_field_manager(s: &Scene) -> Result<()> {
    s.start(&Manifest::hosts())?;
    s.deploy_to_pause("v2")?;
    for (kind, name, field) in [("VirtualService", "web", "f:http"), ("Service", "web-stable", "f:selector")]
    {
        let object = s.all(kind).get(name)?;
        let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let holders = entries.filter(|entry| entry["fieldsV1"]["f:spec"][field].is_object());
        let managers: Value = holders.map(|entry| entry["manager"].clone()).collect();
        assert_eq!(managers, json!(["rollouts-controller"]), "{kind} {name}");
    }
    Ok(())
}

fn server_side_apply_merges_pod_lists_by_key(s: &Scene) -> Result<()> {
    let manifest = Manifest::subsets().container("env: [{name: OWN, value: a}]");
    s.start(&manifest)?;
    s.patch(
        "Rollout",
        "web",
        "[{op: add, path: /spec/template/spec/containers/0/env/-, value: {name: ADDED, value: b}}]",
    )?;
    s.apply(&manifest.only("Rollout"))?;
    let env = s.all("Rollout").get("web")?["spec"]["template"]["spec"]["containers"][0]["env"].take();
    assert_eq!(env, json!([{"name": "OWN", "value": "a"}, {"name": "ADDED", "value": "b"}]));
    s.until("the edit's release to pause", |now| now.is_observed() && now.is_paused()).map(drop)
}
