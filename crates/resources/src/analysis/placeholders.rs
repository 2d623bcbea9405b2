//! `{{args.<name>}}` in a metric's text.

use serde_json::Value;

/// Replaces each placeholder in every string and key, in one pass: what an argument brings is not read again.
pub fn fill(json: &Value, argument: &mut dyn FnMut(&str) -> Option<String>) -> Result<Value, String> {
    Ok(match json {
        Value::String(text) => fill_text(text, argument)?.into(),
        Value::Array(items) => items.iter().map(|item| fill(item, argument)).collect::<Result<_, _>>()?,
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| Ok((fill_text(name, argument)?, fill(field, argument)?)))
            .collect::<Result<_, String>>()?,
        scalar => scalar.clone(),
    })
}

fn fill_text(mut rest: &str, argument: &mut dyn FnMut(&str) -> Option<String>) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, after)) = rest.split_once("{{")
        && let Some((tag, after)) = after.split_once("}}")
    {
        let value = tag.trim().strip_prefix("args.").and_then(&mut *argument).ok_or_else(|| {
            let tag: String = tag.chars().take(100).collect();
            format!("failed to resolve {{{{{tag}}}}}")
        })?;
        filled.extend([before, &value]);
        rest = after;
    }
    Ok(filled + rest)
}
