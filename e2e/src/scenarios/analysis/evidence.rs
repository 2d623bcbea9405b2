//! Answers that look like success and are none.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use axum::{
    Json, Router,
    response::{Html, Redirect},
    routing::any,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{
    app::App,
    measurements,
    prometheus::Prometheus,
    runs::{create, ended},
    text,
};
use crate::{
    background::{Task, block_on},
    cluster::{Service, SluiceOptions},
    scene::{Scene, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![Scenario::new(answers_that_are_no_evidence_pass_no_run), Scenario::new(metrics_go_through_the_proxy)]
}

fn serve(routes: Router) -> Result<(SocketAddr, Task)> {
    let listener = block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let address = listener.local_addr()?;
    let server = Task::spawn(async {
        if let Err(error) = axum::serve(listener, routes).await {
            eprintln!("The endpoint stopped: {error}");
        }
    });
    Ok((address, server))
}

fn measure(s: &Scene, name: &str, condition: &str, provider: &Value) -> Result<()> {
    let mut metric = yaml(&format!("{{name: m, consecutiveErrorLimit: 0, {condition}}}"));
    metric["provider"] = provider.clone();
    create(s, name, json!({"metrics": [metric]}))
}

fn answers_that_are_no_evidence_pass_no_run(s: &Scene) -> Result<()> {
    let answer = |field: &str, value: Value| {
        let data = json!({"resultType": "vector", "result": [{"metric": {}, "value": [1, "0.001"]}]});
        any(Json(json!({"status": "success", "data": data, field: value})))
    };
    let checks = json!([{"rate": 0.001}, {"rate": 0.9, "state": "down"}]);
    let (address, _server) = serve(
        Router::new()
            .route("/thanos/api/v1/query", answer("warnings", json!(["No StoreAPIs matched for this query"])))
            .route("/victoria/api/v1/query", answer("isPartial", json!(true)))
            .route(
                "/advice/api/v1/query",
                answer("warnings", json!(["PromQL info: it might not be a counter"])),
            )
            .route("/locked", any(Redirect::to("/login")))
            .route("/login", any(Html("<html><form>Sign in</form></html>")))
            .route("/checks", any(Json(checks))),
    )?;
    let app = App::start(s, 0)?;
    let prometheus = Prometheus::start(s, &app)?;

    let other =
        |name: &str| json!({"prometheus": {"address": format!("http://{address}/{name}"), "query": "up"}});
    let query = |query: &str| json!({"prometheus": {"address": prometheus.url, "query": query}});
    let web = |name: &str, path: &str| json!({"web": {"url": format!("http://{address}/{name}"), "jsonPath": path}});
    let two_pods = r#"sort(label_replace(vector(0.001), "pod", "a", "", "") or label_replace(vector(0.9), "pod", "b", "", ""))"#;
    let (low, first_is_low) = ("successCondition: result < 0.05", "successCondition: 'result[0] < 0.05'");
    let cases = [
        (first_is_low, other("thanos"), "Error", "No StoreAPIs matched"),
        (first_is_low, other("victoria"), "Error", "partial"),
        (first_is_low, other("advice"), "Successful", ""),
        (first_is_low, query(two_pods), "Inconclusive", r#"{pod="b"}"#),
        ("successCondition: 'result[0] >= 0.95'", query("vector(1) / 0"), "Error", "no data"),
        ("failureCondition: result == 'down'", web("login", ""), "Error", "sign-in page"),
        ("", web("locked", ""), "Error", "sign-in page"),
        (low, web("checks", "{[*].rate}"), "Inconclusive", "match 2"),
        (low, web("checks", "{[?(@.state != 'up')].rate}"), "Failed", ""),
    ];
    for (index, (condition, provider, ..)) in cases.iter().enumerate() {
        measure(s, &format!("run-{index}"), condition, provider)?;
    }
    let mut wrong = Vec::new();
    for (index, (_, provider, phase, words)) in cases.iter().enumerate() {
        let run = ended(s, &format!("run-{index}"))?;
        let measurement = &measurements(&run, 0)[0];
        if run["status"]["phase"] != *phase || !text(&measurement["message"]).contains(words) {
            wrong.push(format!("{provider}: {measurement}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

fn metrics_go_through_the_proxy(s: &Scene) -> Result<()> {
    let (proxy, _proxy) = serve(Router::new().fallback("proxy"))?;
    let (endpoint, _endpoint) = serve(Router::new().fallback("direct"))?;
    let environment = vec![
        ("HTTP_PROXY", format!("http://{proxy}")),
        ("HTTPS_PROXY", format!("http://{proxy}")),
        ("no_proxy", "localhost".to_owned()),
    ];
    s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?
        .process(Service::Analysis)?
        .start()?;
    for (host, way) in [("127.0.0.1", "proxy"), ("localhost", "direct")] {
        measure(s, way, "", &json!({"web": {"url": format!("http://{host}:{}", endpoint.port())}}))?;
        assert_eq!(measurements(&ended(s, way)?, 0)[0]["value"], way);
    }
    Ok(())
}
