//! The list of routers. Each has a [`Shape`], families that draw it, and a file with its manifests.

mod istio;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use sluice_resources::Kind;

pub use self::istio::{specs, subset_labels, traffic_routing};

/// The kinds that drawn faults aim at: one that holds weights, and one that defines subsets. A family that lacks
/// these kinds aims the faults at its own.
pub const WEIGHTS: Kind = Kind::VirtualService;
pub const SUBSETS: Kind = Kind::DestinationRule;

/// The strategy, and what steers its traffic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    #[default]
    Istio,
    PingPong,
    /// A canary without a router.
    Plain,
    BlueGreen,
}

/// A kind of scenario, with seeds of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum Family {
    /// Canaries on Istio
    Istio,
    /// The same, with the options and acts that `istio` lacks
    IstioFeatures,
    /// Canaries on Istio whose two Services swap roles
    PingPong,
    /// Canaries without a router
    Plain,
    /// Blue-green releases
    BlueGreen,
    /// Any strategy, with restarts, disruption budgets, antiAffinity and a ReplicaSet as `workloadRef`
    Restarts,
    /// Canaries and blue-green releases that are gated on analysis
    Analysis,
    /// Any strategy, with pods that turn unready, a deleted stable, new selector labels and a lost status
    Outages,
}

impl Family {
    /// The families that the others are derived from.
    pub(crate) const ROUTED: Self = Self::Istio;
    pub(crate) const ROUTED_FEATURES: Self = Self::IstioFeatures;
}
