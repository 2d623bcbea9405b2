//! An outage of NATS and some of the services.

use anyhow::Result;
use sluice_resources::keys;

use super::Scene;
use crate::cluster::Service;

impl Scene {
    /// Kills NATS and every service but `survivors`, runs `meanwhile`, and starts whatever is not running. The scene
    /// must have a Sluice of its own.
    pub fn with_only<T>(&self, survivors: &[Service], meanwhile: impl FnOnce() -> Result<T>) -> Result<T> {
        let sluice = self.sluice();
        self.disturbed(|| {
            sluice.nats.nodes.iter().try_for_each(|node| node.process.kill())?;
            for service in Service::ALL.into_iter().filter(|service| !survivors.contains(service)) {
                self.until_it_leads(service)?;
                sluice.process(service)?.kill()?;
                // This saves its successor from waiting for the Lease to expire.
                self.all("Lease").delete(&keys::lease_name(service.binary(), Some(self.namespace())))?;
            }
            let result = meanwhile()?;

            sluice.nats.start()?;
            let mut stopped = sluice.replicas.iter().filter(|replica| replica.process.pid().is_none());
            stopped.try_for_each(|replica| replica.process.spawn())?;
            sluice.replicas.iter().try_for_each(|replica| replica.process.wait_until_ready())?;
            Service::LINKED.into_iter().try_for_each(|service| self.until_it_leads(service))?;
            Ok(result)
        })
    }

    pub fn until_it_leads(&self, service: Service) -> Result<()> {
        self.find(&format!("{} to lead", service.binary()), || {
            let mut replicas = self.sluice().replicas_of(service);
            Ok(replicas
                .any(|replica| replica.metric("sluice_leader", "").is_ok_and(|it| it == 1))
                .then_some(()))
        })
    }
}
