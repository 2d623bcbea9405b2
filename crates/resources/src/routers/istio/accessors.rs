//! Shortcuts from the general types to Istio's.

use super::{DestinationRule, Istio, VirtualService};
use crate::{
    CanaryStrategy, Kind, Object,
    routers::{RoutingKind, RoutingObject},
};

impl CanaryStrategy {
    pub fn istio(&self) -> Option<&Istio> {
        self.traffic_routing.as_ref()?.istio.as_ref()
    }
}

#[allow(non_upper_case_globals, reason = "they are used like the other kinds, which are variants")]
impl Kind {
    pub const VirtualService: Self = Self::Routing(RoutingKind::VirtualService);
    pub const DestinationRule: Self = Self::Routing(RoutingKind::DestinationRule);
}

impl Object {
    pub fn virtual_service(&self) -> Option<&VirtualService> {
        let Self::Routing(RoutingObject::VirtualService(service)) = self else { return None };
        Some(service)
    }

    pub fn destination_rule(&self) -> Option<&DestinationRule> {
        let Self::Routing(RoutingObject::DestinationRule(rule)) = self else { return None };
        Some(rule)
    }
}
