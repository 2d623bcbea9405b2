//! JSON merge patches (RFC 7386) from two versions of an object.

use serde_json::{Map, Value, json};
use sluice_resources::Object;

const OUR_ANNOTATIONS: &str = "sluice.dev/";

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Status,
    AllButStatus,
}

/// Changes only what differs, and only if the object is still at `before`'s version.
pub fn between(before: &Object, after: &Object, part: Part) -> Value {
    let mut fields = difference(&json!(before), &json!(after));
    fields.retain(|name, _| (name == "status") == (part == Part::Status));
    let mut patch = Value::Object(fields);
    patch["metadata"]["resourceVersion"] = before.meta().resource_version.to_string().into();
    patch
}

/// Whether the patch changes more than our own annotations, and `answer` still has all of that as `before` did.
pub fn was_undone(before: &Object, after: &Object, part: Part, answer: &Object) -> bool {
    let mut patch = between(before, after, part);
    if let Some(annotations) = patch.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.retain(|name, _| !name.starts_with(OUR_ANNOTATIONS));
    }
    if let Some(metadata) = patch["metadata"].as_object_mut() {
        metadata.remove("resourceVersion");
    }
    let moved = moved(&patch, &json!(before), &json!(answer));
    !moved.is_empty() && !moved.contains(&true)
}

/// For each value that `patch` sets, whether the two versions differ in it.
fn moved(patch: &Value, before: &Value, answer: &Value) -> Vec<bool> {
    match patch.as_object() {
        Some(fields) => {
            fields.iter().flat_map(|(name, it)| moved(it, &before[name], &answer[name])).collect()
        }
        None => vec![before != answer],
    }
}

fn difference(before: &Value, after: &Value) -> Map<String, Value> {
    let names = [before, after].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    let changes = names.filter(|name| before[name] != after[name]).map(|name| {
        let (old, new) = (&before[name], &after[name]);
        (
            name.clone(),
            if old.is_object() && new.is_object() { difference(old, new).into() } else { new.clone() },
        )
    });
    changes.collect()
}

#[cfg(test)]
mod tests {
    use sluice_resources::Kind;

    use super::*;

    #[test]
    fn a_difference_holds_only_what_changed() {
        let cases = [
            (json!({"a": 1, "b": 2}), json!({"a": 1, "b": 3}), json!({"b": 3})),
            (json!({"a": {"b": 1, "c": 2}}), json!({"a": {"c": 2}}), json!({"a": {"b": null}})),
            (json!({"a": [1, 2]}), json!({"a": [1]}), json!({"a": [1]})),
            (json!({"a": null}), json!({"a": {"b": 1}}), json!({"a": {"b": 1}})),
            (json!({"a": null}), json!({}), json!({})),
        ];
        for (before, after, want) in cases {
            assert_eq!(Value::from(difference(&before, &after)), want, "{before} to {after}");
        }
    }

    #[test]
    fn a_patch_is_conditional_and_keeps_to_its_part() {
        let set = |size: u32| {
            let metadata = json!({"namespace": "shop", "name": "web", "resourceVersion": "7", "labels": {"size": size.to_string()}});
            let json =
                json!({"metadata": metadata, "spec": {"replicas": size}, "status": {"replicas": size}});
            Object::decode(Kind::ReplicaSet, &json).unwrap()
        };
        assert_eq!(
            between(&set(2), &set(0), Part::AllButStatus),
            json!({"metadata": {"resourceVersion": "7", "labels": {"size": "0"}}, "spec": {"replicas": 0}})
        );
        assert_eq!(
            between(&set(2), &set(0), Part::Status),
            json!({"metadata": {"resourceVersion": "7"}, "status": {"replicas": 0}})
        );
    }
}
