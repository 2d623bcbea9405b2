//! What a release is waiting for, and the clocks that run while it does.

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::Role;
use sluice_resources::{Key, PodHash};

/// A shorter wait is not worth a write.
const SHOWN_AFTER: SignedDuration = SignedDuration::from_secs(10);

/// So long without one more pod, and stable is not waited for any more.
const STABLE_PATIENCE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum WaitingOn {
    Pods {
        hash: PodHash,
        available: u32,
        wanted: u32,
        refusal: Option<String>,
    },
    /// The cap leaves no room for pods that are needed. `holder` has pods that could be spared.
    Budget {
        cap: u32,
        holder: PodHash,
        until: Option<Timestamp>,
    },
    Drain,
    /// An owner has been asked a moment ago.
    Answer(Role),
    Silence(Role),
    Bus,
    /// An owner cannot or may not write, and why.
    Write(String),
    Fight(String),
}

impl WaitingOn {
    /// The reason of the condition `Waiting`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Pods { refusal: None, .. } => "PodsUnavailable",
            Self::Pods { .. } => "PodsRefused",
            Self::Budget { .. } => "SurgeCap",
            Self::Drain => "Drain",
            Self::Answer(_) | Self::Silence(_) => "OwnerSilent",
            Self::Bus => "BusDown",
            Self::Write(_) => "WriteBlocked",
            Self::Fight(_) => "Drift",
        }
    }

    /// `routing` names the Rollout's VirtualServices.
    pub fn message(&self, rollout: &Key, routing: &str) -> String {
        let name = &rollout.name;
        match self {
            Self::Pods { hash, available, wanted, refusal } => {
                let cause = refusal.as_ref().map_or(String::new(), |cause| format!(": {cause}"));
                format!("ReplicaSet {name}-{hash} has {available} of {wanted} pods available{cause}")
            }
            Self::Budget { cap, holder, until } => {
                let until = until.map_or(String::new(), |at| format!(" until {at}"));
                format!(
                    "the cap of {cap} pods is used up while ReplicaSet {name}-{holder} keeps its pods{until}; raise maxSurge to go on sooner"
                )
            }
            Self::Drain => format!("proxies may still hold the earlier routing of VirtualService {routing}"),
            Self::Answer(owner) | Self::Silence(owner) => {
                format!("sluice-{owner} has not answered; check that it runs and can reach NATS")
            }
            Self::Bus => {
                "sluice-orchestrator cannot reach NATS; check the NATS servers and --nats-url".to_owned()
            }
            Self::Write(cause) | Self::Fight(cause) => cause.clone(),
        }
    }

    /// Whether it takes this owner's word to end the wait.
    pub fn depends_on(&self, owner: Role) -> bool {
        match self {
            Self::Pods { .. } | Self::Budget { .. } => owner == Role::Replicas,
            Self::Drain | Self::Fight(_) => owner == Role::Router,
            Self::Answer(_) | Self::Silence(_) | Self::Bus | Self::Write(_) => true,
        }
    }

    /// The progress deadline judges the release, so it does not count our own delays.
    pub fn counts_against_deadline(&self) -> bool {
        matches!(self, Self::Pods { .. } | Self::Budget { until: None, .. } | Self::Write(_))
    }
}

/// One unbroken wait, whose cause may change.
#[derive(Default)]
pub struct Wait {
    current: Option<(WaitingOn, Timestamp)>,
    /// Since when the progress clock has run without a stop.
    counted_since: Option<Timestamp>,
}

impl Wait {
    pub fn update(&mut self, cause: Option<WaitingOn>, now: Timestamp) {
        self.current = match (self.current.take(), cause) {
            // A handoff takes milliseconds, and changes nothing about what we are really waiting for.
            (Some(current), Some(WaitingOn::Answer(_))) => Some(current),
            (current, cause) => cause.map(|cause| (cause, current.map_or(now, |(_, since)| since))),
        };
        let counts = self.cause().is_some_and(WaitingOn::counts_against_deadline);
        self.counted_since = counts.then(|| self.counted_since.unwrap_or(now));
    }

    pub fn stop_progress_clock(&mut self) {
        self.counted_since = None;
    }

    pub fn cause(&self) -> Option<&WaitingOn> {
        self.current.as_ref().map(|(cause, _)| cause)
    }

    pub fn counted_since(&self) -> Option<Timestamp> {
        self.counted_since
    }

    /// When the wait is, or was, long enough to show. A fight has gone on for a while by the time it is one.
    pub fn shown_from(&self) -> Option<Timestamp> {
        let (cause, since) = self.current.as_ref()?;
        Some(if matches!(cause, WaitingOn::Fight(_)) { *since } else { *since + SHOWN_AFTER })
    }
}

/// Watches a stable revision that traffic is waiting to return to.
#[derive(Default)]
pub struct StableWatch {
    /// Its most pods so far, and since when.
    best: Option<(u32, Timestamp)>,
}

impl StableWatch {
    /// `lacking` is the pods that it has, if it needs more.
    pub fn update(&mut self, lacking: Option<u32>, now: Timestamp) {
        self.best = lacking.map(|pods| self.best.filter(|(best, _)| pods <= *best).unwrap_or((pods, now)));
    }

    pub fn starved_from(&self) -> Option<Timestamp> {
        self.best.map(|(_, since)| since + STABLE_PATIENCE)
    }
}
