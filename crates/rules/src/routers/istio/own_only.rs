//! The parts of a VirtualService and a DestinationRule that are the user's.

use sluice_resources::{Object, Pairs, Route, Subset, WeightedDestination};

use super::routes::{pointer_of, route_lists, total_weight};
use crate::references::References;

pub fn keeps_users_parts(
    claims: &[&References],
    old: &Object,
    new: &Object,
    same_labels: impl Fn(&str, &Pairs, &Pairs) -> bool,
) -> bool {
    if let (Some(old), Some(new)) = (old.destination_rule(), new.destination_rule()) {
        let same_subset = |a: &Subset, b: &Subset| {
            a.name == b.name && a.rest == b.rest && same_labels(&a.name, &a.labels, &b.labels)
        };
        return (&old.spec.host, &old.spec.rest) == (&new.spec.host, &new.spec.rest)
            && pairwise(&old.spec.subsets, &new.spec.subsets, same_subset);
    }
    let (Some(a), Some(b)) = (old.virtual_service(), new.virtual_service()) else { return false };
    let same_list =
        |old, new| pairwise(users(claims, old), users(claims, new), |a, b| same_route(claims, a, b));
    a.spec.rest == b.spec.rest && pairwise(route_lists(old), route_lists(new), same_list)
}

fn users<'r>(claims: &[&References], routes: &'r [Route]) -> impl Iterator<Item = &'r Route> {
    routes
        .iter()
        .filter(move |route| !claims.iter().any(|references| references.manages(route.name.as_deref())))
}

fn same_route(claims: &[&References], old: &Route, new: &Route) -> bool {
    let same_destination = |a: &WeightedDestination, b: &WeightedDestination| {
        let is_ours = || claims.iter().any(|it| pointer_of(it, &a.destination, None).is_some());
        // Weights are relative, so a number that stays while the total changes is another share.
        let [before, after] = [a, b].map(|to| i128::from(to.weight.unwrap_or(0)));
        let same_share = before * i128::from(total_weight(new)) == after * i128::from(total_weight(old));
        a.destination == b.destination && a.rest == b.rest && (same_share || is_ours())
    };
    (&old.name, &old.matches, &old.mirror, &old.rest) == (&new.name, &new.matches, &new.mirror, &new.rest)
        && pairwise(old.destinations(), new.destinations(), same_destination)
}

/// Whether two sequences are of one length and `same` throughout.
fn pairwise<T>(
    old: impl IntoIterator<Item = T>,
    new: impl IntoIterator<Item = T>,
    same: impl Fn(T, T) -> bool,
) -> bool {
    let mut new = new.into_iter();
    old.into_iter().all(|old| new.next().is_some_and(|new| same(old, new))) && new.next().is_none()
}
