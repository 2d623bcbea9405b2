//! Which of a route's destinations are the Rollout's stable and canary sides.

use serde::{Deserialize, Serialize};
use sluice_protocol::Side;
use sluice_resources::{Destination, Route, WeightedDestination, service_named};

/// What identifies the two sides among a route's destinations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sides {
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stable_service: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary_service: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subsets: Option<Subsets>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subsets {
    pub host: String,
    pub stable: String,
    pub canary: String,
}

impl Sides {
    pub fn of(&self, destination: &Destination) -> Option<Side> {
        let pick = |is_stable: bool, is_canary: bool| {
            is_stable.then_some(Side::Stable).or(is_canary.then_some(Side::Canary))
        };
        let host = &destination.host;
        if let (Some(subsets), Some(subset)) = (&self.subsets, &destination.subset) {
            let is_local = || service_named(host, &self.namespace).is_some_and(|it| it.0 == self.namespace);
            let is_ours = match subsets.host.strip_prefix('*') {
                Some(suffix) => host.ends_with(suffix) || is_local(),
                None => *host == subsets.host || self.is_service(host, &subsets.host),
            };
            if is_ours {
                return pick(*subset == subsets.stable, *subset == subsets.canary);
            }
        }
        let is =
            |service: &Option<String>| service.as_ref().is_some_and(|service| self.is_service(host, service));
        pick(is(&self.stable_service), is(&self.canary_service))
    }

    /// Whether two spellings, short or qualified, name the same Service.
    fn is_service(&self, host: &str, service: &str) -> bool {
        let named = service_named(host, &self.namespace);
        named.is_some() && named == service_named(service, &self.namespace)
    }

    /// Whether a Service in the Rollout's namespace is one of the two sides.
    pub fn has_service(&self, name: &str) -> bool {
        self.stable_service.iter().chain(&self.canary_service).any(|service| service == name)
    }

    /// The position of a side in a route.
    pub fn find(&self, route: &Route, side: Side) -> Option<usize> {
        route.destinations().iter().position(|entry| self.of(&entry.destination) == Some(side))
    }

    pub fn has_both(&self, route: &Route) -> bool {
        self.find(route, Side::Stable).is_some() && self.find(route, Side::Canary).is_some()
    }

    /// Whether a route sends or mirrors requests to the canary, as every managed route does.
    pub fn leads_to_canary(&self, route: &Route) -> bool {
        let mut destinations =
            route.destinations().iter().map(|entry| &entry.destination).chain(&route.mirror);
        destinations.any(|destination| self.of(destination) == Some(Side::Canary))
    }

    /// The weight of the destinations that are not ours.
    pub fn foreign_weight(&self, route: &Route) -> u64 {
        let foreign = route.destinations().iter().filter(|entry| self.of(&entry.destination).is_none());
        foreign.map(WeightedDestination::weight).sum()
    }

    /// What a destination needs besides the name that `describe` gives.
    pub fn hint(&self) -> String {
        self.subsets.as_ref().map_or(String::new(), |subsets| format!(", with the host '{}'", subsets.host))
    }

    pub fn describe(&self, side: Side) -> String {
        let (title, service, subset) = match side {
            Side::Stable => ("Stable", &self.stable_service, self.subsets.as_ref().map(|it| &it.stable)),
            Side::Canary => ("Canary", &self.canary_service, self.subsets.as_ref().map(|it| &it.canary)),
        };
        match subset {
            Some(subset) => format!("{title} DestinationRule subset '{subset}'"),
            None => format!("{title} Service '{}'", service.as_deref().unwrap_or_default()),
        }
    }
}
