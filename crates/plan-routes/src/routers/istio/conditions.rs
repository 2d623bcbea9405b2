//! Istio's match entries as sets of requests: what two have in common, and whether one holds another.

use regex::Regex;
use regex_syntax::hir::literal::Extractor;
use serde_json::Value;
use sluice_resources::Rest;

const IGNORE_CASE: &str = "ignoreUriCase";

/// Two conditions on this field would be needed, but Istio allows only one, and neither is known to imply the other.
pub struct Inexpressible(pub String);

/// One entry for the requests that match both a route's entry and a step's. `None` if there are none.
pub fn intersect(base: &Rest, step: &Rest) -> Result<Option<Rest>, Inexpressible> {
    let mut entry = base.clone();
    let mut inexpressible = None;
    let headers = step.get("headers").and_then(Value::as_object).into_iter().flatten();
    let conditions =
        step.iter().filter(|(field, _)| *field != "headers").map(|(field, it)| (false, field, it));
    for (is_header, name, condition) in conditions.chain(headers.map(|(name, it)| (true, name, it))) {
        let ruled_out = header(base, "withoutHeaders", name).filter(|_| is_header);
        if ruled_out.is_some_and(|(_, without)| implies(condition, without)) {
            return Ok(None);
        }
        let existing = if is_header { header(base, "headers", name) } else { base.get_key_value(name) };
        let implies = if !is_header && name == "uri" { path_implies } else { implies };
        match existing {
            Some((_, existing)) if implies(existing, condition) => continue,
            Some((_, existing)) if implies(condition, existing) => {}
            Some((_, existing)) if excludes(existing, condition) => return Ok(None),
            Some(_) => inexpressible = Some(Inexpressible(name.clone())),
            None => {}
        }
        let name = existing.map_or(name, |(spelling, _)| spelling).clone();
        if is_header {
            let mut headers = entry.get("headers").and_then(Value::as_object).cloned().unwrap_or_default();
            headers.insert(name, condition.clone());
            entry.insert("headers".to_owned(), headers.into());
        } else {
            // The flag belongs to the path that is being replaced, and would widen the step's.
            entry.retain(|field, _| name != "uri" || field != IGNORE_CASE);
            entry.insert(name, condition.clone());
        }
    }
    inexpressible.map_or(Ok(Some(entry)), Err)
}

/// Whether every request that matches `narrow` is known to match `wide`.
pub fn covers(wide: &Rest, narrow: &Rest) -> bool {
    let ignores_case = |entry: &Rest| entry.get(IGNORE_CASE).is_some_and(|flag| *flag == true);
    wide.iter().all(|(field, condition)| {
        let own = narrow.get(field).unwrap_or(&Value::Null);
        match field.as_str() {
            "name" | "statPrefix" | IGNORE_CASE => true,
            "uri" if is_any_path(condition) => true,
            "uri" => implies(own, condition) && (ignores_case(wide) || !ignores_case(narrow)),
            "method" | "scheme" | "authority" => implies(own, condition),
            "headers" => condition.as_object().into_iter().flatten().all(|(name, condition)| {
                header(narrow, "headers", name).is_some_and(|(_, own)| implies(own, condition))
            }),
            _ => own == condition,
        }
    })
}

fn header<'a>(entry: &'a Rest, list: &str, name: &str) -> Option<(&'a String, &'a Value)> {
    entry.get(list)?.as_object()?.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
}

fn is_any_path(condition: &Value) -> bool {
    matches!(condition["prefix"].as_str(), Some("" | "/"))
        || matches!(condition["regex"].as_str(), Some(".*" | "/.*"))
}

fn path_implies(narrow: &Value, wide: &Value) -> bool {
    is_any_path(wide) || implies(narrow, wide)
}

/// Whether every text that meets one condition is known to meet the other.
fn implies(narrow: &Value, wide: &Value) -> bool {
    let takes_any = wide.as_object().is_some_and(Rest::is_empty) || wide["regex"] == ".*";
    let has_prefix = |prefix: &str| {
        beginnings(narrow).is_some_and(|all| all.iter().all(|it| it.starts_with(prefix.as_bytes())))
    };
    !narrow.is_null()
        && (narrow == wide
            || takes_any
            || wide["prefix"].as_str().is_some_and(has_prefix)
            || narrow["exact"].as_str().is_some_and(|text| accepts(wide, text) == Some(true)))
}

/// Whether no text can meet both conditions.
fn excludes(one: &Value, other: &Value) -> bool {
    let refuses = |exact: &Value, condition| {
        exact["exact"].as_str().and_then(|it| accepts(condition, it)) == Some(false)
    };
    let begin_apart = beginnings(one).zip(beginnings(other)).is_some_and(|(ones, others)| {
        ones.iter().all(|one| others.iter().all(|other| !one.starts_with(other) && !other.starts_with(one)))
    });
    refuses(one, other) || refuses(other, one) || begin_apart
}

/// `None` for a regular expression that RE2 reads and Rust does not.
fn accepts(condition: &Value, text: &str) -> Option<bool> {
    match (condition["exact"].as_str(), condition["prefix"].as_str()) {
        (Some(exact), _) => Some(text == exact),
        (_, Some(prefix)) => Some(text.starts_with(prefix)),
        _ => Some(Regex::new(&format!("^(?:{})$", condition["regex"].as_str()?)).ok()?.is_match(text)),
    }
}

/// Every text that meets the condition starts with one of these.
fn beginnings(condition: &Value) -> Option<Vec<Vec<u8>>> {
    if let Some(text) = condition["exact"].as_str().or(condition["prefix"].as_str()) {
        return Some(vec![text.into()]);
    }
    let literals = Extractor::new().extract(&regex_syntax::parse(condition["regex"].as_str()?).ok()?);
    Some(literals.literals()?.iter().map(|literal| literal.as_bytes().to_vec()).collect())
}
