//! The seam between a service's logic and whatever drives it.

use jiff::Timestamp;
use sluice_protocol::{Message, events::Event};
use sluice_resources::{Detail, Id, Key, Kind, Object};

use crate::{Answer, Observation, Outcome, Probe, Request, Store, Summary};

/// One unbroken spell of leadership. A controller lives for one term and remembers nothing of earlier ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// Kept on the service's Lease, and higher than that of any earlier term.
    pub epoch: u64,
    /// The value of `--instance-id`.
    pub instance: Option<String>,
}

/// One service's logic.
///
/// The driver runs [`pass`](Self::pass) for a parent when a term starts, an object that concerns the
/// parent changes, a message for it arrives, its timer fires or its request has finished. It never does
/// so while that parent's request is under way.
pub trait Controller: Send {
    /// The kinds that the store must hold.
    fn watches() -> &'static [Kind]
    where
        Self: Sized;

    /// How much of each Rollout the store must hold.
    fn detail() -> Detail
    where
        Self: Sized,
    {
        Detail::Release
    }

    /// The kind of the parents that passes are about.
    fn parent_kind() -> Kind
    where
        Self: Sized,
    {
        Kind::Rollout
    }

    /// The parents that depend on an object. Asked about both the old and the new version.
    fn concerned(&self, object: &Object, store: &Store) -> Vec<Key>;

    /// The Services and workloads that the next pass will look up by name. A store need not hold others, unless
    /// a Rollout controls or has marked them. With [`Detail::Metadata`], the same goes for Rollouts.
    fn needs(&self, parent: &Key, store: &Store) -> Vec<Id> {
        Vec::from_iter(store.rollout(parent).map(Store::source_id))
    }

    fn receive(&mut self, message: Message);

    /// Returns the parents that need a pass because of it. A new controller assumes a connection.
    fn bus_changed(&mut self, connected: bool) -> Vec<Key>;

    fn pass(&mut self, parent: &Key, store: &Store, now: Timestamp) -> Pass;

    /// The driver has already put what the request returned into the store.
    fn finished(&mut self, parent: &Key, request: &Request, outcome: &Outcome, now: Timestamp);

    /// Answers one of [`Pass::probes`], at any later time. A pass follows.
    fn probed(&mut self, _parent: &Key, _id: u64, _answer: Result<Answer, String>) {}

    /// Answers each [`Pass::publish`] that was not empty, with those of its events that the stream has taken.
    /// A pass follows.
    fn published(&mut self, _parent: &Key, _taken: &[Event], _now: Timestamp) {}

    /// Gives the last event that the stream holds of each Rollout, at most once a term. Returns the parents
    /// that need a pass because of it.
    fn recall(&mut self, _last_events: Vec<Event>, _store: &Store) -> Vec<Key> {
        Vec::new()
    }

    /// Only one service has summaries, so that each Rollout is counted once.
    fn summary(&self, _parent: &Key, _store: &Store) -> Option<Summary> {
        None
    }
}

/// What a controller wants done for one parent.
#[derive(Debug, Default)]
pub struct Pass {
    /// Sent before the request is made.
    pub messages: Vec<Message>,
    pub request: Option<Request>,
    /// Kubernetes Events that wait for no write.
    pub kube_events: Vec<KubeEvent>,
    /// Replaces the parent's timer.
    pub wake_at: Option<Timestamp>,
    /// An epoch above this term's was seen. Either we are deposed or the Lease lost its count: the driver
    /// starts a new term above it if it still holds the Lease, and stands by if not.
    pub outranked_by: Option<u64>,
    /// The W3C `traceparent` that the request belongs under.
    pub trace: Option<String>,
    /// To be published in order, stopping at the first that fails. Passes go on meanwhile.
    pub publish: Vec<Event>,
    pub observations: Vec<Observation>,
    /// Passes go on while these are under way.
    pub probes: Vec<Probe>,
    /// The ids of probes whose answers are no longer wanted.
    pub dropped_probes: Vec<u64>,
}

/// A Kubernetes Event on the parent.
#[derive(Clone, Debug, PartialEq)]
pub struct KubeEvent {
    pub warning: bool,
    pub reason: &'static str,
    pub message: String,
}

impl KubeEvent {
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        Self { warning: false, reason, message: message.into() }
    }

    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { warning: true, reason, message: message.into() }
    }
}

/// The first of some timers, each of which may be unset.
pub fn earliest(timers: impl IntoIterator<Item = Option<Timestamp>>) -> Option<Timestamp> {
    timers.into_iter().flatten().min()
}
