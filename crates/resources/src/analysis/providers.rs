//! Where a metric's measurements come from.

use serde::Deserialize;
use serde_json::Value;

use super::placeholders;
use crate::{PodMetadata, Unsupported, wire::is_hollow};

const MAX_TIMEOUT_SECONDS: i64 = 3600;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Provider {
    Prometheus(PrometheusMetric),
    Web(WebMetric),
    Job(JobMetric),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct PrometheusMetric {
    pub address: String,
    pub query: String,
    /// In seconds.
    pub timeout: Option<i64>,
    pub insecure: bool,
    pub headers: Vec<HttpHeader>,
    pub range_query: Option<RangeQuery>,
    pub authentication: Authentication,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct RangeQuery {
    /// This and `end` are expressions that give a time.
    pub start: String,
    pub end: String,
    pub step: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct WebMetric {
    pub url: String,
    pub method: String,
    pub headers: Vec<HttpHeader>,
    pub body: String,
    pub json_body: Option<Value>,
    pub timeout_seconds: i64,
    pub json_path: String,
    pub insecure: bool,
    pub authentication: Authentication,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct JobMetric {
    pub metadata: PodMetadata,
    pub spec: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct HttpHeader {
    pub key: String,
    pub value: String,
}

/// Go clients write each kind as an empty object, which is the same as none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct Authentication {
    pub basic_auth: BasicAuth,
    pub oauth2: OAuth2,
    pub sigv4: Unsupported,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct BasicAuth {
    pub username: String,
    pub password: String,
}

/// The client-credentials grant.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct OAuth2 {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: String,
    pub scopes: Vec<String>,
}

impl Authentication {
    pub fn basic_auth(&self) -> Option<&BasicAuth> {
        Some(&self.basic_auth).filter(|it| **it != BasicAuth::default())
    }

    pub fn oauth2(&self) -> Option<&OAuth2> {
        Some(&self.oauth2).filter(|it| **it != OAuth2::default())
    }

    fn fault(&self) -> Option<&'static str> {
        let lacks = |fields: &[&String]| fields.iter().any(|field| field.is_empty());
        Some(match (self.basic_auth(), self.oauth2()) {
            _ if self.sigv4.as_deref().is_some_and(|it| !is_hollow(it)) => {
                "authentication.sigv4: Sluice does not support sigv4; send the query through a signing proxy"
            }
            (Some(_), Some(_)) => "authentication: has both basicAuth and oauth2; keep one",
            (Some(it), _) if lacks(&[&it.username, &it.password]) => {
                "authentication.basicAuth: Required value; give both username and password"
            }
            (_, Some(it)) if lacks(&[&it.token_url, &it.client_id, &it.client_secret]) => {
                "authentication.oauth2: Required value; give tokenUrl, clientId and clientSecret"
            }
            _ => return None,
        })
    }
}

impl Provider {
    /// The first fault, starting with the path of a field below the provider.
    pub(super) fn fault(&self) -> Option<&'static str> {
        match self {
            Self::Prometheus(it) => it.fault().or_else(|| it.authentication.fault()),
            Self::Web(it) => it.fault().or_else(|| it.authentication.fault()),
            Self::Job(it) => is_hollow(&it.spec).then_some("spec: Required value; give the Job's spec"),
        }
    }
}

impl PrometheusMetric {
    fn fault(&self) -> Option<&'static str> {
        let range = self.range_query.as_ref();
        Some(if self.query.trim().is_empty() {
            "query: Required value; give a PromQL query"
        } else if self.timeout.is_some_and(|seconds| seconds < 0) {
            "timeout: prometheus timeout should not be negative; give a number of seconds"
        } else if self.timeout > Some(MAX_TIMEOUT_SECONDS) {
            "timeout: Too long; give at most 3600 seconds"
        } else if range.is_some_and(|it| [&it.start, &it.end, &it.step].iter().any(|it| it.is_empty())) {
            "rangeQuery: Required value; give start, end and step"
        } else {
            return None;
        })
    }
}

impl WebMetric {
    fn fault(&self) -> Option<&'static str> {
        let bodies = usize::from(!self.body.is_empty()) + usize::from(self.json_body.is_some());
        Some(match self.method.to_uppercase().as_str() {
            _ if self.url.trim().is_empty() => "url: Required value; give the address to ask",
            _ if self.timeout_seconds > MAX_TIMEOUT_SECONDS => "timeoutSeconds: Too long; give at most 3600",
            _ if bodies > 1 => "jsonBody: body is set too; keep one",
            "" | "GET" if bodies > 0 => "method: a GET has no body; write POST or PUT",
            "" | "GET" | "POST" | "PUT" => return None,
            _ if placeholders::are_in(&self.method) => return None,
            _ => "method: Unsupported value; write GET, POST or PUT",
        })
    }
}
