//! What the services say to each other, and the state machines that say it. Nothing here does I/O or
//! reads a clock, so the services and the simulator run the same code.
//!
//! - [`Controller`] is one service's logic. A driver feeds it a [`Store`], messages and the time, and
//!   carries out the [`Request`] of each [`Pass`].
//! - [`Message`] carries an [`Intent`] ([`Routing`], [`Sizing`]) or a [`Report`] ([`RoutingSeen`],
//!   [`SizingSeen`]), ordered by [`Fence`].
//! - [`Link`] is the orchestrator's end of a handoff, and [`Owner`] the other end, around a [`Duty`].
//! - A [`Probe`] asks something of a metric provider, or of Kubernetes beyond the store.
//! - [`events`] is what other tools see of a release; [`Observation`] and [`Summary`] feed traces and metrics.

mod backoff;
mod controller;
mod deleted;
pub mod events;
mod fence;
mod index;
mod link;
mod message;
mod observation;
mod owner;
mod probe;
mod request;
mod routing;
mod run_draft;
mod scaled_down;
mod shelves;
mod sizing;
mod store;

pub use backoff::{Backoff, Retries};
pub use controller::{Controller, Notice, Pass, Role, Term, earliest};
pub use deleted::DeletedStable;
pub use fence::{Fence, Stamp};
pub use link::Link;
pub use message::{Body, DecodeError, Handoff, Intent, MAX_MESSAGE_BYTES, Message, Parent, Report, VERSION};
pub use observation::{EndedSpan, Ending, Observation, Summary};
pub use owner::{Duty, Leftover, Owner, Plan, Situation};
pub use probe::{Answer, Ask, Probe, Reading, Reservation, Series, StuckPod, TimeRange};
pub use request::{Outcome, Purpose, ReplicaSetDraft, Request, Verb};
pub use routing::{BySide, ManagedRoute, Reach, Routing, RoutingSeen, Side, SideReach, Topology, Traffic};
pub use run_draft::*;
pub use scaled_down::ScaledDown;
pub use sizing::{
    ByRevision, Newest, Part, Restart, RestartSeen, SetSeen, SetWant, Size, Sizing, SizingSeen, Turn,
};
pub use store::{Source, Store};
