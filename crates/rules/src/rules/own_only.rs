//! **own-only**: a write changes only what its service owns.

use std::sync::Arc;

use sluice_resources::{
    Kind, Meta, Object, Pairs, Rollout, RolloutSpec, Route, Subset, WeightedDestination, keys,
};

use super::{Verdict, require};
use crate::{
    Change, Writer,
    references::{References, RoutingId, route_lists, total_weight},
    run,
    world::{Subject, World},
};

pub fn write(world: &World, subject: Subject, change: &Change, old: Option<&Object>) -> Verdict {
    let Change { by, kind, key, .. } = change;
    let owner = match kind {
        Kind::Rollout => Writer::Orchestrator,
        Kind::Service | Kind::VirtualService | Kind::DestinationRule => Writer::Router,
        Kind::ReplicaSet | Kind::Pod | Kind::Deployment => Writer::Replicas,
        Kind::AnalysisRun if *by != Writer::Analysis => Writer::Orchestrator,
        Kind::AnalysisRun | Kind::Job => Writer::Analysis,
        Kind::PodTemplate | Kind::AnalysisTemplate | Kind::ClusterAnalysisTemplate => Writer::Other,
    };
    require!(*by == owner, "{by} wrote {kind} {key}, a kind that it does not own");
    require!(
        !old.is_some_and(|old| old.meta().is_hands_off()),
        "{by} wrote {kind} {key}, which is hands-off"
    );
    let overstep = match (old, change.object.as_deref(), subject) {
        (old, new, _) if *by == Writer::Analysis => run::overstep(old, new),
        (_, Some(Object::ReplicaSet(new)), Subject::Set(id, _)) => {
            let rollout = world.latest(Kind::Rollout, &world.releases[id].key);
            let copied = rollout.is_some_and(|it| copies_our_annotation(it.meta(), old, &new.metadata));
            copied.then_some("copied a sluice.dev/ annotation from its Rollout")
        }
        _ if matches!(kind, Kind::ReplicaSet | Kind::Pod) => None,
        (Some(Object::AnalysisRun(old)), Some(Object::AnalysisRun(new)), Subject::Run(..)) => {
            let same = old.status == new.status && old.terminated().spec == new.terminated().spec;
            (!same).then_some("changed more than spec.terminate and its labels")
        }
        (.., Subject::Run(..)) => None,
        (.., Subject::Other) if *kind == Kind::AnalysisRun => Some("no Rollout controls it"),
        (None, ..) | (_, None, _) => Some("created or deleted it"),
        (Some(Object::Rollout(old)), Some(Object::Rollout(new)), _) => {
            (!same_rollout(old, new)).then_some("changed more than its status and annotations")
        }
        (Some(Object::Deployment(old)), Some(Object::Deployment(new)), _) => {
            let same = old.template == new.template
                && old.spec.selector == new.spec.selector
                && same_but(&old.metadata.annotations, &new.metadata.annotations, |key| {
                    key == keys::SCALED_DOWN
                });
            (!same).then_some("changed more than its size")
        }
        (Some(old), Some(new), Subject::Routing(id)) => Owned { world, id }.overstep(old, new),
        _ => None,
    };
    overstep.map_or(Ok(()), |overstep| Err(format!("{by} wrote {kind} {key} and {overstep}")))
}

fn copies_our_annotation(rollout: &Meta, old: Option<&Object>, new: &Meta) -> bool {
    let ours = |key: &str| key.starts_with(keys::PREFIX) && !key.starts_with(keys::FENCE_PREFIX);
    rollout.annotations.iter().filter(|(key, _)| ours(key)).any(|(key, value)| {
        new.annotation(key) == Some(value) && old.is_none_or(|old| old.meta().annotation(key) != Some(value))
    })
}

fn same_rollout(old: &Rollout, new: &Rollout) -> bool {
    let defaulted =
        || RolloutSpec { replicas: old.spec.replicas.or(new.spec.replicas), ..(*old.spec).clone() };
    let same_spec = Arc::ptr_eq(&old.spec, &new.spec) || old.spec == new.spec || defaulted() == *new.spec;
    same_spec && old.template == new.template && old.metadata.labels == new.metadata.labels
}

/// The parts of a routing object that some Rollout owns or has owned.
struct Owned<'a> {
    world: &'a World,
    id: RoutingId,
}

impl Owned<'_> {
    fn claims(&self) -> impl Iterator<Item = &Arc<References>> {
        let releases = self.world.routing[self.id].referrers.iter().map(|id| &self.world.releases[*id]);
        releases.flat_map(|release| &release.references).filter(|references| references.names(self.id))
    }

    fn overstep(&self, old: &Object, new: &Object) -> Option<&'static str> {
        let (before, after) = (old.meta(), new.meta());
        let is_mark = |key: &str| key.starts_with(keys::PREFIX) || key == keys::MANAGED_BY;
        let same_metadata = before.labels == after.labels
            && before.owner_references == after.owner_references
            && same_but(&before.annotations, &after.annotations, is_mark);
        if !same_metadata {
            return Some("changed metadata that is not ours");
        }
        let same = match (old, new) {
            (Object::Service(old), Object::Service(new)) => {
                self.same_labels(&new.metadata.key.name, &old.spec.selector, &new.spec.selector)
            }
            (Object::DestinationRule(old), Object::DestinationRule(new)) => {
                let same_subset = |a: &Subset, b: &Subset| {
                    a.name == b.name && a.rest == b.rest && self.same_labels(&a.name, &a.labels, &b.labels)
                };
                (&old.spec.host, &old.spec.rest) == (&new.spec.host, &new.spec.rest)
                    && pairwise(&old.spec.subsets, &new.spec.subsets, same_subset)
            }
            (Object::VirtualService(a), Object::VirtualService(b)) => {
                let same_list =
                    |old, new| pairwise(self.users(old), self.users(new), |a, b| self.same_route(a, b));
                a.spec.rest == b.spec.rest && pairwise(route_lists(old), route_lists(new), same_list)
            }
            _ => false,
        };
        (!same).then_some("changed, dropped or reordered something that is the user's")
    }

    fn same_labels(&self, name: &str, old: &Pairs, new: &Pairs) -> bool {
        let mut pointers = self.claims().flat_map(|references| &references.pointers);
        let is_pointer = pointers.any(|pointer| pointer.object == self.id && pointer.name == name);
        same_but(old, new, |key| is_pointer && key == keys::POD_HASH)
    }

    fn users<'r>(&self, routes: &'r [Route]) -> impl Iterator<Item = &'r Route> {
        routes.iter().filter(|route| !self.claims().any(|references| references.manages(route)))
    }

    fn same_route(&self, old: &Route, new: &Route) -> bool {
        let same_destination = |a: &WeightedDestination, b: &WeightedDestination| {
            let is_ours = || self.claims().any(|it| it.pointer_of(&a.destination, None).is_some());
            // Weights are relative, so an unchanged weight is a different share if the total changes.
            let [before, after] = [a, b].map(|to| i128::from(to.weight.unwrap_or(0)));
            let same_share = before * i128::from(total_weight(new)) == after * i128::from(total_weight(old));
            a.destination == b.destination && a.rest == b.rest && (same_share || is_ours())
        };
        (&old.name, &old.matches, &old.mirror, &old.rest) == (&new.name, &new.matches, &new.mirror, &new.rest)
            && pairwise(old.destinations(), new.destinations(), same_destination)
    }
}

fn same_but(old: &Pairs, new: &Pairs, ours: impl Fn(&str) -> bool) -> bool {
    old.iter().filter(|(key, _)| !ours(key)).eq(new.iter().filter(|(key, _)| !ours(key)))
}

/// Whether two sequences are of one length and `same` throughout.
fn pairwise<T>(
    old: impl IntoIterator<Item = T>,
    new: impl IntoIterator<Item = T>,
    same: impl Fn(T, T) -> bool,
) -> bool {
    let mut new = new.into_iter();
    old.into_iter().all(|old| new.next().is_some_and(|new| same(old, new))) && new.next().is_none()
}
