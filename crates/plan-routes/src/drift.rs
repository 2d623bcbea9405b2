//! Tells a repair from a planned change, and notices when someone keeps undoing our writes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};
use sluice_controller::{Purpose, Request, Verb, earliest};
use sluice_protocol::{RouteBounds, Routing};
use sluice_resources::{Object, keys};

use crate::managed_object::{ManagedObject, ManagedObjects};

/// This many resets within [`WINDOW`] mean that another writer is in conflict with us.
const RESETS: usize = 3;
const WINDOW: SignedDuration = SignedDuration::from_secs(60);

/// During a conflict, a repair that moves no weight and no hash waits this long.
const REPAIR_DELAY: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub struct Drift {
    /// The intent that the objects were last seen to equal.
    settled_on: Option<Routing>,
    resets: VecDeque<Reset>,
    /// The version of each object that is waiting for its repair. To count it again would put that off for ever.
    unrepaired: BTreeMap<String, u64>,
}

struct Reset {
    at: Timestamp,
    object: String,
}

#[derive(Default)]
pub struct Repairs {
    pub conflict: Option<String>,
    pub deferred: bool,
    pub wake_at: Option<Timestamp>,
}

impl Drift {
    /// Labels the writes that are repairs, and takes out those that should wait.
    pub fn review(
        &mut self,
        want: Option<&Routing>,
        writes: &mut Vec<Request>,
        objects: &ManagedObjects<'_>,
        now: Timestamp,
    ) -> Repairs {
        self.resets.retain(|reset| now < reset.at + WINDOW);
        if writes.is_empty() {
            self.unrepaired.clear();
        }
        let has_settled = want.is_some() && self.settled_on.as_ref() == want;
        if has_settled {
            for write in writes.iter_mut().filter(|write| write.purpose != Purpose::Release) {
                write.purpose = Purpose::RepairDrift;
                if write.kube_events.is_empty() {
                    let event =
                        updated(write, objects).and_then(|(object, after)| object.repair_event(after));
                    write.kube_events.extend(event);
                }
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
        let delay_ends = last.at + REPAIR_DELAY;
        if now < delay_ends {
            writes.retain(|write| write.purpose != Purpose::RepairDrift || moves_traffic(write, objects));
        }
        let deferred = writes.len() < planned;
        Repairs {
            conflict: Some(format!(
                "something keeps resetting {}; tell your GitOps tool to ignore Sluice's fields, or annotate it {}",
                last.object,
                keys::HANDS_OFF
            )),
            deferred,
            wake_at: earliest([Some(first.at + WINDOW), deferred.then_some(delay_ends)]),
        }
    }

    fn note(&mut self, object: &Object, now: Timestamp) {
        let (title, version) = (object.title(), object.meta().resource_version);
        let is_known = self.unrepaired.insert(title.clone(), version) == Some(version);
        // One sync may reset several objects, so only a repeat on the same object counts.
        let is_same_sync =
            self.resets.iter().any(|reset| reset.object != title && now < reset.at + REPAIR_DELAY);
        if !is_known && !is_same_sync && !object.meta().is_hands_off() {
            self.resets.push_back(Reset { at: now, object: title });
            self.resets.drain(..self.resets.len().saturating_sub(RESETS));
        }
    }
}

/// The object that a write updates, and its new version.
fn updated<'a>(
    write: &'a Request,
    objects: &'a ManagedObjects<'_>,
) -> Option<(&'a dyn ManagedObject, &'a Object)> {
    let Verb::Update { before, after } = &write.verb else { return None };
    let object = objects.iter().find(|object| object.current() == before)?;
    Some((&**object, &**after))
}

/// A write that moves traffic may be needed to restore capacity, so it is never delayed.
fn moves_traffic(write: &Request, objects: &ManagedObjects<'_>) -> bool {
    let Some((object, after)) = updated(write, objects) else { return true };
    let bounds = |version: &Object| {
        let mut bounds = RouteBounds::default();
        object.read(version, &mut bounds, &mut BTreeSet::new());
        bounds.canary.routed = false;
        bounds
    };
    bounds(object.current()) != bounds(after)
}
