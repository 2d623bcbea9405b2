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

fn lease_name(service: &str, instance: Option<&str>) -> String {
    match instance {
        None => service.to_owned(),
        Some(id) if id.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')) => format!("{service}-{id}"),
        // A label value may hold what a name may not.
        Some(id) => format!("{service}.{}", id.bytes().map(|byte| format!("{byte:02x}")).collect::<String>()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_instance_has_a_valid_lease_name_of_its_own() {
        let names = [None, Some("blue-1"), Some("A_b")].map(|id| lease_name("sluice-router", id));
        assert_eq!(names, ["sluice-router", "sluice-router-blue-1", "sluice-router.415f62"]);
    }
}
