//! The `web` provider.

use reqwest::Method;
use serde_json::Value;
use sluice_protocol::Reading;
use sluice_resources::WebMetric;

use crate::{
    digest,
    http::{self, Http, Reply},
    json_path::JsonPath,
    session::Session,
};

const DEFAULT_SECONDS: u64 = 10;

pub async fn ask(http: &Http, metric: &WebMetric, trace: &str) -> Result<Reading, String> {
    let seconds = u64::try_from(metric.timeout_seconds).ok().filter(|it| *it > 0).unwrap_or(DEFAULT_SECONDS);
    let path = JsonPath::parse(&metric.json_path)?;
    let Reply { status, body } = http::within(seconds, "timeoutSeconds", call(http, metric, trace)).await?;
    if !status.is_success() {
        return Err(format!("received non 2xx response code: {}", status.as_u16()));
    }
    digest::aside(move || read(body.trim_start_matches('\u{feff}'), &path)).await
}

fn read(body: &str, path: &JsonPath) -> Result<Reading, String> {
    match serde_json::from_str(body) {
        Ok(json) => {
            let found = path.first_in(&json)?;
            digest::check_size(values_in(found), "narrow it with jsonPath")?;
            Ok(Reading::Json(found.clone()))
        }
        Err(_) if path.is_whole() => Ok(Reading::Text(body.to_owned())),
        // A sign-in page would pass for any value that is not "down".
        Err(_) => Err("no data: the reply is not JSON, so jsonPath matches nothing".into()),
    }
}

fn values_in(json: &Value) -> usize {
    1 + match json {
        Value::Array(items) => items.iter().map(values_in).sum(),
        Value::Object(fields) => fields.values().map(values_in).sum(),
        _ => 0,
    }
}

async fn call(http: &Http, metric: &WebMetric, trace: &str) -> Result<Reply, String> {
    let url = http::address("url", &metric.url)?;
    let method = match metric.method.to_uppercase().as_str() {
        "" | "GET" => Method::GET,
        "POST" => Method::POST,
        "PUT" => Method::PUT,
        _ => return Err("method is not supported; write GET, POST or PUT".into()),
    };
    let session =
        Session::open(http, metric.insecure, &metric.headers, &metric.authentication, trace).await?;
    let request = match &metric.json_body {
        Some(json) => session.request(method, url, Some("application/json")).body(json.to_string()),
        None if method == Method::GET => session.request(method, url, None),
        None => session.request(method, url, None).body(metric.body.clone()),
    };
    http.send(request).await
}
