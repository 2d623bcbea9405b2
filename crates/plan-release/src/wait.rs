//! What a release is waiting for, and the clocks that run while it does.

use jiff::{SignedDuration, Timestamp};
use sluice_protocol::{Role, Side};
use sluice_resources::{Key, Phase, PodHash, RolloutStatus, conditions::PROGRESSING};

/// A shorter wait is not worth a write.
const SHOWN_AFTER: SignedDuration = SignedDuration::from_secs(10);

/// A new term gives the owners this long to answer before it shows a wait that it has inherited.
const FIRST_ANSWER: SignedDuration = SignedDuration::from_secs(1);

/// Longer than any handoff takes.
const BRIEF: SignedDuration = SignedDuration::from_secs(5);

/// We stop waiting for stable once it has gained no pod for this long.
const STABLE_STALLS_AFTER: SignedDuration = SignedDuration::from_secs(60);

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
    /// Stable's ReplicaSet has been deleted, and its template with it.
    StableGone(PodHash),
    /// A side needs labels that a revision's pods lack.
    Unselected {
        hash: PodHash,
        side: Side,
        selector: String,
    },
    /// An earlier Rollout of this name has left ReplicaSets.
    Predecessor,
    /// An owner is at work on the latest intent.
    Answer(Role),
    Silence(Role),
    Bus,
    /// An owner cannot or may not write, and why.
    Write(String),
    /// A gateway has not taken up a route as it is now, and why.
    Acceptance(String),
    /// Something keeps undoing the router's writes.
    Drift(String),
    /// A run is measuring.
    Analysis(Key),
    /// A metric of the background run has yet to succeed, and the promotion is next.
    FirstSuccess {
        run: Key,
        metric: String,
    },
    /// A comparison in the background run has yet to pass, or has a `fault` that keeps it from seeing the requests.
    Comparison {
        run: Key,
        metric: String,
        fault: Option<String>,
    },
    AnalysisSilent {
        run: Key,
        has_begun: bool,
    },
    /// A step's Experiment has not ended. `state` completes a sentence about it.
    Experiment {
        key: Key,
        state: String,
    },
    /// Tracked configuration has yet to settle.
    Config(String),
    /// `restartAt` lies ahead.
    RestartAt(Timestamp),
    Restart {
        reason: &'static str,
        message: String,
    },
}

impl WaitingOn {
    /// The reason of the condition `Waiting`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Pods { refusal: None, .. } => "PodsUnavailable",
            Self::Pods { .. } => "PodsRefused",
            Self::Budget { .. } => "SurgeCap",
            Self::Drain => "Drain",
            Self::StableGone(_) => "StableMissing",
            Self::Unselected { .. } => "PodsNotSelected",
            Self::Predecessor => "EarlierRollout",
            Self::Answer(_) => "OwnerBusy",
            Self::Silence(_) => "OwnerSilent",
            Self::Bus => "BusDown",
            Self::Write(_) => "WriteBlocked",
            Self::Acceptance(_) => "RouteNotAccepted",
            Self::Drift(_) => "Drift",
            Self::Analysis(_) | Self::FirstSuccess { .. } => "Analysis",
            Self::Comparison { fault: None, .. } => "Analysis",
            Self::Comparison { .. } => "AnalysisBlocked",
            Self::AnalysisSilent { .. } => "AnalysisSilent",
            Self::Experiment { .. } => "Experiment",
            Self::Config(_) => "ConfigSettling",
            Self::RestartAt(_) => "RestartScheduled",
            Self::Restart { reason, .. } => reason,
        }
    }

    /// `routing` names the objects that carry the Rollout's traffic.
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
            Self::Drain => format!("proxies may still hold the earlier routing of {routing}"),
            Self::StableGone(hash) => {
                format!(
                    "the stable ReplicaSet {name}-{hash} no longer exists, so only the new revision can serve; finish or retry the update, or put the earlier template back"
                )
            }
            Self::Unselected { hash, side, selector } => {
                let side = if *side == Side::Stable { "stable or active" } else { "canary" };
                format!(
                    "the {side} Service or subset selects {selector}, which pods of ReplicaSet {name}-{hash} lack; label those pods, or take the label out of the selector until they are gone"
                )
            }
            Self::Predecessor => {
                format!(
                    "an earlier Rollout {name} has left ReplicaSets that Kubernetes has yet to delete or orphan"
                )
            }
            Self::Answer(owner) => {
                format!("sluice-{owner} has yet to carry out the latest change; see its log")
            }
            Self::Silence(owner) => {
                format!("sluice-{owner} has not answered; check that it runs and can reach NATS")
            }
            Self::Bus => {
                "sluice-orchestrator cannot reach NATS; check the NATS servers and --nats-url".to_owned()
            }
            Self::Analysis(run) => format!("AnalysisRun {run} is measuring"),
            Self::FirstSuccess { run, metric } => format!(
                "the promotion waits for the metric {metric:?} of AnalysisRun {run} to succeed once; \
                 to go on without that, promote with --full"
            ),
            Self::Comparison { run, metric, fault: None } => format!(
                "the metric {metric:?} of AnalysisRun {run} needs more requests to show that the canary is no worse \
                 than stable; `sluice why` says how many, and promote --full goes on without them"
            ),
            Self::Comparison { run, metric, fault: Some(fault) } => format!(
                "the metric {metric:?} of AnalysisRun {run} cannot compare the canary with stable: {fault}; \
                 to go on without it, promote with --full"
            ),
            Self::AnalysisSilent { run, has_begun } => {
                let what = if *has_begun { "has stopped measuring" } else { "has not picked up" };
                let or_limited = if *has_begun { ", and that the run shows no rate limit" } else { "" };
                format!(
                    "sluice-analysis {what} AnalysisRun {run}; check that it runs, with the same --instance-id and --namespace{or_limited}"
                )
            }
            Self::Experiment { key, state } => format!("Experiment {key} {state}"),
            Self::RestartAt(at) => format!("spec.restartAt is {at}, and no pod goes before then"),
            Self::Write(cause)
            | Self::Acceptance(cause)
            | Self::Drift(cause)
            | Self::Config(cause)
            | Self::Restart { message: cause, .. } => cause.clone(),
        }
    }

    /// Whether the wait can end only with a report from this owner.
    pub fn depends_on(&self, owner: Role) -> bool {
        match self {
            Self::Pods { .. }
            | Self::Budget { .. }
            | Self::StableGone(_)
            | Self::Predecessor
            | Self::Restart { .. } => owner == Role::Replicas,
            Self::Drain | Self::Acceptance(_) | Self::Drift(_) => owner == Role::Router,
            Self::Answer(_) | Self::Silence(_) | Self::Bus | Self::Write(_) | Self::Unselected { .. } => true,
            Self::Analysis(_)
            | Self::FirstSuccess { .. }
            | Self::Comparison { .. }
            | Self::AnalysisSilent { .. }
            | Self::Experiment { .. }
            | Self::Config(_)
            | Self::RestartAt(_) => false,
        }
    }

    /// The progress deadline judges the release, so it does not count our own delays, or the time that analysis takes.
    /// An Experiment has a deadline of its own.
    pub fn counts_against_deadline(&self) -> bool {
        !matches!(
            self,
            Self::Drain
                | Self::Silence(_)
                | Self::Bus
                | Self::Config(_)
                | Self::RestartAt(_)
                | Self::Restart { .. }
                | Self::Analysis(_)
                | Self::FirstSuccess { .. }
                | Self::Comparison { .. }
                | Self::AnalysisSilent { .. }
                | Self::Experiment { .. }
                | Self::Budget { until: Some(_), .. }
        )
    }

    pub fn is_over_quota(&self) -> bool {
        matches!(self, Self::Pods { refusal: Some(cause), .. } if cause.contains("exceeded quota"))
    }
}

/// One unbroken wait, whose cause may change.
#[derive(Default)]
pub struct Wait {
    work: Option<(WaitingOn, Timestamp)>,
    drift: Option<WaitingOn>,
    /// Since when nothing but an owner's answer has been awaited.
    asked_since: Option<Timestamp>,
    /// Since when the progress clock has run without a stop.
    counted_since: Option<Timestamp>,
    /// The time until the next pass does not count either.
    is_clock_stopped: bool,
    /// The release's last progress before this term, until the first pass has used it.
    inherited: Option<Timestamp>,
}

impl Wait {
    /// A release that a new term finds under way may have been waiting since its last progress. If each term counted
    /// afresh, a wait could stay unexplained for as long as terms keep ending.
    pub fn inherit(status: &RolloutStatus) -> Self {
        let progress = status.condition(PROGRESSING).filter(|_| status.phase == Some(Phase::Progressing));
        Self { inherited: progress.map(|it| it.last_update_time), ..Self::default() }
    }

    pub fn update(&mut self, work: Option<WaitingOn>, drift: Option<WaitingOn>, now: Timestamp) {
        self.asked_since =
            matches!(work, Some(WaitingOn::Answer(_))).then(|| self.asked_since.unwrap_or(now));
        // A handoff takes milliseconds, and changes nothing about what we are really waiting for.
        let is_brief = self.asked_since.is_some_and(|since| now < since + BRIEF);
        if !is_brief || self.work.is_none() {
            let start =
                self.inherited.take().map_or(now, |at| at.clamp(now + FIRST_ANSWER - SHOWN_AFTER, now));
            let since = self.work.as_ref().map_or(start, |(_, since)| *since);
            self.work = work.map(|work| (work, since));
        }
        self.drift = drift;
        let counts = self.work.as_ref().is_some_and(|(work, _)| work.counts_against_deadline());
        let is_running = !std::mem::take(&mut self.is_clock_stopped);
        self.counted_since = counts.then(|| self.counted_since.filter(|_| is_running).unwrap_or(now));
    }

    /// Drift explains a drain that never ends, but not pods that never start.
    pub fn cause(&self) -> Option<&WaitingOn> {
        let work = self.work.as_ref().map(|(work, _)| work);
        work.filter(|work| {
            !matches!(work, WaitingOn::Drain | WaitingOn::Acceptance(_) | WaitingOn::Answer(_))
        })
        .or(self.drift.as_ref())
        .or(work)
    }

    /// The progress deadline counts afresh from the next pass.
    pub fn stop_clock(&mut self, now: Timestamp) {
        (self.counted_since, self.is_clock_stopped) = (self.counted_since.and(Some(now)), true);
    }

    pub fn counted_since(&self) -> Option<Timestamp> {
        self.counted_since
    }

    /// When the wait is, or was, long enough to show. Drift shows at once, as the router reports it only once it recurs.
    pub fn shown_from(&self) -> Option<Timestamp> {
        let long = self.work.as_ref().map(|(_, since)| *since + SHOWN_AFTER);
        self.drift.as_ref().map(|_| Timestamp::MIN).or(long)
    }
}

/// Watches a stable revision that traffic is waiting to return to.
#[derive(Default)]
pub struct StableWatch {
    /// Its most pods so far, and since when.
    best: Option<(u32, Timestamp)>,
}

impl StableWatch {
    /// `lacking` is how many pods stable has, if it needs more.
    pub fn update(&mut self, lacking: Option<u32>, now: Timestamp) {
        self.best = lacking.map(|pods| self.best.filter(|(best, _)| pods <= *best).unwrap_or((pods, now)));
    }

    /// For when it is not known whether stable needs more. A new high is progress in any case.
    pub fn note_pods(&mut self, pods: u32) {
        self.best.take_if(|(best, _)| pods > *best);
    }

    pub fn stalled_from(&self) -> Option<Timestamp> {
        self.best.map(|(_, since)| since + STABLE_STALLS_AFTER)
    }
}
