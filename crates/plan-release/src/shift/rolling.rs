//! Sizes where traffic follows the pod counts. `maxSurge` and `maxUnavailable` set the pace.

use std::cmp::Reverse;

use sluice_protocol::{ByRevision, Part, SetWant, Side, Size};
use sluice_resources::PodHash;

use super::Inputs;

struct Set<'a> {
    hash: &'a PodHash,
    part: Part,
    size: u32,
    wish: u32,
    /// As last reported.
    available: u32,
    /// Of those, the ones that are there to stay.
    staying: u32,
    /// One if a Service selects it, as its callers would be left with no pod.
    floor: u32,
    /// The pods that it counts as having, if an abort has stopped waiting for them.
    credit: u32,
}

impl Set<'_> {
    fn serving(&self) -> u32 {
        self.staying.min(self.size).max(self.credit)
    }
}

pub fn plan(inputs: &Inputs<'_>, least_available: u32) -> ByRevision<SetWant> {
    let mut sets = sets(inputs);
    if inputs.target.frozen {
        follow_replicas(&mut sets, inputs.target.replicas);
    } else {
        let (cap, is_sure) = (inputs.target.cap.unwrap_or(u32::MAX), inputs.handoffs.sizing.is_sealed());
        shrink(&mut sets, least_available, is_sure);
        if is_sure {
            trim(&mut sets, cap);
        }
        grow(&mut sets, cap);
    }
    let want = |set: Set<'_>| (set.hash.clone(), SetWant { size: Size::Pods(set.size), part: set.part });
    sets.into_iter().map(want).collect()
}

/// In the order in which they give up pods: old ones, the latest first; then the newest; then stable.
fn sets<'a>(inputs: &'a Inputs<'_>) -> Vec<Set<'a>> {
    let (target, sizing) = (inputs.target, &inputs.handoffs.sizing);
    // One replica and no surge means that the old pod must go before the new one starts.
    let has_room = target.replicas > 0 && target.cap != Some(1);
    let set = |hash: &'a PodHash, part, wish| Set {
        hash,
        part,
        size: inputs.size_if_held_up(hash).unwrap_or(inputs.size(hash)),
        wish,
        available: inputs.sets.get(hash).map_or(0, |set| set.available),
        staying: inputs.handoffs.capacity(hash),
        credit: 0,
        floor: (has_room
            && inputs.handoffs.may_select(hash)
            && !(part == Part::Old && is_missed(inputs, hash))
            && inputs.sets.get(hash).is_some_and(|set| set.available > 0))
        .into(),
    };
    let mut old: Vec<_> = inputs.old().collect();
    // An order to go stands until it is carried out, as the last report may be from before the pods came.
    let pending = sizing.want().sets.keys().filter(|_| !sizing.is_applied());
    old.extend(pending.filter(|hash| {
        ![&target.stable, &target.newest].contains(hash) && inputs.old().all(|it| it != *hash)
    }));
    old.sort_by_key(|hash| Reverse(inputs.sets.get(*hash).map(|set| set.revision)));
    let mut sets: Vec<_> = old.into_iter().map(|hash| set(hash, Part::Old, 0)).collect();
    if target.newest != target.stable {
        sets.push(set(&target.newest, Part::Canary, target.canary.as_ref().map_or(0, |canary| canary.pods)));
    }
    let mut stable = set(&target.stable, Part::Stable, target.stable_pods);
    if inputs.stable_stalled {
        // Pods that do not start get only the room that no other revision wants.
        let left = target.cap.unwrap_or(u32::MAX).saturating_sub(total(&sets, |set| set.size.max(set.wish)));
        stable.wish = stable.wish.min(inputs.reached(Side::Stable, &target.stable).max(left));
    }
    let credit = inputs.credit.filter(|_| stable.staying > 0).unwrap_or(0);
    sets.push(Set { credit, ..stable });
    sets
}

/// Whether every Service needs a label that a revision's pods lack. Its last pod then serves none of their callers, and
/// must not hold the cap against a revision that would.
fn is_missed(inputs: &Inputs<'_>, hash: &str) -> bool {
    let selected = inputs.sets.get(hash).and_then(|set| set.selected);
    selected.zip(inputs.handoffs.routing.want().topology.as_ref()).is_some_and(|(pods, topology)| {
        (pods.stable == 0 || topology.stable_service.is_none())
            && (pods.canary == 0 || topology.canary_service.is_none())
    })
}

fn total(sets: &[Set<'_>], of: impl Fn(&Set<'_>) -> u32) -> u32 {
    sets.iter().map(of).fold(0, u32::saturating_add)
}

/// Stable alone moves, by as little as brings the total to `replicas`.
fn follow_replicas(sets: &mut [Set<'_>], replicas: u32) {
    if let Some((stable, others)) = sets.split_last_mut() {
        stable.size = stable.size.clamp(replicas.saturating_sub(total(others, |set| set.size)), replicas);
    }
}

fn shrink(sets: &mut [Set<'_>], least_available: u32, is_sure: bool) {
    let mut serving = total(sets, |set| set.serving());
    for set in sets {
        let others = serving.saturating_sub(set.serving());
        let mut least = least_available.saturating_sub(others);
        // Pods of stable and the newest may yet start. Nobody waits for an old revision's.
        if set.part == Part::Old && is_sure {
            least = least.min(set.available);
        }
        set.size = set.size.min(set.wish.max(least).max(set.floor));
        serving = others.saturating_add(set.serving());
    }
}

/// After `replicas` has fallen, pods that have yet to start make way until the rest fit under the cap.
fn trim(sets: &mut [Set<'_>], cap: u32) {
    let mut excess = total(sets, |set| set.size).saturating_sub(cap);
    for set in sets {
        let cut = set.size.saturating_sub(set.available).min(excess);
        set.size -= cut;
        excess -= cut;
    }
}

/// Stable grows first.
fn grow(sets: &mut [Set<'_>], cap: u32) {
    let mut room = cap.saturating_sub(total(sets, |set| set.size));
    for set in sets.iter_mut().rev() {
        let more = set.wish.saturating_sub(set.size).min(room);
        set.size += more;
        room -= more;
    }
}
