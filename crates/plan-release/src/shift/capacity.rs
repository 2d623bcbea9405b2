//! How much traffic a revision's pods can take, and how many pods a share of the traffic needs.

use sluice_protocol::{RouteBounds, Side};

use super::state::State;
use crate::target::TrafficMode;

impl State<'_> {
    /// The pods that traffic can count on once the new sizes are sent.
    pub fn capacity(&self, hash: &str) -> u32 {
        match self.target.mode {
            // Without a router, the user's own Service carries the traffic, and we do not know what it selects.
            TrafficMode::Pods { .. } => self.pods(hash).staying.min(self.granted(hash)),
            _ => self.capacity_through(self.side_of(hash), hash),
        }
    }

    pub fn capacity_through(&self, side: Side, hash: &str) -> u32 {
        let pods = self.pods(hash);
        pods.staying.min(pods.granted).min(self.reached(side, hash))
    }

    pub fn has_one(&self, hash: &str) -> bool {
        self.capacity(hash) > 0 || self.target.replicas == 0
    }

    /// Whether the pods that were asked for have come.
    pub fn is_ready(&self, hash: &str) -> bool {
        self.capacity(hash) >= self.granted(hash) || self.meets_threshold(hash, 0)
    }

    /// Whether `replicaProgressThreshold` counts the newest revision's pods as enough for a share of the traffic.
    fn meets_threshold(&self, hash: &str, share: u32) -> bool {
        let target = self.target;
        let for_share = if target.pinned { 0 } else { target.pods_for(share) };
        let wanted = target.canary.as_ref().map_or(target.replicas, |canary| canary.pods.max(for_share));
        target.threshold.is_some_and(|it| it.is_met(self.capacity(hash), wanted))
            && (target.is_canary(hash) || (*target.newest == *hash && *target.stable == *hash))
            && self.has_one(hash)
    }

    /// The most traffic that a revision's available pods can be given.
    pub fn cover_of_available(&self, hash: &str) -> u32 {
        let capacity = self.capacity(hash);
        if self.target.pin(hash).is_some_and(|pin| capacity >= pin.max(1)) {
            return 100;
        }
        let by_count = self.target.share_for(capacity);
        let larger = by_count + 1..=100;
        larger.take_while(|share| self.meets_threshold(hash, *share)).last().unwrap_or(by_count)
    }

    /// The same, but an abort that has stopped waiting for stable's pods counts them as there.
    pub fn cover(&self, hash: &str) -> u32 {
        let target = self.target;
        let credit = target.stable_credit.filter(|_| *target.stable == *hash && self.capacity(hash) > 0);
        // The credit was given before these sizes, and is not for pods that they take away.
        let most = if self.granted(hash) < self.size(hash) { self.granted(hash) } else { u32::MAX };
        self.cover_of_available(hash).max(credit.map_or(0, |pods| target.share_for(pods.min(most))))
    }

    /// The most weight that a side can take from the other, whichever of its revisions a proxy has it on. A revision
    /// that has the other side all to itself gains nothing by that.
    pub fn side_cover(&self, side: Side, held: &RouteBounds, stable_side: Option<&str>) -> u32 {
        let stable = &*self.target.stable;
        // A proxy that lags behind the stable side's return is no reason to keep everyone on an aborted revision.
        let is_back = side == Side::Stable && self.target.aborted && stable_side == Some(stable);
        // Nor is one that lags behind the canary side's, while that revision has the stable side and its traffic anyway.
        let stand_in =
            stable_side.filter(|hash| side == Side::Canary && self.target.aborted && *hash != stable);
        let gainers = held[side].hashes.iter().filter(|hash| held[side.other()].only_hash() != Some(hash));
        gainers
            .filter(|hash| (!is_back || ***hash == *stable) && stand_in != Some(hash))
            .map(|hash| self.cover(hash))
            .min()
            .unwrap_or(100)
    }

    /// The most traffic that `bounds` send to a revision. A stable side that names no hash yet is served by stable's
    /// pods, among others.
    pub fn share(&self, hash: &str, bounds: &RouteBounds) -> u32 {
        let is_implied = bounds.stable.unpinned && *self.target.stable == *hash;
        bounds.share(hash).max(if is_implied { bounds.stable.weight } else { 0 })
    }

    /// The fewest pods that a revision needs for what `bounds` can send it.
    pub fn need(&self, hash: &str, bounds: &RouteBounds) -> u32 {
        let target = self.target;
        let on_stable_side = bounds.stable.selects(hash);
        // Clients can call a Service directly, so it keeps one pod even at weight 0. The exception is a stable that
        // the user has asked to shrink with its weight.
        let is_routed = bounds.canary.selects(hash)
            || bounds.extra.values().any(|backend| backend.selects(hash))
            || (on_stable_side && (bounds.stable.routed || *target.stable != *hash));
        let need = target.least_for(self.share(hash, bounds)).max((is_routed && target.replicas > 0).into());
        target.pin(hash).filter(|_| !on_stable_side).map_or(need, |pin| need.min(pin.max(1)))
    }
}
