//! The names and addresses that the parts of the test cluster agree on.

use std::net::Ipv4Addr;

/// The namespace of the services' accounts, and by default of their Leases.
pub const SYSTEM_NAMESPACE: &str = "sluice-system";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    Orchestrator,
    Router,
    Replicas,
    Analysis,
}

impl Service {
    pub const ALL: [Self; 4] = [Self::Orchestrator, Self::Router, Self::Replicas, Self::Analysis];

    /// Those that exchange handoffs, and so take part in every release.
    pub const LINKED: [Self; 3] = [Self::Orchestrator, Self::Router, Self::Replicas];

    /// Also the name of its account and of its Lease.
    pub fn binary(self) -> &'static str {
        match self {
            Self::Orchestrator => "sluice-orchestrator",
            Self::Router => "sluice-router",
            Self::Replicas => "sluice-replicas",
            Self::Analysis => "sluice-analysis",
        }
    }

    pub fn user(self) -> String {
        format!("system:serviceaccount:{SYSTEM_NAMESPACE}:{}", self.binary())
    }
}

/// That of the Service `kubernetes`: the first of the range.
pub const SERVICE_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 96, 0, 1);
