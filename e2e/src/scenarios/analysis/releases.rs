//! Releases that go by the examples' gates.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{app::App, measurements, prometheus::Prometheus, result, run_that, text};
use crate::{
    cluster::{Service, SluiceOptions},
    collector::Collector,
    history::View,
    scene::{Example, Manifest, Scene},
    suite::Scenario,
};

const LOAD: i64 = 1000;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(restart_in_mid_run_loses_and_doubles_nothing),
        Scenario::new(rising_errors_abort_and_a_retry_starts_afresh),
        Scenario::new(good_canary_promotes_itself),
        Scenario::new(canary_without_traffic_is_not_promoted),
        Scenario::new(job_decides_by_its_exit_code),
    ]
}

/// The example, in seconds rather than minutes. A `count` of 0 is endless.
fn gated(prometheus: &Prometheus, count: u32) -> Manifest {
    let args = json!([
        {"name": "prometheus", "value": prometheus.url},
        {"name": "window", "value": "3s"},
        {"name": "interval", "value": "1s"},
        {"name": "count", "value": count.to_string()},
        {"name": "canary-hash"},
    ]);
    Example::PrometheusGate
        .manifest()
        .edit("AnalysisTemplate", &json!({"spec": {"args": args}}).to_string())
        .canary("{scaleDownDelaySeconds: 1, abortScaleDownDelaySeconds: 1}")
}

/// Less those with no data: on a busy machine Prometheus may miss every scrape of a window.
fn counted(run: &Value) -> Vec<&Value> {
    measurements(run, 0).iter().filter(|it| it["phase"] != "Error" && it["phase"] != "Pending").collect()
}

fn time(value: &Value) -> Result<Timestamp> {
    Ok(text(value).parse()?)
}

fn good_canary_promotes_itself(s: &Scene) -> Result<()> {
    let collector = Collector::start()?;
    let environment = vec![("OTEL_EXPORTER_OTLP_ENDPOINT", collector.endpoint.clone())];
    s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?.start()?;
    let app = App::start(s, LOAD)?;
    let prometheus = Prometheus::start(s, &app)?;
    s.start(&gated(&prometheus, 3))?;
    s.deploy("v2")?;
    s.finished("v2")?;

    let run = run_that(s, "succeeded", |run| run["status"]["phase"] == "Successful")?;
    assert_eq!(counted(&run).iter().map(|it| text(&it["value"])).collect::<Vec<_>>(), ["[0]"; 3]);
    let history = s.history()?;
    assert_eq!(history.trace(View::weights)[1..], [[100, 0], [80, 20], [0, 100], [100, 0]]);
    let promoted = history.first("v2 has all the traffic", |now| now.weights() == [0, 100])?.at;
    assert!(promoted >= time(&run["status"]["completedAt"])?);

    s.find("each measurement to be a span in the release's trace", || {
        let spans = collector.spans();
        let measured = spans.iter().filter(|span| {
            let is_in_release = spans.iter().any(|it| it.name == "release" && it.trace == span.trace);
            span.name == "measure" && span.attributes["sluice.outcome"] == "Successful" && is_in_release
        });
        Ok((measured.count() == 3).then_some(()))
    })
}

fn rising_errors_abort_and_a_retry_starts_afresh(s: &Scene) -> Result<()> {
    let app = App::start(s, LOAD)?;
    let prometheus = Prometheus::start(s, &app)?;
    let manifest = gated(&prometheus, 0);
    let mut analysis = manifest.spec_of("Rollout")["strategy"]["canary"]["steps"][1]["analysis"].clone();
    analysis["startingStep"] = 1.into();
    s.start(
        &manifest.steps("[{setWeight: 20}, {pause: {}}]").canary(&json!({"analysis": analysis}).to_string()),
    )?;
    s.deploy_to_pause("v2")?;
    run_that(s, "has found v2 well", |run| result(run, 0)["successful"].is_number())?;

    app.sicken("v2");
    let aborted = s.aborted_to("v1")?;
    assert_eq!(aborted.weights(), [100, 0]);
    let cause = r#"Metric "error-rate" assessed Failed due to failed (2) > failureLimit (1)"#;
    assert!(aborted.message().contains(cause), "{}", aborted.message());
    let failed = run_that(s, "failed", |run| run["status"]["phase"] == "Failed")?;
    let last = counted(&failed).pop().context("it has no measurement")?;
    assert!(text(&last["value"]).trim_matches(['[', ']']).parse::<f64>()? >= 0.05, "{last}");

    app.heal();
    let retried = Timestamp::now();
    s.retry()?;
    let fresh = run_that(s, "is new and has measured twice", |run| {
        run["metadata"]["uid"] != failed["metadata"]["uid"]
            && result(run, 0)["successful"].as_u64() >= Some(2)
    })?;
    assert!(
        time(&measurements(&fresh, 0)[0]["startedAt"])? > retried && result(&fresh, 0)["failed"].is_null()
    );
    s.paused("v2", 1)?;
    s.promote_to_end("v2")?;
    run_that(s, "was stopped by the promotion", |run| run["status"]["message"] == "Run Terminated")?;
    assert_eq!(s.all("AnalysisRun").get(text(&failed["metadata"]["name"]))?["status"], failed["status"]);
    Ok(())
}

fn canary_without_traffic_is_not_promoted(s: &Scene) -> Result<()> {
    let app = App::start(s, 0)?;
    let prometheus = Prometheus::start(s, &app)?;
    let manifest = gated(&prometheus, 3);
    let mut steps = manifest.spec_of("Rollout")["strategy"]["canary"]["steps"].clone();
    steps[1]["analysis"]["analysisRunMetadata"] = json!({"annotations": {"sluice.dev/warm-up": "5s"}});
    s.start(&manifest.steps(&steps.to_string()))?;
    s.deploy("v2")?;
    let aborted = s.aborted_to("v1")?;
    assert!(aborted.message().contains("no data"), "{}", aborted.message());
    s.history()?.always("v2 has at most its step's share", |now| now.weights().get(1) <= Some(&20))
}

/// The service dies with a Job running and with some of the queries done, and the Job ends meanwhile.
fn restart_in_mid_run_loses_and_doubles_nothing(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    sluice.start()?;
    let app = App::start(s, LOAD)?;
    let prometheus = Prometheus::start(s, &app)?;
    let held_job = "{spec: {suspend: true, template: {spec: {restartPolicy: Never, \
        containers: [{name: test, image: test, command: [sh, -c, exit 0]}]}}}}";
    let manifest = gated(&prometheus, 5);
    let query = &manifest.spec_of("AnalysisTemplate")["metrics"][0];
    let metrics = format!("spec: {{metrics: [{query}, {{name: job, provider: {{job: {held_job}}}}}]}}");
    s.start(&manifest.edit("AnalysisTemplate", &metrics))?;
    s.deploy("v2")?;
    let before = run_that(s, "is under way", |run| {
        !counted(run).is_empty()
            && text(&result(run, 1)["measurements"][0]["message"]).contains("waits: NoPod")
    })?;

    let service = sluice.process(Service::Analysis)?;
    s.disturbed(|| {
        service.kill()?;
        let job = text(&measurements(&before, 1)[0]["metadata"]["job-name"]);
        s.patch("Job", job, "spec: {suspend: false}")?;
        s.find("the Job to end", || {
            Ok(s.all("Job").get(job)?["status"]["completionTime"].is_string().then_some(()))
        })?;
        // The successor need not wait for the Lease to run out.
        s.all("Lease").delete(&format!("{}-{}", Service::Analysis.binary(), s.namespace()))?;
        service.start()?;
        s.finished("v2")
    })?;

    let [run] = &s.all("AnalysisRun").list()?[..] else { anyhow::bail!("there should be one run") };
    assert_eq!([&result(run, 0)["successful"], &result(run, 1)["successful"]], [5, 1]);
    assert_eq!((counted(run).len(), measurements(run, 1).len(), s.all("Job").list()?.len()), (5, 1, 1));
    assert!(counted(run).starts_with(&counted(&before)));
    for pair in measurements(run, 0).windows(2) {
        assert!(time(&pair[1]["startedAt"])? >= time(&pair[0]["finishedAt"])? + SignedDuration::from_secs(1));
    }
    Ok(())
}

/// As docs/analysis.md tells it.
fn job_decides_by_its_exit_code(s: &Scene) -> Result<()> {
    s.start(&Example::JobGate.manifest())?;
    s.deploy("v2")?;
    s.finished("v2")?;
    run_that(s, "succeeded", |run| run["status"]["phase"] == "Successful")?;

    s.annotate("Rollout", "web", "example.test/exit-code", Some("1"))?;
    s.deploy("v3")?;
    let aborted = s.aborted_to("v2")?;
    assert!(aborted.message().contains("BackoffLimitExceeded"), "{}", aborted.message());
    Ok(())
}
