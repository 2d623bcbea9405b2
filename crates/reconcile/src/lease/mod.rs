//! Leader election on a Lease.
//!
//! `election` holds what one replica knows about the Lease, and `elector` is the task that acts on it. `permit` tells
//! the rest of the process the result. `argo` keeps a replica from leading while Argo's controller runs.

mod argo;
mod election;
mod elector;
mod permit;

use std::time::Duration;

use elector::Elector;
pub use permit::{Caches, Leadership, Permit};
use sluice_resources::keys::lease_name;
use sluice_service::{Flags, Readiness};
use tokio::{sync::watch, task::JoinSet};
use tracing::warn;

use crate::{api::Api, metrics::Metrics};

/// If the API server does not answer within this time, the Lease is left to expire.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// A handle on this replica's elector task. The task holds the channel's other end until it has released the Lease.
pub struct ElectorHandle(watch::Sender<()>);

impl ElectorHandle {
    /// Watches the Lease while the caches fill, so that a dead leader's Lease expires in the meantime.
    ///
    /// The replica becomes ready once its caches are warm and it has read the Lease, because one that cannot read it
    /// will never lead.
    pub fn start(
        api: &Api,
        flags: &Flags,
        readiness: Readiness,
        metrics: &Metrics,
        tasks: &mut JoinSet<()>,
    ) -> (Self, Leadership) {
        let namespace = flags.lease_namespace().unwrap_or(api.client.default_namespace());
        let (elector, leadership) =
            Elector::new(api.clone(), namespace, lease_name(&api.name, flags.instance()));
        let (withdraw, withdrawn) = watch::channel(());
        let is_clear = argo::guard(api, flags, metrics.argo_lease_held.clone(), tasks);
        elector.spawn(withdrawn, is_clear, readiness, tasks);
        (Self(withdraw), leadership)
    }

    /// Ends the term, if there is one, and frees the Lease for a standby.
    pub async fn withdraw(self) {
        self.0.send_replace(());
        if tokio::time::timeout(RELEASE_TIMEOUT, self.0.closed()).await.is_err() {
            warn!("could not release the Lease in time; it will expire");
        }
    }
}
