//! Runs that a user creates, with no Rollout.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;
use serde_json::{Value, json};
use sluice_resources::keys;

use super::{
    app::App,
    measurements,
    prometheus::{PASSWORD, Prometheus, USER},
    result, run_that, text,
};
use crate::{
    cluster::{Service, SluiceOptions},
    collector::Collector,
    scenarios::observability::Metrics,
    scene::{Scene, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(locked_prometheus_is_read_and_its_password_shows_nowhere),
        Scenario::new(jobs_that_cannot_end_are_cleared_away),
        Scenario::new(mute_endpoint_delays_no_other_run),
    ]
}

pub(super) fn create(s: &Scene, name: &str, spec: Value) -> Result<()> {
    let mut metadata = json!({"namespace": s.namespace(), "name": name});
    if let Some(id) = &s.sluice().options.instance_id {
        metadata["labels"] = json!({keys::INSTANCE_ID: id});
    }
    let run = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "AnalysisRun", "metadata": metadata, "spec": spec});
    s.cluster.plane.api.apply(&run).map(drop)
}

pub(super) fn ended(s: &Scene, name: &str) -> Result<Value> {
    run_that(s, &format!("is {name} and has ended"), |run| {
        run["metadata"]["name"] == name && run["status"]["completedAt"].is_string()
    })
}

fn locked_prometheus_is_read_and_its_password_shows_nowhere(s: &Scene) -> Result<()> {
    let collector = Collector::start()?;
    let environment = vec![
        ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.endpoint.clone()),
        ("SLUICE_PROVIDER_CA", s.cluster.plane.certificate.file.display().to_string()),
        ("SLUICE_ALLOW_HOSTS", "127.0.0.1".to_owned()),
        ("RUST_LOG", "debug".to_owned()),
    ];
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    // It needs neither NATS nor any other service.
    let service = sluice.process(Service::Analysis)?;
    service.start()?;
    let app = App::start(s, 0)?;
    let prometheus = Prometheus::start_locked(s, &app)?;
    let metadata = json!({"namespace": s.namespace(), "name": "login"});
    let data = json!({"right": format!("{PASSWORD}\n"), "wrong": format!("{PASSWORD}8")});
    s.cluster
        .plane
        .api
        .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}))?;

    let range = r#"rangeQuery: {start: 'now() - duration("2m")', end: now(), step: 1m}"#;
    let cases = [
        ("login", "right", "query: up", "Successful", "[1]"),
        ("login", "right", "query: 1/4", "Successful", "0.25"),
        ("login", "right", &format!("query: vector(2), {range}"), "Successful", "[2,2,2]"),
        ("login", "right", "query: vector(1)/0", "Failed", "[+Inf]"),
        ("login", "right", "query: no_such_series", "Error", "no data"),
        ("login", "right", r#"query: 'up{a=~"({{args.password}}"}'"#, "Error", "withheld"),
        ("login", "right", "query: up +", "Error", "400 Bad Request: invalid parameter"),
        ("login", "wrong", "query: up", "Error", "401 Unauthorized"),
        ("login", "none", "query: up", "Error", "has no key \"none\""),
        ("gone", "right", "query: up", "Error", "/gone not found"),
        ("../login", "right", "query: up", "Error", "is no valid name"),
    ];
    for (index, (secret, key, query, ..)) in cases.iter().enumerate() {
        let mut provider = yaml(&format!("{{address: '{}', {query}}}", prometheus.url));
        provider["authentication"]["basicAuth"] = json!({"username": USER, "password": "{{args.password}}"});
        let spec = json!({
            "args": [{"name": "password", "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}],
            "metrics": [{
                "name": "query",
                "consecutiveErrorLimit": 0,
                "successCondition": "max(result) < 3",
                "provider": {"prometheus": provider},
            }],
        });
        create(s, &format!("run-{index}"), spec)?;
    }
    for (index, (.., query, phase, words)) in cases.iter().enumerate() {
        let run = ended(s, &format!("run-{index}"))?;
        let measurement = &measurements(&run, 0)[0];
        let said = [&measurement["value"], &measurement["message"]].map(text).concat();
        assert!(run["status"]["phase"] == *phase && said.contains(words), "{query}: {measurement}");
    }

    let metrics = Metrics::of(s, Service::Analysis);
    metrics.until("analysis_run_info", &[("phase", "Successful")], |runs| runs == Some(3.0))?;
    let labels = [("type", "Prometheus"), ("phase", "Error")];
    metrics.until("sluice_measurement_duration_seconds_count", &labels, |count| count == Some(7.0))?;
    let events = s.find("each run to have its two Events", || {
        Ok(Some(s.all("Event").list()?).filter(|events| events.len() == 2 * cases.len()))
    })?;
    let spans = s.find("each measurement to have a span", || {
        let measured = collector.spans().iter().filter(|span| span.name == "measure").count();
        Ok((measured == cases.len()).then(|| collector.spans()))
    })?;
    let shown = format!("{:?} {events:?} {spans:?} {}", s.all("AnalysisRun").list()?, service.log()?);
    assert!(!shown.contains(PASSWORD), "{shown}");
    Ok(())
}

fn jobs_that_cannot_end_are_cleared_away(s: &Scene) -> Result<()> {
    let job = |container: &str| {
        let spec = format!(
            "{{template: {{spec: {{restartPolicy: Never, containers: [{{name: test, {container}}}]}}}}}}"
        );
        yaml(&format!(
            "metrics: [{{name: Smoke Test, consecutiveErrorLimit: 0, provider: {{job: {{spec: {spec}}}}}}}]"
        ))
    };
    create(s, "endless", job("image: test, command: [sleep, infinity]"))?;
    create(s, "no-image", job("image: 'test:does-not-exist'"))?;
    create(s, "invalid", job("command: [exit, '0']"))?;

    for (name, phase, words) in
        [("no-image", "Inconclusive", "cannot start"), ("invalid", "Error", "image: Required")]
    {
        let status = &ended(s, name)?["status"];
        assert!(status["phase"] == phase && text(&status["message"]).contains(words), "{status}");
    }
    run_that(s, "has a Job", |run| result(run, 0)["measurements"][0]["phase"] == "Running")?;
    s.patch("AnalysisRun", "endless", "spec: {terminate: true}")?;
    assert_eq!(measurements(&ended(s, "endless")?, 0)[0]["message"], "Metric Terminated");
    s.find("the Jobs and their pods to go", || {
        Ok((s.all("Job").list()?.is_empty() && s.all("Pod").list()?.is_empty()).then_some(()))
    })?;

    s.patch("AnalysisRun", "endless", "spec: {ttlStrategy: {secondsAfterCompletion: 1}}")?;
    s.find("the run's time to live to end", || Ok((s.all("AnalysisRun").list()?.len() == 2).then_some(())))
}

fn mute_endpoint_delays_no_other_run(s: &Scene) -> Result<()> {
    let mute = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let web = json!({"url": format!("http://{}", mute.local_addr()?), "timeoutSeconds": 3600});
    let metrics: Vec<_> =
        (0..50).map(|n| json!({"name": format!("m{n}"), "provider": {"web": web}})).collect();
    create(s, "slow", json!({"metrics": metrics}))?;
    mute.set_nonblocking(true)?;
    let _asked = s.find("the endpoint to be asked", || Ok(mute.accept().ok()))?;

    let app = App::start(s, 0)?;
    let web = json!({"url": format!("http://{}/metrics", app.address)});
    create(
        s,
        "quick",
        json!({"metrics": [{"name": "m", "count": 2, "interval": "1s", "provider": {"web": web}}]}),
    )?;
    assert_eq!(result(&ended(s, "quick")?, 0)["successful"], 2);

    assert_eq!(s.all("AnalysisRun").get("slow")?["status"]["phase"], "Running");
    s.patch("AnalysisRun", "slow", "spec: {terminate: true}")?;
    assert_eq!(ended(s, "slow")?["status"]["message"], "Run Terminated");
    Ok(())
}
