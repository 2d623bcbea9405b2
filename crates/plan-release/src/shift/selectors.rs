//! The next traffic where there are no weights, only Services to point.

use sluice_protocol::{Side, SideBounds, Traffic};
use sluice_resources::PodHash;

use super::{Pods, traffic::Moved};
use crate::{regrowth::lacks_only_stragglers, target::TrafficMode};

pub fn plan(pods: &Pods<'_>, present: Traffic) -> Moved {
    let (target, routing) = (pods.inputs.target, &pods.inputs.handoffs.routing);
    let (Some(seen), Some(topology), false) = (routing.seen(), &routing.want().topology, target.frozen)
    else {
        return Moved { traffic: present, waits_for_stable: false, has_arrived: false };
    };
    let stable = Service {
        side: Side::Stable,
        pods,
        asked: present.stable,
        live: &seen.live.stable,
        lately: &seen.held.stable,
    };
    let canary = Service {
        side: Side::Canary,
        pods,
        asked: present.canary,
        live: &seen.live.canary,
        lately: &seen.held.canary,
    };
    let (stable, canary) = match target.mode {
        TrafficMode::Selector => (stable.active(), canary.preview()),
        _ => (stable.serving(stable_or_heir(pods)), canary.serving(pods.inputs.canary_with_pods())),
    };
    let stable = topology.stable_service.as_ref().map(|_| stable).unwrap_or_default();
    let canary = topology.canary_service.as_ref().map(|_| canary).unwrap_or_default();
    Moved {
        has_arrived: !stable.is_due && !canary.is_due,
        traffic: Traffic {
            stable: stable.hash,
            canary: canary.hash,
            routes: Some(Vec::new()),
            ..Traffic::default()
        },
        waits_for_stable: false,
    }
}

/// A stable that has no pod leaves its Service to the canary. So does one that is to lose its last, once the canary
/// has more.
fn stable_or_heir<'a>(pods: &Pods<'a>) -> &'a PodHash {
    let (target, sets) = (pods.inputs.target, pods.inputs.sets);
    let serving = |hash: &PodHash| sets.get(hash).map_or(0, |set| set.available.min(pods.granted(hash)));
    let is_outnumbered = serving(&target.newest) >= serving(&target.stable).max(1);
    let is_lost = pods.inputs.is_empty(Side::Stable, &target.stable) && serving(&target.newest) > 0;
    if target.canary.is_some() && (is_lost || (target.stable_pods == 0 && is_outnumbered)) {
        &target.newest
    } else {
        &target.stable
    }
}

struct Service<'a> {
    side: Side,
    pods: &'a Pods<'a>,
    asked: Option<PodHash>,
    live: &'a SideBounds,
    /// What it has pointed at within a drain.
    lately: &'a SideBounds,
}

#[derive(Default)]
struct Pointer {
    hash: Option<PodHash>,
    /// It has yet to move, and the release waits for that.
    is_due: bool,
}

impl Service<'_> {
    /// All traffic goes where it points, so that is a full set of pods.
    fn active(&self) -> Pointer {
        let target = self.pods.inputs.target;
        let cuts_over = target.canary.as_ref().is_some_and(|canary| canary.weight > 0);
        let wanted = if cuts_over { &target.newest } else { &target.stable };
        let (pods, is_pinned) = (self.pods, self.asked.is_some() || !self.live.unpinned);
        // A straggler must not keep the traffic on a revision that has not passed its gates.
        let may_return = |hash: &PodHash| {
            pods.cover(hash) == 100 || lacks_only_stragglers(pods.capacity(hash), target.replicas)
        };
        let is_returning = |hash: &PodHash| is_pinned && *hash == target.stable && *hash == *wanted;
        self.point(wanted, |hash| {
            pods.cover_of_available(hash) == 100 || (is_returning(hash) && may_return(hash))
        })
    }

    /// It has no traffic to lose, so it needs no pods.
    fn preview(&self) -> Pointer {
        let inputs = self.pods.inputs;
        let target = inputs.target;
        let is_held = target.paused && target.canary.is_some() && self.asked.is_some();
        let moves = inputs.sets.contains_key(&target.newest) && !is_held;
        Pointer { hash: if moves { Some(target.newest.clone()) } else { self.asked.clone() }, is_due: false }
    }

    /// A Service that names no hash may be served by a Deployment, which only a whole ReplicaSet replaces.
    fn serving(&self, wanted: &PodHash) -> Pointer {
        let pods = self.pods;
        let has_one = |hash: &PodHash| pods.through(self.side, hash) > 0 || pods.inputs.target.replicas == 0;
        self.point(wanted, |hash| has_one(hash) && (!self.live.unpinned || pods.is_ready(hash)))
    }

    /// Moves to `wanted` or else to stable, whichever it is on already or can move to.
    fn point(&self, wanted: &PodHash, can_take: impl Fn(&PodHash) -> bool) -> Pointer {
        let (target, handoffs) = (self.pods.inputs.target, self.pods.inputs.handoffs);
        // A move that still waits, and whose pods have died or been superseded meanwhile, is taken back.
        let is_withdrawn = |hash: &PodHash| {
            let is_sound = [wanted, &target.stable].contains(&hash) && can_take(hash);
            handoffs.sizing.is_sealed() && !self.lately.selects(hash) && !is_sound
        };
        // The move may have landed all the same, so until the router has answered that, the side is left where it points.
        let live =
            self.live.only_hash().filter(|_| handoffs.routing.is_answered() && handoffs.routing.is_sealed());
        let present = self.asked.as_ref().map_or(live, |hash| Some(hash).filter(|hash| !is_withdrawn(hash)));
        if present.is_none() && self.live.only_hash().is_none() && target.replicas == 0 {
            // Whatever has the traffic keeps it, as we have no pod to give it to.
            return Pointer::default();
        }
        let hash = [wanted, &target.stable].into_iter().find(|hash| present == Some(hash) || can_take(hash));
        let hash = hash.or(present);
        // A stable that is short of pods holds up no update.
        let is_awaited = target.canary.is_none() || *wanted != target.stable;
        Pointer { is_due: is_awaited && hash != Some(wanted), hash: hash.cloned() }
    }
}
