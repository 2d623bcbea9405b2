//! The size of each ReplicaSet: first what capacity demands, then what the budget leaves of each wish.

use std::cmp::Reverse;

use sluice_protocol::{ByRevision, Part, RouteBounds, SetWant, Side, Size, Traffic};
use sluice_resources::PodHash;

use super::Inputs;
use crate::target::Keep;

struct Claimant {
    hash: PodHash,
    part: Part,
    /// Given whatever the cap says.
    least: u32,
    wish: u32,
    retire: Option<Size>,
}

/// `present` is the traffic last asked for, `serving` as much of it as is routed, and `held` what proxies may hold.
/// Each may be unknown.
pub fn plan(
    inputs: &Inputs<'_>,
    present: Option<&Traffic>,
    serving: Option<RouteBounds>,
    held: Option<&RouteBounds>,
) -> ByRevision<SetWant> {
    let target = inputs.target;
    let planner = Planner { inputs, present, serving, held };

    let mut claimants = vec![planner.stable()];
    claimants.extend(planner.canary());
    // The side that is to gain traffic grows first. The other gets its room back as traffic leaves it.
    if inputs.stable_stalled || !(planner.is_returning() || planner.is_first_stable_short()) {
        claimants.reverse();
    }
    claimants.extend(planner.outgoing());
    let stand_in = planner.gaining_stand_in().filter(|_| !target.frozen);
    if let Some(at) = claimants.iter().position(|claimant| Some(&claimant.hash) == stand_in) {
        claimants[at].wish = claimants[at].wish.max(target.pods_for(100 - planner.coming_weight()));
        claimants[..=at].rotate_right(1);
    }

    let least = claimants.iter().map(|claimant| claimant.least);
    let mut room = target.cap.map_or(u32::MAX, |cap| least.fold(cap, u32::saturating_sub));
    let sized = claimants.into_iter().map(|claimant| {
        let extra = claimant.wish.saturating_sub(claimant.least).min(room);
        room -= extra;
        let size = claimant.retire.unwrap_or(Size::Pods(claimant.least + extra));
        (claimant.hash, SetWant { size, part: claimant.part })
    });
    sized.collect()
}

/// The traffic that is both asked for and routed. Foreign destinations make it less than what was asked.
pub fn serving(inputs: &Inputs<'_>, present: &Traffic) -> RouteBounds {
    let mut bounds = present.bounds();
    if let Some((stable, canary)) = inputs.handoffs.routed_weights() {
        bounds.stable.weight = bounds.stable.weight.min(stable);
        bounds.canary.weight = bounds.canary.weight.min(canary);
    }
    // Which of several weights stays has yet to be chosen, and the others are no reason to pass the cap.
    if let Some(seen) = inputs.handoffs.disagreement() {
        bounds.canary.weight = bounds.canary.weight.min(seen.least_canary_weight());
    }
    bounds
}

struct Planner<'a> {
    inputs: &'a Inputs<'a>,
    present: Option<&'a Traffic>,
    serving: Option<RouteBounds>,
    held: Option<&'a RouteBounds>,
}

impl Planner<'_> {
    /// The weight that the canary side is heading for: none, until it is clear of what an earlier release gave it.
    fn coming_weight(&self) -> u32 {
        let target = self.inputs.target;
        let is_unwinding = self.present.is_some_and(|present| {
            let is_elsewhere = present.canary.as_ref() != Some(&target.newest);
            self.inputs.superseded(present).is_some() || (is_elsewhere && present.weight > 0)
        });
        // A canary that has lost its pods gives its weight back as soon as stable has one.
        let is_down = self.present.is_some_and(|present| present.weight > 0)
            && self.inputs.reached(Side::Canary, &target.newest) == 0
            && self.inputs.sets.contains_key(&target.stable);
        target.canary.as_ref().filter(|_| !is_unwinding && !is_down).map_or(0, |canary| canary.weight)
    }

    fn is_returning(&self) -> bool {
        self.present.is_some_and(|present| present.weight > self.coming_weight())
    }

    /// Whether stable has yet to be given the pods that it needs before its side can point at it.
    fn is_first_stable_short(&self) -> bool {
        let target = self.inputs.target;
        let unpinned = self.present.filter(|present| present.stable.is_none());
        self.present.is_none()
            || unpinned.is_some_and(|it| self.sure_size(&target.stable) < target.least_for(100 - it.weight))
    }

    /// What a revision has both been given and been seen with.
    fn sure_size(&self, hash: &str) -> u32 {
        self.inputs.size(hash).min(self.inputs.sets.get(hash).map_or(0, |set| set.size))
    }

    /// The pods that may not go yet. This never adds one: traffic that is leaving is no reason to grow.
    fn kept(&self, hash: &str) -> u32 {
        let need = self.held.map_or(self.inputs.target.replicas, |held| self.inputs.need(hash, held));
        need.min(self.held.and(self.inputs.size_if_held_up(hash)).unwrap_or(self.sure_size(hash)))
    }

    /// What a revision that is staying must have, even if that means growing past the cap.
    fn least(&self, hash: &str) -> u32 {
        let (target, size) = (self.inputs.target, self.inputs.size(hash));
        let need = self.serving.as_ref().map_or(0, |serving| self.inputs.need(hash, serving));
        let threshold = target.threshold.filter(|_| *target.newest == *hash && size > 0);
        self.kept(hash).max(if threshold.is_some_and(|it| it.is_met(size, need)) { 0 } else { need })
    }

    /// The pods that a revision would keep for its draining traffic if there were no cap.
    fn comfortable(&self, hash: &str) -> u32 {
        let share = self.held.map_or(100, |held| self.inputs.share(hash, held));
        self.inputs.target.pods_for(share).min(self.inputs.size(hash))
    }

    fn stable(&self) -> Claimant {
        let (inputs, target) = (self.inputs, self.inputs.target);
        let hash = &target.stable;
        if target.canary.is_some() && !inputs.sets.contains_key(hash) {
            return Claimant { hash: hash.clone(), part: Part::Stable, least: 0, wish: 0, retire: None };
        }
        let mut least = self.least(hash);
        if self.present.is_some_and(|present| inputs.takes_over(present)) {
            // Pods that the stable side does not select serve nobody, and must not hold the cap against their fix.
            let available = inputs.sets.get(hash).map_or(0, |set| set.available);
            least = least.min(available).min(inputs.reached(Side::Stable, hash).max(1));
        }
        let serving = self.serving.as_ref().map_or(0, |serving| serving.share(hash));
        let (coming, present) = if target.frozen {
            (0, inputs.size(hash).min(target.replicas))
        } else {
            (100 - self.coming_weight(), self.comfortable(hash))
        };
        let wish = target.stable_pods.max(target.pods_for(serving.max(coming))).max(present);
        Claimant { hash: hash.clone(), part: Part::Stable, least, wish, retire: None }
    }

    fn canary(&self) -> Option<Claimant> {
        let (target, hash) = (self.inputs.target, &self.inputs.target.newest);
        let canary = target.canary.as_ref()?;
        let takes_over = self.present.filter(|present| self.inputs.takes_over(present));
        let inherited = match takes_over {
            Some(present) => {
                let share = self.held.map_or(present.weight, |held| self.inputs.share_after_takeover(held));
                target.pods_for(share.max(1))
            }
            None if target.pinned => 0,
            None => self.comfortable(hash),
        };
        // While nothing else serves, the canary gets one pod even if other pods use up the cap.
        let must_start = self.is_nothing_else_serving()
            && (canary.pods > 0 || self.inputs.stable_stalled)
            && (takes_over.is_some() || self.present.is_some_and(|present| present.stable.is_some()));
        let (least, wish) = (self.least(hash).max(must_start.into()), canary.pods.max(inherited));
        Some(Claimant { hash: hash.clone(), part: Part::Canary, least, wish, retire: None })
    }

    fn is_nothing_else_serving(&self) -> bool {
        let (inputs, target) = (self.inputs, self.inputs.target);
        let serves = |side, hash: &PodHash| *hash != target.newest && inputs.reached(side, hash) > 0;
        self.present.is_some_and(|present| {
            target.replicas > 0
                && !serves(Side::Stable, present.stable.as_ref().unwrap_or(&target.stable))
                && !present.canary.as_ref().is_some_and(|hash| serves(Side::Canary, hash))
        })
    }

    /// The revision that has the stable side in place of a stable with no pod, if traffic is returning to that side.
    fn gaining_stand_in(&self) -> Option<&PodHash> {
        let (present, target) = (self.present.filter(|_| self.is_returning())?, self.inputs.target);
        let is_apart =
            |hash: &&PodHash| present.canary.as_ref().is_some_and(|it| it != *hash && *it != target.stable);
        present
            .stable
            .as_ref()
            .filter(is_apart)
            .filter(|hash| **hash != target.stable && **hash != target.newest)
    }

    /// Every other revision that has pods, the latest first, and an aborted one in any case.
    fn outgoing(&self) -> Vec<Claimant> {
        let (inputs, target) = (self.inputs, self.inputs.target);
        let revision = |hash: &PodHash| {
            if *hash == target.newest {
                inputs.revision
            } else {
                inputs.sets.get(hash).map_or(0, |set| set.revision)
            }
        };
        let mut hashes: Vec<_> = inputs.old().collect();
        hashes.extend(
            Some(&target.newest).filter(|newest| **newest != target.stable && target.canary.is_none()),
        );
        hashes.sort_by_key(|hash| Reverse(revision(hash)));

        let mut places = target.former_stable_limit.unwrap_or(u32::MAX);
        let claimant = |hash: &PodHash| {
            if *hash == target.newest {
                return self.leaving(hash, Part::Canary, target.keep_aborted, true);
            }
            // A revision above stable's was a canary that got no further, and nobody will roll back to it.
            if inputs.sets.contains_key(&target.stable) && revision(hash) > revision(&target.stable) {
                return self.leaving(hash, Part::Old, Keep::No, true);
            }
            let has_place = places > 0;
            places = places.saturating_sub(inputs.sets.get(hash).is_some_and(|set| set.size > 0).into());
            self.leaving(
                hash,
                Part::Old,
                if has_place { target.keep_former_stables } else { Keep::No },
                has_place,
            )
        };
        hashes.into_iter().map(claimant).collect()
    }

    fn leaving(&self, hash: &PodHash, part: Part, keep: Keep, may_wait: bool) -> Claimant {
        let (inputs, target) = (self.inputs, self.inputs.target);
        // Traffic that cannot leave needs its pods, also when `replicas` is raised.
        let is_stable_down = part == Part::Canary && inputs.reached(Side::Stable, &target.stable) == 0;
        let is_stuck = inputs.stable_stalled || is_stable_down || (target.frozen && !target.pinned);
        let (size, kept) = (inputs.size(hash), if is_stuck { self.least(hash) } else { self.kept(hash) });
        let claimant = |least, wish, retire| Claimant { hash: hash.clone(), part, least, wish, retire };
        let retiring = |at| claimant(size, size, Some(Size::RetireAt(at)));

        let is_released = self.held.is_some() && kept == 0;
        // Pods that have been asked for, and not yet reported, are kept for the drain once they are.
        let may_be_kept = inputs.size_if_held_up(hash).is_none()
            && self.held.is_some_and(|held| inputs.need(hash, held) > 0);
        match (inputs.deadline(hash), keep) {
            (Some(at), _) if target.frozen || self.held.is_none() => retiring(at),
            _ if target.frozen => claimant(size.max(kept), size, None),
            (_, Keep::ForEver) => claimant(kept, if target.replicas == 0 { 0 } else { size }, None),
            (Some(at), _) if is_released && may_wait => retiring(at),
            (_, Keep::Until(at)) if is_released && at > inputs.now && size > 0 => {
                if may_be_kept {
                    claimant(0, size, None)
                } else {
                    retiring(at)
                }
            }
            _ if is_released => claimant(0, 0, None),
            (_, Keep::Until(_)) => claimant(kept, size, None),
            (_, Keep::No) => claimant(kept, self.comfortable(hash), None),
        }
    }
}
