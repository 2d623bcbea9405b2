//! Reads a spec strictly, and keeps what it can of one that does not parse.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Problem, not_negative, shortened};
use crate::{RolloutSpec, wire::without_nulls};

/// Routes and ephemeral metadata travel in handoffs, which must fit NATS' default limit of 1 MiB.
const MAX_STRATEGY_BYTES: usize = 256 * 1024;

/// A top-level field that cannot be read is left unset, and so is a negative `replicas`.
pub fn read_spec(json: &Value) -> (RolloutSpec, Option<Problem>) {
    let mut fields = Map::new();
    for (name, value) in json.as_object().into_iter().flatten() {
        if name != "template" && !value.is_null() {
            fields.insert(name.clone(), without_nulls(value));
        }
    }
    let (mut spec, unreadable) = match read_strictly(&fields) {
        Ok(spec) => (spec, None),
        Err(problem) => (read_leniently(fields), Some(problem)),
    };
    let negative = not_negative("spec", &[("replicas", spec.replicas)]).err();
    spec.replicas.take_if(|replicas| *replicas < 0);
    (spec, unreadable.or(negative).or_else(|| oversized(&json["strategy"])))
}

fn read_strictly(fields: &Map<String, Value>) -> Result<RolloutSpec, Problem> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| {
        unknown.get_or_insert_with(|| field_path(&path));
    };
    let spec = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(fields, &mut note))
        .map_err(|error| {
            let fault = shortened(error.inner()).replace("expected i32", "expected a 32-bit whole number");
            Problem::new(format_args!("spec.{}", error.path()), fault, "correct the value")
        })?;
    unknown
        .map_or(Ok(spec), |path| Err(Problem::new(path, "unknown field", "correct its name, or remove it")))
}

fn read_leniently(mut fields: Map<String, Value>) -> RolloutSpec {
    fields.retain(|name, value| {
        RolloutSpec::deserialize(Map::from_iter([(name.clone(), value.clone())])).is_ok()
    });
    RolloutSpec::deserialize(fields).unwrap_or_default()
}

fn oversized(strategy: &Value) -> Option<Problem> {
    let bytes = strategy.to_string().len();
    (bytes > MAX_STRATEGY_BYTES).then(|| {
        let fix = format!("keep it to at most {MAX_STRATEGY_BYTES}");
        Problem::new("spec.strategy", format_args!("Too long: {bytes} bytes of JSON"), fix)
    })
}

fn field_path(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => "spec".into(),
        Path::Seq { parent, index } => format!("{}[{index}]", field_path(parent)),
        Path::Map { parent, key } => format!("{}.{key}", field_path(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => {
            field_path(parent)
        }
    }
}
