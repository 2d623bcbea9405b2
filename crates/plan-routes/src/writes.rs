//! The writes that make a Rollout's objects carry the intent's traffic, less what an abort takes back.

use std::collections::BTreeSet;

use sluice_controller::{Outcome, Request, Retries, Store};
use sluice_protocol::{BySide, OnAbort, RouteBounds, Side, Stuck, Topology, Traffic};
use sluice_resources::{Kind, Object, Rollout};

use crate::{
    abort::Abort,
    managed_object::{Edit, ManagedObject},
};

pub struct Writer<'a> {
    pub rollout: &'a Rollout,
    pub store: &'a Store,
    pub has_intent: bool,
    /// Absent while it is invalid.
    pub topology: Option<&'a Topology>,
    pub asked: Option<&'a Traffic>,
    pub permission: Option<OnAbort>,
    pub abort: Option<&'a Abort<'a>>,
    /// The abort has made the traffic of some object differ from what was asked for.
    pub overrules: bool,
    /// The sides that are to get no more weight for now. See [`draining_onto_one_revision`].
    pub must_not_gain: BySide<bool>,
    /// That has held back the weight of some object.
    pub has_kept_weight: bool,
    /// The sides whose Services are not to move for now. See [`IdleSides`].
    pub must_stay: BySide<bool>,
    /// That has held back the selector of some Service.
    pub has_kept_selector: bool,
}

impl Writer<'_> {
    /// `own` and `routes` are where the object sends traffic now.
    pub fn request(
        &mut self,
        object: &dyn ManagedObject,
        own: &RouteBounds,
        routes: &BTreeSet<String>,
    ) -> Option<Request> {
        let has_weights = object.current().kind().has_weights();
        let has_stable_side = own.stable.unpinned || !own.stable.hashes.is_empty();
        let on_abort =
            self.permission.filter(|it| if it.by_selector { has_stable_side } else { has_weights });
        let (uid, store) = (&self.rollout.metadata.uid, self.store);
        let edit = Edit { uid, store, topology: self.topology, traffic: self.asked, on_abort };
        let Some(abort) = self.abort else {
            let kept = self.keep_selector(object.current(), own);
            let edit = Edit { traffic: kept.as_ref().or(edit.traffic), ..edit };
            return self.has_intent.then(|| self.write(object, own, &edit))?;
        };

        let present = Traffic {
            stable: own.stable.only_hash().cloned(),
            weight: own.asked_weight(),
            ..Traffic::default()
        };
        let asked = self.asked.unwrap_or(&present);
        let traffic = abort.traffic(asked, present.weight);
        let differs_from = |other: &Traffic| {
            (has_weights && traffic.weight != other.weight)
                || (has_stable_side && traffic.stable != other.stable)
        };
        let has_routes = asked.routes.as_ref().map_or(!routes.is_empty(), |it| !it.is_empty());
        let has_backends = own.extra.values().any(|backend| backend.weight > 0);
        let asks_for_backends = self.asked.map_or(has_backends, |asked| !asked.extra.is_empty());
        let overrules = differs_from(asked) || (has_weights && (has_routes || asks_for_backends));
        self.overrules |= overrules;

        // Where foreign destinations take a share, several weights give the same object. To count a move for each pass
        // would rewrite the record without end.
        let takes_back = overrules && (differs_from(&present) || !routes.is_empty() || has_backends) && {
            let unrecorded = Edit { traffic: Some(&traffic), on_abort: object.on_abort(), ..edit };
            self.write(object, own, &unrecorded).is_some()
        };
        let on_abort = on_abort.map(|mut record| {
            if abort.is_requested && record.served <= record.ended {
                record.served = self.rollout.metadata.resource_version;
            }
            record.moves = record.moves.saturating_add(takes_back.into());
            record
        });
        if self.asked.is_none() && !overrules && on_abort == edit.on_abort {
            return self.has_intent.then(|| object.request(&edit))?;
        }
        self.write(object, own, &Edit { traffic: Some(&traffic), on_abort, ..edit })
    }

    /// The traffic that leaves a Service where it is, if it is asked to move and must not.
    fn keep_selector(&mut self, object: &Object, own: &RouteBounds) -> Option<Traffic> {
        let asked = self.asked.filter(|_| object.kind() == Kind::Service)?;
        let side =
            Side::BOTH.into_iter().find(|side| self.must_stay[*side] && own[*side].only_hash().is_some())?;
        let present = own[side].only_hash().filter(|hash| asked.hash(side).is_some_and(|it| it != *hash))?;
        self.has_kept_selector = true;
        Some(asked.pointing(side, present))
    }

    /// Makes the edit, but leaves the object its weight if the side that would gain must not.
    fn write(&mut self, object: &dyn ManagedObject, own: &RouteBounds, edit: &Edit<'_>) -> Option<Request> {
        let weight = own.asked_weight();
        let is_early = |traffic: &&Traffic| {
            let gainer = if traffic.weight > weight { Side::Canary } else { Side::Stable };
            traffic.weight != weight && traffic.extra.is_empty() && self.must_not_gain[gainer]
        };
        let early = edit.traffic.filter(|_| object.current().kind().has_weights()).filter(is_early);
        let kept = early.map(|traffic| Traffic { weight, fine_weight: None, ..traffic.clone() });
        self.has_kept_weight |= kept.is_some();
        object.request(&Edit { traffic: kept.as_ref().or(edit.traffic), ..*edit })
    }
}

/// The sides that had drained when the intent came, and that it gives no traffic.
///
/// If someone else gives such a side traffic before its Service has moved, it has to drain again. The orchestrator
/// takes the move back, but that may come after the write.
#[derive(Default)]
pub struct IdleSides {
    asked: Option<Traffic>,
    were_idle: BySide<bool>,
}

impl IdleSides {
    /// Returns those that proxies may send traffic to all the same.
    pub fn follow(&mut self, asked: Option<&Traffic>, held: &RouteBounds) -> BySide<bool> {
        if self.asked.as_ref() != asked {
            let is_idle = |side| held[side].weight == 0 && asked.is_some_and(|it| it.weight_of(side) == 0);
            let were_idle = BySide { stable: is_idle(Side::Stable), canary: is_idle(Side::Canary) };
            *self = Self { asked: asked.cloned(), were_idle };
        }
        let is_loaded = |side: Side| self.were_idle[side] && held[side].weight > 0;
        BySide { stable: is_loaded(Side::Stable), canary: is_loaded(Side::Canary) }
    }
}

/// Whether a hands-off object has yet to get the weight that was asked for. `own` is where it sends traffic now.
pub fn lags_by_hand(object: &Object, own: &RouteBounds, asked: &Traffic) -> bool {
    object.kind().has_weights() && object.meta().is_hands_off() && asked.weight != own.asked_weight()
}

/// If both sides are on one revision, as after a failover: which of them is still draining off another.
///
/// More weight for such a side changes nothing on a proxy that is up to date, and a lagging one would send it to the
/// revision that was left. The orchestrator cannot avoid asking for that where a hands-off object has missed the
/// failover, as the objects then have no safe weight in common. If `held` is not known, both sides count.
pub fn draining_onto_one_revision(live: &RouteBounds, held: Option<&RouteBounds>) -> BySide<bool> {
    let shared = live.stable.only_hash().filter(|hash| live.canary.only_hash() == Some(hash));
    let is_draining = |side: Side| {
        shared.is_some_and(|hash| held.is_none_or(|held| held[side].hashes.iter().any(|left| left != hash)))
    };
    BySide { stable: is_draining(Side::Stable), canary: is_draining(Side::Canary) }
}

/// Which of these writes cannot be made. Each comes with where its object sends traffic now.
pub fn stuck(writes: &[(Request, &RouteBounds)], retries: &Retries) -> Stuck {
    let is_stuck = |write: &Request| {
        write.before().is_some_and(|object| object.meta().is_hands_off())
            || retries.last_failure(write).and_then(Outcome::failure).is_some()
    };
    let are_all_stuck = |has_part: &dyn Fn(&Request, &RouteBounds) -> bool| {
        let mut writes = writes.iter().filter(|(write, own)| has_part(write, own)).peekable();
        writes.peek().is_some() && writes.all(|(write, _)| is_stuck(write))
    };
    let selector = |side: Side| are_all_stuck(&|_, own| own[side].unpinned || !own[side].hashes.is_empty());
    Stuck {
        weights: are_all_stuck(&|write, _| write.target().0.has_weights()),
        selectors: BySide { stable: selector(Side::Stable), canary: selector(Side::Canary) },
    }
}
