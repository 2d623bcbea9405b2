//! Taking over from Argo, on the objects that it left.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_resources::keys;

use crate::{
    argo::{Before, RELEASES, Recording, State},
    chart,
    cluster::{Service, SluiceOptions},
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(a_paused_canary_goes_on_with_each_route_once),
        Scenario::new(an_abort_stays_until_it_is_retried),
        Scenario::new(status_alone_identifies_a_changed_replicaset),
        Scenario::new(pods_behind_a_blank_deadline_go),
        Scenario::new(nothing_is_written_while_argo_holds_its_lease),
        Scenario::new(a_run_leaves_with_its_rollout_while_the_orchestrator_is_down),
    ]
}

pub(super) fn recorded(state: &str) -> Result<Recording> {
    Recording::read(RELEASES[0], state)
}

fn take_over(s: &Scene, state: &str, recording: &Recording) -> Result<()> {
    s.disturbed(|| recording.restore(s))?;
    let before = Before::of(s)?;
    Recording::hand_over(s)?;
    State::named(state)?.go_on(s, &before)
}

fn a_paused_canary_goes_on_with_each_route_once(s: &Scene) -> Result<()> {
    take_over(s, "duplicate-routes", &recorded("duplicate-routes")?)
}

fn an_abort_stays_until_it_is_retried(s: &Scene) -> Result<()> {
    take_over(s, "aborted", &recorded("aborted")?)
}

fn status_alone_identifies_a_changed_replicaset(s: &Scene) -> Result<()> {
    take_over(s, "webhook", &recorded("webhook")?.with_unknown_hashes()?)?;
    s.edit_spec("replicas: 3")?;
    assert_eq!(s.finished("v2")?.revisions(), ["v1", "v2"]);
    Ok(())
}

fn pods_behind_a_blank_deadline_go(s: &Scene) -> Result<()> {
    take_over(s, "blank-deadline", &recorded("blank-deadline")?)
}

fn nothing_is_written_while_argo_holds_its_lease(s: &Scene) -> Result<()> {
    let environment = vec![("SLUICE_ARGO_LEASE_NAMESPACE", s.namespace().to_owned())];
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    let values = format!("--set=watchNamespace={0},argoLeaseNamespace={0},instanceId={0}", s.namespace());
    let objects = chart::objects_in(&chart::render(&[&values])?)?;
    for grant in objects.iter().filter(|object| object["metadata"]["name"] == "sluice-argo-lease") {
        s.cluster.plane.api.apply(grant)?;
    }
    let hold = |instance: Option<&str>, holder: &str, seconds: u32| {
        s.cluster.plane.api.apply(&json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": keys::argo_lease_name(instance), "namespace": s.namespace()},
            "spec": {
                "holderIdentity": holder,
                "leaseDurationSeconds": seconds,
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        }))
    };
    let is_kept_out = || {
        sluice.replicas.iter().try_for_each(|replica| {
            s.find(&format!("{} to stand by for Argo", replica.process.name()), || {
                let gauges =
                    [replica.metric("sluice_argo_lease_held", "")?, replica.metric("sluice_leader", "")?];
                Ok((gauges == [1, 0]).then_some(()))
            })?;
            assert!(replica.process.log()?.contains("so Sluice writes nothing; stop Argo's controller"));
            anyhow::Ok(())
        })
    };
    let last_write = || s.cluster.recorder.our_last_request(&[s.namespace().to_owned()]);

    // An Argo that serves other Rollouts keeps nobody out.
    hold(Some("of-another-argo"), "another-argo", 3600)?;
    hold(Some(s.namespace()), "argo", 3600)?;
    s.disturbed(|| {
        sluice.start()?;
        s.apply(&Manifest::subsets())?;
        is_kept_out()?;
        s.settle()?;
        assert_eq!(last_write()?, None);
        // It dies, and its Lease lapses.
        hold(Some(s.namespace()), "argo", 1)?;
        s.finished("v1")
    })?;

    s.disturbed(|| {
        s.settle()?;
        hold(Some(s.namespace()), "argo-again", 3600)?;
        is_kept_out()?;
        let last = last_write()?;
        s.deploy("v2")?;
        s.settle()?;
        assert_eq!(last_write()?, last);
        // It stops, and lets go.
        hold(Some(s.namespace()), "", 3600)?;
        s.paused("v2", 1).map(drop)
    })
}

fn a_run_leaves_with_its_rollout_while_the_orchestrator_is_down(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    let move_to = |instance: &str| {
        s.patch_json("Rollout", "web", &json!({"metadata": {"labels": {keys::INSTANCE_ID: instance}}}))?;
        s.find("the run to follow its Rollout", || {
            let has_followed = |run: &Value| run["metadata"]["labels"][keys::INSTANCE_ID] == instance;
            Ok(s.all("AnalysisRun").list()?.into_iter().find(has_followed))
        })
    };
    s.disturbed(|| {
        recorded("analysing")?.restore(s)?;
        sluice.start()?;
        let before = Before::of(s)?;
        move_to(s.namespace())?;
        s.settle()?;
        sluice.process(Service::Orchestrator)?.kill()?;
        assert_eq!(move_to("another-argo")?["status"]["phase"], "Running");
        before.ensure_unchanged(s)
    })
}
