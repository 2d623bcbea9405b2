//! A release, and everything that a user can do to it on the way.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::{
    history::View,
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(promote_through_pauses),
        Scenario::serving(full_promotion_skips_the_steps),
        Scenario::serving(abort_then_retry),
        Scenario::serving(abort_keeps_the_canary_for_its_delay),
        Scenario::serving(return_to_stable_in_mid_update),
        Scenario::serving(undo_reuses_the_old_replica_set),
        Scenario::serving(scale_in_mid_update),
        Scenario::serving(manual_pause_holds_the_steps),
        Scenario::new(old_revisions_are_pruned),
    ]
}

fn promote_through_pauses(s: &Scene) -> Result<()> {
    let steps = "[{setWeight: 25}, {pause: {}}, {setWeight: 75}, {pause: {duration: 1h}}]";
    s.start(&Manifest::hosts().spec("replicas: 4").steps(steps))?;

    let now = s.deploy_to_pause("v2")?;
    assert_eq!((now.weights(), now.pods().as_str()), (vec![75, 25], "v1 4/4  v2 1/1"));
    assert_eq!(now.targets(), [Some("v1"), Some("v2")]);
    s.promote()?;
    let now = s.paused("v2", 3)?;
    assert_eq!((now.weights(), now.pods().as_str()), (vec![25, 75], "v1 4/4  v2 3/3"));

    let now = s.promote_to_end("v2")?;
    assert_eq!((now.weights(), now.step()), (vec![100, 0], 4));
    Ok(())
}

fn full_promotion_skips_the_steps(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().steps("[{setWeight: 10}, {pause: {}}, {setWeight: 37}, {pause: {}}]"))?;
    s.deploy_to_pause("v2")?;
    s.promote_full()?;

    assert!(s.finished("v2")?.status()["promoteFull"].is_null());
    s.history()?.always("the skipped weight is not set", |now| now.weights() != [63, 37])
}

fn abort_then_retry(s: &Scene) -> Result<()> {
    s.start(&Manifest::hosts().with_header_route())?;
    s.deploy_to_pause("v2")?;
    s.abort()?;
    let now = s.aborted_to("v1")?;
    assert_eq!((now.routes().as_str(), now.weights(), now.step()), ("primary", vec![100, 0], 0));
    assert_eq!(now.message(), "RolloutAborted: Rollout aborted update to revision 2");
    s.event("Warning", &["aborted update to revision 2"])?;

    s.retry()?;
    let now = s.paused("v2", 1)?;
    assert_eq!((now.routes().as_str(), now.available("v2")), ("beta primary", 1));
    assert!(now.status()["abortedAt"].is_null());
    s.promote_to_end("v2").map(drop)
}

fn abort_keeps_the_canary_for_its_delay(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().canary("abortScaleDownDelaySeconds: 6"))?;
    s.deploy_to_pause("v2")?;
    let aborted = Timestamp::now();
    s.abort()?;
    s.aborted_to("v1")?;

    let history = s.since(aborted)?;
    let gone = history.first("v2 reaches 0", |now| now.size("v2") == 0)?;
    // Times in status are cut to whole seconds.
    assert!(gone.at >= aborted + Duration::from_secs(5), "aborted at {aborted}, gone at {}", gone.at);
    assert_eq!(history.trace(View::weights), [[50, 50], [100, 0]]);
    Ok(())
}

fn return_to_stable_in_mid_update(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    let returned = s.deploy("v1")?;

    assert_eq!(s.finished("v1")?.weights(), [100, 0]);
    s.since(returned)?.always("v1 keeps its pods", |now| now.available("v1") == 2)
}

fn undo_reuses_the_old_replica_set(s: &Scene) -> Result<()> {
    s.start(&Manifest::hosts().spec("rollbackWindow: {revisions: 3}"))?;
    s.deploy_to_pause("v2")?;
    s.promote_to_end("v2")?;
    s.undo_to("v1")?;

    // Within the window, nobody has to promote.
    let now = s.finished("v1")?;
    assert_eq!(now.revisions(), ["v1", "v2"]);
    assert_eq!(now.replica_set("v1")["metadata"]["annotations"]["rollout.argoproj.io/revision"], "3");
    Ok(())
}

fn scale_in_mid_update(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    for (replicas, pods) in [(6, "v1 6/6  v2 3/3"), (4, "v1 4/4  v2 2/2")] {
        s.edit_spec(&format!("replicas: {replicas}"))?;
        let now = s.until(pods, |now| now.pods() == pods && now.is_observed())?;
        assert_eq!((now.step(), now.is_paused(), now.weights()), (1, true, vec![50, 50]));
    }
    assert_eq!(s.promote_to_end("v2")?.available("v2"), 4);
    Ok(())
}

fn manual_pause_holds_the_steps(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().steps("[{setWeight: 50}]"))?;
    s.edit_spec("paused: true")?;
    s.deploy("v2")?;
    s.until("v2 to be seen", |now| now.newest() == Some("v2"))?;
    s.settle()?;
    let now = s.view()?;
    assert_eq!((now.phase(), now.step(), now.weights()), ("Paused", 0, vec![100, 0]));

    s.edit_spec("paused: false")?;
    s.finished("v2").map(drop)
}

fn old_revisions_are_pruned(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().spec("revisionHistoryLimit: 1").steps("[]"))?;
    for tag in ["v2", "v3"] {
        s.deploy(tag)?;
        s.finished(tag)?;
    }
    s.until("v1 to be deleted", |now| now.revisions() == ["v2", "v3"]).map(drop)
}
