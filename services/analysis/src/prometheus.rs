//! The `prometheus` provider.

use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use sluice_protocol::{Answer, Reading, TimeRange};
use sluice_resources::PrometheusMetric;

use crate::{
    digest,
    http::{self, Http, Reply},
    session::{FORM, Session, form},
};

const DEFAULT_SECONDS: u64 = 30;

#[derive(Deserialize)]
struct Envelope<'a> {
    status: String,
    #[serde(borrow)]
    data: Option<Data<'a>>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    result_type: String,
    #[serde(borrow)]
    result: &'a RawValue,
}

/// Of a vector or a matrix.
#[derive(Deserialize)]
struct Series {
    value: Option<Point>,
    #[serde(default)]
    values: Vec<Point>,
    #[serde(alias = "histograms")]
    histogram: Option<IgnoredAny>,
}

/// A time, and a number as text.
#[derive(Deserialize)]
struct Point(IgnoredAny, String);

pub async fn ask(
    http: &Http,
    metric: &PrometheusMetric,
    range: Option<TimeRange>,
    trace: &str,
) -> Result<Answer, String> {
    let seconds = metric.timeout.filter(|seconds| *seconds > 0).map_or(DEFAULT_SECONDS, i64::unsigned_abs);
    let reply = http::within(seconds, "timeout", query(http, metric, range, trace)).await?;
    digest::aside(move || read(&reply)).await
}

async fn query(
    http: &Http,
    metric: &PrometheusMetric,
    range: Option<TimeRange>,
    trace: &str,
) -> Result<Reply, String> {
    if metric.address.is_empty() {
        return Err(
            "prometheus address is not configured; set address, or sluice-analysis --prometheus-address"
                .into(),
        );
    }
    let mut url = http::address("address", &metric.address)?;
    let endpoint = if range.is_some() { "query_range" } else { "query" };
    url.set_path(&format!("{}/api/v1/{endpoint}", url.path().trim_end_matches('/')));

    let unix = |time: Timestamp| format!("{:.3}", time.as_duration().as_secs_f64());
    // An instant query names no time, so a clock of ours that is off cannot miss the data.
    let mut fields = vec![("query", metric.query.clone())];
    if let Some(TimeRange { start, end, step }) = range {
        fields.extend([("start", unix(start)), ("end", unix(end)), ("step", step.as_secs_f64().to_string())]);
    }

    let session =
        Session::open(http, metric.insecure, &metric.headers, &metric.authentication, trace).await?;
    let post = session.request(Method::POST, url.clone(), Some(FORM)).body(form(fields.clone()));
    let reply = http.send(post).await?;
    if !matches!(reply.status, StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED) {
        return Ok(reply);
    }
    url.query_pairs_mut().extend_pairs(fields);
    http.send(session.request(Method::GET, url, None)).await
}

fn read(Reply { status, body }: &Reply) -> Result<Answer, String> {
    let (data, warnings) = match serde_json::from_str::<Envelope>(body) {
        Ok(Envelope { error: Some(error), .. }) if !error.is_empty() => {
            return Ok(Answer::Objection { summary: format!("Prometheus answered {status}"), words: error });
        }
        _ if !status.is_success() => return Err(format!("Prometheus answered {status}")),
        Ok(Envelope { status, data: Some(data), warnings, .. }) if status == "success" => (data, warnings),
        _ => return Err(malformed(())),
    };
    let reading = match data.result_type.as_str() {
        "scalar" => Reading::Scalar(number(serde_json::from_str(data.result.get()).map_err(malformed)?)?),
        "vector" | "matrix" => {
            let series: Option<Vec<Series>> = serde_json::from_str(data.result.get()).map_err(malformed)?;
            let series = series.unwrap_or_default();
            if series.iter().any(|it| it.histogram.is_some()) {
                return Err(
                    "the query gives a native histogram; make it a number, as histogram_quantile does".into(),
                );
            }
            let points = series.into_iter().flat_map(|it| it.value.into_iter().chain(it.values));
            let numbers: Vec<_> = points.map(number).collect::<Result<_, _>>()?;
            digest::check_size(numbers.len(), "aggregate in the query, or lengthen its step")?;
            Reading::Series(numbers)
        }
        _ => return Err("Prometheus metric type not supported; make the query give numbers".into()),
    };
    Ok(Answer::Reading(reading, warnings.unwrap_or_default()))
}

fn number(Point(_, text): Point) -> Result<f64, String> {
    text.parse().map_err(malformed)
}

fn malformed<T>(_: T) -> String {
    "the reply is not that of Prometheus' query API; check address, which leaves out /api/v1".into()
}
