//! What the strategies have in common. Each turns a status into a target, and says when the next stage is due.

use std::{collections::BTreeSet, sync::LazyLock};

use jiff::{SignedDuration, Timestamp};
use sluice_resources::{BlueGreenStrategy, CanaryStrategy, RolloutSpec, RolloutStatus, TrafficRouting};

use crate::{
    blue_green, canary,
    status::COMPLETED,
    target::{Keep, Target},
};

pub const DEFAULT_DELAY: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Strategy<'a> {
    Canary(&'a CanaryStrategy),
    BlueGreen(&'a BlueGreenStrategy),
}

/// Why a release may not go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    No,
    /// `spec.paused`: the canary gets no more than it has, but still follows `spec.replicas`.
    Paused,
    /// The spec is invalid, or not yet known to be valid.
    Frozen,
}

/// Where a release stands.
pub struct Progress {
    /// Of the canary side, whichever revision it points at.
    pub side_weight: u32,
    /// What the newest revision has.
    pub weight: u32,
    pub routes: BTreeSet<String>,
    pub pods: u32,
    pub stable_pods: u32,
    /// The stable side points at a revision of ours, not at a Deployment's pods.
    pub has_taken_over: bool,
    /// The stable side points at the newest revision.
    pub is_active: bool,
}

impl<'a> Strategy<'a> {
    /// Of a strategy that cannot be read, assumes the one that fits `status` and adds the fewest pods.
    pub fn of(spec: &'a RolloutSpec, status: &RolloutStatus) -> Self {
        static PLAIN: LazyLock<CanaryStrategy> = LazyLock::new(CanaryStrategy::default);
        static BLUE_GREEN: LazyLock<BlueGreenStrategy> = LazyLock::new(BlueGreenStrategy::default);
        static ROUTED: LazyLock<CanaryStrategy> = LazyLock::new(|| CanaryStrategy {
            dynamic_stable_scale: true,
            traffic_routing: Some(TrafficRouting::default()),
            ..CanaryStrategy::default()
        });
        let was_blue_green = status.blue_green.as_ref().is_some_and(|it| it.active_selector.is_some());
        match (spec.canary(), spec.blue_green()) {
            (Some(canary), _) => Self::Canary(canary),
            (_, Some(blue_green)) => Self::BlueGreen(blue_green),
            _ if status.canary.weights.is_some() => Self::Canary(&ROUTED),
            _ if was_blue_green => Self::BlueGreen(&BLUE_GREEN),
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

/// How long an aborted revision keeps its pods. A delay of 0 is for ever.
pub fn keep_aborted(status: &RolloutStatus, delay: Option<SignedDuration>) -> Keep {
    match delay {
        Some(SignedDuration::ZERO) => Keep::ForEver,
        _ => keep(status.aborted_at, delay),
    }
}

/// How long a former stable keeps its pods.
pub fn keep_former_stables(status: &RolloutStatus, delay: Option<SignedDuration>) -> Keep {
    keep(status.condition(COMPLETED).map(|condition| condition.last_transition_time), delay)
}

fn keep(since: Option<Timestamp>, delay: Option<SignedDuration>) -> Keep {
    since.zip(delay).map_or(Keep::No, |(at, delay)| at.checked_add(delay).map_or(Keep::ForEver, Keep::Until))
}
