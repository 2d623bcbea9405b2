//! Fields that do not exist, each with the nearest that does.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};
use sluice_resources::{crds, pod_template_fields};

static CRDS: LazyLock<Vec<Value>> = LazyLock::new(crds);

/// The CRD leaves a Rollout's analysis blocks free-form.
static ANALYSIS: LazyLock<Value> = LazyLock::new(|| {
    let having =
        |names: &str| json!({"properties": names.split(' ').map(|it| (it, json!({}))).collect::<Value>()});
    let source = json!({"properties": {"podTemplateHashValue": {}, "fieldRef": having("fieldPath")}});
    json!({"properties": {
        "templates": {"items": having("templateName clusterScope")},
        "args": {"items": {"properties": {"name": {}, "value": {}, "valueFrom": source}}},
        "dryRun": {"items": having("metricName")},
        "measurementRetention": {"items": having("metricName limit")},
        "analysisRunMetadata": having("labels annotations"),
        "startingStep": {},
    }})
});

/// Gives each unknown field the nearest right name, or else removes it, so that the rest can be judged.
///
/// Returns a message for each.
pub fn correct(object: &mut Value) -> Vec<String> {
    let crd = CRDS.iter().find(|crd| crd["spec"]["names"]["kind"] == object["kind"]);
    let mut messages = Vec::new();
    if let Some(crd) = crd {
        walk(
            object,
            &Shape::Schema(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]),
            "",
            &mut messages,
        );
    }
    messages
}

/// The one of `names` that `written` is probably a slip for.
pub fn nearest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let distances = names.into_iter().filter(|name| name.len().abs_diff(written.len()) < 16).map(|name| {
        let lower = name.to_lowercase();
        let is_part = written.len() > 3 && (lower.starts_with(&written) || lower.ends_with(&written));
        let distance = strsim::osa_distance(&written, &lower);
        (distance, is_part || distance <= name.len().div_ceil(3), name)
    });
    distances.filter(|(_, is_near, _)| *is_near).min().map(|(_, _, name)| name)
}

enum Shape {
    Schema(&'static Value),
    /// At this path in a pod template.
    Pod(Vec<String>),
}

impl Shape {
    /// Empty where anything goes.
    fn fields(&self) -> Vec<&'static str> {
        match self {
            Self::Pod(path) => pod_template_fields(&path.iter().map(String::as_str).collect::<Vec<_>>()),
            Self::Schema(schema) if schema["x-kubernetes-preserve-unknown-fields"] == true => Vec::new(),
            Self::Schema(schema) => {
                schema["properties"].as_object().into_iter().flatten().map(|(it, _)| &**it).collect()
            }
        }
    }

    /// `path` is that of the field or item itself.
    fn of(&self, step: &str, path: &str) -> Self {
        match (self, path) {
            (_, "metadata") => Self::Pod(vec![step.to_owned()]),
            (_, "spec.template") => Self::Pod(Vec::new()),
            (_, "status") => Self::Schema(&Value::Null),
            (Self::Pod(parent), _) => Self::Pod(parent.iter().cloned().chain([step.to_owned()]).collect()),
            _ if path.starts_with("spec.strategy")
                && step.to_lowercase().ends_with("analysis")
                && !path.contains("Metadata") =>
            {
                Self::Schema(&ANALYSIS)
            }
            (Self::Schema(schema), _) => {
                let inner = [&schema["items"], &schema["additionalProperties"], &schema["properties"][step]];
                Self::Schema(inner.into_iter().find(|it| it.is_object()).unwrap_or(&Value::Null))
            }
        }
    }
}

fn walk(value: &mut Value, shape: &Shape, path: &str, messages: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let path = format!("{path}[{index}]");
                walk(item, &shape.of(&index.to_string(), &path), &path, messages);
            }
        }
        Value::Object(fields) => {
            let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            for (name, advice) in rename(fields, &shape.fields()) {
                messages.push(format!("{}: unknown field; {advice}", below(&name)));
            }
            for (name, field) in fields {
                let path = below(name);
                walk(field, &shape.of(name, &path), &path, messages);
            }
        }
        _ => {}
    }
}

/// Returns each unknown name, and what to do about it.
fn rename(fields: &mut Map<String, Value>, known: &[&str]) -> Vec<(String, String)> {
    let unknown = fields.keys().filter(|name| !known.is_empty() && !known.contains(&name.as_str()));
    let each = unknown.cloned().collect::<Vec<_>>().into_iter().map(|name| {
        let value = fields.remove(&name).unwrap_or_default();
        let Some(meant) = nearest(&name, known.iter().copied()) else {
            return (name, "check its indentation, or remove it".to_owned());
        };
        fields.entry(meant).or_insert(value);
        (name, format!("did you mean {meant}?"))
    });
    each.collect()
}
