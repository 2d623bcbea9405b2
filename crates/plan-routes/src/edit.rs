//! One object's way from what it is to what the intent asks.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use sluice_protocol::{BySide, Notice, Purpose, Reach, Request, Side, Stamp, Store, Topology, Traffic};
use sluice_resources::{Key, Kind, Object, Pairs, Route, Uid, VirtualService, keys};

use crate::{claim::Claim, istio, pointers, resolve::Wanted};

/// The reason of an Event about a VirtualService. Argo's has the space too.
pub const UPDATED: &str = "Updated VirtualService";

/// An object that a Rollout has marked, or is to mark.
pub struct Stake<'a> {
    pub object: &'a Arc<Object>,
    pub recorded: Claim,
    pub wanted: Claim,
}

impl<'a> Stake<'a> {
    /// VirtualServices come first, as an abort waits for nothing else.
    pub fn gather(mut wanted: Wanted<'a>, parent: &Key, uid: &Uid, store: &'a Store) -> Vec<Self> {
        let named = wanted.len();
        for object in store.dependents(Kind::Rollout, parent) {
            if !wanted[..named].iter().any(|(known, _)| Arc::ptr_eq(known, object)) {
                wanted.push((object, Claim::new(parent)));
            }
        }
        let stakes = wanted.into_iter().filter_map(|(object, wanted)| {
            let recorded = Claim::read(object.meta(), uid);
            let recorded = recorded.or_else(|| (!wanted.is_empty()).then(Claim::default))?;
            Some(Self { object, recorded, wanted })
        });
        let mut stakes: Vec<_> = stakes.collect();
        stakes.sort_by_key(|stake| Reverse(stake.object.kind() == Kind::VirtualService));
        stakes
    }

    pub fn has_dropped_splits(&self) -> bool {
        self.recorded.splits.iter().any(|split| !self.wanted.splits.contains(split))
    }

    /// Adds the labels that the object's sides need of a pod, besides a hash.
    pub fn read_selectors(&self, template_labels: Option<&Pairs>, selectors: &mut BySide<Pairs>) {
        let owned = self.wanted.over(&self.recorded);
        let mut add = |side: Side, labels: &Pairs, counts: &dyn Fn(&str) -> bool| {
            let needed = labels.iter().filter(|(key, _)| *key != keys::POD_HASH && counts(key));
            selectors[side].extend(needed.map(|(key, value)| (key.clone(), value.clone())));
        };
        match &**self.object {
            Object::Service(service) => {
                owned.selector.into_iter().for_each(|side| add(side, &service.spec.selector, &|_| true));
            }
            Object::DestinationRule(rule) => {
                // Istio gives a pod's endpoint labels that the pod does not have, such as its zone.
                let is_a_pods = |key: &str| template_labels.is_some_and(|labels| labels.contains_key(key));
                for subset in &rule.spec.subsets {
                    owned
                        .subsets
                        .get(&subset.name)
                        .into_iter()
                        .for_each(|side| add(*side, &subset.labels, &is_a_pods));
                }
            }
            _ => {}
        }
    }

    /// Adds where a version of the object sends the Rollout's traffic, and which managed routes it has.
    pub fn read(&self, version: &Object, reach: &mut Reach, routes: &mut BTreeSet<String>) {
        let owned = self.wanted.over(&self.recorded);
        match version {
            Object::Service(service) => {
                owned
                    .selector
                    .into_iter()
                    .for_each(|side| pointers::read(&service.spec.selector, side, reach));
            }
            Object::DestinationRule(rule) => {
                for subset in &rule.spec.subsets {
                    owned
                        .subsets
                        .get(&subset.name)
                        .into_iter()
                        .for_each(|it| pointers::read(&subset.labels, *it, reach));
                }
            }
            Object::VirtualService(service) => istio::read(&service.spec, &owned, reach, routes),
            _ => {}
        }
    }
}

pub struct Edit<'a> {
    pub uid: &'a Uid,
    /// Absent while it is invalid. Then nothing is let go of.
    pub topology: Option<&'a Topology>,
    pub traffic: Option<&'a Traffic>,
}

impl Edit<'_> {
    pub fn request(&self, stake: &Stake<'_>) -> Option<Request> {
        let owned = stake.wanted.over(&stake.recorded);
        let kept = self.kept(stake, &owned);
        let mut after = (**stake.object).clone();
        let mut purpose = Purpose::Route;
        let notice = self.traffic.and_then(|traffic| match &mut after {
            Object::Service(service) => pointers::edit_service(service, &kept, traffic),
            Object::DestinationRule(rule) => pointers::edit_rule(rule, &owned, &kept, traffic),
            Object::VirtualService(service) => {
                self.edit_routes(service, stake, &owned, &kept, traffic, &mut purpose)
            }
            _ => None,
        });

        if after.kind() != Kind::VirtualService {
            let is_shared = Claim::all_except(after.meta(), Some(self.uid)).next().is_some();
            pointers::mark_managed(after.meta_mut(), &kept, is_shared);
        }
        if kept != Claim::read(after.meta(), self.uid).unwrap_or_default() {
            kept.write(after.meta_mut(), self.uid);
        }
        if kept.is_empty() {
            Stamp::erase(after.meta_mut(), self.uid);
            purpose = Purpose::Release;
        }
        (after != **stake.object).then(|| Request::update(purpose, stake.object, after).with_notices(notice))
    }

    /// Why a wanted route is not among those `present` after every write. Its step must not pass without it.
    pub fn unbuilt_route(&self, present: &BTreeSet<String>, stakes: &[Stake<'_>]) -> Option<String> {
        let (topology, wanted) = (self.topology?, self.traffic?.routes.as_ref()?);
        let mut routes =
            wanted.iter().filter(|it| topology.managed_routes.iter().any(|name| name == it.name()));
        routes.find_map(|route| {
            let inexpressible = stakes.iter().filter(|_| topology.inherit_route).find_map(|stake| {
                let Object::VirtualService(service) = &**stake.object else { return None };
                let cause = istio::inexpressible(&service.spec, &stake.wanted.splits, route)?;
                Some((service.metadata.key.name.to_string(), cause))
            });
            let all = || topology.virtual_services.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
            let fix = format!("change the step, or annotate the Rollout {}: \"false\"", keys::INHERIT_ROUTE);
            let has_http = |stake: &Stake<'_>| {
                matches!(&**stake.object, Object::VirtualService(it) if istio::has_sources(&it.spec, &stake.wanted.splits))
            };
            let (services, cause) = match inexpressible {
                Some((service, cause)) => (service, format!("{cause}; {fix}")),
                None if present.contains(route.name()) => return None,
                None if stakes.iter().any(has_http) => {
                    (all(), format!("no request with its match reaches an HTTP route that is split; {fix}"))
                }
                None => (all(), "no HTTP route is split; add one, or remove the step".to_owned()),
            };
            Some(format!("route {:?} cannot be added to VirtualService {services}, as {cause}", route.name()))
        })
    }

    /// What the Rollout still owns after this write.
    fn kept(&self, stake: &Stake<'_>, owned: &Claim) -> Claim {
        let (Some(_), Some(traffic)) = (self.topology, self.traffic) else { return owned.clone() };
        // Letting go of a split gives stable all of its traffic. Until stable can take it, the split follows
        // the weight.
        let splits = if traffic.stable_takes_all { &stake.wanted.splits } else { &owned.splits };
        let routes = if traffic.routes.is_some() { &stake.wanted.routes } else { &owned.routes };
        Claim { splits: splits.clone(), routes: routes.clone(), ..stake.wanted.clone() }
    }

    fn edit_routes(
        &self,
        service: &mut VirtualService,
        stake: &Stake<'_>,
        owned: &Claim,
        kept: &Claim,
        traffic: &Traffic,
        purpose: &mut Purpose,
    ) -> Option<Notice> {
        let spec = &mut service.spec;
        for split in &owned.splits {
            let weight = if kept.splits.contains(split) { traffic.weight } else { 0 };
            istio::set_weights(spec, split, &owned.routes, weight);
        }
        let had = istio::managed_names(spec, &owned.routes);
        match (&traffic.routes, self.topology) {
            (None, _) => {}
            (Some(wanted), None) => istio::keep_only(spec, &owned.routes, wanted),
            (Some(wanted), Some(topology)) => {
                // Rollouts that share a VirtualService take their turns by name, so none keeps moving ahead.
                let mut rivals = istio::Rivals::default();
                for (_, rival) in Claim::all_except(&service.metadata, Some(self.uid)) {
                    let turn =
                        if rival.rollout < owned.rollout { &mut rivals.ahead } else { &mut rivals.behind };
                    turn.extend(rival.routes);
                }
                istio::set_routes(spec, &stake.wanted.splits, wanted, topology, &owned.routes, &rivals);
            }
        }
        let has = istio::managed_names(spec, &owned.routes);
        if !had.is_subset(&has) {
            *purpose = Purpose::RemoveRoutes;
        }

        // The orchestrator records each change of weights.
        let is_managed = |route: &&Route| route.name.as_ref().is_some_and(|name| owned.routes.contains(name));
        let are_routes_unchanged = matches!(&**stake.object, Object::VirtualService(before)
            if before.spec.http.iter().filter(is_managed).eq(spec.http.iter().filter(is_managed)));
        (!are_routes_unchanged).then(|| {
            let weight = if kept.splits.is_empty() { 0 } else { traffic.weight };
            let name = &service.metadata.key.name;
            let message =
                format!("VirtualService `{name}` set to desiredWeight '{weight}', managed routes {has:?}");
            Notice::normal(UPDATED, message)
        })
    }
}
