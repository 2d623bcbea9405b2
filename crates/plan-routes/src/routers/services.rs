//! The selectors of the stable and the canary Service. They are written with any router, and without one.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};
use sluice_controller::KubeEvent;
use sluice_protocol::{BySide, RouteBounds, Side, Topology};
use sluice_resources::{Id, Key, Kind, Object, Pairs, SpecError, keys};

use crate::{
    claim::{Claim, Part},
    hash_labels::{self, hash_in, other_labels},
    router::{Change, Claims, Lookup, Router, Written},
};

pub struct Services;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ServicePart {
    /// The side whose hash is in the selector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    selector: Option<Side>,
}

impl Part for ServicePart {
    fn merged_over(&self, older: &Self) -> Self {
        Self { selector: self.selector.or(older.selector) }
    }

    fn follow_swap(&mut self, object: &Key, stable_service: &str, canary_service: &str) {
        let roles = [(stable_service, Side::Stable), (canary_service, Side::Canary)];
        let role = roles.into_iter().find(|(name, _)| *name == &*object.name);
        self.selector = self.selector.map(|side| role.map_or(side, |(_, side)| side));
    }
}

impl Router for Services {
    type Part = ServicePart;

    fn manages(object: &Object) -> bool {
        object.kind() == Kind::Service
    }

    fn named(topology: &Topology, parent: &Key) -> Vec<Id> {
        let names = topology.stable_service.iter().chain(&topology.canary_service);
        names.map(|name| (Kind::Service, parent.sibling(name))).collect()
    }

    fn claims<'a>(lookup: &Lookup<'a, '_>) -> Result<Claims<'a, ServicePart>, SpecError> {
        let (topology, mut claims) = (lookup.topology, Claims::<ServicePart>::new());
        for (name, side) in
            [(&topology.stable_service, Side::Stable), (&topology.canary_service, Side::Canary)]
        {
            let Some(name) = name else { continue };
            let field = lookup.rollout.spec.services().find(|(_, named)| named == name);
            let field = field.map_or("spec.strategy", |(field, _)| field);
            let object = usable_service(lookup, name).map_err(|error| error.under(field))?;
            lookup.claim_on(&mut claims, object).part.selector = Some(side);
        }
        Ok(claims)
    }

    fn read(object: &Object, owned: &Claim<ServicePart>, bounds: &mut RouteBounds, _: &mut BTreeSet<String>) {
        if let (Object::Service(service), Some(side)) = (object, owned.part.selector) {
            hash_labels::read(&service.spec.selector, side, bounds);
        }
    }

    fn write(object: &mut Object, change: &Change<'_, ServicePart>) -> Written {
        let Object::Service(service) = object else { return Written::default() };
        let from = hash_in(&service.spec.selector).to_owned();
        hash_labels::write(&mut service.spec.selector, change.kept.part.selector, change.traffic);
        let (name, to) = (&service.metadata.key.name, hash_in(&service.spec.selector));
        let switched = || format!("Switched selector for service '{name}' from '{from}' to '{to}'");
        Written {
            kube_event: (from != to).then(|| KubeEvent::normal("SwitchService", switched())),
            ..Written::default()
        }
    }

    fn read_selectors(
        object: &Object,
        owned: &ServicePart,
        _: Option<&Pairs>,
        selectors: &mut BySide<Pairs>,
    ) {
        if let (Object::Service(service), Some(side)) = (object, owned.selector) {
            selectors[side].extend(other_labels(&service.spec.selector));
        }
    }
}

fn usable_service<'a>(lookup: &Lookup<'a, '_>, name: &str) -> Result<&'a Arc<Object>, SpecError> {
    let (parent, store) = (lookup.parent(), lookup.store);
    let object = store.require(Kind::Service, &parent.sibling(name))?;
    let Object::Service(service) = &**object else { return Ok(object) };
    let annotated = service.metadata.annotation(keys::MANAGED_BY).map(|name| parent.sibling(name));
    let annotated = annotated.filter(|key| key != parent && store.rollout(key).is_some());
    let recorded = || lookup.other_claims::<ServicePart>(object).pop().map(|claim| claim.rollout);
    if let Some(other) = annotated.or_else(recorded) {
        return Err(SpecError::of_whole(
            format_args!("Service {name:?} is managed by another Rollout, {other}"),
            "give each its own Service",
        ));
    }
    let mut pairs = service.spec.selector.iter().filter(|(key, _)| *key != keys::POD_HASH);
    let labels = &lookup.topology.pod_labels;
    if let Some((key, _)) = pairs.find(|(key, value)| !labels.is_empty() && labels.get(key) != Some(value)) {
        return Err(SpecError::of_whole(
            format_args!("Service {name:?} has unmatch label {key:?} in rollout"),
            "make its selector match the pod template",
        ));
    }
    Ok(object)
}
