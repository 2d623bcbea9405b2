//! Passes Secret arguments to a Job by `secretKeyRef`, since whoever may read Jobs or pods can read their specs.
//!
//! An `env` value that is one placeholder becomes a reference. Within a longer `env` value, a `command` or `args`,
//! the placeholder becomes `$(VARIABLE)`, which the kubelet expands, and the container gets that variable.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Argument, Metric, Provider, SecretKeyRef, placeholders};
use crate::SpecError;

/// Encloses the index of a Secret argument. It cannot occur in real input, because no process can be passed a NUL.
const MARK: char = '\0';

impl Metric {
    /// A Job provider with `args` filled in and its Secrets as references, or `None` for another provider.
    /// An argument without a value stays a placeholder. An error's field is relative to the metric.
    pub(crate) fn job_with_references(&self, args: &[Argument]) -> Result<Option<Provider>, SpecError> {
        if self.provider() != "job" {
            return Ok(None);
        }
        let marked = self.fill(|name| {
            Some(match args.iter().enumerate().rfind(|(_, arg)| arg.name == name) {
                Some((index, arg)) if arg.secret().is_some() => format!("{MARK}{index}{MARK}"),
                found => {
                    found.and_then(|(_, arg)| arg.value.clone()).unwrap_or_else(|| placeholders::of(name))
                }
            })
        });
        let mut metric = marked.map_err(|error| error.under("provider.job"))?.to_json();
        for list in ["initContainers", "containers"] {
            let containers = metric.pointer_mut(&format!("/provider/job/spec/template/spec/{list}"));
            for container in containers.and_then(Value::as_array_mut).into_iter().flatten() {
                refer(container, args);
            }
        }
        if let Some(path) = marked_path(&metric["provider"]) {
            return Err(SpecError::new(
                format_args!("provider{path}"),
                "a Secret argument here would be in the Job for anyone to read",
                "use it only in a container's env values, command or args",
            ));
        }
        Ok(Some(Self::new(&metric).read()?.provider))
    }
}

fn refer(container: &mut Value, args: &[Argument]) {
    let Some(container) = container.as_object_mut() else { return };
    let mut variables = BTreeMap::new();
    let mut expand = |value: &mut Value| {
        if let Some(text) = value.as_str().and_then(|text| with_variables(text, args, &mut variables)) {
            *value = text.into();
        }
    };
    for field in ["command", "args"] {
        container.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten().for_each(&mut expand);
    }
    let entries = container.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten();
    for entry in entries.filter_map(Value::as_object_mut) {
        let Some(value) = entry.get_mut("value") else { continue };
        match value.as_str().and_then(|text| secret(text.strip_prefix(MARK)?.strip_suffix(MARK)?, args)) {
            Some(reference) => {
                entry.remove("value");
                entry.insert("valueFrom".to_owned(), json!({"secretKeyRef": reference}));
            }
            None => expand(value),
        }
    }
    if variables.is_empty() {
        return;
    }
    // A value can refer only to the variables before it.
    let added =
        variables.into_iter().map(|(name, it)| json!({"name": name, "valueFrom": {"secretKeyRef": it}}));
    match container.entry("env").or_insert(Value::Null) {
        Value::Array(env) => drop(env.splice(..0, added)),
        env @ Value::Null => *env = added.collect(),
        // Leave a malformed `env` for the API server to reject.
        _ => {}
    }
}

fn secret<'a>(index: &str, args: &'a [Argument]) -> Option<&'a SecretKeyRef> {
    args.get(index.parse::<usize>().ok()?)?.secret()
}

/// The text with `$(VARIABLE)` for each Secret. `variables` gets those that it needs.
fn with_variables<'a>(
    mut rest: &str,
    args: &'a [Argument],
    variables: &mut BTreeMap<String, &'a SecretKeyRef>,
) -> Option<String> {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once(MARK) {
        let (index, after) = after.split_once(MARK)?;
        let name = format!("SLUICE_SECRET_{index}");
        push_before_reference(&mut text, before);
        text.push_str(&format!("$({name})"));
        variables.insert(name, secret(index, args)?);
        rest = after;
    }
    Some(text + rest)
}

/// The kubelet reads `$$` as `$`, and all from `$(` to the next `)` as one name. So a final `$`, or a shell's `$(`
/// that is still open, would swallow the reference that follows. Those are escaped.
fn push_before_reference(text: &mut String, mut rest: &str) {
    let last_close = rest.rfind(')').map(|at| rest.len() - at);
    while let Some((before, after)) = rest.split_once('$') {
        let is_closed = last_close.is_some_and(|from_end| from_end <= after.len());
        let (dollars, taken) = match after.as_bytes().first() {
            Some(b'$') => ("$", 1),
            Some(b'(') if is_closed => ("$", after.find(')').map_or(0, |at| at + 1)),
            Some(b'(') | None => ("$$", 0),
            Some(_) => ("$", 0),
        };
        let (taken, later) = after.split_at(taken);
        text.extend([before, dollars, taken]);
        rest = later;
    }
    text.push_str(rest);
}

/// The path of the first string or key that still holds a Secret.
fn marked_path(json: &Value) -> Option<String> {
    match json {
        Value::String(text) => text.contains(MARK).then(String::new),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("[{index}]{}", marked_path(item)?))),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| {
            if name.contains(MARK) {
                Some(String::new())
            } else {
                Some(format!(".{name}{}", marked_path(field)?))
            }
        }),
        _ => None,
    }
}
