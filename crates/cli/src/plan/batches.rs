//! Speeds up the simulation of a large canary without a router.
//!
//! Such a canary replaces `maxSurge + maxUnavailable` pods at a time, which can be 100,000 rounds. The simulation
//! instead runs with a multiple of that limit, and adds the time of the rounds that each batch leaves out.

use jiff::SignedDuration;
use serde_json::Value;
use sluice_resources::Rollout;

/// Up to this size, every round is simulated.
const MOST_UNBATCHED_REPLICAS: u32 = 200;

const BATCHES: u32 = 10;

#[derive(Clone, Copy)]
pub struct Batching {
    /// How many pods the real release replaces at a time.
    pods_per_round: u32,
    min_ready_seconds: u32,
    /// The real `replicas + maxSurge`.
    pub most_pods: u32,
    surge: u32,
    unavailable: u32,
}

impl Batching {
    pub fn of(rollout: &Rollout) -> Option<Self> {
        let (canary, replicas) = (rollout.spec.canary()?, rollout.spec.replicas());
        let (surge, unavailable) = (canary.surge(replicas), canary.unavailable(replicas));
        let pods_per_round = surge.saturating_add(unavailable);
        let rounds_per_batch = replicas.checked_div(pods_per_round)? / BATCHES;
        if canary.has_router() || replicas <= MOST_UNBATCHED_REPLICAS || rounds_per_batch < 2 {
            return None;
        }
        // Whether there is any surge decides how weights are rounded to pods, so a surge of 0 stays.
        let more = (rounds_per_batch - 1) * pods_per_round;
        let most_pods = replicas.saturating_add(surge);
        let (surge, unavailable) =
            if surge > 0 { (surge + more, unavailable) } else { (0, unavailable + more) };
        let min_ready_seconds = rollout.spec.min_ready_seconds();
        Some(Self { pods_per_round, min_ready_seconds, most_pods, surge, unavailable })
    }

    /// How much longer than one round the real release takes to make this many pods available.
    pub fn time_left_out(self, pods: u32) -> SignedDuration {
        let rounds = pods.div_ceil(self.pods_per_round).saturating_sub(1);
        SignedDuration::from_secs(i64::from(rounds).saturating_mul(self.min_ready_seconds.into()))
    }

    pub fn apply_to(self, spec: &mut Value) {
        spec["strategy"]["canary"]["maxSurge"] = self.surge.into();
        spec["strategy"]["canary"]["maxUnavailable"] = self.unavailable.into();
    }
}
