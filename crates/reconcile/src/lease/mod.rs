//! Leader election on a Lease.
//!
//! `election` is what one replica knows and may do, `elector` is the task that acts on it, and `permit` is
//! how the rest of the process learns the result. `argo` keeps a replica out of it while Argo runs.

mod argo;
mod election;
mod elector;
mod permit;

use std::time::Duration;

use elector::Elector;
pub use permit::{Leadership, Permit};
use sluice_resources::keys::lease_name;
use sluice_service::{Flags, Readiness};
use tokio::{sync::watch, task::JoinSet};
use tracing::warn;

use crate::{api::Api, metrics::Metrics};

/// With the API server away, the Lease is left to expire.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// This replica's standing for election. The elector holds the other end until it has let go of the Lease.
pub struct Candidacy(watch::Sender<()>);

impl Candidacy {
    /// The replica is ready once it has read the Lease, as one that cannot will never lead.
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
