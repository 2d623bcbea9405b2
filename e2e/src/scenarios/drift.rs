//! Someone else writes to what Sluice owns.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sluice_resources::{
    Kind,
    keys::{HANDS_OFF, SCALE_DOWN_DEADLINE},
};

use crate::{
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(fight_shows_in_waiting),
        Scenario::serving(hands_off_stops_repairs),
        Scenario::new(hands_off_outlasts_a_deadline),
        Scenario::serving(sync_is_repaired_and_its_edit_kept),
        Scenario::serving(reset_selectors_are_repaired),
        Scenario::new(resized_replica_set_is_repaired),
    ]
}

fn sync_is_repaired_and_its_edit_kept(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;

    let mut edited = Manifest::subsets().without("Rollout").without("Service");
    edited.objects[0]["spec"]["http"][0]["timeout"] = "9s".into();
    s.apply(&edited.edit("DestinationRule", "spec: {trafficPolicy: {loadBalancer: {simple: RANDOM}}}"))?;

    let now =
        s.until("a repair", |now| now.weights() == [50, 50] && now.targets() == [Some("v1"), Some("v2")])?;
    assert_eq!(now.route("primary")["timeout"], "9s");
    assert_eq!(
        now.object(Kind::DestinationRule, "web")["spec"]["trafficPolicy"]["loadBalancer"]["simple"],
        "RANDOM"
    );
    s.promote_to_end("v2").map(drop)
}

fn reset_selectors_are_repaired(s: &Scene) -> Result<()> {
    s.start(&Manifest::hosts())?;
    s.deploy_to_pause("v2")?;
    // As `kubectl replace` does, this takes our annotations too.
    let reset =
        "[{op: replace, path: /spec/selector, value: {app: web}}, {op: remove, path: /metadata/annotations}]";
    s.patch("Service", "web-stable", reset)?;
    s.patch("Service", "web-canary", reset)?;
    s.until("a repair", |now| now.targets() == [Some("v1"), Some("v2")]).map(drop)
}

fn resized_replica_set_is_repaired(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    let now = s.deploy_to_pause("v2")?;
    let name = now.replica_set("v2")["metadata"]["name"].as_str().unwrap_or_default();
    s.patch("ReplicaSet", name, "spec: {replicas: 0}")?;
    s.until("a repair", |now| now.pods() == "v1 2/2  v2 1/1" && now.weights() == [50, 50]).map(drop)
}

fn fight_shows_in_waiting(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;

    let complaint = s.find("the fight to show", || {
        let now = s.view()?;
        if now.weights() != [100, 0] {
            s.apply(&Manifest::subsets().only("VirtualService"))?;
        }
        Ok(now.complaint("Waiting").map(str::to_owned))
    })?;
    assert!(complaint.contains("VirtualService") && complaint.contains("web"), "{complaint}");

    s.until("a repair", |now| now.weights() == [50, 50])?;
    // A fight counts as over after a minute of peace.
    s.allowing(Duration::from_secs(60)).stops_complaining("Waiting").map(drop)
}

fn hands_off_stops_repairs(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    s.annotate("VirtualService", "web", HANDS_OFF, Some("true"))?;
    s.apply(&Manifest::subsets().only("VirtualService"))?;
    let taken_over = Timestamp::now();

    s.promote()?;
    let now = s.complains("Waiting", &["VirtualService", "web", HANDS_OFF])?;
    assert!(now.message().contains(HANDS_OFF), "{}", now.message());
    s.since(taken_over)?.always("the person's weights stay", |now| now.weights() == [100, 0])?;

    s.annotate("VirtualService", "web", HANDS_OFF, None)?;
    s.finished("v2")?;
    s.until("the wait to end", |now| now.complaint("Waiting").is_none())?;
    Ok(())
}

fn hands_off_outlasts_a_deadline(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().steps("[]").canary("scaleDownDelaySeconds: 3600"))?;
    s.deploy("v2")?;
    s.until("v1 to get a deadline", |now| now.deadline("v1").is_some())?;
    s.annotate_revision("v1", HANDS_OFF, Some("true"))?;
    s.annotate_revision("v1", SCALE_DOWN_DEADLINE, Some(&format!("{:.0}", Timestamp::now())))?;
    s.settle()?;
    assert_eq!(s.view()?.size("v1"), 2);

    s.annotate_revision("v1", HANDS_OFF, None)?;
    s.finished("v2").map(drop)
}
