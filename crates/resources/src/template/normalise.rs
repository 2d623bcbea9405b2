//! Normalises pod templates, so that those that the API server would store alike compare equal.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{
    quantity::Quantity,
    schema::{self, Shape},
};
use crate::{affinity, keys};

pub fn normalise(metadata: &Value, spec: &Value) -> Value {
    let mut labels = metadata["labels"].clone();
    if let Some(labels) = labels.as_object_mut() {
        labels.remove(keys::POD_HASH);
    }
    // The rest of a template's metadata never reaches a pod.
    let metadata = json!({"labels": labels, "annotations": metadata["annotations"]});
    let mut spec = Cow::Borrowed(spec);
    if spec.get("affinity").is_some() {
        affinity::remove_injected(spec.to_mut());
    }
    let spec = normal_struct(&spec, "PodSpec");
    Value::Array(vec![normal_struct(&metadata, "ObjectMeta"), spec])
}

fn normal(value: &Value, shape: &Shape) -> Value {
    match (shape, value) {
        (Shape::Struct(name), Value::Object(_) | Value::Null) => normal_struct(value, name),
        (Shape::List(shape), Value::Array(items)) => items.iter().map(|item| normal(item, shape)).collect(),
        (Shape::Map(shape), Value::Object(entries)) => {
            entries.iter().map(|(key, entry)| (key.clone(), normal(entry, shape))).collect()
        }
        (Shape::Quantity, _) => {
            Quantity::read(value).map_or_else(|| value.clone(), |read| read.thousandths().into())
        }
        (Shape::String, Value::Null) => "".into(),
        (Shape::Int, Value::Null) => 0.into(),
        _ => value.clone(),
    }
}

fn normal_struct(value: &Value, name: &str) -> Value {
    let mut fields = Map::new();
    for (key, written) in value.as_object().into_iter().flatten().filter(|(_, written)| !written.is_null()) {
        let Some(field) = schema::field(name, key) else {
            // A newer Kubernetes may know the field, so a change to it must count.
            fields.insert(key.clone(), written.clone());
            continue;
        };
        let normal = normal(written, &field.shape);
        let says_nothing = match field.shape {
            // An empty selector matches everything, and an absent one nothing.
            Shape::Struct("LabelSelector") => false,
            Shape::Struct(_) => normal.as_object().is_some_and(Map::is_empty),
            Shape::Quantity => normal == "0",
            _ => field.is_unset(&normal),
        };
        if !says_nothing {
            fields.insert(key.clone(), normal);
        }
    }
    for field in schema::fields(name) {
        if let Some(default) = &field.default {
            fields.entry(field.name).or_insert_with(|| default.clone());
        }
    }
    fill_derived_defaults(&mut fields, name);
    Value::Object(fields)
}

/// Fills in the defaults that depend on another field. A volume without a source needs no default, because it already
/// normalises like `emptyDir: {}`.
fn fill_derived_defaults(fields: &mut Map<String, Value>, struct_name: &str) {
    let pull_policy_of =
        |key| default_pull_policy(fields.get(key).and_then(Value::as_str).unwrap_or_default());
    let (key, default) = match struct_name {
        "Container" | "EphemeralContainer" => ("imagePullPolicy", Some(pull_policy_of("image").into())),
        "ImageVolumeSource" => ("pullPolicy", Some(pull_policy_of("reference").into())),
        "PodSpec" => ("serviceAccountName", fields.remove("serviceAccount")),
        _ => return,
    };
    if let Some(default) = default {
        fields.entry(key).or_insert(default);
    }
}

/// `Always` for a well-formed reference that means the tag `latest`.
fn default_pull_policy(image: &str) -> &'static str {
    let (named, digest) = image.split_once('@').unwrap_or((image, ""));
    let last_part = named.rsplit('/').next().unwrap_or(named);
    let (name, tag) = last_part.split_once(':').unwrap_or((last_part, ""));
    let is_alphanumeric = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_well_formed =
        name.starts_with(is_alphanumeric) && name.chars().all(|c| is_alphanumeric(c) || "._-".contains(c));
    let is_latest = tag == "latest" || (tag.is_empty() && digest.is_empty());
    if is_well_formed && is_latest { "Always" } else { "IfNotPresent" }
}
