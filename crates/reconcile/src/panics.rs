//! Catches a panic caused by one object, so that the process keeps serving the others.
//!
//! The panic hook has already printed the message and location. The message may quote a Secret, so we do not copy it to
//! a status or an Event.

use std::{
    collections::HashMap,
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
};

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use sluice_controller::{Answer, Controller, KubeEvent, Outcome, Pass, Request, Store, Summary};
use sluice_protocol::{Message, events::Event};
use sluice_resources::{Detail, Id, Kind, Object};
use tracing::error;

/// For a status or an Event.
pub const CAUSE: &str = "Sluice hit a bug; report the panic in its log";

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(1);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_secs(30);

/// `None` if `work` panics.
pub fn contain<T>(object: &impl Display, work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| log(object)).ok()
}

pub async fn contain_future<T>(object: &impl Display, work: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|_| log(object)).ok()
}

fn log(object: &impl Display) {
    error!(%object, "caught a panic, which is a bug in Sluice; other objects are still served");
}

/// Wraps a controller so that a panic fails only one call. Controllers keep each parent's state separate, so other
/// parents are unaffected.
pub struct PanicGuard<C> {
    controller: C,
    failing: HashMap<Id, Failing>,
}

/// A parent whose last pass panicked.
struct Failing {
    /// The parent's version at the panic. An edit may remove the cause, so a new version ends the backoff.
    version: Option<u64>,
    delay: SignedDuration,
    retry_at: Timestamp,
}

impl<C> PanicGuard<C> {
    pub fn new(controller: C) -> Self {
        Self { controller, failing: HashMap::new() }
    }
}

impl<C: Controller> Controller for PanicGuard<C> {
    fn watches() -> &'static [Kind] {
        C::watches()
    }

    fn detail() -> Detail {
        C::detail()
    }

    fn pass(&mut self, parent: &Id, store: &Store, now: Timestamp) -> Pass {
        let version = store.get(parent.0, &parent.1).map(|object| object.meta().resource_version);
        if let Some(failing) =
            self.failing.get(parent).filter(|it| it.version == version && now < it.retry_at)
        {
            return Pass { wake_at: Some(failing.retry_at), ..Pass::default() };
        }
        let earlier = self.failing.remove(parent);
        contain(&parent.1, || self.controller.pass(parent, store, now)).unwrap_or_else(|| {
            let delay = earlier.as_ref().map_or(FIRST_RETRY, |it| (it.delay * 2).min(LONGEST_RETRY));
            self.failing.insert(parent.clone(), Failing { version, delay, retry_at: now + delay });
            let kube_event = earlier.is_none().then(|| KubeEvent::warning("InternalError", CAUSE));
            Pass { kube_events: Vec::from_iter(kube_event), wake_at: Some(now + delay), ..Pass::default() }
        })
    }

    fn concerned(&self, object: &Object, store: &Store) -> Vec<Id> {
        contain(&object.meta().key, || self.controller.concerned(object, store)).unwrap_or_default()
    }

    fn needs(&self, parent: &Id, store: &Store) -> Vec<Id> {
        contain(&parent.1, || self.controller.needs(parent, store)).unwrap_or_default()
    }

    fn receive(&mut self, message: Message) {
        contain(&message.parent.key.clone(), || self.controller.receive(message));
    }

    fn finished(&mut self, parent: &Id, request: &Request, outcome: &Outcome, now: Timestamp) {
        contain(&parent.1, || self.controller.finished(parent, request, outcome, now));
    }

    fn probed(&mut self, parent: &Id, id: u64, answer: Result<Answer, String>) {
        contain(&parent.1, || self.controller.probed(parent, id, answer));
    }

    fn published(&mut self, parent: &Id, taken: &[Event], now: Timestamp) {
        contain(&parent.1, || self.controller.published(parent, taken, now));
    }

    fn summary(&self, parent: &Id, store: &Store) -> Option<Summary> {
        contain(&parent.1, || self.controller.summary(parent, store))?
    }

    // Panics in the next two methods are not caught. They change every parent's state, so none of it could be trusted
    // afterwards.
    fn bus_changed(&mut self, connected: bool) -> Vec<Id> {
        self.controller.bus_changed(connected)
    }

    fn recall(&mut self, last_events: Vec<Event>, store: &Store) -> Vec<Id> {
        self.controller.recall(last_events, store)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sluice_resources::Key;

    use super::*;

    /// Panics on the Rollout `bad` until that is in the store.
    #[derive(Default)]
    struct Buggy {
        passes: Vec<String>,
    }

    impl Controller for Buggy {
        fn watches() -> &'static [Kind] {
            &[]
        }

        fn concerned(&self, _: &Object, _: &Store) -> Vec<Id> {
            panic!("a bug")
        }

        fn receive(&mut self, _: Message) {}

        fn bus_changed(&mut self, _: bool) -> Vec<Id> {
            Vec::new()
        }

        fn pass(&mut self, (_, parent): &Id, store: &Store, now: Timestamp) -> Pass {
            self.passes.push(format!("{}@{}", parent.name, now.as_second()));
            assert!(&*parent.name != "bad" || store.rollout(parent).is_some(), "a bug");
            Pass::default()
        }

        fn finished(&mut self, _: &Id, _: &Request, _: &Outcome, _: Timestamp) {}
    }

    #[test]
    fn a_pass_that_panics_warns_once_and_backs_off_while_others_go_on() {
        let (mut contained, mut store) = (PanicGuard::new(Buggy::default()), Store::default());
        let mut pass = |name, second, store: &Store| {
            let pass = contained.pass(
                &(Kind::Rollout, Key::new("shop", name)),
                store,
                Timestamp::from_second(second).unwrap(),
            );
            (pass.kube_events.len(), pass.wake_at.map(Timestamp::as_second))
        };
        assert_eq!(pass("bad", 0, &store), (1, Some(1)));
        assert_eq!(pass("good", 0, &store), (0, None));
        assert_eq!(pass("bad", 1, &store), (0, Some(3)));
        assert_eq!(pass("bad", 2, &store), (0, Some(3)));

        let edited = json!({"metadata": {"namespace": "shop", "name": "bad", "resourceVersion": "2"}});
        let edited = Object::decode(Kind::Rollout, &edited).unwrap();
        store.watched(edited.clone().into());
        assert_eq!(pass("bad", 2, &store), (0, None));
        assert_eq!(contained.controller.passes, ["bad@0", "good@0", "bad@1", "bad@2"]);
        assert_eq!(contained.concerned(&edited, &store), []);
    }
}
