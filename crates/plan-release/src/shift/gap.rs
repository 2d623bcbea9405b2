//! What lies between the present increment and the target.

use sluice_protocol::{Role, RouteBounds, Side, Size, Traffic};
use sluice_resources::PodHash;

use super::{Pods, traffic::Moved};
use crate::{target::TrafficMode, wait::WaitingOn};

/// Returns what keeps the target from being reached, and what is left to wait for after that.
pub fn find(
    pods: &Pods<'_>,
    moved: Option<&Moved>,
    held: Option<&RouteBounds>,
) -> (Option<WaitingOn>, Option<WaitingOn>) {
    let target = pods.inputs.target;
    if target.frozen {
        return (None, None);
    }
    let Some(moved) = moved else { return (Some(WaitingOn::Answer(Role::Router)), None) };
    let gap = Gap { pods, moved, traffic: &moved.traffic, held };
    (gap.to_target(), gap.tail())
}

struct Gap<'a> {
    pods: &'a Pods<'a>,
    moved: &'a Moved,
    traffic: &'a Traffic,
    held: Option<&'a RouteBounds>,
}

impl Gap<'_> {
    fn to_target(&self) -> Option<WaitingOn> {
        let (inputs, target) = (self.pods.inputs, self.pods.inputs.target);
        let current = if target.canary.is_some() { &target.newest } else { &target.stable };
        let is_unsure = !inputs.handoffs.sizing.is_sealed();
        let seen_available = inputs.sets.get(current).map_or(0, |set| set.available.min(set.size));
        if self.pods.is_ready(current) || (is_unsure && seen_available >= self.pods.granted(current)) {
            match target.mode {
                TrafficMode::Pods { .. } => self.count_gap().or_else(|| self.traffic_gap()),
                _ => self.traffic_gap().or_else(|| self.size_gap()),
            }
        } else {
            Some(self.pods_of(current))
        }
    }

    fn traffic_gap(&self) -> Option<WaitingOn> {
        let (inputs, target, traffic) = (self.pods.inputs, self.pods.inputs.target, self.traffic);
        if self.moved.has_arrived {
            return None;
        }
        let handoffs = inputs.handoffs;
        let wanted = [(Side::Stable, &target.stable), (Side::Canary, inputs.canary_with_pods())];
        if let Some(cause) = wanted.into_iter().find_map(|(side, hash)| self.unselected(side, hash)) {
            return Some(cause);
        }
        Some(if !handoffs.sizing.is_sealed() {
            WaitingOn::Answer(Role::Replicas)
        } else if !handoffs.routing.is_sealed() {
            WaitingOn::Answer(Role::Router)
        } else if self.moved.waits_for_stable
            && !inputs.takes_over(traffic)
            && !self.pods.is_ready(&target.stable)
        {
            self.pods_of(&target.stable)
        } else {
            self.drain().or_else(|| self.budget()).unwrap_or(WaitingOn::Answer(Role::Router))
        })
    }

    /// Where pod counts are the weights, the pods that go count as much as those that come.
    fn count_gap(&self) -> Option<WaitingOn> {
        let (pods, inputs, target) = (self.pods, self.pods.inputs, self.pods.inputs.target);
        let has_more = |hash: &PodHash, most: u32| {
            pods.granted(hash).max(inputs.sets.get(hash).map_or(0, |set| set.size.max(set.pods))) > most
        };
        let is_there = match &target.canary {
            None => pods.granted(&target.stable) >= target.replicas,
            Some(canary) => {
                let stable_size = inputs.sets.get(&target.stable).map_or(0, |set| set.size);
                // What stable cannot replace stays, and holds up no step.
                let has_made_way = inputs.old().next().is_none()
                    && pods.granted(&target.newest) <= canary.pods
                    && stable_size >= target.stable_pods;
                pods.granted(&target.newest) >= canary.pods
                    && !has_more(&target.stable, target.stable_pods)
                    && (has_made_way
                        || (inputs.stable_stalled
                            && (target.stable_pods > 0 || inputs.old().next().is_none())))
            }
        };
        let short =
            [&target.newest, &target.stable].into_iter().find(|it| pods.capacity(it) < pods.granted(it));
        (!is_there).then(|| short.map_or(WaitingOn::Answer(Role::Replicas), |hash| self.pods_of(hash)))
    }

    /// A size that the cap holds back is complete once nothing more will make room.
    fn size_gap(&self) -> Option<WaitingOn> {
        let target = self.pods.inputs.target;
        let is_short = match &target.canary {
            Some(canary) => self.pods.granted(&target.newest) < canary.pods,
            None => self.pods.granted(&target.stable) < target.replicas,
        };
        let frees_room = |cause: &WaitingOn| matches!(cause, WaitingOn::Budget { until: Some(_), .. });
        is_short.then(|| self.drain().or_else(|| self.budget().filter(frees_room))).flatten()
    }

    fn tail(&self) -> Option<WaitingOn> {
        let inputs = self.pods.inputs;
        // A threshold lets a release go on without all of its pods, but not end.
        let stable = &inputs.target.stable;
        if inputs.target.canary.is_none() && self.pods.capacity(stable) < self.pods.granted(stable) {
            let cause = self.pods_of(stable);
            if matches!(cause, WaitingOn::Pods { .. }) {
                return Some(cause);
            }
        }
        // The release goes on, but its canary has more traffic than the steps give it.
        let is_stable_down = inputs.reached(Side::Stable, stable) == 0;
        if inputs.target.canary.is_some()
            && is_stable_down
            && (inputs.target.stable_pods > 0 || !inputs.sets.contains_key(stable))
        {
            return Some(self.pods_of(stable));
        }
        let is_leaving = |hash: &PodHash| *hash != inputs.target.stable && !inputs.target.is_canary(hash);
        self.pods
            .sets
            .keys()
            .any(|hash| is_leaving(hash) && self.pods.granted(hash) > 0)
            .then(|| match inputs.target.mode {
                TrafficMode::Pods { .. } => Some(self.pods_of(stable)),
                _ => self.drain(),
            })
            .flatten()
            .or_else(|| {
                let mut lingering =
                    inputs.sets.iter().filter(|(hash, set)| is_leaving(hash) && set.pods > set.size);
                lingering.next().map(|_| WaitingOn::Answer(Role::Replicas))
            })
    }

    fn drain(&self) -> Option<WaitingOn> {
        let mut settled = self.traffic.bounds();
        self.pods.inputs.handoffs.routing.seen().into_iter().for_each(|seen| settled.widen(&seen.live));
        let is_applied = self.pods.inputs.handoffs.routing.want().traffic.as_ref() == Some(self.traffic);
        (self.held != Some(&settled) || !is_applied).then_some(WaitingOn::Drain)
    }

    fn budget(&self) -> Option<WaitingOn> {
        let (inputs, target) = (self.pods.inputs, self.pods.inputs.target);
        let others =
            self.pods.sets.iter().filter(|(hash, _)| **hash != target.stable && !target.is_canary(hash));
        let mut holders =
            others.filter(|(hash, _)| inputs.has_pods(hash)).map(|(hash, set)| match set.size {
                Size::RetireAt(at) => (hash, Some(at)),
                Size::Pods(_) => (hash, None),
            });
        let (holder, until) = holders.clone().find(|(_, until)| until.is_some()).or(holders.next())?;
        Some(WaitingOn::Budget { cap: target.cap?, holder: holder.clone(), until })
    }

    fn unselected(&self, side: Side, hash: &PodHash) -> Option<WaitingOn> {
        let inputs = self.pods.inputs;
        inputs.sets.get(hash).filter(|set| set.selected.is_some_and(|it| it[side] < set.available))?;
        let labels = inputs.handoffs.sizing.want().selectors[side].iter();
        let selector = labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",");
        Some(WaitingOn::Unselected { hash: hash.clone(), side, selector })
    }

    fn pods_of(&self, hash: &PodHash) -> WaitingOn {
        let set = self.pods.inputs.sets.get(hash);
        if set.is_none() && *hash != self.pods.inputs.target.newest {
            return WaitingOn::StableGone(hash.clone());
        }
        if let Some(cause) = self.unselected(self.pods.inputs.side_of(hash), hash) {
            return cause;
        }
        let (available, wanted) = (set.map_or(0, |set| set.available), self.pods.granted(hash));
        if available >= wanted {
            return WaitingOn::Answer(Role::Replicas);
        }
        let refusal = set.and_then(|set| set.failure.as_ref()).map(|failure| failure.message.clone());
        WaitingOn::Pods { hash: hash.clone(), available, wanted, refusal }
    }
}
