//! The services' Leases, which show whether a service is down.

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use serde_json::Value;
use sluice_resources::{Rollout, keys};

use crate::{Cluster, Error, Resource};

pub(crate) const ORCHESTRATOR: &str = "sluice-orchestrator";

/// The services that a release may wait for. Each has a Lease of its own name.
pub(crate) const SERVICES: [&str; 4] = [ORCHESTRATOR, "sluice-router", "sluice-replicas", "sluice-analysis"];

/// Where to look for Leases without the right to look everywhere.
const USUAL_NAMESPACE: &str = "sluice-system";

/// How far our clock may be ahead of the holder's.
const SKEW: SignedDuration = SignedDuration::from_secs(15);

#[derive(Clone, Debug, Default)]
pub struct Leases {
    pub(crate) objects: Vec<Value>,
    /// False if its Lease cannot be read, or if it stands by for Argo's controller.
    pub(crate) orchestrator_is_down: bool,
}

impl Cluster {
    /// Those that the caller may read, which for most users is none.
    pub async fn leases(&self, rollout: &Rollout) -> Leases {
        self.leases_of(&SERVICES, rollout.metadata.instance()).await
    }

    pub(crate) async fn leases_of(&self, services: &[&str], instance: Option<&str>) -> Leases {
        let (now, argo) = (Timestamp::now(), keys::argo_lease_name(instance));
        let mut names: Vec<_> = services.iter().map(|service| keys::lease_name(service, instance)).collect();
        names.push(argo.clone());
        let reads = names.into_iter().map(|name| async move {
            let named = ListParams::default().fields(&format!("metadata.name={name}"));
            match self.list_by(Resource::LEASE, None, named.clone()).await {
                Err(Error::Refused { code: 403, .. }) => {
                    self.list_by(Resource::LEASE, Some(USUAL_NAMESPACE), named).await
                }
                answer => answer,
            }
        });
        let objects: Vec<Value> = join_all(reads).await.into_iter().flatten().flatten().collect();
        let is_held = |name: &str| {
            let named = objects.iter().filter(|lease| lease["metadata"]["name"] == name);
            named.map(|lease| held_until(lease).is_some_and(|until| until >= now)).max()
        };
        let orchestrator_is_down =
            is_held(&keys::lease_name(ORCHESTRATOR, instance)) == Some(false) && is_held(&argo) != Some(true);
        Leases { objects, orchestrator_is_down }
    }
}

/// `None` for a Lease that nobody holds.
pub(crate) fn held_until(lease: &Value) -> Option<Timestamp> {
    let spec = &lease["spec"];
    spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    let renewed: Timestamp = spec["renewTime"].as_str()?.parse().ok()?;
    let lasts = SignedDuration::from_secs(spec["leaseDurationSeconds"].as_i64()?);
    renewed.checked_add(lasts.checked_add(SKEW)?).ok()
}
