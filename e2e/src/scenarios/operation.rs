//! The services as an operator meets them: start-up, probes, metrics, logs, traces and shutdown.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    background::block_on,
    cluster::{Service, Sluice, SluiceOptions},
    collector::{Collector, Span},
    requests,
    scene::{Manifest, Scene},
    suite::Scenario,
    wait,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(owners_start_first_and_nats_last),
        Scenario::new(nats_starts_first_and_owners_last),
        Scenario::new(probes_metrics_logs_and_sigterm),
        Scenario::new(one_release_is_one_trace),
        Scenario::new(not_ready_without_rights_on_the_lease),
        Scenario::new(a_release_needs_no_events),
    ]
}

/// Each part is left alone for a while before the next one starts. `None` is NATS.
fn start_in_order(s: &Scene, order: [Option<Service>; 4]) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    s.disturbed(|| {
        s.apply(&Manifest::subsets())?;
        for part in order {
            match part {
                Some(service) => sluice.process(service)?.spawn()?,
                None => sluice.nats.start()?,
            }
            s.settle()?;
        }
        s.finished("v1")
    })?;
    assert_eq!(s.deploy_to_pause("v2")?.weights(), [50, 50]);
    Ok(())
}

fn owners_start_first_and_nats_last(s: &Scene) -> Result<()> {
    start_in_order(s, [Some(Service::Replicas), Some(Service::Router), Some(Service::Orchestrator), None])
}

fn nats_starts_first_and_owners_last(s: &Scene) -> Result<()> {
    start_in_order(s, [None, Some(Service::Orchestrator), Some(Service::Router), Some(Service::Replicas)])
}

fn probes_metrics_logs_and_sigterm(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions { log_format: "json", ..SluiceOptions::default() })?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    let held =
        |lease: &&Value| lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty());
    assert_eq!(s.all("Lease").list()?.iter().filter(held).count(), Service::ALL.len());
    s.settle()?;

    let client = requests::client()?;
    for replica in &sluice.replicas {
        let get = |path: &str| {
            let request = client.get(format!("http://{}{path}", replica.address));
            block_on(async { request.send().await?.error_for_status()?.text().await })
        };
        get("/healthz")?;
        get("/readyz")?;
        assert!(get("/metrics")?.contains("# TYPE sluice_"), "{} has no metrics", replica.process.name());

        let status = replica.process.terminate()?;
        assert!(status.success(), "{} ended with {status}", replica.process.name());
        let log = replica.process.log()?;
        assert!(
            !log.is_empty() && log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()),
            "{log}"
        );
    }
    assert_eq!(s.all("Lease").list()?.iter().filter(held).count(), 0, "a Lease was not handed back");
    Ok(())
}

fn not_ready_without_rights_on_the_lease(s: &Scene) -> Result<()> {
    // Apart from the scene's namespaces, where a denied write fails the scenario.
    let leases = format!("{}-leases", s.namespace());
    s.cluster
        .plane
        .api
        .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": leases}}))?;
    let options = SluiceOptions {
        instance_id: Some(leases.clone()),
        lease_namespace: leases.clone(),
        ..SluiceOptions::default()
    };
    let sluice = Sluice::new(&s.cluster.plane, options)?;
    let replica = &sluice.replicas[0];
    sluice.nats.start()?;
    replica.process.spawn()?;
    wait::until("the log to name the Lease", || {
        Ok(replica.process.log()?.contains("cannot watch the Lease"))
    })?;
    let probe = requests::client()?.get(format!("http://{}/readyz", replica.address));
    assert_eq!(block_on(async { probe.send().await })?.status(), 503);

    s.cluster.allow_leases_in(&leases)?;
    replica.process.wait_until_ready()
}

fn a_release_needs_no_events(s: &Scene) -> Result<()> {
    let environment = vec![("SLUICE_NO_EVENTS", "true".to_owned())];
    s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?.start()?;
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    s.promote_to_end("v2")?;
    s.history()?.always("there is no journal", |now| {
        now.status()["conditions"].as_array().into_iter().flatten().all(|it| it["type"] != "Journal")
    })
}

fn one_release_is_one_trace(s: &Scene) -> Result<()> {
    let collector = Collector::start()?;
    let environment = vec![("OTEL_EXPORTER_OTLP_ENDPOINT", collector.endpoint.clone())];
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    s.settle()?;

    let deployed = s.deploy("v2")?;
    s.paused("v2", 1)?;
    let promoted = Timestamp::now();
    s.promote_to_end("v2")?;
    s.settle()?;
    // A service sends its last spans as it exits.
    sluice.replicas.iter().try_for_each(|replica| replica.process.terminate().map(drop))?;

    let mut traces: BTreeMap<String, Vec<Span>> = BTreeMap::new();
    for span in collector.spans() {
        traces.entry(span.trace.clone()).or_default().push(span);
    }
    traces.retain(|_, spans| {
        spans.iter().all(|span| span.start >= deployed) && services_in(spans.iter()).len() > 1
    });
    assert_eq!(traces.len(), 1, "the release should begin one trace that crosses services");

    let everyone = BTreeSet::from(Service::LINKED.map(Service::binary));
    let spans = || traces.values().flatten();
    assert_eq!(services_in(spans().filter(|span| span.start < promoted)), everyone);
    assert_eq!(services_in(spans().filter(|span| span.start >= promoted)), everyone);
    Ok(())
}

fn services_in<'a>(spans: impl Iterator<Item = &'a Span>) -> BTreeSet<&'a str> {
    spans.map(|span| span.service.as_str()).collect()
}
