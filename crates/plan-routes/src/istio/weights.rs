//! The weights of the routes that a Rollout splits.

use std::collections::BTreeSet;

use sluice_protocol::RouteBounds;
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

/// The least change of a route's units by which a percent is a whole weight and foreign shares stay exact.
pub struct Scale {
    /// What the foreign weights are multiplied by.
    factor: u64,
    /// The weight of one percent.
    percent: u64,
}

impl Scale {
    /// `None` if the total would not fit Istio's 32 bits.
    pub fn of(route: &Route, sides: &Sides) -> Option<Self> {
        let total = if sides.foreign_weight(route) == 0 { 100 } else { route.total_weight() };
        let factor = (1..=100).find(|factor| (total * factor).is_multiple_of(100))?;
        i32::try_from(total * factor).is_ok().then_some(Self { factor, percent: total * factor / 100 })
    }
}

/// Sets all of a route's weights together, or leaves the route alone. Foreign destinations keep their shares.
fn weigh(route: &mut Route, sides: &Sides, percent: u32) {
    let (Some(stable_at), Some(canary_at), Some(scale)) =
        (sides.find(route, Side::Stable), sides.find(route, Side::Canary), Scale::of(route, sides))
    else {
        return;
    };
    let (foreign, stable) = (sides.foreign_weight(route), route.destinations()[stable_at].weight());
    // Other numbers for the same shares would only show as drift from Git.
    if percent == 0 && stable > 0 && stable + foreign == route.total_weight() {
        return;
    }
    let ours = 100 * scale.percent - foreign * scale.factor;
    let canary = ours.min(u64::from(percent) * scale.percent);
    for (at, entry) in route.route.iter_mut().flatten().enumerate() {
        let weight = match at {
            _ if at == canary_at => canary,
            _ if at == stable_at => ours - canary,
            _ if sides.of(&entry.destination).is_some() => 0,
            _ => entry.weight() * scale.factor,
        };
        // An absent weight is 0, and writing it out would show as drift too.
        if entry.weight() != weight {
            entry.weight = weight.try_into().ok();
        }
    }
}

/// A side's part of a route's traffic, in percent, rounded up. Istio takes any total.
fn share(route: &Route, sides: &Sides, side: Side) -> u32 {
    let is_lone = route.destinations().len() == 1;
    let weight = |entry: &WeightedDestination| if is_lone { 1 } else { entry.weight() };
    let total: u64 = route.destinations().iter().map(weight).sum();
    let ours = route.destinations().iter().filter(|entry| sides.of(&entry.destination) == Some(side));
    (ours.map(weight).sum::<u64>() * 100).div_ceil(total.max(1)) as u32
}

pub fn read(
    spec: &VirtualServiceSpec,
    owned: &Claim,
    bounds: &mut RouteBounds,
    routes: &mut BTreeSet<String>,
) {
    for split in &owned.splits {
        for protocol in Protocol::ALL {
            let weighted = weighted(split, protocol, spec, &owned.routes);
            for (at, route) in protocol.routes(spec).iter().enumerate() {
                let stable = share(route, &split.sides, Side::Stable);
                if weighted.contains(&at) {
                    bounds.stable.weight = bounds.stable.weight.max(stable);
                    bounds.canary.weight = bounds.canary.weight.max(share(route, &split.sides, Side::Canary));
                } else {
                    let mirror = route.mirror.as_ref().and_then(|mirror| split.sides.of(mirror));
                    bounds.stable.routed |= stable > 0 || mirror == Some(Side::Stable);
                }
            }
        }
    }
    let mut present = managed_names(spec, &owned.routes);
    bounds.canary.routed |= !present.is_empty();
    routes.append(&mut present);
}
