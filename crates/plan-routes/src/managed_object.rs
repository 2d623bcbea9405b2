//! An object that a Rollout has claimed or is about to claim, and the write that makes it match the intent.
//!
//! The two traits here hide each router's own types, so that the planner can keep all objects in one list.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use sluice_controller::{KubeEvent, Leftover, Purpose, Request, Store, Verb};
use sluice_protocol::{BySide, ManagedRoute, OnAbort, RouteBounds, Stamp, Topology, Traffic};
use sluice_resources::{Id, Key, Kind, Meta, Object, Pairs, PodHash, Rollout, SpecError, Uid, keys};

use crate::{
    claim::{self, Claim, Part},
    expectation::Expectation,
    router::{Change, Lookup, Router},
};

pub type ManagedObjects<'a> = Vec<Box<dyn ManagedObject + 'a>>;

/// The intent, as it applies to every object.
pub struct Edit<'a> {
    pub uid: &'a Uid,
    pub store: &'a Store,
    /// Absent while it is invalid. Then nothing is released.
    pub topology: Option<&'a Topology>,
    pub traffic: Option<&'a Traffic>,
    /// What to store in this object's record, if there is traffic to write.
    pub on_abort: Option<OnAbort>,
}

/// Any [`Router`].
pub trait AnyRouter {
    fn named(&self, topology: &Topology, parent: &Key) -> Vec<Id>;

    fn service_of_both_sides(&self, topology: &Topology, parent: &Key, store: &Store) -> Option<Id>;

    /// The objects that a topology asks for, or why it cannot be used.
    fn claimed<'a>(&self, lookup: &Lookup<'a, '_>) -> Result<ManagedObjects<'a>, SpecError>;

    /// An object that the topology does not name, if it is this router's and has the Rollout's record.
    fn recorded<'a>(
        &self,
        object: &'a Arc<Object>,
        parent: &Key,
        uid: &Uid,
    ) -> Option<Box<dyn ManagedObject + 'a>>;

    /// The writes that release an object from deleted Rollouts of this name.
    fn leftovers(
        &self,
        object: &Arc<Object>,
        parent: &Key,
        live: Option<&Uid>,
        store: &Store,
    ) -> Vec<Leftover>;
}

impl<R: Router> AnyRouter for R {
    fn named(&self, topology: &Topology, parent: &Key) -> Vec<Id> {
        <R as Router>::named(topology, parent)
    }

    fn service_of_both_sides(&self, topology: &Topology, parent: &Key, store: &Store) -> Option<Id> {
        <R as Router>::service_of_both_sides(topology, parent, store)
    }

    fn claimed<'a>(&self, lookup: &Lookup<'a, '_>) -> Result<ManagedObjects<'a>, SpecError> {
        let mut objects: ManagedObjects<'a> = Vec::new();
        for (object, wanted) in R::claims(lookup)? {
            let recorded = Claim::read(object.meta(), &lookup.rollout.metadata.uid).unwrap_or_default();
            objects.push(Box::new(Claimed::<R> { object, recorded, wanted }));
        }
        Ok(objects)
    }

    fn recorded<'a>(
        &self,
        object: &'a Arc<Object>,
        parent: &Key,
        uid: &Uid,
    ) -> Option<Box<dyn ManagedObject + 'a>> {
        let recorded = R::manages(object).then(|| Claim::read(object.meta(), uid))??;
        Some(Box::new(Claimed::<R> { object: Cow::Borrowed(object), recorded, wanted: Claim::new(parent) }))
    }

    fn leftovers(
        &self,
        object: &Arc<Object>,
        parent: &Key,
        live: Option<&Uid>,
        store: &Store,
    ) -> Vec<Leftover> {
        if !R::manages(object) {
            return Vec::new();
        }
        let to_stable = Traffic { routes: Some(Vec::new()), stable_takes_all: true, ..Traffic::default() };
        let nothing = Topology::default();
        let claims =
            Claim::<R::Part>::all_except(object.meta(), live).filter(|(_, it)| it.rollout == *parent);
        // If the object was hands-off, the new Rollout may be moving traffic already. Only it can tell when the stable
        // side may gain weight, so it gets the claim.
        let is_routing = |uid: &&Uid| {
            object.kind().has_weights()
                && !claim::exists(object.meta(), uid)
                && store.dependents(Kind::Rollout, parent).any(|it| claim::exists(it.meta(), uid))
        };
        let heir = live.filter(is_routing).filter(|_| !R::CREATES_OBJECTS);
        let leftovers = claims.filter_map(|(uid, recorded)| {
            if let Some(heir) = heir.filter(|_| recorded.backends.is_empty()) {
                return Some(Leftover { write: pass_on(object, recorded, &uid, heir), uid });
            }
            let edit = Edit {
                uid: &uid,
                store,
                topology: Some(&nothing),
                traffic: Some(&to_stable),
                on_abort: None,
            };
            let write = Claimed::<R> { object: Cow::Borrowed(object), recorded, wanted: Claim::new(parent) }
                .request(&edit)?;
            (write.purpose == Purpose::Release).then_some(Leftover { uid, write })
        });
        leftovers.collect()
    }
}

/// Makes a deleted Rollout's claim its successor's, and leaves the object's spec as it is.
fn pass_on<P: Part>(object: &Arc<Object>, claim: Claim<P>, from: &Uid, to: &Uid) -> Request {
    let mut after = Object::clone(object);
    Claim::<P>::default().write(after.meta_mut(), from);
    Stamp::erase(after.meta_mut(), from);
    Claim { on_abort: None, ..claim }.write(after.meta_mut(), to);
    Request::update(Purpose::Release, object, after)
}

/// An object of any router. The methods without a comment are those of [`Router`].
pub trait ManagedObject {
    /// The object as the cache has it.
    fn current(&self) -> &Arc<Object>;

    /// If not, `current` is a blank object with the name that it is to have.
    fn exists(&self) -> bool;

    /// Whether the topology names it.
    fn is_named(&self) -> bool;

    /// The write that the intent needs, if any.
    fn request(&self, edit: &Edit<'_>) -> Option<Request>;

    /// Updates the record, in memory, if the topology's two Services have swapped roles.
    fn follow_swap(&mut self, topology: &Topology);

    /// Adds these to the extra backends in the record, in memory, if the object is a router's.
    fn adopt_backends(&mut self, backends: &BTreeMap<String, PodHash>);

    /// Whether we still set weights on routes that the topology no longer names.
    fn has_dropped_splits(&self) -> bool;

    /// The permission in its record.
    fn on_abort(&self) -> Option<OnAbort>;

    /// Whether a deleted Rollout of the same name still has a record on it.
    fn has_claim_of_previous(&self, parent: &Key, uid: &Uid) -> bool;

    fn read(&self, version: &Object, bounds: &mut RouteBounds, routes: &mut BTreeSet<String>);
    fn read_selectors(&self, template_labels: Option<&Pairs>, selectors: &mut BySide<Pairs>);
    fn is_load_balancer(&self) -> bool;
    fn unreached_fix(&self) -> Option<String>;
    fn cannot_add(&self, route: &ManagedRoute, topology: &Topology) -> Option<String>;
    fn unaccepted(&self) -> Option<String>;
    fn expectation(&self, rollout: &Rollout, store: &Store) -> Option<Expectation>;
    fn repair_event(&self, after: &Object) -> Option<KubeEvent>;
}

struct Claimed<'a, R: Router> {
    object: Cow<'a, Arc<Object>>,
    recorded: Claim<R::Part>,
    wanted: Claim<R::Part>,
}

impl<R: Router> Claimed<'_, R> {
    fn owned(&self) -> Claim<R::Part> {
        self.wanted.merged_over(&self.recorded)
    }

    /// What the Rollout still owns after this write.
    fn kept(&self, edit: &Edit<'_>, owned: &Claim<R::Part>) -> Claim<R::Part> {
        let Some(traffic) = edit.traffic else { return owned.clone() };
        let mut kept = if edit.topology.is_some() { self.wanted.clone() } else { owned.clone() };
        // Releasing a split sends all of its traffic to stable. Until stable has the pods for that, we keep
        // setting its weights.
        if !traffic.stable_takes_all {
            kept.part = kept.part.with_splits_of(&owned.part);
        }
        if traffic.routes.is_none() {
            kept.routes.clone_from(&owned.routes);
        }
        kept.backends = R::backends(&kept.part, traffic).into_iter().collect();
        kept.on_abort = edit.on_abort.filter(|_| !kept.is_empty());
        kept
    }

    /// The object as the intent wants it, with its record.
    fn edited(&self, edit: &Edit<'_>) -> (Object, Purpose, Option<KubeEvent>) {
        let Edit { uid, store, topology, traffic, .. } = *edit;
        let owned = self.owned();
        let mut kept = self.kept(edit, &owned);
        let mut after = Object::clone(&self.object);
        let wanted = &self.wanted;
        let change = traffic.map(|traffic| Change {
            uid,
            store,
            topology,
            traffic,
            wanted,
            owned: &owned,
            kept: &kept,
        });
        let written = change.map(|change| R::write(&mut after, &change)).unwrap_or_default();
        kept.fingerprints = written.fingerprints.unwrap_or(owned.fingerprints);
        let mut purpose = if written.removes_routes { Purpose::RemoveRoutes } else { Purpose::Route };

        if !after.kind().has_weights() {
            mark_managed(after.meta_mut(), &kept, uid);
        }
        if kept != Claim::read(after.meta(), uid).unwrap_or_default() {
            kept.write(after.meta_mut(), uid);
        }
        if kept.is_empty() {
            Stamp::erase(after.meta_mut(), uid);
            purpose = Purpose::Release;
        }
        (after, purpose, written.kube_event)
    }

    /// A new object gives the canary nothing. No seal can stop a creation from landing late, and this way that is
    /// harmless.
    fn creation(&self, edit: &Edit<'_>) -> Option<Request> {
        let to_stable = Traffic { routes: Some(Vec::new()), ..Traffic::default() };
        let (after, purpose, kube_event) = self.edited(&Edit { traffic: Some(&to_stable), ..*edit });
        let verb = Verb::Create(after.kind(), after.meta().key.clone(), Box::new(R::manifest(&after)?));
        Some(Request::new(purpose, verb).with_kube_events(kube_event))
    }
}

impl<R: Router> ManagedObject for Claimed<'_, R> {
    fn current(&self) -> &Arc<Object> {
        &self.object
    }

    fn exists(&self) -> bool {
        matches!(self.object, Cow::Borrowed(_))
    }

    fn is_named(&self) -> bool {
        !self.wanted.is_empty()
    }

    fn request(&self, edit: &Edit<'_>) -> Option<Request> {
        if !self.exists() {
            return self.creation(edit);
        }
        let (after, purpose, kube_event) = self.edited(edit);
        if R::CREATES_OBJECTS && purpose == Purpose::Release {
            return Some(Request::new(purpose, Verb::Delete(self.current().clone())));
        }
        (after != **self.object)
            .then(|| Request::update(purpose, &self.object, after).with_kube_events(kube_event))
    }

    fn follow_swap(&mut self, topology: &Topology) {
        if let (Some(stable), Some(canary)) = (&topology.stable_service, &topology.canary_service)
            && !topology.routers.has_subsets()
        {
            self.recorded.part.follow_swap(&self.object.meta().key, stable, canary);
        }
    }

    fn adopt_backends(&mut self, backends: &BTreeMap<String, PodHash>) {
        for (service, hash) in backends.iter().filter(|_| self.object.kind() != Kind::Service) {
            self.recorded.backends.entry(service.clone()).or_insert_with(|| hash.clone());
        }
    }

    fn has_dropped_splits(&self) -> bool {
        self.recorded.part.has_splits_beyond(&self.wanted.part)
    }

    fn on_abort(&self) -> Option<OnAbort> {
        self.recorded.on_abort
    }

    fn has_claim_of_previous(&self, parent: &Key, uid: &Uid) -> bool {
        Claim::<R::Part>::all_except(self.object.meta(), Some(uid)).any(|(_, claim)| claim.rollout == *parent)
    }

    fn read(&self, version: &Object, bounds: &mut RouteBounds, routes: &mut BTreeSet<String>) {
        R::read(version, &self.owned(), bounds, routes);
    }

    fn read_selectors(&self, template_labels: Option<&Pairs>, selectors: &mut BySide<Pairs>) {
        R::read_selectors(&self.object, &self.owned().part, template_labels, selectors);
    }

    fn is_load_balancer(&self) -> bool {
        R::IS_LOAD_BALANCER
    }

    fn unreached_fix(&self) -> Option<String> {
        R::unreached_fix(&self.object, &self.wanted)
    }

    fn cannot_add(&self, route: &ManagedRoute, topology: &Topology) -> Option<String> {
        R::cannot_add(&self.object, &self.wanted, &self.owned(), route, topology)
    }

    fn unaccepted(&self) -> Option<String> {
        R::unaccepted(&self.object)
    }

    fn expectation(&self, rollout: &Rollout, store: &Store) -> Option<Expectation> {
        R::expectation(&self.object, &self.owned(), rollout, store)
    }

    fn repair_event(&self, after: &Object) -> Option<KubeEvent> {
        R::repair_event(&self.object, after)
    }
}

/// Maintains Argo's own annotation, which can name only one Rollout even if several share the object.
fn mark_managed<P: Part>(meta: &mut Meta, kept: &Claim<P>, uid: &Uid) {
    let name = &*kept.rollout.name;
    let is_shared = Claim::<P>::all_except(meta, Some(uid)).next().is_some();
    let marked = meta.annotation(keys::MANAGED_BY);
    if kept.is_empty() {
        if marked == Some(name) {
            meta.annotate(keys::MANAGED_BY, None);
        }
    } else if marked.is_none() || !is_shared {
        meta.annotate(keys::MANAGED_BY, Some(name.to_owned()));
    }
}
