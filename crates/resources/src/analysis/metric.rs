//! One metric of a template or a run.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Provider, placeholders};
use crate::{IntOrString, wire::without_nulls};

/// Many placeholders for one long argument could otherwise fill the memory.
const MAX_FILLED_BYTES: usize = 1024 * 1024;

/// A metric exactly as it was written, placeholders and unknown fields included.
///
/// It is kept as JSON text, which takes a fraction of the memory of a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    name: Arc<str>,
    provider: Arc<str>,
    json: Arc<str>,
}

/// A metric's fields. Numbers and durations may still be placeholders.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct MetricSpec {
    pub name: String,
    pub provider: Provider,
    #[serde(default)]
    pub interval: String,
    #[serde(default)]
    pub initial_delay: String,
    #[serde(default)]
    pub success_condition: String,
    #[serde(default)]
    pub failure_condition: String,
    pub count: Option<IntOrString>,
    pub failure_limit: Option<IntOrString>,
    pub inconclusive_limit: Option<IntOrString>,
    pub consecutive_error_limit: Option<IntOrString>,
    pub consecutive_success_limit: Option<IntOrString>,
}

impl Metric {
    pub fn new(json: &Value) -> Self {
        Self {
            name: json["name"].as_str().unwrap_or_default().into(),
            provider: providers(json).next().unwrap_or_default().into(),
            json: json.to_string().into(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The field under `provider`, such as `prometheus` or `datadog`.
    pub fn provider(&self) -> &str {
        &self.provider
    }

    pub(super) fn bytes(&self) -> usize {
        self.json.len()
    }

    pub fn to_json(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// With its placeholders as they are. An error starts with the path of a field below the metric.
    pub fn read(&self) -> Result<MetricSpec, String> {
        read(&self.to_json())
    }

    /// With each `{{args.<name>}}` replaced by what `argument` gives for the name. A mistyped one is an error.
    pub fn fill(&self, mut argument: impl FnMut(&str) -> Option<String>) -> Result<Self, String> {
        let mut bytes = 0;
        let filled = placeholders::fill(&self.to_json(), &mut |name| {
            argument(name).filter(|value| {
                bytes += value.len();
                bytes <= MAX_FILLED_BYTES
            })
        });
        if bytes > MAX_FILLED_BYTES {
            return Err(format!("its arguments come to more than {MAX_FILLED_BYTES} bytes"));
        }
        Ok(Self::new(&filled?))
    }
}

fn providers(metric: &Value) -> impl Iterator<Item = &str> {
    let fields = metric["provider"].as_object().into_iter().flatten();
    fields.filter(|(_, settings)| !settings.is_null()).map(|(name, _)| name.as_str())
}

fn read(json: &Value) -> Result<MetricSpec, String> {
    match providers(json).collect::<Vec<_>>()[..] {
        ["prometheus" | "web" | "job"] => {}
        [] => return Err("provider: no provider specified; add prometheus, web or job".into()),
        [name] => {
            return Err(format!(
                "provider.{name}: Sluice does not support the provider {name}; use prometheus, web or job"
            ));
        }
        _ => return Err("provider: multiple providers specified; give each a metric of its own".into()),
    }
    // A null in a request's body is data.
    const BODY: &str = "/provider/web/jsonBody";
    let mut fields = without_nulls(json);
    if let Some((body, written)) = fields.pointer_mut(BODY).zip(json.pointer(BODY)) {
        body.clone_from(written);
    }
    serde_path_to_error::deserialize(fields).map_err(|error| {
        // Only a missing name is a fault of the metric as a whole.
        let path = error.path().to_string();
        format!("{}: {}; correct it", if path == "." { "name" } else { &path }, error.inner())
    })
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|json| Self::new(&json))
    }
}
