//! The life of an installation, while one Rollout goes from revision to revision.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sluice_protocol::events::STREAM;

use super::{
    SERVICES, act, dashboard_signs_in, images,
    pods::{self, Pod},
    sizing,
};
use crate::{
    chart,
    cluster::{SYSTEM_NAMESPACE, run_to_end},
    scene::{Manifest, Scene, yaml},
};

/// By default: two of each service, and three of NATS.
const PODS: usize = 2 * SERVICES.len() + 3;

const LAST_PAUSE: i64 = 4;

pub fn play(s: &Scene) -> Result<()> {
    act("install under the restricted level, with three NATS nodes and TLS", || install(s))?;
    act("a canary with a Job's analysis completes, and its events are stored and read", || {
        s.start(&manifest())?;
        s.deploy_to_pause("v2")?;
        finish(s, "v2")?;
        events_are_delivered(s)
    })?;
    act("the API server takes the quickstart's manifests", || {
        let mut apply = s.cluster.plane.kubectl()?;
        apply
            .args(["apply", "--dry-run=server", "--filename"])
            .arg(chart::path("../examples/quickstart.yaml"));
        run_to_end(&mut apply).map(drop)
    })?;
    act("view, edit and admin cover Rollouts", || roles_aggregate(s))?;
    act("an upgrade replaces every service pod while a canary moves on", || {
        s.deploy_to_pause("v3")?;
        let before = pods::all(s)?.into_iter().filter(|pod| pod.component() != "nats").collect();
        replace(s, before, &format!("image.tag={}", images::NEXT_TAG), || {
            s.promote()?;
            s.paused("v3", LAST_PAUSE).map(drop)
        })
    })?;
    act("every password and every pod is replaced while that canary completes", || {
        let secrets = s.cluster.plane.api.all("Secret", Some(SYSTEM_NAMESPACE));
        let old = secrets.get("sluice-nats")?;
        secrets.delete("sluice-nats")?;
        replace(s, pods::all(s)?, "podAnnotations.rotated=once", || s.promote_to_end("v3").map(drop))?;
        assert_ne!(secrets.get("sluice-nats")?["data"]["sluice-router"], old["data"]["sluice-router"]);
        events_are_delivered(s)
    })?;
    act("uninstalling in mid-canary leaves the Rollout and its pods", || {
        s.deploy_to_pause("v4")?;
        s.settle()?;
        let before = s.pods("v3")?;
        uninstall(s)?;
        assert_eq!(s.all("Rollout").get("web")?["status"]["phase"], "Paused");
        assert_eq!(s.pods("v3")?, before);
        Ok(())
    })?;
    act("an install for one namespace, with no cluster role, completes that canary", || {
        install_for_one_namespace(s)?;
        finish(s, "v4")?;
        s.settle()?;
        uninstall(s)
    })?;
    act("the plain manifests draw new passwords and complete a canary", || {
        s.cluster.plane.api.all("Secret", Some(SYSTEM_NAMESPACE)).delete("sluice-nats")?;
        run_to_end(
            s.cluster.plane.kubectl()?.args(["apply", "--filename"]).arg(chart::path("install.yaml")),
        )?;
        pods::settled(s, PODS)?;
        s.deploy_to_pause("v5")?;
        finish(s, "v5")
    })?;
    act("sizing", || sizing::measure(s))
}

fn manifest() -> Manifest {
    let template = yaml(
        "
        apiVersion: argoproj.io/v1alpha1
        kind: AnalysisTemplate
        metadata: {name: smoke}
        spec:
          metrics:
            - name: job
              provider:
                job:
                  spec:
                    template:
                      spec:
                        restartPolicy: Never
                        containers: [{name: test, image: 'example.test/web:v1', command: [/busybox, 'true']}]",
    );
    let analysis = "{analysis: {templates: [{templateName: smoke}]}}";
    let rollout = Manifest::subsets()
        .edit("Rollout", "metadata: {annotations: {sluice.dev/drain: 1s}}")
        .steps(&format!(
            "[{{setWeight: 25}}, {{pause: {{}}}}, {analysis}, {{setWeight: 50}}, {{pause: {{}}}}]"
        ))
        .container("command: [/busybox, httpd, -f, -p, '8080']")
        .container("readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}");
    Manifest { objects: vec![template] }.and(rollout)
}

/// From the first pause.
fn finish(s: &Scene, tag: &str) -> Result<()> {
    s.promote()?;
    s.paused(tag, LAST_PAUSE)?;
    s.promote_to_end(tag)?;
    pods::ensure_no_trouble(&pods::all(s)?)
}

fn helm(s: &Scene, verb: &str) -> Result<Command> {
    let mut command = chart::helm(verb)?;
    command
        .env("KUBECONFIG", s.cluster.plane.kubeconfig())
        .env("KUBECACHEDIR", s.cluster.plane.run.path("kubectl"));
    Ok(command)
}

fn install(s: &Scene) -> Result<()> {
    let api = &s.cluster.plane.api;
    let level = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    api.all("Namespace", None).patch(SYSTEM_NAMESPACE, &json!({"metadata": {"labels": level}}))?;
    let made = rcgen::generate_simple_self_signed([format!("*.sluice-nats.{SYSTEM_NAMESPACE}.svc")])?;
    api.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "nats-tls", "namespace": SYSTEM_NAMESPACE},
        "stringData": {"ca.crt": made.cert.pem(), "tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()},
    }))?;
    run_to_end(helm(s, "install")?.args(["--wait", "--set=nats.tls.secretName=nats-tls"]))?;
    pods::settled(s, PODS).map(drop)
}

/// Upgrades the release with `values`, does something meanwhile, and checks that the pods `before` are gone.
fn replace(s: &Scene, before: Vec<Pod>, values: &str, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
    s.disturbed(|| {
        run_to_end(helm(s, "upgrade")?.args(["--reset-then-reuse-values", "--set", values]))?;
        meanwhile()?;
        let after = pods::settled(s, PODS)?;
        let left = before.iter().find(|old| after.iter().any(|new| new.uid() == old.uid()));
        ensure!(left.is_none(), "{:?} was not replaced", left.map(Pod::name));
        Ok(())
    })
}

/// Each node has a copy of the last event, and the notifier has acknowledged it.
fn events_are_delivered(s: &Scene) -> Result<()> {
    let nodes: Vec<_> = pods::all(s)?.into_iter().filter(|pod| pod.component() == "nats").collect();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut copies = Vec::new();
    s.find("every NATS node to hold the events, and the notifier to have read them", || {
        copies.clear();
        for node in &nodes {
            let report: Value = serde_json::from_str(&node.get(8222, "/jsz?accounts=true&consumers=true")?)?;
            let streams =
                items(&report["account_details"]).into_iter().flat_map(|it| items(&it["stream_detail"]));
            copies.extend(streams.filter(|stream| stream["name"] == STREAM));
        }
        // Only a consumer's leader reports its place.
        let consumers = copies.iter().flat_map(|copy| items(&copy["consumer_detail"]));
        let notifiers = consumers.filter(|consumer| consumer["name"] == "sluice-notifier");
        let read = notifiers.filter_map(|it| it["ack_floor"]["stream_seq"].as_u64()).max().unwrap_or(0);
        let complete = copies.iter().filter(|copy| copy["state"]["last_seq"] == read).count();
        Ok((read > 0 && complete == nodes.len()).then_some(()))
    })
    .with_context(|| format!("the nodes report {}", json!(copies)))
}

fn roles_aggregate(s: &Scene) -> Result<()> {
    let kubectl = |line: String| -> Result<bool> {
        let mut command = s.cluster.plane.kubectl()?;
        Ok(command.args(["--namespace", s.namespace()]).args(line.split(' ')).output()?.status.success())
    };
    for (role, may_promote) in [("view", false), ("edit", true), ("admin", true)] {
        kubectl(format!("create rolebinding {role} --clusterrole={role} --user={role}"))?;
        let may = |what| kubectl(format!("auth can-i --as={role} {what}"));
        s.find(&format!("{role} to list Rollouts"), || Ok(may("list rollouts")?.then_some(())))?;
        assert_eq!(may("patch rollouts --subresource=status")?, may_promote, "{role}");
    }
    Ok(())
}

fn uninstall(s: &Scene) -> Result<()> {
    run_to_end(helm(s, "uninstall")?.arg("--wait"))?;
    s.find("Sluice's pods to go", || Ok(pods::all(s)?.is_empty().then_some(())))
}

fn install_for_one_namespace(s: &Scene) -> Result<()> {
    let values = "crds.install=false,nats.nodes=1,nats.storage.persistent=false";
    let values = format!("--set={values},watchNamespace={}", s.namespace());
    run_to_end(helm(s, "install")?.args(["--wait", &values]))?;
    pods::settled(s, PODS - 2)?;
    let dashboard = ["--reset-then-reuse-values", "--wait", "--set", "dashboard.enabled=true"];
    run_to_end(helm(s, "upgrade")?.args(dashboard))?;
    let pods = pods::settled(s, PODS)?;
    let dashboard = pods.iter().find(|pod| pod.component() == "dashboard").context("no dashboard runs")?;
    dashboard_signs_in(s, dashboard.address(3100)?)?;
    let roles = run_to_end(s.cluster.plane.kubectl()?.args(["get", "clusterroles", "--output=name"]))?;
    ensure!(!roles.contains("sluice"), "{roles}");
    Ok(())
}
