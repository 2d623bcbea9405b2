//! The list of routers. The rules ask their questions here, and each router answers for its own kinds.

mod istio;

use sluice_resources::{Key, Kind, Object, Pairs, Rollout};

pub use self::istio::admission;
use crate::references::{References, RouteModel, RoutingId, Selection};

pub fn references(rollout: &Rollout, mut id: impl FnMut(Kind, Key) -> RoutingId) -> References {
    let mut references = References::without_objects(rollout);
    istio::routes::add_references(&mut references, rollout, &mut id);
    references.add_services(rollout, id);
    references
}

/// Every route of an object that holds weights. `subsets` is the object that defines the Rollout's subsets, if any.
pub fn route_models<'a>(
    references: &'a References,
    selection: &'a Selection,
    object: &'a Object,
    subsets: Option<&'a Object>,
) -> impl Iterator<Item = RouteModel> {
    istio::routes::route_models(references, selection, object, subsets)
}

/// The name of each HTTP route, in order.
pub fn http_route_names(object: Option<&Object>) -> impl Iterator<Item = Option<&str>> {
    istio::routes::http_routes(object).iter().map(|route| route.name.as_deref())
}

pub fn has_http_routes(object: Option<&Object>) -> bool {
    http_route_names(object).next().is_some()
}

pub fn count_routes(object: Option<&Object>, name: &str) -> usize {
    http_route_names(object).filter(|it| *it == Some(name)).count()
}

/// For **current-routes**: the most copies of a managed route that stand where one would do, given that it inherits.
/// `claims` is all that any Rollout has referenced of the object.
pub fn inherited_copies(claims: &[&References], object: Option<&Object>, name: &str) -> usize {
    istio::managed_routes::inherited_copies(claims, object, name)
}

/// For **current-routes**: what is wrong with the place or the content of one Rollout's managed routes.
pub fn misplaced_route(
    claims: &[&References],
    references: &References,
    selection: &Selection,
    object: &Object,
) -> Option<String> {
    istio::managed_routes::misplaced_route(claims, references, selection, object)
}

/// For **own-only**: whether a write leaves everything in a spec that none of `claims` covers.
/// `same_labels` judges the old and new labels of the subset that it is given the name of.
pub fn keeps_users_parts(
    claims: &[&References],
    old: &Object,
    new: &Object,
    same_labels: impl Fn(&str, &Pairs, &Pairs) -> bool,
) -> bool {
    istio::own_only::keeps_users_parts(claims, old, new, same_labels)
}

/// For **valid-routes**: why the router would refuse a write, or misread its weights.
pub fn check_write(old: &Object, new: &Object) -> Result<(), String> {
    istio::valid_routes::check_write(old, new)
}
