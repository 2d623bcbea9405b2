//! Blue-green, a canary without a router, and `pingPong`, each on its example; and an autoscaler's part in them.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use sluice_resources::keys;

use crate::{
    history::View,
    scene::{Example, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(ping_and_pong_take_turns),
        Scenario::new(blue_green_previews_and_cuts_over),
        Scenario::new(blue_green_aborts_and_rolls_back),
        Scenario::new(plain_canary_keeps_to_its_budget),
        Scenario::new(autoscaler_resizes_a_canary),
        Scenario::new(autoscaler_takes_blue_green_to_zero),
    ]
}

fn active_and_preview(now: &View) -> [Option<&str>; 2] {
    ["web", "web-preview"].map(|service| now.selected(service))
}

fn blue_green_previews_and_cuts_over(s: &Scene) -> Result<()> {
    s.start(&Example::BlueGreen.manifest())?;
    s.deploy("v2")?;
    let now = s.paused("v2", 0)?;
    assert_eq!((now.phase(), now.message()), ("Paused", "BlueGreenPause"));
    assert_eq!((active_and_preview(&now), now.pods().as_str()), ([Some("v1"), Some("v2")], "v1 2/2  v2 1/1"));

    let promoted = Timestamp::now();
    s.promote_to_end("v2")?;
    let history = s.since(promoted)?;
    let cut_over = history.first("the cut-over", |now| now.selected("web") == Some("v2"))?;
    assert_eq!(cut_over.view.pods(), "v1 2/2  v2 2/2");
    let shrunk = history.first("v1 shrinks", |now| now.size("v1") < 2)?;
    // The delay is 10 s, from a time that is cut to whole seconds.
    assert!(shrunk.at.duration_since(cut_over.at).as_secs() >= 9, "{} to {}", cut_over.at, shrunk.at);
    s.event("Normal", &["Switched selector for service 'web'"])?;
    s.event("Normal", &["Completed blue-green update"]).map(drop)
}

fn blue_green_aborts_and_rolls_back(s: &Scene) -> Result<()> {
    let delays =
        "{scaleDownDelaySeconds: 3600, abortScaleDownDelaySeconds: 1, scaleDownDelayRevisionLimit: 1}";
    s.start(&Example::BlueGreen.manifest().blue_green(delays))?;
    let deployed = s.deploy("v2")?;
    s.paused("v2", 0)?;
    s.abort()?;
    assert_eq!(active_and_preview(&s.aborted_to("v1")?), [Some("v1"), Some("v2")]);

    s.retry()?;
    s.paused("v2", 0)?;
    s.promote()?;
    s.until("v1 to get a deadline", |now| now.deadline("v1").is_some())?;

    let undone = Timestamp::now();
    s.undo_to("v1")?;
    let now =
        s.until("v2 to get a deadline", |now| now.deadline("v2").is_some() && now.phase() == "Healthy")?;
    assert_eq!((active_and_preview(&now), now.deadline("v1")), ([Some("v1"); 2], None));
    s.since(undone)?.always("the rollback does not pause", |now| !now.is_paused())?;
    s.since(deployed)?.always("v1 keeps its pods", |now| now.available("v1") == 2)?;

    s.edit_spec("strategy: {blueGreen: {scaleDownDelayRevisionLimit: 0}}")?;
    s.finished("v1").map(drop)
}

fn plain_canary_keeps_to_its_budget(s: &Scene) -> Result<()> {
    s.start(&Example::PlainCanary.manifest())?;
    let deployed = s.deploy("v2")?;
    let now = s.paused("v2", 1)?;
    assert_eq!((now.targets(), now.pods().as_str()), ([Some("v1"), Some("v2")], "v1 3/3  v2 1/1"));
    s.abort()?;
    s.aborted_to("v1")?;
    s.retry()?;
    s.paused("v2", 1)?;
    s.promote_to_end("v2")?;

    let history = s.since(deployed)?;
    let staying = |now: &View, tag| now.available(tag).min(now.size(tag));
    history.always("at most 5 pods are asked for", |now| now.requested() <= 5)?;
    history.always("4 pods are available", |now| staying(now, "v1") + staying(now, "v2") >= 4)?;
    history.always("`web` selects every pod", |now| now.selected("web").is_none())
}

fn ping_and_pong_take_turns(s: &Scene) -> Result<()> {
    s.start(&Example::PingPong.manifest())?;
    let started = Timestamp::now();
    for (tag, ping, pong, then_stable) in [("v2", "v1", "v2", "pong"), ("v3", "v3", "v2", "ping")] {
        let now = s.deploy_to_pause(tag)?;
        assert_eq!([now.selected("web-ping"), now.selected("web-pong")], [Some(ping), Some(pong)]);
        assert_eq!(s.promote_to_end(tag)?.status()["canary"]["stablePingPong"], then_stable);
    }
    assert_eq!(s.since(started)?.trace(View::weights), [[100, 0], [75, 25], [0, 100], [25, 75], [100, 0]]);
    Ok(())
}

/// Waits until the scale subresource shows `pods`, and returns its selector.
fn autoscaler_sees(s: &Scene, pods: u64) -> Result<String> {
    s.find(&format!("the scale subresource to show {pods} pods"), || {
        let status = s.all("Rollout").scale("web")?["status"].take();
        Ok(status["selector"].as_str().filter(|_| status["replicas"] == json!(pods)).map(str::to_owned))
    })
}

fn autoscaler_resizes_a_canary(s: &Scene) -> Result<()> {
    s.start(&Example::PlainCanary.manifest())?;
    s.deploy_to_pause("v2")?;
    let paused = Timestamp::now();
    for (replicas, pods) in [(8, "v1 6/6  v2 2/2"), (0, "v1 0/0  v2 0/0"), (4, "v1 3/3  v2 1/1")] {
        s.scale(replicas)?;
        assert_eq!(s.view()?.rollout()["spec"]["replicas"], replicas);
        s.until(pods, |now| now.pods() == pods)?;
        assert_eq!(autoscaler_sees(s, replicas.into())?, "app=web");
    }
    s.since(paused)?.always("the pause holds", |now| now.is_paused() && now.step() == 1)?;
    s.promote_to_end("v2").map(drop)
}

fn autoscaler_takes_blue_green_to_zero(s: &Scene) -> Result<()> {
    s.start(&Example::BlueGreen.manifest().blue_green("autoPromotionEnabled: true"))?;
    s.scale(0)?;
    s.finished("v1")?;
    let deployed = s.deploy("v2")?;
    let hash = s.finished("v2")?.status()["stableRS"].as_str().unwrap_or_default().to_owned();
    for replicas in [1, 0] {
        s.scale(replicas)?;
        s.finished("v2")?;
        assert_eq!(autoscaler_sees(s, replicas.into())?, format!("app=web,{}={hash}", keys::POD_HASH));
    }
    assert_eq!(s.since(deployed)?.trace(|now| [now.size("v1"), now.size("v2")]), [[0, 0], [0, 1], [0, 0]]);
    Ok(())
}
