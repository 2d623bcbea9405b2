//! What proxies may still hold. Nothing tells us when they have a change, so a replaced state counts for a fixed time.

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{RouteBounds, SideBounds};

#[derive(Default)]
pub struct Drains {
    /// When this leader first saw the objects, if an earlier leader may have changed them just before.
    unknown_since: Option<Timestamp>,
    live: Option<RouteBounds>,
    /// Earlier states, and when we saw each one replaced.
    replaced: Vec<(RouteBounds, Timestamp)>,
}

pub struct Draining {
    pub held: RouteBounds,
    pub drain_unknown: bool,
    pub next_change: Option<Timestamp>,
}

impl Drains {
    pub fn observe(
        &mut self,
        live: &RouteBounds,
        has_past: bool,
        drain: SignedDuration,
        stable_drain: SignedDuration,
        now: Timestamp,
    ) -> Draining {
        if self.live.as_ref() != Some(live) {
            match self.live.replace(live.clone()) {
                None if has_past => self.unknown_since = Some(now),
                // A Rollout of the same name may just have been deleted in mid-update, with weight on its canary.
                None => {
                    let canary = SideBounds { weight: 100, ..SideBounds::default() };
                    self.replaced.push((RouteBounds { canary, ..RouteBounds::default() }, now));
                }
                Some(earlier) => {
                    self.replaced.retain(|(state, _)| *state != earlier);
                    self.replaced.push((earlier, now));
                }
            }
        }
        self.unknown_since = self.unknown_since.filter(|since| now < *since + drain);
        self.replaced.retain(|(_, at)| now < *at + stable_drain);

        let mut held = live.clone();
        for (state, at) in &self.replaced {
            held.stable.widen(&state.stable);
            if now < *at + drain {
                held.canary.widen(&state.canary);
                held.widen_extra(state);
            }
        }
        let ends = self.replaced.iter().flat_map(|(_, at)| [*at + drain, *at + stable_drain]);
        let next_change =
            ends.chain(self.unknown_since.map(|since| since + drain)).filter(|end| *end > now).min();
        Draining { held, drain_unknown: self.unknown_since.is_some(), next_change }
    }
}
