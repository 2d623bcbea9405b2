//! Case 5: 100 replicas are replaced in a namespace that has room for 125 pods.

use std::time::Duration;

use anyhow::Result;

use crate::{
    scene::{Example, Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(refused_pods_are_explained),
        Scenario::serving(abort_keeps_to_max_surge),
        Scenario::serving(scale_steps_keep_to_the_cap),
        Scenario::serving(weight_steps_keep_to_the_cap),
        Scenario::serving(one_big_step_keeps_to_the_cap),
    ]
}

const FIFTHS: &str = "{setWeight: 20}, {setWeight: 40}, {setWeight: 60}, {setWeight: 80}";

fn example() -> Manifest {
    Example::SurgeBudget.manifest()
}

fn deploy_under_quota(s: &Scene, manifest: &Manifest) -> Result<()> {
    s.limit_pods(125)?;
    s.start(manifest)?;
    s.deploy("v2").map(drop)
}

fn never_more_than(s: &Scene, pods: i64) -> Result<()> {
    s.history()?.always(&format!("at most {pods} pods are asked for"), |now| now.requested() <= pods)
}

fn completes_within_the_cap(s: &Scene, manifest: &Manifest) -> Result<()> {
    deploy_under_quota(s, manifest)?;
    assert_eq!(s.finished("v2")?.weights(), [100, 0]);
    s.peak_is_as_planned(manifest)?;
    never_more_than(s, 125)
}

fn scale_steps_keep_to_the_cap(s: &Scene) -> Result<()> {
    completes_within_the_cap(s, &example())
}

fn weight_steps_keep_to_the_cap(s: &Scene) -> Result<()> {
    completes_within_the_cap(s, &example().steps(&format!("[{FIFTHS}]")))
}

fn one_big_step_keeps_to_the_cap(s: &Scene) -> Result<()> {
    completes_within_the_cap(s, &example().steps("[{setWeight: 100}]"))
}

fn abort_keeps_to_max_surge(s: &Scene) -> Result<()> {
    deploy_under_quota(s, &example().canary("maxSurge: 10%").steps(&format!("[{FIFTHS}, {{pause: {{}}}}]")))?;
    assert_eq!(s.paused("v2", 4)?.weights(), [20, 80]);
    s.abort()?;
    assert_eq!(s.aborted_to("v1")?.weights(), [100, 0]);
    never_more_than(s, 110)
}

fn refused_pods_are_explained(s: &Scene) -> Result<()> {
    let as_reported = example().canary("{dynamicStableScale: null, scaleDownDelaySeconds: 30}");
    deploy_under_quota(s, &as_reported.steps(&format!("[{FIFTHS}]")))?;

    let advice = ["200", "dynamicStableScale: true"];
    s.complains("Waiting", &advice)?;
    s.event("Warning", &advice)?;

    s.edit_canary("dynamicStableScale: true")?;
    // Each of stable's shrinks now waits out the delay.
    s.allowing(Duration::from_secs(5 * 30)).finished("v2")?;
    s.until("the wait to end", |now| now.complaint("Waiting").is_none())?;
    Ok(())
}
