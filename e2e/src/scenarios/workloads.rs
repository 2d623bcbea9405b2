//! From a Deployment to a Rollout and back, and a Rollout whose name leaves little room.

use anyhow::{Context, Result};
use sluice_resources::{Kind, keys};

use super::gates::{smoke_steps, smoke_test};
use crate::{
    history::View,
    scene::{Example, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(deleted_rollout_gives_its_deployment_its_size_back),
        Scenario::new(planned_way_back_to_a_deployment),
        Scenario::new(longest_name_leaves_room_for_its_runs),
    ]
}

fn deployment_has(now: &View, pods: u32) -> bool {
    now.object(Kind::Deployment, "web")["status"]["availableReplicas"] == pods
}

/// A Rollout with no `replicas` takes over from a Deployment of 3.
fn take_over(s: &Scene) -> Result<()> {
    let manifest = Example::ZeroScaleDownDelay
        .manifest()
        .spec("replicas: null")
        .edit("Deployment", "spec: {replicas: 3}");
    s.apply(&manifest.clone().without("Rollout"))?;
    s.until("the Deployment to serve", |now| deployment_has(now, 3))?;
    s.apply(&manifest.only("Rollout"))?;
    assert_eq!(s.finished("v1")?.available("v1"), 3);
    s.until("the Deployment to reach 0", |now| now.deployment_size() == 0).map(drop)
}

fn is_let_go(now: &View) -> bool {
    now.object(Kind::Deployment, "web")["metadata"]["annotations"][keys::SCALED_DOWN].is_null()
}

fn deleted_rollout_gives_its_deployment_its_size_back(s: &Scene) -> Result<()> {
    take_over(s)?;
    s.delete(Kind::Rollout, "web")?;
    s.until("the Deployment to serve again", |now| {
        is_let_go(now) && deployment_has(now, 3) && now.targets() == [None, None]
    })
    .map(drop)
}

/// As docs/strategies.md tells it.
fn planned_way_back_to_a_deployment(s: &Scene) -> Result<()> {
    take_over(s)?;
    s.edit_spec("workloadRef: {scaleDown: never}")?;
    s.until("the edit to be seen", View::is_observed)?;
    s.settle()?;
    s.patch("Deployment", "web", "spec: {replicas: 2}")?;
    s.until("the Deployment to have its pods", |now| deployment_has(now, 2))?;

    s.edit_canary("{trafficRouting: null, steps: null, scaleDownDelaySeconds: null}")?;
    let now = s.until("the subsets to select all pods", |now| now.targets() == [None, None])?;
    assert_eq!((now.available("v1"), now.deployment_size()), (3, 2));

    s.delete(Kind::Rollout, "web")?;
    let now = s.until("the Deployment to be let go", is_let_go)?;
    assert!(deployment_has(&now, 2) && now.deployment_size() == 2, "{now}");
    Ok(())
}

fn longest_name_leaves_room_for_its_runs(s: &Scene) -> Result<()> {
    // With a dash and a hash of 10, its ReplicaSets' names have all 253 characters.
    let name = "w".repeat(242);
    let s = &s.about(&name);
    let manifest = Example::PlainCanary.manifest().spec("replicas: 2").steps(&smoke_steps(0));
    s.start(&smoke_test().and(manifest.edit("Rollout", &format!("metadata: {{name: {name}}}"))))?;
    s.deploy("v2")?;
    let now = s.finished("v2")?;
    let run = now.all(Kind::AnalysisRun).next().context("there is no run")?;
    assert_eq!(run["status"]["phase"], "Successful");
    Ok(())
}
