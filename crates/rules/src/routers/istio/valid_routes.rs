//! Whether Istio admits a write, and whether the weights that it sets total 100.
//!
//! Where the user's own weights have another total, so may ours: no whole percentage keeps a foreign third.

use sluice_resources::{Object, Route};

use super::{
    admission::check_object,
    routes::{route_lists, total_weight},
};

pub fn check_write(old: &Object, new: &Object) -> Result<(), String> {
    if let Err(refusal) = check_object(new)
        && check_object(old).as_ref() != Err(&refusal)
    {
        return Err(format!("Istio refuses {}: {refusal}", new.title()));
    }
    for (before, after) in route_lists(old).into_iter().zip(route_lists(new)) {
        let untouched =
            |route: &Route| before.iter().any(|it| it.name == route.name && it.route == route.route);
        let is_relative = before.iter().any(|it| it.destinations().len() > 1 && total_weight(it) != 100);
        for route in after.iter().filter(|route| !route.destinations().is_empty() && !untouched(route)) {
            let unset = if route.destinations().len() == 1 { 100 } else { 0 };
            let weights = || route.destinations().iter().map(|to| i64::from(to.weight.unwrap_or(unset)));
            let total: i64 = weights().sum();
            let is_copy = route.mirror.is_some() && before.iter().any(|it| total_weight(it) == total);
            let has_right_total = total == 100 || is_relative && (total % 100 == 0 || is_copy);
            if !has_right_total || weights().any(|weight| weight < 0) {
                let (name, weights) =
                    (route.name.as_deref().unwrap_or_default(), weights().collect::<Vec<_>>());
                return Err(format!("route {name:?} of {} has the weights {weights:?}", new.title()));
            }
        }
    }
    Ok(())
}
