//! What proxies may still hold. Istio gives no signal, so a replaced state counts for a fixed time.

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{RouteBounds, SideBounds};

#[derive(Default)]
pub struct Drains {
    /// When this term first looked, if an earlier one may have changed something just before.
    unknown_since: Option<Timestamp>,
    live: Option<RouteBounds>,
    /// Earlier states, and when each was seen to have gone.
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
                // A new Rollout may follow a namesake that was deleted in mid-update.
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
            }
        }
        let ends = self.replaced.iter().flat_map(|(_, at)| [*at + drain, *at + stable_drain]);
        let next_change =
            ends.chain(self.unknown_since.map(|since| since + drain)).filter(|end| *end > now).min();
        Draining { held, drain_unknown: self.unknown_since.is_some(), next_change }
    }
}
