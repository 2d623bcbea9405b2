//! **valid-routes**: Istio admits what we write, and the weights that we set total 100.
//!
//! Where the user's own weights have another total, so may ours: no whole percentage keeps a foreign third.

use sluice_resources::{Object, Route};

use super::{Verdict, require};
use crate::{
    admission::check_object,
    references::{route_lists, total_weight},
};

pub fn write(old: Option<&Object>, new: Option<&Object>) -> Verdict {
    let (Some(old), Some(new)) = (old, new) else { return Ok(()) };
    if let Err(refusal) = check_object(new) {
        require!(check_object(old).as_ref() == Err(&refusal), "Istio refuses {}: {refusal}", new.title());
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
            require!(
                weights().all(|weight| weight >= 0)
                    && (total == 100 || is_relative && (total % 100 == 0 || is_copy)),
                "route {:?} of {} has the weights {:?}",
                route.name.as_deref().unwrap_or_default(),
                new.title(),
                weights().collect::<Vec<_>>()
            );
        }
    }
    Ok(())
}
