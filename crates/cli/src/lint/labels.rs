//! Labels that the API server would refuse, on the object itself or on the pods and Jobs that are made from it.

use serde_json::Value;

use crate::files::{Finding, Manifest};

const RULE: &str = "at most 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit";

pub fn check(manifest: &Manifest) -> Vec<Finding> {
    let mut errors = Vec::new();
    for field in ["metadata", "spec", "template"] {
        visit(field, &manifest.json[field], &mut errors);
    }
    errors.into_iter().map(|error| manifest.error(error)).collect()
}

fn visit(path: &str, value: &Value, errors: &mut Vec<String>) {
    let holds_labels =
        ["metadata.labels", "Metadata.labels", ".matchLabels"].iter().any(|end| path.ends_with(end));
    match value {
        Value::Object(labels) if holds_labels => {
            errors.extend(labels.iter().filter_map(|(key, value)| {
                // An analysis argument is filled in later.
                let value = value
                    .as_str()
                    .filter(|value| !(path.starts_with("spec.metrics") && value.contains("{{")))?;
                Some(format!("{path}[{key}]: {}", error(key, value)?))
            }));
        }
        // These two hold data for other programs.
        Value::Object(fields) => {
            (fields.iter().filter(|(key, _)| !["jsonBody", "plugin"].contains(&key.as_str())))
                .for_each(|(key, inner)| visit(&format!("{path}.{key}"), inner, errors))
        }
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| visit(&format!("{path}[{index}]"), item, errors));
        }
        _ => {}
    }
}

fn error(key: &str, value: &str) -> Option<String> {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    if !is_name(name) || !prefix.is_none_or(is_domain) {
        Some(format!(
            "it is not a valid label key; after an optional lower-case domain and '/', write {RULE}"
        ))
    } else if !value.is_empty() && !is_name(value) {
        Some(format!("{value:?} is not a valid label value; write {RULE}"))
    } else {
        None
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_domain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-"))
}

fn is_word(text: &str, is_letter: fn(char) -> bool, also_inside: &str) -> bool {
    text.starts_with(is_letter)
        && text.ends_with(is_letter)
        && text.chars().all(|c| is_letter(c) || also_inside.contains(c))
}
