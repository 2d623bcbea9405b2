//! Situations in which Argo Rollouts' users report dropped requests or a stuck release.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sluice_resources::Kind;

use crate::{
    history::View,
    scene::{Example, Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(unready_canary_is_aborted_at_its_deadline),
        Scenario::serving(broken_stable_does_not_block_a_fix),
        Scenario::serving(header_step_waits_for_its_route),
        Scenario::serving(full_promotion_keeps_weights_within_100),
        Scenario::serving(last_stable_pods_outlive_the_drain),
        Scenario::serving(third_revision_never_routes_to_nothing),
        Scenario::serving(own_canary_route_works_after_an_abort),
        Scenario::serving(third_destination_keeps_its_share),
        Scenario::serving(deployment_scaled_up_again_returns_to_zero),
        Scenario::serving(header_route_returns_after_a_sync),
        Scenario::serving(takeover_waits_for_ready_pods),
        Scenario::serving(overridden_label_gets_its_value_back),
    ]
}

/// Whether the stable (0) or canary (1) side points at a revision with pods.
fn has_pods(now: &View, side: usize) -> bool {
    now.targets()[side].is_some_and(|tag| now.size(tag) > 0 && now.available(tag) > 0)
}

fn unready_canary_is_aborted_at_its_deadline(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.edit_spec("{progressDeadlineSeconds: 4, progressDeadlineAbort: true}")?;
    let deployed = s.deploy("crashes")?;
    assert!(s.aborted_to("v1")?.message().contains("timed out"));

    let history = s.since(deployed)?;
    let aborted = history.first("the abort", |now| now.status()["abort"] == true)?;
    // Times in status are cut to whole seconds.
    assert!(aborted.at >= deployed + Duration::from_secs(3));
    history.always("the canary gets no traffic", |now| now.weights() == [100, 0])
}

fn broken_stable_does_not_block_a_fix(s: &Scene) -> Result<()> {
    s.apply(&Manifest::subsets().tag("does-not-exist"))?;
    s.until("the broken revision to be stable", |now| now.stable() == Some("does-not-exist"))?;
    s.start_traffic()?;
    s.deploy_to_pause("v2")?;
    assert_eq!(s.promote_to_end("v2")?.weights(), [100, 0]);
    Ok(())
}

fn header_step_waits_for_its_route(s: &Scene) -> Result<()> {
    let manifest = Manifest::subsets().with_header_route();
    s.start(&manifest.clone().spec("replicas: 1"))?;
    s.apply(&manifest.spec("replicas: 10").tag("v2").only("Rollout"))?;
    s.paused("v2", 1)?;

    let history = s.history()?;
    let passed =
        history.first("the header step is passed", |now| now.newest() == Some("v2") && now.step() == 1)?;
    assert_eq!((passed.view.routes().as_str(), passed.view.targets()[1]), ("beta primary", Some("v2")));
    s.promote_to_end("v2").map(drop)
}

fn full_promotion_keeps_weights_within_100(s: &Scene) -> Result<()> {
    let manifest = Manifest::subsets().canary("{dynamicStableScale: true, maxSurge: 5}");
    s.start(&manifest.steps("[{setCanaryScale: {replicas: 5}}, {pause: {}}]"))?;
    let now = s.deploy_to_pause("v2")?;
    assert_eq!(now.available("v2"), 5);

    let promoted = Timestamp::now();
    s.promote_full()?;
    s.finished("v2")?;
    s.since(promoted)?.always(
        "the weights are two shares of 100",
        |now| matches!(now.weights()[..], [stable @ 0..=100, canary] if stable + canary == 100),
    )
}

fn last_stable_pods_outlive_the_drain(s: &Scene) -> Result<()> {
    let manifest = Manifest::subsets()
        .edit("Rollout", "metadata: {annotations: {sluice.dev/drain: 3s}}")
        .canary("{dynamicStableScale: true, scaleDownDelaySeconds: null}")
        .steps("[{setWeight: 100}, {pause: {}}]");
    s.start(&manifest)?;
    let deployed = s.deploy("v2")?;
    s.paused("v2", 1)?;
    s.until("v1 to reach 0", |now| now.size("v1") == 0)?;

    let history = s.since(deployed)?;
    let released = history.first("v1 loses its traffic", |now| now.weights() == [0, 100])?;
    let gone = history.first("v1 reaches 0", |now| now.size("v1") == 0)?;
    assert!(
        gone.at >= released.at + Duration::from_secs(3),
        "released at {}, gone at {}",
        released.at,
        gone.at
    );
    s.promote_to_end("v2").map(drop)
}

fn third_revision_never_routes_to_nothing(s: &Scene) -> Result<()> {
    s.start(
        &Manifest::subsets().container("readinessProbe: {initialDelaySeconds: 2, tcpSocket: {port: 8080}}"),
    )?;
    s.deploy_to_pause("v2")?;
    let interrupted = s.deploy("v3")?;
    s.paused("v3", 1)?;
    assert_eq!(s.since(interrupted)?.trace(View::weights), [[50, 50], [100, 0], [50, 50]]);

    s.promote_to_end("v3")?;
    s.since(interrupted)?.always("a subset with weight has pods", |now| {
        now.weights().iter().enumerate().all(|(side, weight)| *weight == 0 || has_pods(now, side))
    })
}

fn own_canary_route_works_after_an_abort(s: &Scene) -> Result<()> {
    s.apply(&Manifest::subsets().istio("virtualService: {routes: [primary]}"))?;
    let preview = "
        - op: add
          path: /spec/http/0
          value: {name: preview, match: [{uri: {prefix: /preview}}], route: [{destination: {host: web, subset: canary}}]}";
    s.patch("VirtualService", "web", preview)?;
    s.finished("v1")?;
    s.start_traffic()?;
    s.deploy_to_pause("v2")?;

    let aborted = Timestamp::now();
    s.abort()?;
    assert_eq!(s.aborted_to("v1")?.routes(), "preview primary");
    s.since(aborted)?.always("the canary subset has pods", |now| has_pods(now, 1))
}

fn third_destination_keeps_its_share(s: &Scene) -> Result<()> {
    let legacy = Example::ZeroScaleDownDelay.manifest().renamed("legacy");
    s.apply(&legacy.clone().only("Service").and(legacy.only("Deployment")))?;
    s.until("the third destination to serve", |now| {
        now.object(Kind::Deployment, "legacy")["status"]["availableReplicas"] == 1
    })?;
    let routes = "
        spec:
          http:
            - name: primary
              route:
                - {destination: {host: web, subset: stable}, weight: 90}
                - {destination: {host: web, subset: canary}, weight: 0}
                - {destination: {host: legacy}, weight: 10}";
    s.start(&Manifest::subsets().edit("VirtualService", routes).steps("[{setWeight: 20}, {pause: {}}]"))?;

    assert_eq!(s.deploy_to_pause("v2")?.weights(), [70, 20, 10]);
    assert_eq!(s.promote_to_end("v2")?.weights(), [90, 0, 10]);
    Ok(())
}

fn deployment_scaled_up_again_returns_to_zero(s: &Scene) -> Result<()> {
    s.start(&Example::ZeroScaleDownDelay.manifest().steps("[{setWeight: 50}]"))?;
    s.deploy("v2")?;
    s.finished("v2")?;
    s.patch("Deployment", "web", "spec: {replicas: 3}")?;
    s.until("the Deployment to return to 0", |now| now.deployment_size() == 0).map(drop)
}

fn header_route_returns_after_a_sync(s: &Scene) -> Result<()> {
    let manifest = Manifest::subsets().with_header_route();
    s.start(&manifest)?;
    let before = s.deploy_to_pause("v2")?;

    let synced = Timestamp::now();
    s.apply(&manifest.only("VirtualService"))?;
    s.until("the route to return", |now| now.http() == before.http())?;
    assert_eq!(s.since(synced)?.trace(View::routes), ["beta primary", "primary", "beta primary"]);
    Ok(())
}

fn takeover_waits_for_ready_pods(s: &Scene) -> Result<()> {
    let manifest = Example::ZeroScaleDownDelay
        .manifest()
        .spec("replicas: 3")
        .container("readinessProbe: {initialDelaySeconds: 3, tcpSocket: {port: 8080}}");
    s.apply(&manifest.clone().without("Rollout"))?;
    s.until("the Deployment to serve", |now| {
        now.object(Kind::Deployment, "web")["status"]["availableReplicas"] == 1
    })?;
    s.start_traffic()?;

    s.apply(&manifest.only("Rollout"))?;
    s.finished("v1")?;
    s.until("the Deployment to reach 0", |now| now.deployment_size() == 0)?;

    let history = s.history()?;
    let pinned = history.first("a subset is pinned", |now| now.targets() != [None, None])?;
    assert_eq!((pinned.view.available("v1"), pinned.view.deployment_size()), (3, 1));
    Ok(())
}

fn overridden_label_gets_its_value_back(s: &Scene) -> Result<()> {
    s.start(
        &Manifest::subsets()
            .spec("template: {metadata: {labels: {role: web}}}")
            .canary("stableMetadata: null"),
    )?;
    s.deploy_to_pause("v2")?;
    s.pods_until("v2", "the canary's label", |pod| pod["labels"]["role"] == "canary")?;

    let now = s.promote_to_end("v2")?;
    s.pods_until("v2", "the template's label", |pod| pod["labels"]["role"] == "web")?;
    s.until("the ReplicaSet to have the template's label", |now| {
        now.replica_set("v2")["spec"]["template"]["metadata"]["labels"]["role"] == "web"
    })?;
    assert_eq!(now.revisions(), ["v1", "v2"]);
    Ok(())
}
