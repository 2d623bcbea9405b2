//! Parses each object of a list or a watch on its own, so that one that cannot be parsed spoils no other.

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::{Value, json, value::RawValue};

#[derive(Clone)]
pub struct Item {
    /// With a `fault`, only the name, the namespace and the `resourceVersion`.
    pub json: Value,
    /// Such as nesting beyond serde_json's 128 levels, which the API server allows.
    pub fault: Option<String>,
}

/// serde skips all other fields, however deep they go.
#[derive(Deserialize, Serialize)]
struct Head {
    metadata: Identity,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    name: String,
    namespace: String,
    resource_version: String,
}

impl Item {
    pub fn parse(text: &RawValue) -> serde_json::Result<Self> {
        match serde_json::from_str(text.get()) {
            Ok(json) => Ok(Self { json, fault: None }),
            Err(fault) => {
                let head: Head = serde_json::from_str(text.get())?;
                Ok(Self { json: json!(head), fault: Some(format!("its JSON cannot be parsed: {fault}")) })
            }
        }
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&Box::<RawValue>::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use kube::api::WatchEvent;

    use super::*;

    #[test]
    fn an_object_that_is_nested_too_deep_keeps_its_identity_and_spoils_no_other() {
        let nest = "[".repeat(5000) + &"]".repeat(5000);
        let identity = r#""name":"deep","namespace":"shop","resourceVersion":"7""#;
        let deep = format!(r#"{{"metadata":{{"managedFields":{nest},{identity}}},"spec":{nest}}}"#);

        let items: Vec<Item> = serde_json::from_str(&format!(r#"[{deep},{{"spec":1}}]"#)).unwrap();
        assert_eq!((&items[1].json, &items[1].fault), (&json!({"spec": 1}), &None));
        let event = serde_json::from_str(&format!(r#"{{"type":"ADDED","object":{deep}}}"#)).unwrap();
        let WatchEvent::<Item>::Added(watched) = event else { panic!("it is another type of event") };
        for item in [&items[0], &watched] {
            assert_eq!(
                item.json,
                json!({"metadata": {"name": "deep", "namespace": "shop", "resourceVersion": "7"}})
            );
            assert!(item.fault.as_ref().unwrap().contains("recursion limit"));
        }
    }
}
