//! Turns a topology into claims on objects, or into the reason why it cannot be used.

use std::sync::Arc;

use sluice_controller::Store;
use sluice_protocol::Topology;
use sluice_resources::{
    DestinationRuleRef, Id, Key, Kind, Object, PodMetadata, Rollout, Subset, Uid, VirtualServiceRef, keys,
};

use crate::{
    claim::{Claim, Side},
    istio::{self, Sides, Split, Subsets},
};

const ISTIO: &str = "spec.strategy.canary.trafficRouting.istio";

/// The objects that a topology refers to.
pub fn named(topology: &Topology, parent: &Key) -> impl Iterator<Item = Id> {
    let services = topology.stable_service.iter().chain(&topology.canary_service);
    let services = services.map(|name| (Kind::Service, parent.sibling(name)));
    let rule =
        topology.destination_rule.iter().map(|rule| (Kind::DestinationRule, parent.sibling(&rule.name)));
    services
        .chain(rule)
        .chain(topology.virtual_services.iter().map(|it| (Kind::VirtualService, it.key(parent))))
}

pub type Wanted<'a> = Vec<(&'a Arc<Object>, Claim)>;

pub fn claims<'a>(topology: &Topology, rollout: &Rollout, store: &'a Store) -> Result<Wanted<'a>, String> {
    let (parent, uid) = (&rollout.metadata.key, &rollout.metadata.uid);
    let mut resolver = Resolver { topology, rollout, parent, uid, store, wanted: Vec::new() };
    let mut sides = Sides {
        namespace: parent.namespace.to_string(),
        stable_service: topology.stable_service.clone(),
        canary_service: topology.canary_service.clone(),
        subsets: None,
    };
    for (name, side) in [(&topology.stable_service, Side::Stable), (&topology.canary_service, Side::Canary)] {
        if let Some(name) = name {
            let field = rollout.spec.services().find(|(_, named)| named == name);
            let field = field.map_or("spec.strategy", |(field, _)| field);
            resolver.service(name, side).map_err(|cause| format!("{field}: {cause}"))?;
        }
    }
    let rule = topology.destination_rule.as_ref().map(|rule| resolver.destination_rule(rule));
    // With Istio absent, name the VirtualService: that is the reference that every Rollout has.
    for named in &topology.virtual_services {
        store.require(Kind::VirtualService, &named.key(parent)).map_err(in_virtual_service)?;
    }
    sides.subsets = rule.transpose().map_err(|cause| format!("{ISTIO}.destinationRule: {cause}"))?;
    for named in &topology.virtual_services {
        resolver.virtual_service(named, &sides).map_err(in_virtual_service)?;
    }
    Ok(resolver.wanted)
}

fn in_virtual_service(cause: String) -> String {
    format!("{ISTIO}.virtualService: {cause}")
}

struct Resolver<'a, 'b> {
    topology: &'b Topology,
    rollout: &'b Rollout,
    parent: &'b Key,
    uid: &'b Uid,
    store: &'a Store,
    wanted: Wanted<'a>,
}

impl<'a> Resolver<'a, '_> {
    fn claim_on(&mut self, object: &'a Arc<Object>) -> &mut Claim {
        let at = self.wanted.iter().position(|(known, _)| Arc::ptr_eq(known, object)).unwrap_or_else(|| {
            self.wanted.push((object, Claim::new(self.parent)));
            self.wanted.len() - 1
        });
        &mut self.wanted[at].1
    }

    fn rivals(&self, object: &Object) -> Vec<Claim> {
        let others = Claim::all_except(object.meta(), Some(self.uid)).map(|(_, claim)| claim);
        others.filter(|claim| claim.rollout != *self.parent).collect()
    }

    fn service(&mut self, name: &str, side: Side) -> Result<(), String> {
        let object = self.store.require(Kind::Service, &self.parent.sibling(name))?;
        let Object::Service(service) = &**object else { return Ok(()) };
        let annotated = service.metadata.annotation(keys::MANAGED_BY).map(|name| self.parent.sibling(name));
        let annotated = annotated.filter(|key| key != self.parent && self.store.rollout(key).is_some());
        if let Some(rival) = annotated.or(self.rivals(object).pop().map(|claim| claim.rollout)) {
            return Err(format!(
                "Service {name:?} is managed by another Rollout, {rival}; give each its own Service"
            ));
        }
        let mut pairs = service.spec.selector.iter().filter(|(key, _)| *key != keys::POD_HASH);
        let labels = &self.topology.pod_labels;
        if let Some((key, _)) =
            pairs.find(|(key, value)| !labels.is_empty() && labels.get(key) != Some(value))
        {
            return Err(format!(
                "Service {name:?} has unmatch label {key:?} in rollout; make its selector match the pod template"
            ));
        }
        self.claim_on(object).selector = Some(side);
        Ok(())
    }

    fn destination_rule(&mut self, named: &DestinationRuleRef) -> Result<Subsets, String> {
        let object = self.store.require(Kind::DestinationRule, &self.parent.sibling(&named.name))?;
        let Object::DestinationRule(rule) = &**object else { return Ok(Subsets::default()) };
        let rivals = self.rivals(object);
        for (name, side) in
            [(&named.stable_subset_name, Side::Stable), (&named.canary_subset_name, Side::Canary)]
        {
            let Some(subset) = rule.spec.subsets.iter().find(|subset| subset.name == *name) else {
                return Err(format!(
                    "{} has no subset {name:?}; add it, or correct the name",
                    object.title()
                ));
            };
            if let Some((key, value)) = self.excluding_label(subset) {
                return Err(format!(
                    "subset {name:?} of {} needs the label {key}={value}, which the pods do not always have; \
                     remove it from the subset, as Sluice adds the label that tells revisions apart",
                    object.title()
                ));
            }
            if let Some(rival) = rivals.iter().find(|rival| rival.subsets.contains_key(name)) {
                return Err(format!(
                    "subset {name:?} of {} is managed by Rollout {}; give each its own subsets",
                    object.title(),
                    rival.rollout
                ));
            }
            self.claim_on(object).subsets.insert(name.clone(), side);
        }
        Ok(Subsets {
            host: rule.spec.host.clone(),
            stable: named.stable_subset_name.clone(),
            canary: named.canary_subset_name.clone(),
        })
    }

    /// A label by which a subset would select no pod. Each side serves a revision both before and after its
    /// promotion. A key that the Rollout never sets may come from a webhook or from Istio, and is let pass.
    fn excluding_label<'s>(&self, subset: &'s Subset) -> Option<(&'s String, &'s String)> {
        let parts =
            self.rollout.spec.canary().map(|canary| [&canary.canary_metadata, &canary.stable_metadata])?;
        subset.labels.iter().filter(|(key, _)| *key != keys::POD_HASH).find(|(key, value)| {
            let on_pods = |part: &Option<PodMetadata>| {
                let ephemeral = part.as_ref().and_then(|part| part.labels.get(key));
                ephemeral.or(self.topology.pod_labels.get(key)).map(|found| found == *value)
            };
            !matches!(parts.map(on_pods), [None, None] | [Some(true), Some(true)])
        })
    }

    fn virtual_service(&mut self, named: &VirtualServiceRef, sides: &Sides) -> Result<(), String> {
        let object = self.store.require(Kind::VirtualService, &named.key(self.parent))?;
        let Object::VirtualService(service) = &**object else { return Ok(()) };
        let home = &*self.parent.namespace;
        let is_elsewhere = *service.metadata.key.namespace != *home;
        let closed = |what: &str| {
            format!(
                "{} is in another namespace, and {what} this Rollout's; write the hosts of its stable and canary \
                 destinations as <service>.{home}.svc.cluster.local, or move it to {home}",
                object.title()
            )
        };
        // First, as the other messages would tell a stranger what routes it has.
        if is_elsewhere && !istio::routes_to(&service.spec, home) {
            return Err(closed("has no route to"));
        }
        let (topology, rivals) = (self.topology, self.rivals(object));
        for name in &topology.managed_routes {
            if let Some(rival) = rivals.iter().find(|rival| rival.routes.contains(name)) {
                return Err(format!(
                    "route {name:?} of {} is managed by Rollout {}; rename it in managedRoutes",
                    object.title(),
                    rival.rollout
                ));
            }
        }
        let recorded = Claim::read(&service.metadata, self.uid);
        // A route is taken over by its name, as from Argo, only if it can have been a managed one.
        let foreign = service.spec.http.iter().filter(|route| !sides.leads_to_canary(route));
        let is_new = |name: &String| recorded.as_ref().is_none_or(|claim| !claim.routes.contains(name));
        let mut names = foreign.filter_map(|route| route.name.as_ref());
        if let Some(name) = names.find(|name| topology.managed_routes.contains(name) && is_new(name)) {
            return Err(format!(
                "{} has a route {name:?} of its own, which a managed route would replace; rename it in managedRoutes",
                object.title()
            ));
        }
        let is_managed = |name: &str| {
            topology.managed_routes.iter().any(|managed| managed == name)
                || rivals.iter().chain(&recorded).any(|claim| claim.routes.contains(name))
        };
        let split = Split::new(sides, named, &service.spec, &is_managed)
            .map_err(|fault| format!("{} {fault}", object.title()))?;
        if is_elsewhere && let Some(host) = istio::side_elsewhere(&service.spec, &split) {
            return Err(closed(&format!("its destination {host:?} is not in")));
        }
        let claim = self.claim_on(object);
        claim.splits.push(split);
        claim.routes.extend(topology.managed_routes.iter().cloned());
        Ok(())
    }
}
