//! What a person can do to a release, and see of it, through the Kubernetes API alone.
//!
//! - [`Cluster`] reads and patches objects with the caller's own client, and so with the caller's rights.
//! - `acts` are its methods that steer a release: promote, abort, undo, hold and so on.
//! - A [`Snapshot`] is the objects of one release. From it come, with no further call, its [`View`] and
//!   [`Why`] it waits. Both are plain data, and may hold any text from the cluster: escape it to show it.

mod acts;
mod cluster;
mod diff;
mod error;
mod resource;
mod revisions;
mod routers;
mod snapshot;
mod timeline;
mod trace;
mod view;
mod watch;
mod why;

pub use acts::{Act, Done, Held, HoldReport, Offer};
pub use cluster::Cluster;
pub use diff::{Diff, FieldChange};
pub use error::{Error, Result};
pub use resource::Resource;
pub use snapshot::{Leases, ObjectRef, Snapshot};
pub use timeline::EventView;
pub use trace::TraceUrl;
pub use view::*;
pub use watch::{Change, Watch};
pub use why::{Cause, Why};
