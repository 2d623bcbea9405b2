//! Parses YAML from a ConfigMap or an annotation. Errors quote no value, because any value may be a credential.

use serde::de::DeserializeOwned;

/// Also returns a warning for each field that `T` lacks. `shape` is an example for the error message.
pub fn parse<T: DeserializeOwned + Default>(text: &str, shape: &str) -> Result<(T, Vec<String>), String> {
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Ok((T::default(), Vec::new()));
    }
    let (mut ignored, mut place) = (Vec::new(), String::new());
    let parsed = serde_saphyr::with_deserializer_from_str(text, |yaml| {
        let mut note = |path: serde_ignored::Path| ignored.push(unknown_field(&path));
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(yaml, &mut note)).map_err(|error| {
            place = error.path().to_string();
            error.into_inner()
        })
    });
    parsed.map(|value| (value, ignored)).map_err(|error| {
        let line = error.location().map(|at| format!(" near line {}", at.line())).unwrap_or_default();
        let field = if is_path(&place) { format!(" at {place}") } else { String::new() };
        format!(
            "cannot be read{line}{field}; write YAML such as `{shape}`, \
             indent with spaces, and put a value in quotes if it starts with `:`, `#` or `@`"
        )
    })
}

fn unknown_field(path: &serde_ignored::Path) -> String {
    match path {
        serde_ignored::Path::Map { key, .. } if is_path(key) => {
            format!("has the field `{key}`, which Sluice ignores; correct or remove it")
        }
        _ => "has a field that Sluice ignores; check for a missing space after a colon".to_owned(),
    }
}

/// Whether `text` is safe to quote as a field path. A missing space, as in `{token:abc}`, makes a credential part of
/// the field's name.
fn is_path(text: &str) -> bool {
    text.len() <= 60
        && text.contains(char::is_alphanumeric)
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.[]".contains(c))
}
