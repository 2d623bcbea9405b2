//! Trouble around the services: a restore of etcd, a clock that jumps, Argo in an unusual place, and a bad collector.

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use sluice_resources::keys;

use crate::{
    chart,
    cluster::{Options, Replica, Service, SluiceOptions, built, free_address},
    scene::{Manifest, Scene},
    suite::Scenario,
    tools,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(a_restore_of_etcd_needs_no_restart).on_own_cluster(Options::default),
        Scenario::new(a_step_of_the_clock_shortens_no_drain),
        Scenario::new(argo_is_found_in_any_namespace),
        Scenario::new(argo_is_found_where_a_narrow_role_reaches),
        Scenario::new(a_failed_export_is_logged_and_counted),
        Scenario::new(an_endpoint_without_a_scheme_stops_only_the_traces),
    ]
}

fn a_restore_of_etcd_needs_no_restart(s: &Scene) -> Result<()> {
    // The checker orders writes by resourceVersion, so this history is kept from it.
    let app = Scene::new(&s.cluster, "restored", None)?;
    app.start(&Manifest::subsets())?;
    app.deploy_to_pause("v2")?;
    let snapshot = s.cluster.plane.snapshot_etcd()?;
    // More versions than the restored cluster will reach by itself.
    for count in 0..300 {
        app.all("Service")
            .patch("web", &json!({"metadata": {"annotations": {"count": count.to_string()}}}))?;
    }
    app.promote_to_end("v2")?;

    s.cluster.plane.restore_etcd(&snapshot)?;
    let weights = || {
        let routes = &app.all("VirtualService").get("web")?["spec"]["http"][0]["route"];
        anyhow::Ok([0, 1].map(|side| routes[side]["weight"].as_i64().unwrap_or(0)))
    };
    assert_eq!(weights()?, [50, 50]);
    app.all("Rollout").patch_status("web", &json!({"status": {"abort": true}}))?;
    s.find("the abort to take effect", || {
        let status = &app.all("Rollout").get("web")?["status"];
        Ok((weights()? == [100, 0] && status["phase"] == "Degraded").then_some(()))
    })
}

fn a_step_of_the_clock_shortens_no_drain(s: &Scene) -> Result<()> {
    let (run, drain) = (&s.cluster.plane.run, Duration::from_secs(5));
    let offset = run.write(&format!("{}.offset", s.namespace()), "+0")?;
    let script = format!(
        "#!/bin/sh\nLD_PRELOAD={:?} FAKETIME_TIMESTAMP_FILE={offset:?} FAKETIME_NO_CACHE=1 \
         FAKETIME_DONT_FAKE_MONOTONIC=1 exec {:?} \"$@\"\n",
        tools::libfaketime()?,
        built(Service::Router.binary())?
    );
    let router = run.write(&format!("{}.router", s.namespace()), script)?;
    fs::set_permissions(&router, fs::Permissions::from_mode(0o755))?;
    let stand_ins = vec![(Service::Router, router)];
    s.own_sluice(SluiceOptions { drain, stand_ins, ..SluiceOptions::default() })?.start()?;
    s.start(&Manifest::subsets().canary("{abortScaleDownDelaySeconds: 1}"))?;
    s.deploy_to_pause("v2")?;

    let aborted = Timestamp::now();
    s.abort()?;
    s.until("traffic to return", |now| now.weights() == [100, 0])?;
    s.until("the router to report it", |now| now.status()["canary"]["weights"]["canary"]["weight"] == 0)?;
    fs::rename(run.write(&format!("{}.next-offset", s.namespace()), "+1h")?, &offset)?;
    s.find("the router's clock to jump", || {
        let lease = s.all("Lease").get(&keys::lease_name(Service::Router.binary(), Some(s.namespace())))?;
        let renewed: Timestamp = serde_json::from_value(lease["spec"]["renewTime"].clone())?;
        Ok((renewed > aborted + Duration::from_mins(30)).then_some(()))
    })?;
    s.aborted_to("v1")?;
    let removed = s.since(aborted)?.first("the canary's pods go", |now| now.size("v2") == 0)?.at;
    assert!(removed >= aborted + drain, "they went after {:#}", removed.duration_since(aborted));
    Ok(())
}

/// Has an Argo of the scene's instance hold its Lease in `namespace`, and then go.
fn stands_by_for_argo_in(s: &Scene, namespace: &str) -> Result<()> {
    let name = keys::argo_lease_name(Some(s.namespace()));
    let show = |gauges: [u64; 2]| {
        s.sluice().replicas.iter().try_for_each(|replica| {
            s.find(&format!("{} to show {gauges:?}", replica.process.name()), || {
                let shown =
                    [replica.metric("sluice_argo_lease_held", "")?, replica.metric("sluice_leader", "")?];
                Ok((shown == gauges).then_some(()))
            })
        })
    };
    s.sluice().start()?;
    show([0, 1])?;
    s.cluster.plane.api.apply(&json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"holderIdentity": "argo", "leaseDurationSeconds": 3600},
    }))?;
    show([1, 0])?;
    assert!(s.sluice().process(Service::Router)?.log()?.contains(&format!("{namespace}/{name}")));
    s.cluster.plane.api.all("Lease", Some(namespace)).delete(&name)?;
    show([0, 1])
}

/// Applies what the chart grants on Argo's Lease with these values, under a name of the scene's own.
fn grant_argos_lease(s: &Scene, values: &str) -> Result<()> {
    let values = format!("--set=instanceId={}{values}", s.namespace());
    for mut grant in chart::objects_in(&chart::render(&[&values])?)? {
        if grant["metadata"]["name"] == "sluice-argo-lease" {
            for pointer in ["/metadata/name", "/roleRef/name"] {
                grant.pointer_mut(pointer).into_iter().for_each(|name| *name = s.namespace().into());
            }
            s.cluster.plane.api.apply(&grant)?;
        }
    }
    Ok(())
}

fn argo_is_found_in_any_namespace(s: &Scene) -> Result<()> {
    s.own_sluice(SluiceOptions::default())?;
    grant_argos_lease(s, "")?;
    stands_by_for_argo_in(s, s.second_namespace()?)
}

fn argo_is_found_where_a_narrow_role_reaches(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    grant_argos_lease(s, &format!(",watchNamespace={0},argoLeaseNamespace={0}", s.namespace()))?;
    stands_by_for_argo_in(s, s.namespace())?;
    assert!(sluice.process(Service::Router)?.log()?.contains("may not read Argo's Lease"));
    Ok(())
}

/// Runs a first release with this endpoint, and returns the orchestrator.
fn release_with_endpoint(s: &Scene, endpoint: String) -> Result<&Replica> {
    let environment =
        vec![("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint), ("OTEL_BSP_SCHEDULE_DELAY", "100".to_owned())];
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    Ok(&sluice.replicas[0])
}

fn a_failed_export_is_logged_and_counted(s: &Scene) -> Result<()> {
    let replica = release_with_endpoint(s, format!("http://{}", free_address()?))?;
    s.find("a word in the log", || Ok(replica.process.log()?.find("cannot export traces")))?;
    assert!(replica.metric("sluice_trace_spans_failed_total", "")? > 0);
    Ok(())
}

fn an_endpoint_without_a_scheme_stops_only_the_traces(s: &Scene) -> Result<()> {
    let log = release_with_endpoint(s, free_address()?.to_string())?.process.log()?;
    assert!(log.contains("OTEL_EXPORTER_OTLP_ENDPOINT must start with http://"), "{log}");
    Ok(())
}
