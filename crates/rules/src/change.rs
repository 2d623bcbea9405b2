//! One entry of a history, and its description in a report.

use std::{collections::BTreeSet, fmt, sync::Arc};

use jiff::Timestamp;
use serde_json::{Map, Value};
use sluice_resources::{Key, Kind, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Writer {
    Orchestrator,
    Router,
    Replicas,
    Analysis,
    /// A person, a tool or Kubernetes itself.
    Other,
}

impl Writer {
    pub fn is_ours(self) -> bool {
        self != Self::Other
    }
}

impl fmt::Display for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Orchestrator => "orchestrator",
            Self::Router => "router",
            Self::Replicas => "replicas",
            Self::Analysis => "analysis",
            Self::Other => "other",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub at: Timestamp,
    pub by: Writer,
    pub kind: Kind,
    pub key: Key,
    /// `None` when deleted.
    pub object: Option<Arc<Object>>,
}

impl Change {
    /// One line: the time, the writer, the object and how it differs from its `previous` version.
    pub fn describe(&self, previous: Option<&Object>) -> String {
        let what = match (previous, self.object.as_deref()) {
            (_, None) => "deleted".to_owned(),
            (None, Some(_)) => "created".to_owned(),
            (Some(old), Some(new)) => {
                let found = edits(old, new);
                if found.is_empty() { "no visible change".to_owned() } else { found.join(", ") }
            }
        };
        format!("{} {:12} {} {}: {what}", self.at.strftime("%T%.3f"), self.by, self.kind, self.key)
    }
}

/// How two versions of an object differ, in a few words for each field.
pub fn edits(old: &Object, new: &Object) -> Vec<String> {
    let json = |object| serde_json::to_value(object).unwrap_or_default();
    let mut found = spec_edits(old, new);
    differences("", &json(old), &json(new), &mut found);
    found
}

/// The edits to a Rollout that its serialised form leaves out.
fn spec_edits(old: &Object, new: &Object) -> Vec<String> {
    let (Object::Rollout(old), Object::Rollout(new)) = (old, new) else { return Vec::new() };
    let edits = [
        (old.template != new.template, "new template"),
        (old.step_hash != new.step_hash, "new steps"),
        (old.step_hash == new.step_hash && old.spec.strategy != new.spec.strategy, "strategy edited"),
        (old.spec.paused != new.spec.paused, if new.spec.paused { "paused" } else { "unpaused" }),
    ];
    edits.into_iter().filter(|(made, _)| *made).map(|(_, edit)| edit.to_owned()).collect()
}

const NOISE: [&str; 4] = ["generation", "lastUpdateTime", "lastTransitionTime", "readyReplicas"];
/// Path segments that tell a reader nothing.
const IMPLIED: [&str; 6] = ["metadata", "annotations", "labels", "conditions", "route", "subsets"];

fn differences(path: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys()).map(String::as_str).collect::<BTreeSet<_>>() {
                let [old, new] = [old, new].map(|fields| fields.get(key).unwrap_or(&Value::Null));
                let path = match path {
                    _ if NOISE.contains(&key) => continue,
                    _ if IMPLIED.contains(&key) && !old.is_null() && !new.is_null() => path.to_owned(),
                    "" => key.to_owned(),
                    _ => format!("{path}.{key}"),
                };
                differences(&path, old, new, found);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            let reordered = old.len() == new.len() && old.iter().all(|entry| new.contains(entry));
            if reordered {
                found.push(format!("{path} reordered"));
            } else {
                differences(path, &by_name(old), &by_name(new), found);
            }
        }
        (Value::Null, new) => found.push(format!("+{path} {}", brief(new))),
        (_, Value::Null) => found.push(format!("-{path}")),
        _ => found.push(format!("{path} {} -> {}", brief(old), brief(new))),
    }
}

fn by_name(list: &[Value]) -> Value {
    let mut named = Map::new();
    for (index, entry) in list.iter().enumerate() {
        let name = ["/name", "/type", "/destination/subset", "/destination/host"]
            .into_iter()
            .find_map(|pointer| entry.pointer(pointer)?.as_str())
            .filter(|name| !named.contains_key(*name));
        named.insert(name.map_or_else(|| index.to_string(), str::to_owned), entry.clone());
    }
    Value::Object(named)
}

fn brief(value: &Value) -> String {
    const LONGEST: usize = 120;
    let mut shown = value.clone();
    if let Some(fields) = shown.as_object_mut() {
        fields.retain(|key, _| !NOISE.contains(&key.as_str()));
    }
    let text = shown.to_string();
    let text = if value == "" { text } else { text.replace(['"', '\\'], "") };
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
