//! Pods as objects, their eviction, and a PodDisruptionBudget over all of them.
//!
//! Only a restart looks at single pods, so other scenarios skip them for speed.

use std::sync::Arc;

use sluice_controller::Outcome;
use sluice_resources::{Key, Kind, Meta, Object, OwnerReference, Pod};
use sluice_rules::Writer;

use crate::{clock::time, cluster::Cluster};

/// The annotation that links a pod to its entry in the ReplicaSet's `ready_at` list.
const READY_AT: &str = "ready-at";

#[derive(Default)]
pub struct Disruption {
    pub shows_pods: bool,
    /// `minAvailable`, and the millisecond at which the budget is deleted.
    pub budget: Option<(u32, i64)>,
}

impl Cluster {
    /// Brings a ReplicaSet's Pod objects in line with what its controller has done.
    pub fn show_pods(&mut self, key: &Key, now: i64) {
        if !self.disruption.shows_pods {
            return;
        }
        let set = self.get(Kind::ReplicaSet, key).cloned();
        let uid = set.as_ref().map(|set| set.meta().uid.clone());
        let mut unshown = uid.as_ref().and_then(|uid| self.ready_times(uid).cloned()).unwrap_or_default();
        for pod in self.all(Kind::Pod).iter().filter(|pod| set_of(&pod.meta().key) == *key) {
            let is_owned = pod.meta().controller().map(|owner| &owner.uid) == uid.as_ref();
            match ready_at(pod).filter(|at| is_owned && take(&mut unshown, *at)) {
                Some(at) => self.edit(Kind::Pod, &pod.meta().key, now, |object| {
                    if let Object::Pod(pod) = object {
                        pod.ready_since = (at <= now).then(|| time(at));
                    }
                }),
                None => self.delete(Kind::Pod, &pod.meta().key, Writer::Other, now),
            }
        }
        let Some(Object::ReplicaSet(set)) = set.as_deref() else { return };
        for at in unshown {
            let owner = OwnerReference {
                kind: Kind::ReplicaSet.to_string().into(),
                name: key.name.clone(),
                uid: set.metadata.uid.clone(),
                controller: true,
                ..OwnerReference::default()
            };
            let template = set.spec.template.metadata.clone();
            let mut metadata = Meta {
                key: key.sibling(&format!("{}-{}", key.name, self.version())),
                labels: template.labels,
                annotations: template.annotations,
                owner_references: vec![owner],
                ..Meta::default()
            };
            metadata.annotate(READY_AT, Some(at.to_string()));
            self.put(
                Object::Pod(Pod { metadata, ready_since: (at <= now).then(|| time(at)) }.into()),
                Writer::Other,
                now,
            );
        }
    }

    pub fn evict(&mut self, pod: &Arc<Object>, by: Writer, now: i64) -> Outcome {
        let is_ready = |pod: &Object| ready_at(pod).is_some_and(|at| at <= now);
        let healthy = self.all(Kind::Pod).iter().filter(|pod| is_ready(pod)).count() as u32;
        if let Some((least, _)) = self.disruption.budget.filter(|(_, until)| now < *until)
            && healthy - u32::from(is_ready(pod)) < least
        {
            return Outcome::Refused(format!("the disruption budget web needs {least} healthy pods"));
        }
        let times = pod.meta().controller().and_then(|owner| self.ready_times(&owner.uid));
        if let Some((times, at)) = times.zip(ready_at(pod)) {
            take(times, at);
        }
        self.delete(Kind::Pod, &pod.meta().key, by, now);
        Outcome::Done
    }
}

pub fn set_of(pod: &Key) -> Key {
    pod.sibling(pod.name.rsplit_once('-').map_or("", |(set, _)| set))
}

fn ready_at(pod: &Object) -> Option<i64> {
    pod.meta().annotation(READY_AT)?.parse().ok()
}

/// Returns whether there was one to remove.
fn take(times: &mut Vec<i64>, at: i64) -> bool {
    times.iter().position(|other| *other == at).map(|place| times.remove(place)).is_some()
}
