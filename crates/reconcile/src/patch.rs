//! JSON merge patches (RFC 7386) from two versions of an object.

use serde_json::{Map, Value, json};
use sluice_controller::Verb;
use sluice_resources::{Object, keys};

pub struct MergePatch {
    before: Value,
    version: u64,
    changes: Value,
}

impl MergePatch {
    /// Changes only what differs. `None` for a verb that is no update.
    pub fn of(verb: &Verb) -> Option<Self> {
        let (Verb::Update { before, after } | Verb::UpdateStatus { before, after }) = verb else {
            return None;
        };
        let (version, before) = (before.meta().resource_version, json!(before));
        let mut changes = difference(&before, &json!(after));
        changes.retain(|name, _| (name == "status") == matches!(verb, Verb::UpdateStatus { .. }));
        Some(Self { before, version, changes: changes.into() })
    }

    /// It applies only if the object is still at the version that the patch was made from.
    pub fn body(&self) -> Value {
        let mut body = self.changes.clone();
        body["metadata"]["resourceVersion"] = self.version.to_string().into();
        body
    }

    /// Whether the server reverted the patch, as a mutating webhook can. That is so if the patch changes something
    /// besides our own annotations, and `answer` shows none of those changes.
    pub fn was_undone(mut self, answer: &Object) -> bool {
        if let Some(annotations) =
            self.changes.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
        {
            annotations.retain(|name, _| !name.starts_with(keys::PREFIX));
        }
        let moved = moved(&self.changes, &self.before, &json!(answer));
        !moved.is_empty() && !moved.contains(&true)
    }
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
    let added = after.as_object().into_iter().flat_map(Map::keys).filter(|name| before.get(name).is_none());
    let names = before.as_object().into_iter().flat_map(Map::keys).chain(added);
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

    fn replica_set(size: u32, stamp: &str) -> Object {
        let annotations = json!({"sluice.dev/stamp": stamp});
        let metadata =
            json!({"namespace": "shop", "name": "web", "resourceVersion": "7", "annotations": annotations});
        let json = json!({"metadata": metadata, "spec": {"replicas": size}, "status": {"replicas": size}});
        Object::decode(Kind::ReplicaSet, &json).unwrap()
    }

    #[test]
    fn a_difference_holds_only_what_changed() {
        let cases = [
            (json!({"a": 1, "b": 2}), json!({"a": 1, "b": 3}), json!({"b": 3})),
            (json!({"a": {"b": 1, "c": 2}}), json!({"a": {"c": 2}}), json!({"a": {"b": null}})),
            (json!({"a": [1, 2]}), json!({"a": [1]}), json!({"a": [1]})),
            (json!({"a": null}), json!({"a": {"b": 1}}), json!({"a": {"b": 1}})),
            (json!({"a": null}), json!({"b": 1}), json!({"b": 1})),
        ];
        for (before, after, want) in cases {
            assert_eq!(Value::from(difference(&before, &after)), want, "{before} to {after}");
        }
    }

    #[test]
    fn a_patch_is_conditional_and_keeps_to_its_part() {
        let (before, after) = (std::sync::Arc::new(replica_set(2, "old")), Box::new(replica_set(0, "new")));
        let metadata = json!({"resourceVersion": "7", "annotations": {"sluice.dev/stamp": "new"}});
        assert_eq!(
            MergePatch::of(&Verb::Update { before: before.clone(), after: after.clone() }).unwrap().body(),
            json!({"metadata": metadata, "spec": {"replicas": 0}})
        );
        assert_eq!(
            MergePatch::of(&Verb::UpdateStatus { before, after }).unwrap().body(),
            json!({"metadata": {"resourceVersion": "7"}, "status": {"replicas": 0}})
        );
    }

    #[test]
    fn a_write_of_which_only_our_stamp_shows_was_undone() {
        let cases = [
            ("undone", 5, 2, true),
            ("taken", 5, 5, false),
            ("altered", 5, 3, false),
            ("only a stamp", 2, 2, false),
        ];
        for (name, asked, answered, want) in cases {
            let verb = Verb::Update {
                before: replica_set(2, "old").into(),
                after: replica_set(asked, "new").into(),
            };
            assert_eq!(
                MergePatch::of(&verb).unwrap().was_undone(&replica_set(answered, "new")),
                want,
                "{name}"
            );
        }
    }
}
