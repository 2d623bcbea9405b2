//! Pods, ReplicaSets and statuses that go missing in mid-release.

use anyhow::Result;
use jiff::Timestamp;
use sluice_resources::Kind;

use crate::{
    cluster::run_to_end,
    history::View,
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(abort_returns_all_traffic_to_a_stable_that_lacks_a_pod),
        Scenario::serving(traffic_leaves_unready_canary_pods),
        Scenario::serving(traffic_leaves_deleted_canary_pods),
        Scenario::serving(service_stays_on_an_aborted_revision_for_the_drain),
        Scenario::new(deleted_stable_comes_back),
        Scenario::new(restored_rollout_keeps_the_revision_that_serves),
        Scenario::new(new_selector_label_is_named_and_the_canary_serves),
    ]
}

fn abort_returns_all_traffic_to_a_stable_that_lacks_a_pod(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().spec("replicas: 10").steps("[{setWeight: 10}, {pause: {}}]"))?;
    s.deploy_to_pause("v2")?;
    s.make_unready("v1", 1)?;
    s.until("stable to lack a pod", |now| now.available("v1") == 9)?;

    s.abort()?;
    let now = s.until("the aborted revision to go", |now| now.size("v2") == 0)?;
    assert_eq!((now.weights(), now.available("v1")), (vec![100, 0], 9));
    Ok(())
}

fn traffic_leaves_unready_canary_pods(s: &Scene) -> Result<()> {
    traffic_follows_the_canary(s, || {
        s.make_unready("v2", 1)?;
        s.until("the traffic to leave", is_home)?;
        s.make_unready("v2", 0)
    })
}

fn traffic_leaves_deleted_canary_pods(s: &Scene) -> Result<()> {
    traffic_follows_the_canary(s, || {
        s.pods("v2")?.iter().try_for_each(|pod| s.all("Pod").delete(pod["name"].as_str().unwrap_or_default()))
    })
}

fn is_home(now: &View) -> bool {
    now.routes() == "primary" && now.weights() == [100, 0]
}

/// `outage` takes the canary's one pod away for a while.
fn traffic_follows_the_canary(s: &Scene, outage: impl Fn() -> Result<()>) -> Result<()> {
    let steps = "
        - setWeight: 25
        - setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: 'yes'}}]}
        - pause: {}";
    let manifest = Manifest::subsets().spec("replicas: 4").with_header_route().steps(steps);
    s.start(&manifest.container("readinessProbe: {initialDelaySeconds: 2, tcpSocket: {port: 8080}}"))?;
    s.deploy("v2")?;
    let before = s.paused("v2", 2)?;
    s.settle()?;

    let lost = Timestamp::now();
    outage()?;
    let left = s.find("the traffic to have left", || {
        Ok(s.since(lost)?.first("it leaves", is_home).ok().map(|it| it.at))
    })?;
    s.pods_died(lost, left);
    s.event("Warning", &["Moved traffic off", "no pod"])?;
    let now = s.until("the traffic to return", |now| {
        now.http() == before.http() && now.targets() == before.targets()
    })?;
    assert!(now.is_paused() && now.stable() == Some("v1"));
    s.promote_to_end("v2").map(drop)
}

fn service_stays_on_an_aborted_revision_for_the_drain(s: &Scene) -> Result<()> {
    s.start(&Manifest::hosts())?;
    s.deploy_to_pause("v2")?;
    let aborted = Timestamp::now();
    s.abort()?;
    s.aborted_to("v1")?;

    let history = s.since(aborted)?;
    let unweighted = history.first("the weight goes", |now| now.weights() == [100, 0])?;
    let unselected = history.first("the Service leaves", |now| now.selected("web-canary") == Some("v1"))?;
    assert!(unselected.at >= unweighted.at + s.drain(), "{} and {}", unweighted.at, unselected.at);
    Ok(())
}

fn deleted_stable_comes_back(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    let before = s.deploy_to_pause("v2")?;
    let was = before.replica_set("v1");
    s.all("ReplicaSet").delete(was["metadata"]["name"].as_str().unwrap_or_default())?;
    s.event("Warning", &["Restored the stable ReplicaSet"])?;

    let now = s.until("stable to serve again", |now| {
        now.replica_set("v1")["metadata"]["uid"] != was["metadata"]["uid"]
            && now.available("v1") == 2
            && (now.weights(), now.targets()) == (before.weights(), before.targets())
    })?;
    assert_eq!(now.replica_set("v1")["spec"]["template"], was["spec"]["template"]);
    assert!(now.is_paused() && now.stable() == Some("v1"));
    s.promote_to_end("v2").map(drop)
}

fn restored_rollout_keeps_the_revision_that_serves(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.deploy("does-not-exist")?;
    s.until("the broken revision to be asked for", |now| now.size("does-not-exist") == 1)?;
    s.abort()?;
    s.aborted_to("v1")?;

    let pods = s.pods("v1")?;
    let uids: Vec<_> = pods.iter().map(|pod| &pod["uid"]).collect();
    let delete = ["-n", s.namespace(), "delete", "rollout", "web", "--cascade=orphan"];
    run_to_end(s.cluster.plane.kubectl()?.args(delete))?;
    s.until("the Rollout to go", |now| now.object(Kind::Rollout, "web").is_null())?;
    s.apply(&Manifest::subsets().tag("does-not-exist").only("Rollout"))?;

    let now = s.complains("Waiting", &["0 of 1 pods"])?;
    assert_eq!((now.stable(), now.newest(), now.step()), (Some("v1"), Some("does-not-exist"), 0));
    assert!(now.routes_only_to("v1"));
    assert_eq!(s.pods("v1")?.iter().map(|pod| &pod["uid"]).collect::<Vec<_>>(), uids);
    Ok(())
}

fn new_selector_label_is_named_and_the_canary_serves(s: &Scene) -> Result<()> {
    s.start(&Manifest::hosts())?;
    let relabelled = Manifest::hosts()
        .edit("Service", "spec: {selector: {tier: front}}")
        .spec("template: {metadata: {labels: {tier: front}}}");
    s.apply(&relabelled.tag("v2"))?;

    let now = s.complains("Waiting", &["tier=front", "lack"])?;
    assert_eq!((now.weights(), now.targets(), now.stable()), (vec![0, 100], [Some("v2"); 2], Some("v1")));
    s.promote_full()?;
    s.finished("v2").map(drop)
}
