//! The kinds of fault, and how they combine.

use std::fmt;

use fastrand::Rng;

use crate::cluster::Service;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    TerminateLeader(Service),
    KillLeader(Service),
    KillBothReplicas(Service),
    /// SIGSTOP until the standby leads and has written, then SIGCONT.
    FreezeLeader(Service),
    DeleteLeases,
    /// Stamps an object of this owner's with an epoch far above any in use.
    ForgeFence(Service),
    /// Kills every service and deletes the Leases, so that only the objects remember any epoch.
    ForgetEpochs,
    /// Kills all three nodes and deletes their stores.
    LoseNats,
    KillTwoNatsNodes,
    RestartApiServer,
    /// Keeps it down until every leader has given up.
    LoseApiServer,
}

impl Fault {
    pub fn kind(self) -> &'static str {
        match self {
            Self::TerminateLeader(_) => "SIGTERM a leader",
            Self::KillLeader(_) => "SIGKILL a leader",
            Self::KillBothReplicas(_) => "SIGKILL both replicas",
            Self::FreezeLeader(_) => "SIGSTOP a leader past its Lease",
            Self::DeleteLeases => "delete the Leases",
            Self::ForgeFence(_) => "forge a high fence",
            Self::ForgetEpochs => "SIGKILL all services and delete the Leases",
            Self::LoseNats => "kill NATS and delete its store",
            Self::KillTwoNatsNodes => "kill two NATS nodes of three",
            Self::RestartApiServer => "restart the API server",
            Self::LoseApiServer => "stop the API server past the renew deadline",
        }
    }
}

/// Lanes that run at once, each a series of faults. No two lanes may touch the same process or Lease.
pub struct Wave(pub Vec<Vec<Fault>>);

impl Wave {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut lanes = match rng.u8(..8) {
            // The other faults need the API server to see what they have done.
            0 => {
                let outage = pick(rng, [Fault::RestartApiServer, Fault::LoseApiServer]);
                return Self(vec![vec![outage, on_all_leases(rng)]]);
            }
            1 | 2 => vec![(0..3).map(|_| on_all_leases(rng)).collect()],
            _ => Service::LINKED.map(|service| on_one_service(service, rng)).to_vec(),
        };
        lanes.extend(
            pick(rng, [None, Some(Fault::LoseNats), Some(Fault::KillTwoNatsNodes)]).map(|it| vec![it]),
        );
        lanes.retain(|lane| !lane.is_empty());
        Self(lanes)
    }
}

fn on_all_leases(rng: &mut Rng) -> Fault {
    let owner = pick(rng, [Service::Router, Service::Replicas]);
    pick(rng, [Fault::DeleteLeases, Fault::DeleteLeases, Fault::ForgeFence(owner), Fault::ForgetEpochs])
}

/// At most one fault that waits out a Lease. Some services are spared it, so that work goes on meanwhile.
fn on_one_service(service: Service, rng: &mut Rng) -> Vec<Fault> {
    let (kill, freeze) = (Fault::KillLeader(service), Fault::FreezeLeader(service));
    let slow = pick(rng, [kill, kill, freeze, freeze, Fault::KillBothReplicas(service)]);
    let mut lane = Vec::from_iter((rng.u8(..4) > 0).then_some(slow));
    if lane.is_empty() || rng.bool() {
        lane.insert(rng.usize(..=lane.len()), Fault::TerminateLeader(service));
    }
    lane
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lane = |lane: &Vec<Fault>| lane.iter().map(|it| format!("{it:?}")).collect::<Vec<_>>().join(", ");
        f.write_str(&self.0.iter().map(lane).collect::<Vec<_>>().join(" | "))
    }
}
