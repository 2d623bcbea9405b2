//! Faults that hit the services and their Leases. Each ends with both replicas running again.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use sluice_protocol::Fence;
use sluice_resources::keys;

use super::{Storm, probes::Term, storm::joined};
use crate::{
    cluster::{Replica, Service},
    wait,
};

/// Epochs start from the clock in milliseconds, so this one is days ahead.
const FORGED_LEAD: u64 = 1_000_000_000;

impl Storm {
    /// Returns how long the takeover took.
    pub(super) fn terminate_leader(&self, service: Service) -> Result<Duration> {
        let old = self.cluster.present_term(service)?;
        let (status, took) = thread::scope(|scope| {
            let start = Instant::now();
            let exit = scope.spawn(|| old.leader.process.terminate());
            let took = self.disturbed(|| self.takeover(&old)).map(|_| start.elapsed());
            (joined(exit), took)
        });
        let status = status?;
        ensure!(status.success(), "{} ended with {status}", old.leader.process.name());
        old.leader.process.start()?;
        took
    }

    /// Returns how long the takeover took. The victim restarts at once, as a kubelet would have it.
    pub(super) fn kill_leader(&self, service: Service) -> Result<Duration> {
        let (old, start) = (self.cluster.present_term(service)?, Instant::now());
        self.disturbed(|| {
            old.leader.process.kill()?;
            old.leader.process.spawn()?;
            self.takeover(&old)
        })?;
        let took = start.elapsed();
        old.leader.process.wait_until_ready()?;
        Ok(took)
    }

    pub(super) fn kill_both_replicas(&self, service: Service) -> Result<()> {
        let old = self.cluster.present_term(service)?;
        let replicas: Vec<_> = self.cluster.sluice.replicas_of(service).collect();
        self.disturbed(|| {
            restart(&replicas, || Ok(()))?;
            self.takeover(&old).map(drop)
        })
    }

    /// Returns how long the takeover took. The waking is no disturbance: it must change nothing.
    pub(super) fn freeze_leader(&self, service: Service) -> Result<Duration> {
        let (old, start) = (self.cluster.present_term(service)?, Instant::now());
        let new = self.disturbed(|| {
            old.leader.process.freeze()?;
            self.takeover(&old)
        })?;
        let took = start.elapsed();

        let requests = || new.leader.metric("sluice_requests_total", r#"verb="patch"#);
        let before = requests()?;
        wait::until("the new leader to do work that the old one could undo", || Ok(requests()? > before))?;
        old.leader.process.thaw()?;
        self.cluster.until_leaders_number(service, 1)?;
        let leader = self.cluster.present_term(service)?.holder;
        ensure!(leader == new.holder, "{leader} took the Lease from {} as it woke", new.holder);
        Ok(took)
    }

    fn takeover(&self, old: &Term) -> Result<Term<'_>> {
        let new = self.cluster.term(old.leader.service, "another leader", |new| new.holder != old.holder)?;
        ensure!(new.epoch > old.epoch, "the epoch went from {} to {}", old.epoch, new.epoch);
        Ok(new)
    }

    pub(super) fn delete_leases(&self) -> Result<()> {
        let old = self.present_terms()?;
        self.disturbed(|| {
            self.remove_leases()?;
            old.iter().try_for_each(|old| {
                let is_new = |new: &Term| new.lease_uid != old.lease_uid && new.epoch > old.epoch;
                self.cluster.term(old.leader.service, "a new Lease with a higher epoch", is_new).map(drop)
            })
        })
    }

    /// After a forged fence, the new epochs start far below those on the objects, and must rise again.
    pub(super) fn forget_epochs(&self) -> Result<()> {
        let old = self.present_terms()?;
        self.disturbed(|| {
            restart(&Vec::from_iter(&self.cluster.sluice.replicas), || self.remove_leases())?;
            old.iter().try_for_each(|old| {
                let is_new = |new: &Term| new.lease_uid != old.lease_uid;
                self.cluster.term(old.leader.service, "a new Lease", is_new).map(drop)
            })
        })
    }

    pub(super) fn forge_fence(&self, owner: Service, rollout: usize) -> Result<()> {
        let highest = self.present_terms()?.iter().map(|term| term.epoch).max().unwrap_or(0);
        // Above an earlier forgery too, even if the Leases have forgotten it.
        let forged = Fence::first(self.raise_forged_epoch(highest, FORGED_LEAD));
        let scene = &self.fleet.scenes[rollout % self.fleet.scenes.len()];
        let now = scene.view()?;
        let uid = now.rollout()["metadata"]["uid"].as_str().context("the Rollout has no UID")?;
        let (key, stamp) = ([keys::FENCE_PREFIX, uid].concat(), format!("{forged}/{forged}"));
        self.disturbed(|| {
            match owner {
                Service::Router => {
                    scene.annotate("VirtualService", &scene.rollout.name, &key, Some(&stamp))?
                }
                _ => scene.annotate_revision(now.stable().unwrap_or_default(), &key, Some(&stamp))?,
            }
            [owner, Service::Orchestrator].into_iter().try_for_each(|service| {
                self.cluster
                    .term(service, "an epoch above the forged one", |new| new.epoch > forged.epoch)
                    .map(drop)
            })
        })
    }

    fn present_terms(&self) -> Result<Vec<Term<'_>>> {
        Service::LINKED.into_iter().map(|service| self.cluster.present_term(service)).collect()
    }

    fn remove_leases(&self) -> Result<()> {
        Service::LINKED.into_iter().try_for_each(|service| self.cluster.leases().delete(service.binary()))
    }
}

fn restart(replicas: &[&Replica], meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
    replicas.iter().try_for_each(|replica| replica.process.kill())?;
    meanwhile()?;
    replicas.iter().try_for_each(|replica| replica.process.spawn())?;
    replicas.iter().try_for_each(|replica| replica.process.wait_until_ready())
}
