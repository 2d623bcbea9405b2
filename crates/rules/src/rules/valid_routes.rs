//! **valid-routes**: Istio admits what we write, and the weights that we set total 100.

use sluice_resources::{Object, Route};

use super::{Verdict, require};
use crate::{admission::check_object, references::route_lists};

pub fn write(old: Option<&Object>, new: Option<&Object>) -> Verdict {
    let (Some(old), Some(new)) = (old, new) else { return Ok(()) };
    if let Err(refusal) = check_object(new) {
        require!(check_object(old).as_ref() == Err(&refusal), "Istio refuses {}: {refusal}", new.title());
    }
    for (before, after) in route_lists(old).into_iter().zip(route_lists(new)) {
        let untouched =
            |route: &Route| before.iter().any(|it| it.name == route.name && it.route == route.route);
        for route in after.iter().filter(|route| !route.destinations().is_empty() && !untouched(route)) {
            let unset = if route.destinations().len() == 1 { 100 } else { 0 };
            let weights = || route.destinations().iter().map(|to| to.weight.unwrap_or(unset));
            require!(
                weights().all(|weight| (0..=100).contains(&weight)) && weights().sum::<i32>() == 100,
                "route {:?} of {} has the weights {:?}",
                route.name.as_deref().unwrap_or_default(),
                new.title(),
                weights().collect::<Vec<_>>()
            );
        }
    }
    Ok(())
}
