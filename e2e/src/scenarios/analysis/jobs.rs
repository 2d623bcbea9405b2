//! What goes into a Job, and what may keep it from being created.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
};

use anyhow::{Result, bail};
use axum::{Json, Router, routing::post};
use axum_server::tls_rustls::RustlsConfig;
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{
    result, run_that,
    runs::{create, ended},
};
use crate::{
    background::{Task, block_on, lock},
    scene::{Example, Scene, yaml},
    suite::Scenario,
};

const PASSWORD: &str = "open-sesame-9";
const FOR_VAULT: &str = r#"{{ with secret "db" }}{{ .Data.password }}{{ end }}"#;

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(job_gets_its_arguments_and_no_secret_in_the_clear),
        Scenario::new(busy_api_server_does_not_count_against_a_job),
    ]
}

fn job(container: &str) -> Value {
    let pod =
        yaml(&format!("{{restartPolicy: Never, containers: [{{name: test, image: test, {container}}}]}}"));
    json!({"spec": {"template": {"spec": pod}}})
}

fn job_gets_its_arguments_and_no_secret_in_the_clear(s: &Scene) -> Result<()> {
    let metadata = json!({"namespace": s.namespace(), "name": "login"});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": PASSWORD}});
    s.cluster.plane.api.apply(&secret)?;
    let mut job = job("command: [exit, '0', '{{args.rollout}}:{{args.password}}'], \
        env: [{name: PASSWORD, value: '{{args.password}}'}]");
    job["spec"]["template"]["metadata"] = json!({"annotations": {"example.test/template": FOR_VAULT}});
    let args = yaml(
        "[{name: password, valueFrom: {secretKeyRef: {name: login, key: key}}}, \
          {name: rollout, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
    );
    let template = json!({"spec": {"args": args, "metrics": [{"name": "test", "provider": {"job": job}}]}});
    s.start(&Example::JobGate.manifest().edit("AnalysisTemplate", &template.to_string()))?;
    s.deploy("v2")?;
    s.finished("v2")?;
    run_that(s, "succeeded", |run| run["status"]["phase"] == "Successful")?;

    let [job] = &s.all("Job").list()?[..] else { bail!("there should be one Job") };
    let pod = &job["spec"]["template"];
    let from = json!({"secretKeyRef": {"name": "login", "key": "key"}});
    let env =
        json!([{"name": "SLUICE_SECRET_0", "valueFrom": from}, {"name": "PASSWORD", "valueFrom": from}]);
    assert_eq!(pod["spec"]["containers"][0]["env"], env);
    assert_eq!(pod["spec"]["containers"][0]["command"][2], "web:$(SLUICE_SECRET_0)");
    assert_eq!(pod["metadata"]["annotations"]["example.test/template"], FOR_VAULT);
    assert!(!job.to_string().contains(PASSWORD), "{job}");
    Ok(())
}

/// An admission webhook chooses the code with which the API server answers.
fn busy_api_server_does_not_count_against_a_job(s: &Scene) -> Result<()> {
    let codes = Arc::new(Mutex::new(vec![429, 503, 409]));
    let (api, _webhook) = (&s.cluster.plane.api, refuse_jobs(s, codes.clone())?);
    let job = job("command: [exit, '0']");
    let metadata = json!({"namespace": s.namespace(), "name": "trial"});
    let trial = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": job["spec"]});
    s.find("the webhook to be in force", || {
        Ok(api.try_out(&trial).err().filter(|error| format!("{error:#}").contains("not now")))
    })?;

    let metric = json!({"name": "test", "consecutiveErrorLimit": 0, "provider": {"job": job}});
    create(s, "run", json!({"metrics": [metric]}))?;
    let run = ended(s, "run")?;
    assert!(
        run["status"]["phase"] == "Successful" && result(&run, 0)["error"].is_null(),
        "{}",
        run["status"]
    );
    assert!(lock(&codes).is_empty());
    register(s, json!([]))
}

/// Refuses every dry run, and then one Job with each of `codes`, from the last.
fn refuse_jobs(s: &Scene, codes: Arc<Mutex<Vec<u16>>>) -> Result<Task> {
    let (listener, certificate) =
        (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, &s.cluster.plane.certificate);
    listener.set_nonblocking(true)?;
    let url = format!("https://{}/", listener.local_addr()?);
    let server = block_on(async {
        let tls = RustlsConfig::from_pem_file(&certificate.file, &certificate.key_file).await?;
        axum_server::from_tcp_rustls(listener, tls)
    })?;
    let review = async move |Json(review): Json<Value>| {
        let request = &review["request"];
        let code = if request["dryRun"] == true { Some(403) } else { lock(&codes).pop() };
        let status = code.map(|code| json!({"code": code, "message": "not now"}));
        let response = json!({"uid": request["uid"], "allowed": code.is_none(), "status": status});
        Json(json!({"apiVersion": review["apiVersion"], "kind": "AdmissionReview", "response": response}))
    };
    let task = Task::spawn(async {
        if let Err(error) = server.serve(Router::new().route("/", post(review)).into_make_service()).await {
            eprintln!("The webhook stopped: {error}");
        }
    });
    let webhook = json!({
        "name": "jobs.example.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.namespace()}},
        "clientConfig": {"url": url, "caBundle": ByteString(fs::read(&certificate.file)?)},
        "rules": [{"operations": ["CREATE"], "apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}],
    });
    register(s, json!([webhook]))?;
    Ok(task)
}

fn register(s: &Scene, webhooks: Value) -> Result<()> {
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": s.namespace()},
        "webhooks": webhooks,
    });
    s.cluster.plane.api.apply(&configuration).map(drop)
}
