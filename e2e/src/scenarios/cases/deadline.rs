//! Case 3: the old pods go at their deadline, whatever happens to the annotation that holds it.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;
use sluice_resources::keys::SCALE_DOWN_DEADLINE;

use crate::{
    cluster::Service,
    scene::{Example, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(damaged_deadline_is_repaired),
        Scenario::new(blue_green_deadline_is_repaired),
        Scenario::serving(deadline_survives_write_conflicts),
        Scenario::serving(deadline_survives_a_restart),
        Scenario::serving(later_deadline_is_obeyed),
        Scenario::serving(earlier_deadline_is_obeyed),
    ]
}

const DAMAGE: [Option<&str>; 3] = [Some(""), Some("soon"), None];

fn deploy_until_v1_has_a_deadline(s: &Scene) -> Result<Timestamp> {
    s.deploy("v2")?;
    s.find("v1 to get a deadline", || Ok(s.view()?.deadline("v1")))
}

fn repaired_or_retired(s: &Scene, deadline: Timestamp) -> Result<bool> {
    let now = s.until("a repair", |now| now.deadline("v1") == Some(deadline) || now.size("v1") == 0)?;
    Ok(now.size("v1") > 0)
}

/// The checker sees to it that v1 is not late.
fn v1_goes_at(s: &Scene, deadline: Timestamp) -> Result<()> {
    s.finished("v2")?;
    let history = s.history()?;
    let shrunk = history.first("v1 shrinks", |now| now.stable() == Some("v2") && now.size("v1") < 2)?;
    assert!(shrunk.at >= deadline, "v1 shrank at {}, before its deadline {deadline}", shrunk.at);
    Ok(())
}

fn damaged_deadline_is_repaired(s: &Scene) -> Result<()> {
    s.start(&Example::BlankDeadline.manifest())?;
    damage_the_deadline(s)
}

fn blue_green_deadline_is_repaired(s: &Scene) -> Result<()> {
    let labels = "previewMetadata: {labels: {role: preview}}, activeMetadata: {labels: {role: active}}";
    s.start(&Example::BlueGreen.manifest().blue_green(&format!("{{autoPromotionEnabled: true, {labels}}}")))?;
    damage_the_deadline(s)?;
    s.pods_until("v2", "the active label", |pod| pod["labels"]["role"] == "active").map(drop)
}

fn damage_the_deadline(s: &Scene) -> Result<()> {
    let deadline = deploy_until_v1_has_a_deadline(s)?;
    let mut repairs = 0;
    for damage in DAMAGE.repeat(3) {
        s.annotate_revision("v1", SCALE_DOWN_DEADLINE, damage)?;
        if !repaired_or_retired(s, deadline)? {
            break;
        }
        repairs += 1;
    }
    assert!(repairs >= DAMAGE.len(), "only {repairs} repairs came before the deadline");
    v1_goes_at(s, deadline)?;
    s.peak_is_as_planned(&Example::BlankDeadline.manifest())
}

/// Another controller keeps writing to v1 and its pods, through the promotion and up to the deadline.
fn deadline_survives_write_conflicts(s: &Scene) -> Result<()> {
    s.start(&Example::BlankDeadline.manifest())?;
    let pods = s.pods("v1")?;
    s.deploy("v2")?;

    let (mut round, mut deadline) = (0, None);
    s.find("v1 to reach 0", || {
        for _ in 0..5 {
            round += 1;
            s.annotate_revision("v1", "example.test/noise", Some(&round.to_string()))?;
        }
        let now = s.view()?;
        if now.deadline("v1").is_some() {
            deadline = deadline.or(now.deadline("v1"));
            s.annotate_revision("v1", SCALE_DOWN_DEADLINE, DAMAGE[round % DAMAGE.len()])?;
        } else if deadline.is_none() {
            for name in pods.iter().filter_map(|pod| pod["name"].as_str()) {
                s.patch_json("Pod", name, &json!({"metadata": {"labels": {"noise": round.to_string()}}}))?;
            }
        }
        Ok((now.size("v1") == 0).then_some(()))
    })?;
    v1_goes_at(s, deadline.context("v1 never had a deadline")?)
}

fn deadline_survives_a_restart(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(s.sluice().options.clone())?;
    sluice.start()?;
    s.start(&Example::BlankDeadline.manifest())?;
    let deadline = deploy_until_v1_has_a_deadline(s)?;

    s.disturbed(|| {
        let replicas = sluice.process(Service::Replicas)?;
        replicas.terminate()?;
        s.annotate_revision("v1", SCALE_DOWN_DEADLINE, Some(""))?;
        replicas.start()?;
        repaired_or_retired(s, deadline)
    })?;
    v1_goes_at(s, deadline)
}

fn later_deadline_is_obeyed(s: &Scene) -> Result<()> {
    s.start(&Example::BlankDeadline.manifest())?;
    let later = deploy_until_v1_has_a_deadline(s)? + Duration::from_secs(4);
    s.annotate_revision("v1", SCALE_DOWN_DEADLINE, Some(&later.to_string()))?;
    v1_goes_at(s, later)
}

fn earlier_deadline_is_obeyed(s: &Scene) -> Result<()> {
    s.start(&Example::BlankDeadline.manifest().canary("scaleDownDelaySeconds: 3600"))?;
    let earlier = deploy_until_v1_has_a_deadline(s)? - Duration::from_secs(3595);
    s.annotate_revision("v1", SCALE_DOWN_DEADLINE, Some(&earlier.to_string()))?;
    v1_goes_at(s, earlier)
}
