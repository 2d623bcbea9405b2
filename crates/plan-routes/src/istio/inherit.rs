//! `sluice.dev/inherit-route`: a managed route takes only requests that the primary route would have taken,
//! and treats them as the primary would.

use serde_json::Value;
use sluice_resources::{Rest, Route};

/// `None` if no request can match both routes.
pub fn from_primary(mut route: Route, primary: &Route) -> Option<Route> {
    // Istio refuses a route with two forms of mirroring.
    let is_mirror = route.mirror.is_some();
    for (key, policy) in primary.rest.iter().filter(|(key, _)| !(is_mirror && key.starts_with("mirror"))) {
        route.rest.insert(key.clone(), policy.clone());
    }
    route.mirror = route.mirror.or_else(|| primary.mirror.clone());

    let bases = primary.matches.as_deref().unwrap_or_default();
    if bases.is_empty() {
        return Some(route);
    }
    let rewrites = primary.rest.get("rewrite").is_some_and(|rewrite| rewrite.get("uri").is_some());
    let own = route.matches.take().unwrap_or_default();
    let entries = bases.iter().flat_map(|base| own.iter().filter_map(move |own| both(base, own, rewrites)));
    route.matches = Some(entries.collect());
    // An empty list would match everything.
    route.matches.iter().any(|entries| !entries.is_empty()).then_some(route)
}

/// One match entry for the requests that match two.
fn both(base: &Rest, own: &Rest, rewrites: bool) -> Option<Rest> {
    let mut entry = base.clone();
    for (key, condition) in own {
        let merged = match (base.get(key), condition) {
            (None, _) => condition.clone(),
            (Some(Value::Object(base)), Value::Object(own)) if key == "headers" => headers(base, own)?.into(),
            (Some(base), _) if key == "uri" => path(base, condition, rewrites)?.clone(),
            (Some(base), _) => narrower(base, condition)?.clone(),
        };
        entry.insert(key.clone(), merged);
    }
    Some(entry)
}

fn path<'a>(base: &'a Value, own: &'a Value, rewrites: bool) -> Option<&'a Value> {
    let is_any = |condition: &Value| condition["prefix"] == "/";
    let path = is_any(own).then_some(base).or(is_any(base).then_some(own)).or(narrower(base, own))?;
    // A rewrite replaces the matched prefix, so a narrower match would change the path.
    (!rewrites || path == base).then_some(path)
}

fn headers(base: &Rest, own: &Rest) -> Option<Rest> {
    let mut headers = base.clone();
    for (name, condition) in own {
        match base.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((known, base)) => headers.insert(known.clone(), narrower(base, condition)?.clone()),
            None => headers.insert(name.clone(), condition.clone()),
        };
    }
    Some(headers)
}

/// Istio takes one condition a field, so of two the narrower stands. `None` if they exclude each other,
/// or if a regular expression makes that unknowable: a route too few is safer than one too wide.
fn narrower<'a>(base: &'a Value, own: &'a Value) -> Option<&'a Value> {
    let implies = |narrow: &Value, wide: &Value| {
        let text = narrow["exact"].as_str().or(narrow["prefix"].as_str());
        let is_presence = wide.as_object().is_some_and(Rest::is_empty);
        let is_prefixed = |prefix: &str| text.is_some_and(|text| text.starts_with(prefix));
        narrow == wide || is_presence || wide["prefix"].as_str().is_some_and(is_prefixed)
    };
    implies(own, base).then_some(own).or(implies(base, own).then_some(base))
}
