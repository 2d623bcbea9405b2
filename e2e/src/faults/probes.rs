//! How a fault is seen to hit and to end: Leases, the services' metrics, and NATS's monitoring page.

use std::{net::SocketAddr, sync::LazyLock};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{
    background::block_on,
    cluster::{Cluster, Collection, NatsNode, Replica, SYSTEM_NAMESPACE, Service},
    wait,
};

/// One replica's time as leader.
pub struct Term<'a> {
    pub leader: &'a Replica,
    pub epoch: u64,
    pub holder: String,
    pub lease_uid: Value,
}

impl Cluster {
    pub(super) fn leases(&self) -> Collection<'_> {
        self.plane.api.all("Lease", Some(SYSTEM_NAMESPACE))
    }

    /// Waits until a live replica holds the Lease for a term that is as wanted.
    pub(super) fn term(
        &self,
        service: Service,
        what: &str,
        holds: impl Fn(&Term) -> bool,
    ) -> Result<Term<'_>> {
        wait::find(&format!("{} to have {what}", service.binary()), wait::patience(), || {
            let lease = self.leases().get(service.binary()).ok();
            Ok(lease.and_then(|lease| self.term_in(&lease, service)).filter(&holds))
        })
    }

    pub(super) fn present_term(&self, service: Service) -> Result<Term<'_>> {
        self.term(service, "a leader", |_| true)
    }

    fn term_in(&self, lease: &Value, service: Service) -> Option<Term<'_>> {
        // A host, a process id and a random number.
        let holder = lease["spec"]["holderIdentity"].as_str()?;
        let pid = holder.rsplit('_').nth(1)?.parse().ok()?;
        Some(Term {
            leader: self.sluice.replicas_of(service).find(|replica| replica.process.pid() == Some(pid))?,
            epoch: lease["metadata"]["annotations"]["sluice.dev/epoch"].as_str()?.parse().ok()?,
            holder: holder.to_owned(),
            lease_uid: lease["metadata"]["uid"].clone(),
        })
    }

    /// Waits until exactly so many of a service's replicas say that they lead.
    pub(super) fn until_leaders_number(&self, service: Service, wanted: u64) -> Result<()> {
        wait::until(&format!("{wanted} replicas of {} to lead", service.binary()), || {
            let claims = self.sluice.replicas_of(service).map(|replica| replica.metric("sluice_leader", ""));
            Ok(claims.sum::<Result<u64>>()? == wanted)
        })
    }
}

impl Replica {
    /// The sum of a counter's or a gauge's series whose labels hold `label`.
    pub fn metric(&self, name: &str, label: &str) -> Result<u64> {
        let page = fetch(self.address, "/metrics")?;
        let series = page.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        series
            .filter(|(labels, _)| (labels.is_empty() || labels.starts_with('{')) && labels.contains(label))
            .map(|(_, value)| value.parse::<u64>().with_context(|| format!("{name} is {value}")))
            .sum()
    }
}

impl NatsNode {
    pub(super) fn clients(&self) -> u64 {
        self.count("connections")
    }

    pub(super) fn peers(&self) -> u64 {
        self.count("remotes")
    }

    /// A node that is not listening has none of anything.
    fn count(&self, field: &str) -> u64 {
        let page = fetch(self.monitor, "/varz").ok();
        page.and_then(|page| serde_json::from_str::<Value>(&page).ok()?[field].as_u64()).unwrap_or(0)
    }
}

pub(crate) fn fetch(address: SocketAddr, path: &str) -> Result<String> {
    // Processes come and go on the same ports, so no connection is kept.
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let client =
            reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).timeout(wait::patience());
        client.build().expect("the settings should be valid")
    });
    Ok(block_on(async { CLIENT.get(format!("http://{address}{path}")).send().await?.text().await })?)
}
