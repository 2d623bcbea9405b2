//! The weights of the routes that a Rollout splits.

use std::collections::BTreeSet;

use sluice_protocol::Reach;
use sluice_resources::{Route, VirtualServiceSpec, WeightedDestination};

use super::{
    managed_names,
    split::{Protocol, Sides, Split, is_among},
};
use crate::claim::{Claim, Side};

/// The chosen routes, and our mirror routes, which carry real traffic in the same shares.
fn weighted(
    split: &Split,
    protocol: Protocol,
    spec: &VirtualServiceSpec,
    managed: &BTreeSet<String>,
) -> Vec<usize> {
    let routes = protocol.routes(spec).iter().enumerate();
    // A header route may have inherited a mirror, but it has only the canary side.
    let mirrors = routes.filter(|(_, route)| is_among(route, managed) && split.sides.has_both(route));
    split.chosen(protocol, spec).into_iter().chain(mirrors.map(|(at, _)| at)).collect()
}

pub fn set_weights(spec: &mut VirtualServiceSpec, split: &Split, managed: &BTreeSet<String>, canary: u32) {
    for protocol in Protocol::ALL {
        for at in weighted(split, protocol, spec, managed) {
            weigh(&mut protocol.routes_mut(spec)[at], &split.sides, canary);
        }
    }
}

/// Sets all of a route's weights together, so that they total 100, or leaves the route alone.
fn weigh(route: &mut Route, sides: &Sides, canary: u32) {
    let (Some(stable_at), Some(canary_at)) =
        (sides.find(route, Side::Stable), sides.find(route, Side::Canary))
    else {
        return;
    };
    let Ok(ours @ 0..) = i32::try_from(100 - sides.foreign_weight(route)) else { return };
    let canary = i32::try_from(canary).map_or(ours, |canary| canary.min(ours));
    for (at, entry) in route.route.iter_mut().flatten().enumerate() {
        let weight = match at {
            _ if at == canary_at => canary,
            _ if at == stable_at => ours - canary,
            _ if sides.of(&entry.destination).is_some() => 0,
            _ => continue,
        };
        // An absent weight is 0, and writing it out would show as drift from Git.
        if entry.weight.unwrap_or(0) != weight {
            entry.weight = Some(weight);
        }
    }
}

/// A side's part of a route's traffic, in percent, rounded up. Istio takes any total.
fn share(route: &Route, sides: &Sides, side: Side) -> u32 {
    let is_lone = route.destinations().len() == 1;
    let weight =
        |entry: &WeightedDestination| if is_lone { 1 } else { entry.weight.unwrap_or(0).max(0) as u64 };
    let total: u64 = route.destinations().iter().map(weight).sum();
    let ours = route.destinations().iter().filter(|entry| sides.of(&entry.destination) == Some(side));
    (ours.map(weight).sum::<u64>() * 100).div_ceil(total.max(1)) as u32
}

pub fn read(spec: &VirtualServiceSpec, owned: &Claim, reach: &mut Reach, routes: &mut BTreeSet<String>) {
    for split in &owned.splits {
        for protocol in Protocol::ALL {
            let weighted = weighted(split, protocol, spec, &owned.routes);
            for (at, route) in protocol.routes(spec).iter().enumerate() {
                let stable = share(route, &split.sides, Side::Stable);
                if weighted.contains(&at) {
                    reach.stable.weight = reach.stable.weight.max(stable);
                    reach.canary.weight = reach.canary.weight.max(share(route, &split.sides, Side::Canary));
                } else {
                    let mirror = route.mirror.as_ref().and_then(|mirror| split.sides.of(mirror));
                    reach.stable.routed |= stable > 0 || mirror == Some(Side::Stable);
                }
            }
        }
    }
    let mut present = managed_names(spec, &owned.routes);
    reach.canary.routed |= !present.is_empty();
    routes.append(&mut present);
}
