//! What the gates are judged from in one pass.

use std::collections::BTreeSet;

use jiff::Timestamp;
use sluice_controller::Store;
use sluice_resources::{Analysis, AnalysisRun, Gate, Key, PodHash, Rollout, RunSlot};

/// A gate that the release has come to. It stays open for as long as its verdict matters.
#[derive(Clone, Copy)]
pub struct OpenGate<'a> {
    pub gate: Gate,
    pub analysis: &'a Analysis,
    /// What is to be measured is in place, so the run may start.
    pub is_ready: bool,
}

/// What one pass knows.
pub struct GateInputs<'a> {
    pub rollout: &'a Rollout,
    pub store: &'a Store,
    /// The revisions that have a ReplicaSet. Absent until `replicas` has reported.
    pub revisions: Option<BTreeSet<PodHash>>,
    pub revision: u64,
    /// `None` while the spec is not known to be valid: runs then go on and may end the release, but none starts.
    pub open: Option<Vec<OpenGate<'a>>>,
    /// Whether the newest revision serves. Absent until both owners have reported.
    pub exposure: Option<Exposure>,
    /// The owners report all that the stored status asks for.
    pub reached: bool,
    pub now: Timestamp,
}

/// How far the newest revision is from taking requests.
#[derive(Clone, Copy, PartialEq)]
pub enum Exposure {
    NoPod,
    NoTraffic,
    Serving,
}

impl<'a> GateInputs<'a> {
    pub(super) fn key(&self, name: &str) -> Key {
        self.rollout.metadata.key.sibling(name)
    }

    pub(super) fn open_gate(&self, slot: RunSlot) -> Option<OpenGate<'a>> {
        self.open.iter().flatten().find(|open_gate| RunSlot::of(open_gate.gate) == slot).copied()
    }

    /// A run that is being deleted does not count as ours.
    pub(super) fn owns(&self, run: &AnalysisRun) -> bool {
        run.metadata.controller().is_some_and(|owner| owner.uid == self.rollout.metadata.uid)
            && run.metadata.deletion_timestamp.is_none()
    }

    /// Whether the newest revision does not serve because the steps so far ask for none of that.
    pub(super) fn is_meant_to_idle(&self) -> bool {
        self.reached && self.exposure != Some(Exposure::Serving)
    }
}
