//! Sizes where traffic follows the pod counts. `maxSurge` and `maxUnavailable` set the pace.

use std::cmp::Reverse;

use sluice_protocol::{ByRevision, Part, SetWant, Side, Size};
use sluice_resources::PodHash;

use super::{safety::floor, state::State};

struct Set<'a> {
    hash: &'a PodHash,
    part: Part,
    size: u32,
    /// What a restart has added to `size`.
    spare: u32,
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

pub fn plan(state: &State<'_>, least_available: u32) -> ByRevision<SetWant> {
    let mut sets = sets(state);
    if state.target.lacks_valid_spec {
        follow_replicas(&mut sets, state.target.replicas);
    } else {
        let (cap, is_sure) = (state.target.cap.unwrap_or(u32::MAX), state.is_sizing_sealed);
        keep_needed_spares(&mut sets, least_available);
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
fn sets<'a>(state: &'a State<'_>) -> Vec<Set<'a>> {
    let target = state.target;
    let set = |hash: &'a PodHash, part, wish| Set {
        hash,
        part,
        // Sizes that could not be written are planned afresh, as pods that were to go may be needed again.
        size: if state.is_sizing_blocked { state.reported_size(hash) } else { state.size(hash) },
        spare: state.pods(hash).spare,
        wish,
        available: state.sets.get(hash).map_or(0, |set| set.available),
        staying: state.pods(hash).staying,
        credit: 0,
        floor: floor(state, hash),
    };
    // An order to go stands until it is carried out, as the last report may be from before the pods came.
    let others = state.pods.keys().filter(|hash| ![&target.stable, &target.newest].contains(hash));
    let mut old: Vec<_> =
        others.filter(|hash| state.old().any(|old| old == *hash) || state.pods(hash).is_pending).collect();
    old.sort_by_key(|hash| Reverse(state.sets.get(*hash).map(|set| set.revision)));
    let mut sets: Vec<_> = old.into_iter().map(|hash| set(hash, Part::Old, 0)).collect();
    if target.newest != target.stable {
        sets.push(set(&target.newest, Part::Canary, target.canary.as_ref().map_or(0, |canary| canary.pods)));
    }
    let mut stable = set(&target.stable, Part::Stable, target.stable_pods);
    if state.target.stable_stalled {
        // Pods that do not start get only the room that no other revision wants.
        let left = target.cap.unwrap_or(u32::MAX).saturating_sub(total(&sets, |set| set.size.max(set.wish)));
        stable.wish = stable.wish.min(state.reached(Side::Stable, &target.stable).max(left));
    }
    let credit = target.stable_credit.filter(|_| stable.staying > 0).unwrap_or(0);
    sets.push(Set { credit, ..stable });
    sets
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

/// A restart drops its spare pods whenever it has no more use for them. Those that `maxUnavailable` needs by now
/// become part of the size, so that they go at the same pace as any other pod.
fn keep_needed_spares(sets: &mut [Set<'_>], least_available: u32) {
    let missing = least_available.saturating_sub(total(sets, |set| set.available.min(set.size)));
    for set in sets {
        set.size += set.available.saturating_sub(set.size).min(set.spare).min(missing);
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
        let cut = set.size.saturating_sub(set.available.max(set.floor)).min(excess);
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
