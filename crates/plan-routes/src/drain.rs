//! What proxies may still hold. Nothing tells us when they have a change, so a replaced state counts for a fixed time.
//! That time starts when the gateways have accepted the routes, where a router reports that.

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{RouteBounds, SideBounds};

#[derive(Default)]
pub struct Drains {
    /// Set if an earlier leader may have changed the objects just before this one first saw them.
    unknown: Option<Clock>,
    live: Option<RouteBounds>,
    /// Earlier states, each with the clock that started when it was replaced.
    replaced: Vec<(RouteBounds, Clock)>,
}

/// When a drain started. `None`: it waits for acceptance.
#[derive(Clone, Copy, Default)]
struct Clock(Option<Timestamp>);

impl Clock {
    fn end(self, length: SignedDuration) -> Option<Timestamp> {
        self.0.map(|start| start + length)
    }

    fn is_running(self, length: SignedDuration, now: Timestamp) -> bool {
        self.end(length).is_none_or(|end| now < end)
    }
}

pub struct Observation<'a> {
    pub live: &'a RouteBounds,
    pub is_accepted: bool,
    /// The Rollout has had a revision.
    pub has_past: bool,
    pub drain: SignedDuration,
    pub stable_drain: SignedDuration,
}

pub struct Draining {
    pub length: SignedDuration,
    pub held: RouteBounds,
    pub drain_unknown: bool,
    pub next_change: Option<Timestamp>,
}

impl Drains {
    /// Whether anything is draining, or would start to with these routes.
    pub fn is_busy(&self, live: &RouteBounds) -> bool {
        self.unknown.is_some() || !self.replaced.is_empty() || self.live.as_ref() != Some(live)
    }

    /// For a route that is newly named and not yet accepted. Its gateway may follow any earlier weights, so those drain
    /// too, and every drain that is under way waits for acceptance again.
    pub fn restart(&mut self) {
        if self.live.is_some() {
            let any = SideBounds { weight: 100, ..SideBounds::default() };
            let state = RouteBounds { stable: any.clone(), canary: any, ..RouteBounds::default() };
            self.replaced.push((state, Clock::default()));
        }
        for clock in self.replaced.iter_mut().map(|(_, clock)| clock).chain(&mut self.unknown) {
            *clock = Clock::default();
        }
    }

    /// Where the two Services swap roles, as under `pingPong`, a revision that one of them has just left may still be
    /// reached through it in its new role.
    pub fn swap_sides(&mut self) {
        for (state, _) in &mut self.replaced {
            let (stable, canary) = (state.stable.hashes.clone(), state.canary.hashes.clone());
            stable.into_iter().for_each(|hash| state.canary.add(hash));
            canary.into_iter().for_each(|hash| state.stable.add(hash));
        }
    }

    pub fn observe(&mut self, observation: &Observation<'_>, now: Timestamp) -> Draining {
        let Observation { live, is_accepted, has_past, drain, stable_drain } = *observation;
        if self.live.as_ref() != Some(live) {
            match self.live.replace(live.clone()) {
                None if has_past => self.unknown = Some(Clock::default()),
                // A Rollout of the same name may just have been deleted in mid-update, with weight on its canary.
                None => {
                    let canary = SideBounds { weight: 100, ..SideBounds::default() };
                    self.replaced.push((RouteBounds { canary, ..RouteBounds::default() }, Clock::default()));
                }
                Some(earlier) => {
                    self.replaced.retain(|(state, _)| *state != earlier);
                    self.replaced.push((earlier, Clock::default()));
                }
            }
        }
        if is_accepted {
            for Clock(start) in self.replaced.iter_mut().map(|(_, clock)| clock).chain(&mut self.unknown) {
                start.get_or_insert(now);
            }
        }
        self.unknown = self.unknown.filter(|clock| clock.is_running(drain, now));
        self.replaced.retain(|(_, clock)| clock.is_running(stable_drain, now));

        let mut held = live.clone();
        for (state, clock) in &self.replaced {
            held.stable.widen(&state.stable);
            if clock.is_running(drain, now) {
                held.canary.widen(&state.canary);
                held.widen_extra(state);
            }
        }
        let ends = self.replaced.iter().flat_map(|(_, clock)| [clock.end(drain), clock.end(stable_drain)]);
        let ends = ends.chain(self.unknown.map(|clock| clock.end(drain))).flatten();
        Draining {
            length: drain,
            held,
            drain_unknown: self.unknown.is_some(),
            next_change: ends.filter(|end| *end > now).min(),
        }
    }
}
