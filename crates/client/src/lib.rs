//! What a person can do to a release, and see of it, through the Kubernetes API alone.
//!
//! - [`Cluster`] reads and patches objects as JSON, with the caller's own client and so the caller's rights.

mod cluster;
mod error;
mod resource;

pub use cluster::Cluster;
pub use error::{Error, Result};
pub use resource::Resource;
