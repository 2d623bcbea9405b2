//! The `web` provider.

use reqwest::Method;
use sluice_protocol::Reading;
use sluice_resources::WebMetric;

use crate::{
    http::{self, Http, Reply},
    json_path::JsonPath,
    session::Session,
};

const DEFAULT_SECONDS: u64 = 10;

pub async fn ask(http: &Http, metric: &WebMetric, trace: &str) -> Result<Reading, String> {
    let seconds = u64::try_from(metric.timeout_seconds).ok().filter(|it| *it > 0).unwrap_or(DEFAULT_SECONDS);
    http::within(seconds, "timeoutSeconds", async {
        let path = JsonPath::parse(&metric.json_path)?;
        let Reply { status, body } = call(http, metric, trace).await?;
        if !status.is_success() {
            return Err(format!("received non 2xx response code: {}", status.as_u16()));
        }
        // A search of a large reply must not hold up other runs.
        let reading = tokio::task::spawn_blocking(move || match serde_json::from_str(&body) {
            Ok(json) => path.first_in(&json).map(Reading::Json),
            Err(_) => Ok(Reading::Text(body)),
        });
        reading.await.map_err(|_| "jsonPath cannot be applied to the reply")?
    })
    .await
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
