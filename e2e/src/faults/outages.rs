//! Faults that take NATS or the API server away.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::{Storm, user::Move};
use crate::{
    cluster::{NatsNode, Service},
    scene::Scene,
    wait,
};

/// The longest that a service waits before it tries a watch again. Nothing shows from outside that it has.
const WATCH_RETRY: Duration = Duration::from_secs(3);

impl Storm {
    pub(super) fn lose_nats(&self) -> Result<()> {
        let nodes = &self.cluster.sluice.nats.nodes;
        self.disturbed(|| {
            nodes.iter().try_for_each(NatsNode::kill_and_delete_store)?;
            wait::until("a Rollout that is ready for a revision", || self.fleet.ask_for(Move::Deploy))?;
            self.until_pending_work_blames_nats()?;
            nodes.iter().try_for_each(|node| node.process.spawn())?;
            self.until_nats_is_whole()?;
            self.until_all_are_connected()
        })
    }

    fn until_pending_work_blames_nats(&self) -> Result<()> {
        let start = Instant::now();
        let explains = |scene: &Scene| {
            let now = scene.view()?;
            let cause = now.complaint("Waiting").filter(|cause| cause.contains("cannot reach NATS"));
            anyhow::Ok(cause.is_some_and(|cause| now.message().contains(cause)))
        };
        let explained = wait::until("each Rollout with work pending to show that NATS is away", || {
            let pending = self.fleet.pending_since(start);
            let explained = pending.iter().map(explains).collect::<Result<Vec<_>>>()?;
            Ok(!explained.is_empty() && !explained.contains(&false))
        });
        explained.with_context(|| {
            let silent = self.fleet.pending_since(start).into_iter();
            let silent = silent.filter(|scene| !explains(scene).unwrap_or(false));
            silent.filter_map(|scene| Some(format!("{}\n", scene.view().ok()?))).collect::<String>()
        })
    }

    /// Only the move to the last node is a disturbance. From then on the rules hold in full.
    pub(super) fn kill_two_nats_nodes(&self) -> Result<()> {
        let mut nodes = Vec::from_iter(&self.cluster.sluice.nats.nodes);
        self.until_all_are_connected()?;
        // The node with the fewest clients survives, so that most of them lose their connection.
        nodes.sort_by_cached_key(|node| node.clients());
        let victims = &nodes[1..];
        ensure!(victims.iter().any(|node| node.clients() > 0), "no service uses the nodes that are to die");
        self.disturbed(|| {
            victims.iter().try_for_each(|node| node.process.kill())?;
            self.until_all_are_connected()
        })?;

        let since = Instant::now();
        for kind in [Move::Abort, Move::Scale] {
            wait::until(&format!("a Rollout that is ready for {kind:?}"), || self.fleet.ask_for(kind))?;
        }
        wait::until("an abort and a change of size to go through on one NATS node", || {
            Ok([Move::Abort, Move::Scale].iter().all(|kind| self.fleet.arrivals(&[*kind], since) > 0))
        })?;
        victims.iter().try_for_each(|node| node.process.spawn())?;
        self.until_nats_is_whole()
    }

    fn until_nats_is_whole(&self) -> Result<()> {
        let nodes = &self.cluster.sluice.nats.nodes;
        wait::until("the NATS nodes to find each other", || {
            nodes.iter().try_for_each(|node| node.process.ensure_no_crash())?;
            Ok(nodes.iter().all(|node| node.peers() + 1 >= nodes.len() as u64))
        })
    }

    /// A frozen replica cannot reconnect, but its own fault is a disturbance until its successor leads.
    fn until_all_are_connected(&self) -> Result<()> {
        let sluice = &self.cluster.sluice;
        wait::until("every replica to be connected to NATS", || {
            Ok(sluice.nats.nodes.iter().map(NatsNode::clients).sum::<u64>() >= sluice.replicas.len() as u64)
        })
    }

    /// By SIGTERM: a killed API server can store a write without logging it, which would falsify the history.
    pub(super) fn restart_api_server(&self, until_leaders_give_up: bool) -> Result<()> {
        let (cluster, plane) = (&self.cluster, &self.cluster.plane);
        self.fleet.hold(|| {
            self.disturbed(|| {
                // It would lose its own Lease and exit. Left running, it backs off for up to a minute.
                plane.controller_manager.kill()?;
                plane.api_server.terminate()?;
                ensure!(!plane.api.is_ready(), "the API server still answers");
                if until_leaders_give_up {
                    Service::LINKED
                        .into_iter()
                        .try_for_each(|service| cluster.until_leaders_number(service, 0))?;
                }
                self.excusing_refusals(|| plane.api_server.start())?;
                plane.controller_manager.start()?;
                self.disturb(Timestamp::now(), Timestamp::now() + WATCH_RETRY);
                Service::LINKED.into_iter().try_for_each(|service| cluster.until_leaders_number(service, 1))
            })
        })
    }
}
