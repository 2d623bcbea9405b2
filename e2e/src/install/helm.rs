//! The life of an installation, while one Rollout goes from revision to revision.

use std::{process::Command, time::Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::{
    act, bus, dashboard_signs_in,
    helm_steps::{LAST_PAUSE, PODS, finish, helm, uninstall},
    images, migrating,
    pods::{self, Pod},
    released, sizing,
};
use crate::{
    chart,
    cluster::{SYSTEM_NAMESPACE, run_to_end},
    scene::{Manifest, Scene, yaml},
    tools,
};

pub fn play(s: &Scene) -> Result<()> {
    let first_event =
        act("the last release is installed under the restricted level, and a canary pauses", || {
            install_last_release(s)?;
            s.start(&manifest())?;
            s.deploy_to_pause("v2")?;
            bus::events_are_delivered(s)
        })?;
    act("an upgrade turns TLS on while that canary moves on, and keeps its events", || {
        replace(s, "image.tag=", || step_amid_two_releases(s))?;
        bus::serves_certificate_of(s, bus::AUTHORITY)?;
        s.promote_to_end("v2")?;
        assert_eq!(bus::events_are_delivered(s)?, first_event);
        Ok(())
    })?;
    act("an install with a wrong NATS address or login fails", || bus::mistakes_fail_the_install(s))?;
    act("the API server takes the quickstart's manifests", || {
        let mut apply = s.cluster.plane.kubectl()?;
        apply
            .args(["apply", "--dry-run=server", "--filename"])
            .arg(chart::path("../examples/quickstart.yaml"));
        run_to_end(&mut apply).map(drop)
    })?;
    act("view, edit and admin cover Rollouts", || roles_aggregate(s))?;
    act("an upgrade replaces every pod while a canary moves on", || {
        s.deploy_to_pause("v3")?;
        replace(s, &format!("image.tag={}", images::NEXT_TAG), || {
            s.promote()?;
            s.paused("v3", LAST_PAUSE).map(drop)
        })
    })?;
    act("every password and the authority are replaced while that canary completes", || {
        let secrets = s.cluster.plane.api.all("Secret", Some(SYSTEM_NAMESPACE));
        let values = || {
            anyhow::Ok([
                secrets.secret("sluice-nats", "sluice-router")?,
                secrets.secret(bus::AUTHORITY, "ca.key")?,
            ])
        };
        let old = values()?;
        ["sluice-nats", bus::AUTHORITY].into_iter().try_for_each(|name| secrets.delete(name))?;
        replace(s, "podAnnotations.rotated=once", || s.promote_to_end("v3").map(drop))?;
        assert!(values()?.iter().all(|new| !old.contains(new)));
        assert_eq!(bus::events_are_delivered(s)?, first_event);
        Ok(())
    })?;
    act("one NATS node is refused, and five keep the streams", || bus::change_nodes(s))?;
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
        bus::write_own_certificate(s)?;
        finish(s, "v4")?;
        s.settle()
    })?;
    act("its NATS has taken up a renewed certificate of the user's, with no restart", || {
        bus::serves_certificate_of(s, bus::OWN_CERTIFICATE)?;
        pods::ensure_no_trouble(&pods::all(s)?)?;
        uninstall(s)
    })?;
    act("the commands of docs/migrating.md move a canary to Sluice, back and over again", || {
        let claims = ["delete", "persistentvolumeclaims", "--all", "--namespace", SYSTEM_NAMESPACE];
        run_to_end(s.cluster.plane.kubectl()?.args(claims))?;
        migrating::play(s, "v5")
    })?;
    act("the plain manifests draw new passwords and complete a canary", || {
        let secrets = s.cluster.plane.api.all("Secret", Some(SYSTEM_NAMESPACE));
        ["sluice-nats", bus::AUTHORITY].into_iter().try_for_each(|name| secrets.delete(name))?;
        run_to_end(
            s.cluster.plane.kubectl()?.args(["apply", "--filename"]).arg(chart::path("install.yaml")),
        )?;
        pods::settled(s, PODS)?;
        bus::serves_certificate_of(s, bus::AUTHORITY)?;
        s.deploy_to_pause("v6")?;
        finish(s, "v6")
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

fn install_last_release(s: &Scene) -> Result<()> {
    let level = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    s.cluster
        .plane
        .api
        .all("Namespace", None)
        .patch(SYSTEM_NAMESPACE, &json!({"metadata": {"labels": level}}))?;
    let mut helm = Command::new(tools::HELM.path()?);
    s.aim(&mut helm)?.args(["install", "sluice", "--namespace", SYSTEM_NAMESPACE]).arg(released::chart());
    run_to_end(helm.args(["--wait", &format!("--set=image.tag={}", images::RELEASED_TAG)]))?;
    pods::settled(s, PODS).map(drop)
}

/// The worst moment is when the first new pod leads, as it cannot hear the old leaders on the old NATS nodes.
fn step_amid_two_releases(s: &Scene) -> Result<()> {
    s.find("a new pod to lead", || {
        let mut new = pods::all(s)?;
        new.retain(|pod| !pod.image().ends_with(images::RELEASED_TAG));
        Ok((pods::leases_held(s, &new)? > 0).then_some(()))
    })?;
    let start = Instant::now();
    s.promote()?;
    s.paused("v2", LAST_PAUSE)?;
    println!(
        "   {:>4} s  from the first new leader, through an analysis and a weight",
        start.elapsed().as_secs()
    );
    Ok(())
}

/// Upgrades the release with `values`, does something meanwhile, and checks that every pod was replaced.
fn replace(s: &Scene, values: &str, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
    let before = pods::all(s)?;
    s.disturbed(|| {
        run_to_end(helm(s, "upgrade")?.args(["--reset-then-reuse-values", "--set", values]))?;
        meanwhile()?;
        let after = pods::settled(s, PODS)?;
        let left = before.iter().find(|old| after.iter().any(|new| new.uid() == old.uid()));
        ensure!(left.is_none(), "{:?} was not replaced", left.map(Pod::name));
        Ok(())
    })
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

fn install_for_one_namespace(s: &Scene) -> Result<()> {
    let values = "crds.install=false,nats.nodes=1,nats.storage.persistent=false";
    let (certificate, namespace) = (bus::OWN_CERTIFICATE, s.namespace());
    let values = format!("--set={values},watchNamespace={namespace},nats.tls.secretName={certificate}");
    bus::write_own_certificate(s)?;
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
