//! Tells a repair from a planned change, and notices when someone keeps undoing our writes.

use std::collections::{BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use sluice_controller::{KubeEvent, Purpose, Request, Verb, earliest};
use sluice_protocol::{RouteBounds, Routing};
use sluice_resources::{Object, keys};

use crate::edit::{ManagedObject, UPDATED};

/// So many resets within [`WINDOW`] are a fight.
const RESETS: usize = 3;
const WINDOW: SignedDuration = SignedDuration::from_secs(60);

/// In a fight, a repair that moves no weight and no hash waits this long.
const TRUCE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub struct Drift {
    /// The intent that the objects were last seen to equal.
    settled_on: Option<Routing>,
    resets: VecDeque<Reset>,
}

struct Reset {
    at: Timestamp,
    object: String,
    version: u64,
}

#[derive(Default)]
pub struct Repairs {
    pub fight: Option<String>,
    pub deferred: bool,
    pub wake_at: Option<Timestamp>,
}

impl Drift {
    /// Labels the writes that are repairs, and takes out those that should wait.
    pub fn review(
        &mut self,
        want: Option<&Routing>,
        writes: &mut Vec<Request>,
        managed_objects: &[ManagedObject<'_>],
        now: Timestamp,
    ) -> Repairs {
        self.resets.retain(|reset| now < reset.at + WINDOW);
        let has_settled = want.is_some() && self.settled_on.as_ref() == want;
        if has_settled {
            for write in writes.iter_mut().filter(|write| write.purpose != Purpose::Release) {
                write.purpose = Purpose::RepairDrift;
                write.kube_events.extend(repair_notice(write));
                write.before().into_iter().for_each(|object| self.note(object, now));
            }
        } else {
            self.settled_on = want.filter(|_| writes.is_empty()).cloned();
        }

        let (Some(first), Some(last), RESETS..) =
            (self.resets.front(), self.resets.back(), self.resets.len())
        else {
            return Repairs::default();
        };
        let planned = writes.len();
        let truce_ends = last.at + TRUCE;
        if now < truce_ends {
            writes.retain(|write| {
                write.purpose != Purpose::RepairDrift || moves_traffic(write, managed_objects)
            });
        }
        let deferred = writes.len() < planned;
        Repairs {
            fight: Some(format!(
                "something keeps resetting {}; tell your GitOps tool to ignore Sluice's fields, or annotate it {}",
                last.object,
                keys::HANDS_OFF
            )),
            deferred,
            wake_at: earliest([Some(first.at + WINDOW), deferred.then_some(truce_ends)]),
        }
    }

    fn note(&mut self, object: &Object, now: Timestamp) {
        let (title, version) = (object.title(), object.meta().resource_version);
        // One sync may reset several objects, so only a repeat on the same object counts.
        let is_known = self.resets.iter().any(|reset| {
            if reset.object == title { reset.version == version } else { now < reset.at + TRUCE }
        });
        if !is_known && !object.meta().is_hands_off() {
            self.resets.push_back(Reset { at: now, object: title, version });
            self.resets.drain(..self.resets.len().saturating_sub(RESETS));
        }
    }
}

/// For a VirtualService whose repair no other Event tells of.
fn repair_notice(write: &Request) -> Option<KubeEvent> {
    let Verb::Update { before, after } = &write.verb else { return None };
    let (Object::VirtualService(before), Object::VirtualService(after)) = (&**before, &**after) else {
        return None;
    };
    (write.kube_events.is_empty() && before.spec != after.spec).then(|| {
        let name = &after.metadata.key.name;
        KubeEvent::normal(UPDATED, format!("VirtualService `{name}` set back, after someone else changed it"))
    })
}

/// Such a write may be what restores capacity, so it never waits.
fn moves_traffic(write: &Request, managed_objects: &[ManagedObject<'_>]) -> bool {
    let Verb::Update { before, after } = &write.verb else { return true };
    let managed_object = managed_objects.iter().find(|managed_object| managed_object.object == before);
    let bounds = |version: &Object| {
        let mut bounds = RouteBounds::default();
        managed_object
            .into_iter()
            .for_each(|managed_object| managed_object.read(version, &mut bounds, &mut BTreeSet::new()));
        bounds.canary.routed = false;
        bounds
    };
    bounds(before) != bounds(after)
}
