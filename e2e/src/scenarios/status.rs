//! What a release shows of itself: conditions, Kubernetes Events, and labels on its pods.

use anyhow::Result;
use serde_json::Value;
use sluice_resources::{Kind, keys};

use crate::{
    scene::{Example, Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(missed_deadline_degrades_until_a_fix),
        Scenario::new(conditions_follow_the_release),
        Scenario::new(events_tell_the_story),
        Scenario::new(live_pods_are_relabelled),
        Scenario::new(referenced_deployment_lends_its_template),
    ]
}

fn missed_deadline_degrades_until_a_fix(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    s.edit_spec("progressDeadlineSeconds: 3")?;
    s.deploy("does-not-exist")?;
    let now =
        s.until("the deadline", |now| now.condition("Progressing") == ("False", "ProgressDeadlineExceeded"))?;
    assert_eq!((now.phase(), now.weights()), ("Degraded", vec![100, 0]));
    assert!(now.status()["abort"].is_null());

    assert_eq!(s.deploy_to_pause("v3")?.phase(), "Paused");
    s.promote_to_end("v3").map(drop)
}

fn conditions_follow_the_release(s: &Scene) -> Result<()> {
    let expect = |phase: &str, conditions: [&str; 4], progressing: &str| {
        s.until(&format!("{phase}, with {conditions:?} and {progressing}"), |now| {
            let statuses = ["Available", "Healthy", "Completed", "Paused"].map(|kind| now.condition(kind).0);
            (now.phase(), statuses, now.condition("Progressing").1) == (phase, conditions, progressing)
        })
    };
    s.start(&Manifest::subsets())?;
    expect("Healthy", ["True", "True", "True", ""], "NewReplicaSetAvailable")?;

    s.deploy("v2")?;
    let now = expect("Paused", ["True", "False", "False", "True"], "RolloutPaused")?;
    let status = now.status();
    assert_eq!((now.message(), &status["selector"]), ("CanaryPauseStep", &"app=web".into()));
    assert_eq!([&status["replicas"], &status["updatedReplicas"], &status["HPAReplicas"]], [3, 1, 2]);
    assert_eq!(status["canary"]["weights"]["canary"]["weight"], 50);

    s.promote()?;
    let now = expect("Healthy", ["True", "True", "True", "False"], "NewReplicaSetAvailable")?;
    assert_eq!(now.rollout()["metadata"]["annotations"][keys::REVISION], "2");
    Ok(())
}

fn events_tell_the_story(s: &Scene) -> Result<()> {
    s.start(&Manifest::hosts())?;
    s.deploy_to_pause("v2")?;
    s.promote_to_end("v2")?;

    let story = [
        ("RolloutUpdated", "updated to revision 2"),
        ("NewReplicaSetCreated", "(revision 2)"),
        ("ScalingReplicaSet", "(revision 2) from 0 to 1"),
        ("SwitchService", "'web-canary'"),
        ("TrafficWeightUpdated", "to 50"),
        ("RolloutStepCompleted", "step 1/2 completed (setWeight: 50)"),
        ("RolloutPaused", "paused (CanaryPauseStep)"),
        ("RolloutResumed", "is resumed"),
        ("RolloutCompleted", "Completed all 2 canary steps"),
        ("ScalingReplicaSet", "(revision 1) from 2 to 0"),
    ];
    for (reason, words) in story {
        let tells = |event: &Value| event["reason"] == reason && event["message"].to_string().contains(words);
        s.find(&format!("the event {reason} with {words:?}"), || Ok(s.events()?.into_iter().find(tells)))?;
    }
    let warnings: Vec<_> = s.events()?.into_iter().filter(|event| event["type"] != "Normal").collect();
    assert!(warnings.is_empty(), "{warnings:?}");
    Ok(())
}

fn live_pods_are_relabelled(s: &Scene) -> Result<()> {
    let has_role = |role: &'static str| move |pod: &Value| pod["labels"]["role"] == role;
    s.start(&Manifest::subsets().canary("canaryMetadata: {annotations: {example.test/trial: 'yes'}}"))?;
    s.deploy_to_pause("v2")?;
    s.pods_until("v1", "the stable role", has_role("stable"))?;
    let canaries = s.pods_until("v2", "the canary role", has_role("canary"))?;
    assert_eq!(canaries[0]["annotations"]["example.test/trial"], "yes");

    s.promote_to_end("v2")?;
    let promoted = s.pods_until("v2", "the stable role alone", |pod| {
        has_role("stable")(pod) && pod["annotations"]["example.test/trial"].is_null()
    })?;
    assert!(promoted.iter().any(|pod| pod["uid"] == canaries[0]["uid"]), "the canary pod was replaced");
    Ok(())
}

fn referenced_deployment_lends_its_template(s: &Scene) -> Result<()> {
    let manifest =
        Example::ZeroScaleDownDelay.manifest().spec("{selector: null, workloadRef: {scaleDown: never}}");
    s.start(&manifest.steps("[{setWeight: 50}, {pause: {}}]"))?;
    s.deploy_to_pause("v2")?;
    let now = s.promote_to_end("v2")?;

    let generation = now.object(Kind::Deployment, "web")["metadata"]["generation"].to_string();
    assert_eq!(now.status()["workloadObservedGeneration"], generation);
    assert_eq!(now.rollout()["metadata"]["annotations"][keys::WORKLOAD_GENERATION], generation);
    assert!(now.rollout()["spec"]["template"].is_null());
    assert_eq!(now.deployment_size(), 1);
    Ok(())
}
