//! The `fieldPath` of an analysis argument.

use serde_json::Value;

/// A place in a Rollout's JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldPath<'a> {
    /// `labels` or `annotations`, and one key. Without a key it means all of them, one per line.
    Pairs(&'a str, Option<&'a str>),
    Walk(Vec<&'a str>),
}

impl<'a> FieldPath<'a> {
    /// `None` for metadata that the downward API lacks.
    pub fn parse(path: &'a str) -> Option<Self> {
        let walk = || Self::Walk(path.split(['.', '[', ']']).filter(|part| !part.is_empty()).collect());
        let Some(field) = path.strip_prefix("metadata") else { return Some(walk()) };
        let field = field.strip_prefix('.')?;
        let keyed = field.strip_suffix("']").and_then(|field| field.split_once("['"));
        match keyed.map_or((field, None), |(field, key)| (field, Some(key))) {
            ("name" | "namespace" | "uid", None) => Some(walk()),
            (pairs @ ("labels" | "annotations"), key) if key != Some("") => Some(Self::Pairs(pairs, key)),
            _ => None,
        }
    }

    /// `None` unless the path ends on a scalar. As in the downward API, an absent label or annotation is empty.
    pub fn read(&self, rollout: &Value) -> Option<String> {
        match self {
            Self::Pairs(pairs, Some(key)) => {
                Some(rollout["metadata"][pairs][key].as_str().unwrap_or("").into())
            }
            Self::Pairs(pairs, None) => {
                let pairs = rollout["metadata"][pairs].as_object().into_iter().flatten();
                let mut lines: Vec<_> = pairs.map(|(key, value)| format!("{key}={value}")).collect();
                lines.sort();
                Some(lines.join("\n"))
            }
            Self::Walk(parts) => {
                let found = parts.iter().try_fold(rollout, |value, part| match value {
                    Value::Array(items) => items.get(part.parse::<usize>().ok()?),
                    other => other.get(part),
                });
                match found? {
                    Value::String(text) => Some(text.clone()),
                    scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
                    _ => None,
                }
            }
        }
    }
}
