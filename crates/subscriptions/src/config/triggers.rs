//! Detects custom triggers and templates, which get a warning. Argo's stock ones are silently replaced by the built-in
//! messages.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use sluice_resources::Pairs;

use super::Entry;
use crate::yaml;

const STOCK_TEMPLATES: [&str; 9] = [
    "rollout-updated",
    "rollout-step-completed",
    "rollout-paused",
    "rollout-completed",
    "rollout-aborted",
    "scaling-replicaset",
    "analysis-run-running",
    "analysis-run-failed",
    "analysis-run-error",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    send: Vec<String>,
    when: Option<String>,
    once_per: Option<String>,
}

/// Warnings about the parts of a `trigger.<name>` entry that Sluice ignores.
pub(super) fn customisations(entry: &Entry, config_map: &Pairs) -> Vec<String> {
    let rules: Vec<Rule> = match yaml::parse(entry.text, "[{send: [rollout-aborted]}]") {
        Ok((rules, _)) => rules,
        Err(error) => return vec![entry.fault(error)],
    };
    let mut faults = Vec::new();
    if rules.iter().any(|rule| rule.when.is_some() || rule.once_per.is_some()) {
        faults.push(entry.fault(
            "has `when` or `oncePer`, which Sluice does not evaluate, so every such event is sent; \
             remove them, and filter in a subscriber of the NATS events if need be",
        ));
    }
    let templates = rules.iter().flat_map(|rule| &rule.send);
    faults.extend(templates.filter(|name| !is_stock(name, config_map)).map(|name| {
        entry.fault(format!(
            "sends the custom template {name}, and Sluice sends its built-in message instead; \
             remove the trigger's entry to accept that"
        ))
    }));
    faults
}

/// The stock texts differ between Argo's releases, so this checks only what they have in common.
fn is_stock(name: &str, config_map: &Pairs) -> bool {
    let has_stock_form = |text: &String| {
        yaml::parse::<BTreeMap<String, Value>>(text, "").is_ok_and(|(template, _)| {
            let message = template.get("message").and_then(Value::as_str).unwrap_or_default();
            let slack = template.get("slack").and_then(Value::as_object);
            message.contains("Rollout {{.rollout.metadata.name}}")
                && template.keys().eq(["email", "message", "slack"])
                && slack.is_some_and(|slack| slack.keys().eq(["attachments"]))
        })
    };
    STOCK_TEMPLATES.contains(&name) && config_map.get(&format!("template.{name}")).is_none_or(has_stock_form)
}
