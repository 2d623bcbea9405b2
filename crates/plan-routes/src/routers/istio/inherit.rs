//! Narrows a managed route to its source, which is a route that is split. It then matches only requests that the source
//! would have matched, and applies the source's policies to them.

use serde_json::Value;
use sluice_resources::{Rest, Route};

use super::conditions::{Inexpressible, covers, intersect};

/// The routes to put directly before `source` for `route`: none if none of its requests get there, and several routes if
/// its paths need different rewrites. `earlier` are the user's routes ahead of the source.
pub fn from_source(
    mut route: Route,
    source: &Route,
    earlier: &[&Route],
) -> Result<Vec<Route>, Inexpressible> {
    // Istio refuses a route with two forms of mirroring.
    let is_mirror = route.mirror.is_some();
    for (key, policy) in source.rest.iter().filter(|(key, _)| !(is_mirror && key.starts_with("mirror"))) {
        route.rest.insert(key.clone(), policy.clone());
    }
    route.mirror = route.mirror.or_else(|| source.mirror.clone());

    let step = route.matches.take().unwrap_or_default();
    // A delegate may have no route for a request that its root matches.
    let ahead = earlier.iter().filter(|it| !it.rest.contains_key("delegate"));
    let taken: Vec<_> = ahead.flat_map(|it| entries(it)).collect();
    let mut copies: Vec<Route> = Vec::new();
    for base in entries(source) {
        for own in &step {
            let Some(entry) = intersect(&base, own)? else { continue };
            if taken.iter().any(|wide| covers(wide, &entry)) {
                continue;
            }
            let mut copy = route.clone();
            if let Some(Value::String(path)) = copy.rest.get_mut("rewrite").and_then(|it| it.get_mut("uri")) {
                path.push_str(narrowed_by(&base, &entry)?);
            }
            match copies.iter_mut().find(|known| known.rest == copy.rest) {
                Some(known) => known.matches.get_or_insert_default().push(entry),
                None => copies.push(Route { matches: Some(vec![entry]), ..copy }),
            }
        }
    }
    Ok(copies)
}

/// A route without a match takes every request, as an empty entry does.
fn entries(route: &Route) -> Vec<Rest> {
    route.matches.clone().filter(|entries| !entries.is_empty()).unwrap_or_else(|| vec![Rest::new()])
}

/// What `entry` adds to the source's prefix. A rewrite replaces all that was matched, so it must add the same.
fn narrowed_by<'a>(base: &Rest, entry: &'a Rest) -> Result<&'a str, Inexpressible> {
    let (wide, narrow) = (base.get("uri"), entry.get("uri"));
    let prefix = wide.map_or(Some("/"), |uri| uri["prefix"].as_str());
    let Some((prefix, narrow)) = prefix.zip(narrow).filter(|_| wide != narrow) else { return Ok("") };
    let path = narrow["exact"].as_str().or(narrow["prefix"].as_str());
    path.and_then(|path| path.strip_prefix(prefix)).ok_or_else(|| Inexpressible("uri".to_owned()))
}
