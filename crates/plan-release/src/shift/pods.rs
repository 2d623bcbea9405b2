//! How much traffic each revision's pods can take.

use sluice_protocol::{ByRevision, SetWant, Side, Size};

use super::Inputs;
use crate::target::TrafficMode;

/// The pods that traffic can count on once the new sizes are sent.
pub struct Pods<'a> {
    pub inputs: &'a Inputs<'a>,
    pub sets: &'a ByRevision<SetWant>,
    /// The most weight that proxies may give a canary that takes its side over.
    pub held_weight: u32,
}

impl Pods<'_> {
    pub fn granted(&self, hash: &str) -> u32 {
        match self.sets.get(hash).map(|set| set.size) {
            Some(Size::Pods(size)) => size,
            _ => 0,
        }
    }

    /// Without a router, the user's own Service carries the traffic, and selects what it will.
    pub fn capacity(&self, hash: &str) -> u32 {
        match self.inputs.target.mode {
            TrafficMode::Pods { .. } => self.staying(hash),
            _ => self.through(self.inputs.side_of(hash), hash),
        }
    }

    /// Those that one side would reach.
    pub fn through(&self, side: Side, hash: &str) -> u32 {
        self.staying(hash).min(self.inputs.reached(side, hash))
    }

    fn staying(&self, hash: &str) -> u32 {
        self.inputs.handoffs.capacity(hash).min(self.granted(hash))
    }

    pub fn has_one(&self, hash: &str) -> bool {
        self.capacity(hash) > 0 || self.inputs.target.replicas == 0
    }

    fn meets_threshold(&self, hash: &str) -> bool {
        let target = self.inputs.target;
        // A canary that takes over an earlier one's share is measured against that share.
        let inherited = if self.inputs.stable_stalled { target.pods_for(self.held_weight) } else { 0 };
        let wanted = target.canary.as_ref().map_or(target.replicas, |canary| canary.pods.max(inherited));
        let is_current = target.is_canary(hash) || (*target.newest == *hash && *target.stable == *hash);
        is_current
            && self.has_one(hash)
            && target.threshold.is_some_and(|it| it.is_met(self.capacity(hash), wanted))
    }

    /// Whether the pods that were asked for have come.
    pub fn is_ready(&self, hash: &str) -> bool {
        self.capacity(hash) >= self.granted(hash) || self.meets_threshold(hash)
    }

    /// The most traffic that a revision can be given.
    pub fn cover(&self, hash: &str) -> u32 {
        let target = self.inputs.target;
        let credit = self.inputs.credit.filter(|_| *target.stable == *hash && self.capacity(hash) > 0);
        // The credit was given before these sizes, and is not for pods that they take away.
        let granted = self.granted(hash);
        let credit =
            credit.map(|pods| if granted < self.inputs.size(hash) { pods.min(granted) } else { pods });
        self.cover_of_available(hash).max(credit.map_or(0, |pods| target.share_for(pods)))
    }

    /// The same, by the pods that are there.
    pub fn cover_of_available(&self, hash: &str) -> u32 {
        let (target, capacity) = (self.inputs.target, self.capacity(hash));
        let is_enough =
            target.pin(hash).is_some_and(|pin| capacity >= pin.max(1)) || self.meets_threshold(hash);
        if is_enough { 100 } else { target.share_for(capacity) }
    }
}
