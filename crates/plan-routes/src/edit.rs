//! One object's way from what it is to what the intent asks.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use sluice_controller::{KubeEvent, Purpose, Request, Store};
use sluice_protocol::{BySide, RouteBounds, Side, Stamp, Topology, Traffic};
use sluice_resources::{Key, Kind, Object, Pairs, Route, Uid, VirtualService, keys};

use crate::{claim::Claim, istio, pointers, resolve::Wanted};

/// The reason of an Event about a VirtualService. Argo's has the space too.
pub const UPDATED: &str = "Updated VirtualService";

/// An object that a Rollout has marked, or is to mark.
pub struct ManagedObject<'a> {
    pub object: &'a Arc<Object>,
    pub recorded: Claim,
    pub wanted: Claim,
}

impl<'a> ManagedObject<'a> {
    /// VirtualServices come first, as an abort waits for nothing else.
    pub fn gather(mut wanted: Wanted<'a>, parent: &Key, uid: &Uid, store: &'a Store) -> Vec<Self> {
        let named = wanted.len();
        for object in store.dependents(Kind::Rollout, parent) {
            if !wanted[..named].iter().any(|(known, _)| Arc::ptr_eq(known, object)) {
                wanted.push((object, Claim::new(parent)));
            }
        }
        let managed_objects = wanted.into_iter().filter_map(|(object, wanted)| {
            let recorded = Claim::read(object.meta(), uid);
            let recorded = recorded.or_else(|| (!wanted.is_empty()).then(Claim::default))?;
            Some(Self { object, recorded, wanted })
        });
        let mut managed_objects: Vec<_> = managed_objects.collect();
        managed_objects
            .sort_by_key(|managed_object| Reverse(managed_object.object.kind() == Kind::VirtualService));
        managed_objects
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
    pub fn read(&self, version: &Object, bounds: &mut RouteBounds, routes: &mut BTreeSet<String>) {
        let owned = self.wanted.over(&self.recorded);
        match version {
            Object::Service(service) => {
                owned
                    .selector
                    .into_iter()
                    .for_each(|side| pointers::read(&service.spec.selector, side, bounds));
            }
            Object::DestinationRule(rule) => {
                for subset in &rule.spec.subsets {
                    owned
                        .subsets
                        .get(&subset.name)
                        .into_iter()
                        .for_each(|it| pointers::read(&subset.labels, *it, bounds));
                }
            }
            Object::VirtualService(service) => istio::read(&service.spec, &owned, bounds, routes),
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
    pub fn request(&self, managed_object: &ManagedObject<'_>) -> Option<Request> {
        let owned = managed_object.wanted.over(&managed_object.recorded);
        let kept = self.kept(managed_object, &owned);
        let mut after = (**managed_object.object).clone();
        let mut purpose = Purpose::Route;
        let kube_event = self.traffic.and_then(|traffic| match &mut after {
            Object::Service(service) => pointers::edit_service(service, &kept, traffic),
            Object::DestinationRule(rule) => pointers::edit_rule(rule, &owned, &kept, traffic),
            Object::VirtualService(service) => {
                self.edit_routes(service, managed_object, &owned, &kept, traffic, &mut purpose)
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
        (after != **managed_object.object)
            .then(|| Request::update(purpose, managed_object.object, after).with_kube_events(kube_event))
    }

    /// Why a wanted route is not among those `present` after every write. Its step must not pass without it.
    pub fn unbuilt_route(
        &self,
        present: &BTreeSet<String>,
        managed_objects: &[ManagedObject<'_>],
    ) -> Option<String> {
        let (topology, wanted) = (self.topology?, self.traffic?.routes.as_ref()?);
        let mut routes =
            wanted.iter().filter(|it| topology.managed_routes.iter().any(|name| name == it.name()));
        routes.find_map(|route| {
            let inexpressible = managed_objects.iter().filter(|_| topology.inherit_route).find_map(|managed_object| {
                let Object::VirtualService(service) = &**managed_object.object else { return None };
                let cause = istio::inexpressible(&service.spec, &managed_object.wanted.splits, route)?;
                Some((service.metadata.key.name.to_string(), cause))
            });
            let all = || topology.virtual_services.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
            let fix = format!("change the step, or annotate the Rollout {}: \"false\"", keys::INHERIT_ROUTE);
            let has_http = |managed_object: &ManagedObject<'_>| {
                matches!(&**managed_object.object, Object::VirtualService(it) if istio::has_sources(&it.spec, &managed_object.wanted.splits))
            };
            let (services, cause) = match inexpressible {
                Some((service, cause)) => (service, format!("{cause}; {fix}")),
                None if present.contains(route.name()) => return None,
                None if managed_objects.iter().any(has_http) => {
                    (all(), format!("no request with its match reaches an HTTP route that is split; {fix}"))
                }
                None => (all(), "no HTTP route is split; add one, or remove the step".to_owned()),
            };
            Some(format!("route {:?} cannot be added to VirtualService {services}, as {cause}", route.name()))
        })
    }

    /// What the Rollout still owns after this write.
    fn kept(&self, managed_object: &ManagedObject<'_>, owned: &Claim) -> Claim {
        let (Some(_), Some(traffic)) = (self.topology, self.traffic) else { return owned.clone() };
        // Letting go of a split gives stable all of its traffic. Until stable can take it, the split follows
        // the weight.
        let splits = if traffic.stable_takes_all { &managed_object.wanted.splits } else { &owned.splits };
        let routes = if traffic.routes.is_some() { &managed_object.wanted.routes } else { &owned.routes };
        Claim { splits: splits.clone(), routes: routes.clone(), ..managed_object.wanted.clone() }
    }

    fn edit_routes(
        &self,
        service: &mut VirtualService,
        managed_object: &ManagedObject<'_>,
        owned: &Claim,
        kept: &Claim,
        traffic: &Traffic,
        purpose: &mut Purpose,
    ) -> Option<KubeEvent> {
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
                istio::set_routes(
                    spec,
                    &managed_object.wanted.splits,
                    wanted,
                    topology,
                    &owned.routes,
                    &rivals,
                );
            }
        }
        let has = istio::managed_names(spec, &owned.routes);
        if !had.is_subset(&has) {
            *purpose = Purpose::RemoveRoutes;
        }

        // The orchestrator records each change of weights.
        let is_managed = |route: &&Route| route.name.as_ref().is_some_and(|name| owned.routes.contains(name));
        let are_routes_unchanged = matches!(&**managed_object.object, Object::VirtualService(before)
            if before.spec.http.iter().filter(is_managed).eq(spec.http.iter().filter(is_managed)));
        (!are_routes_unchanged).then(|| {
            let weight = if kept.splits.is_empty() { 0 } else { traffic.weight };
            let name = &service.metadata.key.name;
            let message =
                format!("VirtualService `{name}` set to desiredWeight '{weight}', managed routes {has:?}");
            KubeEvent::normal(UPDATED, message)
        })
    }
}
