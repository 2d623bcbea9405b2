//! `restartAt`, against the real Eviction API and disruption controller.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    scene::{Manifest, Scene, yaml},
    suite::Scenario,
    wait,
};

pub fn all() -> Vec<Scenario> {
    vec![Scenario::serving(a_restart_grows_first_and_honours_a_disruption_budget)]
}

fn a_restart_grows_first_and_honours_a_disruption_budget(s: &Scene) -> Result<()> {
    let budget = yaml(
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: keep-two},
          spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}",
    );
    s.start(&Manifest::subsets().spec("replicas: 1").and(Manifest { objects: vec![budget] }))?;
    let old = s.pods("v1")?.remove(0);
    let created: Timestamp = serde_json::from_value(old["creationTimestamp"].clone())?;
    wait::until("the pod to be a second old", || Ok(Timestamp::now().as_second() > created.as_second()))?;
    let (asked, restart_at) = (Timestamp::now(), json!(format!("{:.0}", Timestamp::now())));
    s.patch_json("Rollout", "web", &json!({"spec": {"restartAt": restart_at}}))?;

    let now = s.complains("Waiting", &["cannot evict Pod", "disruption budget keep-two needs 2"])?;
    assert_eq!((now.condition("Waiting").1, now.pods().as_str()), ("EvictionRefused", "v1 2/2"));
    assert!(now.message().starts_with("rollout is restarting: "), "{}", now.message());

    // The kubelet evicts the spare pod, which then stays for ever and must not count.
    let pods = s.pods("v1")?;
    let spare = pods.iter().find(|pod| pod["uid"] != old["uid"]).and_then(|pod| pod["name"].as_str());
    s.all("Pod").patch_status(spare.context("no spare pod")?, &json!({"status": {"phase": "Failed"}}))?;
    s.patch("PodDisruptionBudget", "keep-two", "spec: {minAvailable: 1}")?;
    s.until("the restart to be recorded", |now| now.status()["restartedAt"] == restart_at)?;
    s.finished("v1")?;
    assert!(s.pods("v1")?.iter().all(|pod| pod["uid"] != old["uid"]));
    s.since(asked)?.always("a pod is available", |now| now.available("v1") >= 1)
}
