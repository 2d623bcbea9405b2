//! `antiAffinity`: a scheduling rule that keeps a new revision's pods off the nodes that run stable's.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::keys;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const RULES: &str = "/affinity/podAntiAffinity";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct AntiAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<RequiredApart>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<PreferredApart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(expecting = "an object")]
pub struct RequiredApart {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct PreferredApart {
    pub weight: i32,
}

/// The part of a pod spec that holds an injected rule. It is all of `affinity.podAntiAffinity`, because a merge patch
/// replaces whole lists.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Avoidance(Value);

impl Avoidance {
    pub fn new(wanted: AntiAffinity, namespace: &str, stable: &str) -> Self {
        let term = term(namespace, stable);
        let rules = match wanted.preferred {
            Some(PreferredApart { weight }) => {
                json!({PREFERRED: [{"weight": weight, "podAffinityTerm": term}]})
            }
            None => json!({REQUIRED: [term]}),
        };
        Self(json!({"affinity": {"podAntiAffinity": rules}}))
    }

    /// `None` for a pod spec with no injected rule.
    pub(crate) fn found_in(pod_spec: &Value) -> Option<Self> {
        let found = Self(json!({"affinity": {"podAntiAffinity": pod_spec.pointer(RULES)?}}));
        found.avoided().is_some().then_some(found)
    }

    /// The revision that the pods keep away from.
    pub fn avoided(&self) -> Option<&str> {
        self.injected().find_map(|(_, rule)| avoided_by(rule))
    }

    /// Adds our rule to a pod spec, replacing any that `undo` copied there from an old ReplicaSet.
    pub fn add_to(&self, pod_spec: &mut Value) {
        remove_injected(pod_spec);
        for (mode, rule) in self.injected() {
            let path = ["affinity", "podAntiAffinity", mode];
            // A spec of the wrong shape stays as it is, for the API server to refuse.
            let list = path.into_iter().try_fold(&mut *pod_spec, |parent, field| {
                (parent.is_object() || parent.is_null()).then(|| &mut parent[field])
            });
            match list {
                Some(Value::Array(rules)) => rules.push(rule.clone()),
                Some(absent @ Value::Null) => *absent = json!([rule]),
                _ => {}
            }
        }
    }

    /// Replaces the injected rule with that of `other`, and keeps the template's own rules.
    pub fn follow(&mut self, other: &Self) {
        other.add_to(&mut self.0);
    }

    fn injected(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        let rules = &self.0["affinity"]["podAntiAffinity"];
        let of = move |mode| rules[mode].as_array().into_iter().flatten().map(move |rule| (mode, rule));
        [REQUIRED, PREFERRED].into_iter().flat_map(of).filter(|(_, rule)| avoided_by(rule).is_some())
    }
}

/// Also removes a list that held nothing else, as the API server would not store it.
pub fn remove_injected(pod_spec: &mut Value) {
    let Some(lists) = pod_spec.pointer_mut(RULES).and_then(Value::as_object_mut) else { return };
    lists.retain(|_, rules| {
        rules.as_array_mut().is_none_or(|rules| {
            rules.retain(|rule| avoided_by(rule).is_none());
            !rules.is_empty()
        })
    });
}

fn term(namespace: &str, stable: &str) -> Value {
    json!({
        "labelSelector": {"matchExpressions": [{"key": keys::POD_HASH, "operator": "In", "values": [stable]}]},
        "namespaces": [namespace],
        "topologyKey": "kubernetes.io/hostname",
    })
}

/// The revision that an injected rule avoids. Only a rule of exactly our shape counts, because users also write their
/// own rules on the hash label.
fn avoided_by(rule: &Value) -> Option<&str> {
    let found = rule.get("podAffinityTerm").unwrap_or(rule);
    let stable = found.pointer("/labelSelector/matchExpressions/0/values/0")?.as_str()?;
    (*found == term(found["namespaces"][0].as_str()?, stable)).then_some(stable)
}
