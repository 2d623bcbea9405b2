//! The `sluice` command against a cluster. Its layout has snapshots in `crates/cli`.

use anyhow::Result;
use serde_json::Value;
use sluice_resources::{Kind, keys};

use crate::{
    cluster::{Process, Service, SluiceOptions, run_to_end},
    history::View,
    scene::{Example, Manifest, Scene, image, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(a_release_is_driven_by_commands),
        Scenario::new(abort_retry_undo_and_restart),
        Scenario::new(why_finds_an_image_and_a_quota),
        Scenario::new(a_person_takes_over_while_sluice_is_down),
        Scenario::new(a_held_revision_outlasts_its_deadline),
        Scenario::new(analysis_is_shown_and_terminated),
    ]
}

pub(super) fn set_image(s: &Scene, tag: &str) -> Result<String> {
    s.cli(&format!("set image web web={}", image(tag)))
}

/// A command that runs until it is dropped.
fn follow(s: &Scene, line: &str) -> Result<Process> {
    let name = format!("{}-{}", s.namespace(), line.split(' ').next().unwrap_or_default());
    let process = Process::new(&s.cluster.plane.run, &name, s.command_line(line)?, Box::new(|| true))?;
    process.spawn()?;
    Ok(process)
}

fn prints(s: &Scene, process: &Process, words: &str) -> Result<()> {
    s.find(&format!("{} to print {words:?}", process.name()), || {
        Ok(process.log()?.contains(words).then_some(()))
    })
}

fn a_release_is_driven_by_commands(s: &Scene) -> Result<()> {
    let manifest = Manifest::hosts().steps("[{setWeight: 50}, {pause: {}}, {setWeight: 100}, {pause: {}}]");
    let manifest = manifest.container("lifecycle: {preStop: {sleep: {seconds: 1}}}");
    let linted = run_to_end(s.command_line("lint --strict -f")?.arg(s.save(&manifest)?))?;
    assert_eq!(linted, "1 object checked: 0 errors, 0 warnings\n");
    s.start(&manifest)?;
    let [get, list, events] =
        ["get rollout web --watch", "list --watch", "events web --follow"].map(|it| follow(s, it));
    let (get, list, events) = (get?, list?, events?);

    set_image(s, "v2")?;
    s.paused("v2", 1)?;
    prints(s, &get, "50% to web-stable (revision 1), 50% to web-canary (revision 2)")?;
    prints(s, &list, "2/4")?;
    prints(s, &events, "weight-changed")?;
    let view: Value = serde_json::from_str(&s.cli("get web -o json")?)?;
    assert_eq!((&view["weight"], &view["revisions"][0]["pods"][0]["ready"]), (&50.into(), &true.into()));
    assert!(s.cli("list -A -o yaml")?.contains(s.namespace()));
    assert!(s.cli("why web")?.contains("step 2 pauses until a person promotes it"));
    assert!(s.cli_fails("status web --timeout 1s", 4)?.contains("sluice promote web"));

    assert_eq!(s.cli("promote web")?, "rollout 'web' promoted\n");
    s.paused("v2", 3)?;
    s.cli("pause web")?;
    s.cli_says("why web", &["spec.paused is set"])?;
    // Ending `spec.paused` does not approve the step.
    assert!(s.cli("promote web")?.contains("resumed, but the pause at step 4 remains"));
    assert!(s.cli("status web --until paused")?.contains("step 4/4"));
    s.cli("promote web")?;
    assert!(s.cli("status web")?.ends_with("Healthy\n"));
    assert_eq!(s.finished("v2")?.weights(), [100, 0]);
    s.cli_says("events web --since 1h", &["weight-changed", "promoted"])?;
    s.find("the events to grow old", || Ok(s.cli("events --since 1s")?.is_empty().then_some(())))?;
    assert!(s.cli_fails("get wbe", 1)?.contains("there is no Rollout \"wbe\""));
    Ok(())
}

/// The template is a Deployment's.
fn abort_retry_undo_and_restart(s: &Scene) -> Result<()> {
    let manifest =
        Example::ZeroScaleDownDelay.manifest().canary("{abortScaleDownDelaySeconds: 1, analysis: null}");
    s.start(&manifest.steps("[{setWeight: 50}, {pause: {}}]"))?;
    set_image(s, "v2")?;
    s.paused("v2", 1)?;
    assert!(s.cli("abort web --wait")?.ends_with("has all traffic back on revision 1\n"));
    let live = s.all("VirtualService").get("web")?;
    assert_eq!(live["spec"]["http"][0]["route"][0]["weight"], 100);
    assert!(s.cli_fails("status web", 3)?.contains("sluice retry web"));

    s.cli("retry rollout web")?;
    s.cli_says("status web --watch=false", &["Paused"])?;
    s.cli("promote web --full")?;
    s.finished("v2")?;

    assert!(s.cli_fails("undo web --to-revision 7", 1)?.contains("the revisions kept are [1, 2]"));
    assert!(s.cli("undo web")?.contains("goes back to revision 1"));
    s.cli("promote web --full")?;
    assert_eq!(s.finished("v1")?.revisions(), ["v1", "v2"]);

    let before = s.pods("v1")?;
    s.cli("restart web")?;
    s.pods_until("v1", "been replaced", |pod| before.iter().all(|old| old["uid"] != pod["uid"]))?;
    s.finished("v1").map(drop)
}

fn why_finds_an_image_and_a_quota(s: &Scene) -> Result<()> {
    s.limit_pods(3)?;
    s.start(&Manifest::subsets())?;
    set_image(s, "does-not-exist")?;
    s.cli_says("why web", &["Pod ", "web:does-not-exist does not pull", "sluice set image web web=IMAGE"])?;

    set_image(s, "v2")?;
    s.paused("v2", 1)?;
    s.cli("promote web")?;
    s.cli_says("why web", &["ReplicaSet ", "exceeded quota", "kubectl describe resourcequota"])?;
    s.cli("abort web")?;
    s.aborted_to("v1")?;

    // Undoing an edit that never got a ReplicaSet does not deploy the aborted revision again.
    s.edit_spec("template: {spec: {mistyped: true}}")?;
    s.complains("InvalidSpec", &["mistyped"])?;
    assert!(s.cli("undo web")?.contains("goes back to revision 1"));
    s.stops_complaining("InvalidSpec")?;
    s.finished("v1").map(drop)
}

fn a_person_takes_over_while_sluice_is_down(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    s.disturbed(|| {
        let router = sluice.process(Service::Router)?;
        router.terminate()?;
        let advice = s.cli_fails("abort web --wait --timeout 2s --context=", 4)?;
        for words in
            ["sluice-router is down", "sluice hold web", " --context=''", "kubectl edit virtualservice web"]
        {
            assert!(advice.contains(words), "{advice}");
        }
        assert_eq!(s.cli("hold web")?.matches(" held").count(), 4);
        let weights = "[{op: replace, path: /spec/http/0/route/0/weight, value: 99},
                        {op: replace, path: /spec/http/0/route/1/weight, value: 1}]";
        s.patch("VirtualService", "web", weights)?;
        router.start()?;
        s.complains("Waiting", &[keys::HANDS_OFF])?;
        assert_eq!(s.view()?.weights(), [99, 1]);
        s.cli("unhold web")?;
        s.aborted_to("v1").map(drop)
    })
}

fn a_held_revision_outlasts_its_deadline(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets().steps("[]").canary("scaleDownDelaySeconds: 3600"))?;
    s.deploy("v2")?;
    s.cli_says("get web", &["revision 1 scales down in"])?;
    s.cli("hold web")?;
    s.annotate_revision("v1", keys::SCALE_DOWN_DEADLINE, Some("2001-01-01T00:00:00Z"))?;
    s.settle()?;
    assert_eq!(s.view()?.size("v1"), 2);
    assert!(s.cli("why web")?.contains("sluice unhold web"));

    s.cli("unhold web")?;
    let is_held =
        |now: &View, kind| now.all(kind).any(|it| it["metadata"]["annotations"][keys::HANDS_OFF].is_string());
    let now = s.finished("v2")?;
    assert!(
        ![Kind::ReplicaSet, Kind::VirtualService, Kind::DestinationRule]
            .iter()
            .any(|kind| is_held(&now, *kind))
    );
    Ok(())
}

fn analysis_is_shown_and_terminated(s: &Scene) -> Result<()> {
    let template = "
        apiVersion: argoproj.io/v1alpha1
        kind: AnalysisTemplate
        metadata: {name: later}
        spec: {metrics: [{name: health, initialDelay: 1h, provider: {web: {url: 'http://127.0.0.1:1'}}}]}";
    let steps = "[{setWeight: 50}, {analysis: {templates: [{templateName: later}]}}]";
    s.start(&Manifest { objects: vec![yaml(template)] }.and(Manifest::subsets().steps(steps)))?;
    s.deploy("v2")?;
    s.cli_says("get web", &["AnalysisRun web-", "metric health", "0 of 1 measured"])?;
    s.cli_says("why web", &["the analysis is measuring"])?;

    let run = s.all("AnalysisRun").list()?.remove(0);
    s.cli(&format!("terminate analysisrun {}", run["metadata"]["name"].as_str().unwrap_or_default()))?;
    s.cli_says("why web", &["paused for a person to decide"])?;
    assert!(s.cli_fails("status web --until paused", 1)?.contains("paused by an inconclusive analysis"));
    s.cli("promote web")?;
    s.finished("v2").map(drop)
}
