//! The test cluster itself: every other scenario is worth only as much as these.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use sluice_resources::Kind;

use crate::{
    cluster::{Api, Options, Service, SluiceOptions},
    history::View,
    scene::{Example, Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(servers_restart_in_place).on_own_cluster(redundant),
        Scenario::new(pods_take_their_time_to_start_and_stop),
        Scenario::new(readiness_gate_holds_a_pod_back),
        Scenario::new(jobs_complete_and_fail),
        Scenario::new(refused_write_fails_a_scenario),
    ]
}

fn deployment() -> Manifest {
    Example::ZeroScaleDownDelay.manifest().only("Deployment")
}

fn serves(now: &View) -> bool {
    now.object(Kind::Deployment, "web")["status"]["availableReplicas"] == 1
}

fn pods_take_their_time_to_start_and_stop(s: &Scene) -> Result<()> {
    let slow = "
        readinessProbe: {initialDelaySeconds: 2, tcpSocket: {port: 8080}}
        lifecycle: {preStop: {sleep: {seconds: 2}}}";
    let created = Timestamp::now();
    s.apply(&deployment().container(slow))?;
    s.until("the pod to be ready", serves)?;
    assert!(s.history()?.first("the pod is ready", serves)?.at >= created + Duration::from_secs(2));

    let deleted = Timestamp::now();
    s.delete(Kind::Deployment, "web")?;
    s.find("the pod to go", || Ok(s.all("Pod").list()?.is_empty().then_some(())))?;
    assert!(Timestamp::now() >= deleted + Duration::from_secs(2));
    s.until("the ReplicaSet's deletion to be recorded", |now| now.all(Kind::ReplicaSet).count() == 0)
        .map(drop)
}

fn readiness_gate_holds_a_pod_back(s: &Scene) -> Result<()> {
    let gated = "spec: {template: {spec: {readinessGates: [{conditionType: example.test/open}]}}}";
    s.apply(&deployment().edit("Deployment", gated))?;
    let pod = s.find("the containers to be ready", || {
        Ok(s.all("Pod").list()?.pop().filter(|pod| pod["status"]["containerStatuses"][0]["ready"] == true))
    })?;
    let mut conditions = pod["status"]["conditions"].as_array().cloned().unwrap_or_default();
    assert!(
        conditions.iter().any(|condition| condition["type"] == "Ready" && condition["status"] == "False")
    );

    conditions.push(json!({"type": "example.test/open", "status": "True"}));
    let name = pod["metadata"]["name"].as_str().unwrap_or_default();
    s.all("Pod").patch_status(name, &json!({"status": {"conditions": conditions}}))?;
    s.until("the pod to be ready", serves).map(drop)
}

fn jobs_complete_and_fail(s: &Scene) -> Result<()> {
    let jobs = [
        ("good", "Never", 0, "Complete"),
        ("bad", "Never", 1, "Failed"),
        ("again", "OnFailure", 1, "Failed"),
    ];
    for (name, restart, code, _) in jobs {
        let container =
            json!({"name": "job", "image": "job", "command": ["sh", "-c", format!("exit {code}")]});
        s.cluster.plane.api.apply(&json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "namespace": s.namespace()},
            "spec": {"backoffLimit": 0, "template": {"spec": {"restartPolicy": restart, "containers": [container]}}},
        }))?;
    }
    for (name, _, _, end) in jobs {
        s.find(&format!("Job {name} to be {end}"), || {
            let job = s.all("Job").list()?.into_iter().find(|job| job["metadata"]["name"] == name);
            Ok(job.filter(|job| job["status"]["conditions"][1]["type"] == end))
        })?;
    }
    Ok(())
}

fn refused_write_fails_a_scenario(s: &Scene) -> Result<()> {
    let doomed = Scene::new(&s.cluster, &format!("{}-doomed", s.namespace()), None)?;
    doomed.apply(&Manifest::subsets().only("VirtualService"))?;
    let router = Api::connect(s.cluster.plane.kubeconfig_of(Service::Router))?;
    let zero = json!([{"op": "replace", "path": "/spec/http/0/route/0/weight", "value": 0}]);
    assert!(router.all("VirtualService", Some(doomed.namespace())).patch("web", &zero).is_err());

    let verdict = s.find("the refusal to be recorded", || Ok(doomed.ensure_nothing_was_refused().err()))?;
    assert!(verdict.to_string().contains("total destination weight = 0"), "{verdict}");
    Ok(())
}

fn redundant() -> Options {
    Options {
        sluice: SluiceOptions { replicas: 2, nats_nodes: 3, ..SluiceOptions::default() },
        ..Options::default()
    }
}

fn servers_restart_in_place(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.settle()?;
    let (plane, nats) = (&s.cluster.plane, &s.sluice().nats.nodes[0]);
    s.disturbed(|| {
        nats.kill_and_delete_store()?;
        nats.process.start()?;
        plane.api_server.kill()?;
        plane.api_server.start()?;
        s.deploy_to_pause("v2")
    })?;
    s.promote_to_end("v2")?;
    assert_eq!(s.history()?.trace(View::weights)[1..], [[100, 0], [50, 50], [0, 100], [100, 0]]);
    Ok(())
}
