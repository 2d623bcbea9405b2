//! Each strategy turns a status into a target, and says when the next stage is due.
//!
//! `canary` chooses a canary's weight and sizes, and `steps` walks its steps. `blue_green` does both for a preview.

pub mod blue_green;
pub mod canary;
mod delays;
mod proportion;
pub mod steps;

use std::sync::LazyLock;

use sluice_resources::{BlueGreenStrategy, CanaryStrategy, RolloutSpec, RolloutStatus, TrafficRouting};

use crate::target::{Hold, Progress, Target};

#[derive(Clone, Copy)]
pub enum Strategy<'a> {
    Canary(&'a CanaryStrategy),
    BlueGreen(&'a BlueGreenStrategy),
}

impl<'a> Strategy<'a> {
    /// If the spec has no readable strategy, assumes the one that fits `status` and adds the fewest pods.
    pub fn of(spec: &'a RolloutSpec, status: &RolloutStatus) -> Self {
        static PLAIN: LazyLock<CanaryStrategy> = LazyLock::new(CanaryStrategy::default);
        static BLUE_GREEN: LazyLock<BlueGreenStrategy> = LazyLock::new(BlueGreenStrategy::default);
        static ROUTED: LazyLock<CanaryStrategy> = LazyLock::new(|| CanaryStrategy {
            dynamic_stable_scale: true,
            traffic_routing: Some(TrafficRouting::default()),
            ..CanaryStrategy::default()
        });
        match (spec.canary(), spec.blue_green()) {
            (Some(canary), _) => Self::Canary(canary),
            (_, Some(blue_green)) => Self::BlueGreen(blue_green),
            _ if status.canary.weights.is_some() => Self::Canary(&ROUTED),
            _ if status.active_hash().is_some() => Self::BlueGreen(&BLUE_GREEN),
            _ => Self::Canary(&PLAIN),
        }
    }

    pub fn canary(self) -> Option<&'a CanaryStrategy> {
        match self {
            Self::Canary(canary) => Some(canary),
            Self::BlueGreen(_) => None,
        }
    }

    /// A canary whose traffic is split by weight.
    pub fn routed(self) -> Option<&'a CanaryStrategy> {
        self.canary().filter(|canary| canary.traffic_routing.is_some())
    }

    /// `None` before the first revision.
    pub fn target(
        self,
        replicas: u32,
        status: &RolloutStatus,
        hold: Hold,
        progress: &Progress,
    ) -> Option<Target<'a>> {
        match self {
            Self::Canary(it) if it.traffic_routing.is_some() => {
                canary::routed_target(it, replicas, status, hold, progress)
            }
            Self::Canary(it) => canary::plain_target(it, replicas, status, hold, progress),
            Self::BlueGreen(it) => blue_green::target(it, replicas, status, hold, progress),
        }
    }
}
