//! What a router implements.

use std::{collections::BTreeSet, sync::Arc};

use sluice_controller::{KubeEvent, Store};
use sluice_protocol::{BySide, ManagedRoute, RouteBounds, Topology, Traffic};
use sluice_resources::{Id, Key, Object, Pairs, PodHash, Rollout, SpecError, Uid};

use crate::claim::{Claim, Part};

/// Reads and writes the objects of one router.
///
/// Only `named` and `claims` depend on a valid topology. Reading and writing go by the stored claim, so they still
/// work once the Rollout has dropped the router or has been deleted.
pub trait Router: 'static {
    type Part: Part;

    /// Whether the claims on this object are this router's. No object may belong to two routers.
    fn manages(object: &Object) -> bool;

    /// The objects that a topology refers to.
    fn named(topology: &Topology, parent: &Key) -> Vec<Id>;

    /// What the topology asks us to own, or why it cannot be used.
    fn claims<'a>(lookup: &Lookup<'a, '_>) -> Result<Claims<'a, Self::Part>, SpecError>;

    /// Adds where the object sends the Rollout's traffic, and which managed routes it has.
    fn read(
        object: &Object,
        owned: &Claim<Self::Part>,
        bounds: &mut RouteBounds,
        routes: &mut BTreeSet<String>,
    );

    /// Changes the object's spec to carry the traffic. The caller stores the claim.
    fn write(object: &mut Object, change: &Change<'_, Self::Part>) -> Written;

    /// Adds the labels that the object's sides need of a pod, besides a hash.
    fn read_selectors(
        _object: &Object,
        _owned: &Self::Part,
        _template_labels: Option<&Pairs>,
        _selectors: &mut BySide<Pairs>,
    ) {
    }

    /// The extra backends of `traffic` that an object with this claim will have, each with its hash.
    fn backends(_kept: &Self::Part, _traffic: &Traffic) -> Vec<(String, PodHash)> {
        Vec::new()
    }

    /// Whether the object has an HTTP route that is split, on which managed routes can be modelled.
    fn splits_http(_object: &Object, _wanted: &Self::Part) -> bool {
        false
    }

    /// Why a route that inherits its sources' matches cannot be written in this object, if it cannot.
    fn cannot_inherit(_object: &Object, _wanted: &Self::Part, _route: &ManagedRoute) -> Option<String> {
        None
    }

    /// The Event for a repair of drift, where `write` gave none.
    fn repair_event(_before: &Object, _after: &Object) -> Option<KubeEvent> {
        None
    }
}

pub type Claims<'a, P> = Vec<(&'a Arc<Object>, Claim<P>)>;

/// What [`Router::claims`] works from.
pub struct Lookup<'a, 'b> {
    pub topology: &'b Topology,
    pub rollout: &'b Rollout,
    pub store: &'a Store,
}

impl<'a> Lookup<'a, '_> {
    pub fn parent(&self) -> &Key {
        &self.rollout.metadata.key
    }

    /// The claims of other Rollouts on an object.
    pub fn other_claims<P: Part>(&self, object: &Object) -> Vec<Claim<P>> {
        let others =
            Claim::all_except(object.meta(), Some(&self.rollout.metadata.uid)).map(|(_, claim)| claim);
        others.filter(|claim| claim.rollout != *self.parent()).collect()
    }

    /// Our claim on an object among `claims`. An empty one is added if there is none.
    pub fn claim_on<'c, P: Part>(
        &self,
        claims: &'c mut Claims<'a, P>,
        object: &'a Arc<Object>,
    ) -> &'c mut Claim<P> {
        let at = claims.iter().position(|(known, _)| Arc::ptr_eq(known, object)).unwrap_or_else(|| {
            claims.push((object, Claim::new(self.parent())));
            claims.len() - 1
        });
        &mut claims[at].1
    }
}

/// What [`Router::write`] works from.
pub struct Change<'a, P> {
    pub uid: &'a Uid,
    /// Absent while it is invalid.
    pub topology: Option<&'a Topology>,
    pub traffic: &'a Traffic,
    /// What the topology asks for.
    pub wanted: &'a Claim<P>,
    /// That, and what the object's record holds.
    pub owned: &'a Claim<P>,
    /// What is still ours after the write. The write must undo our changes to the rest of `owned`.
    pub kept: &'a Claim<P>,
}

#[derive(Default)]
pub struct Written {
    pub kube_event: Option<KubeEvent>,
    pub removes_routes: bool,
}
