//! What the rules remember about a release from one change to the next.

use jiff::Timestamp;
use sluice_resources::{Object, keys};

use crate::{references::Side, timeline::Timeline};

/// A deadline that `replicas` has stamped.
pub struct Retirement {
    pub deadlines: Timeline<Timestamp>,
    /// The first state of the Rollout that can cancel the retirement. Earlier states caused it.
    pub first_state: usize,
    /// The horizon when it was stamped. It may be based on any fact since then.
    pub horizon: Timestamp,
    pub stamp: Stamp,
    pub stamp_changed_at: Timestamp,
    /// When someone else's edit removed the deadline from both annotations.
    pub wiped_at: Option<Timestamp>,
}

/// The valid times in a ReplicaSet's annotations.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Stamp {
    pub public: Option<Timestamp>,
    pub copy: Option<Timestamp>,
}

impl Stamp {
    pub fn of(object: Option<&Object>) -> Self {
        let time = |key| object?.meta().annotation(key)?.trim().parse().ok();
        Self { public: time(keys::SCALE_DOWN_DEADLINE), copy: time(keys::RETIRE_AT) }
    }
}

/// One continuous period in which this rule is not met. It becomes a breach if it lasts too long.
#[derive(Clone, Copy)]
pub struct Violation {
    pub kind: ViolationKind,
    pub since: Timestamp,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ViolationKind {
    EmptySide(Side),
    /// An aborted revision has a share of the traffic.
    AbortedShare,
    /// It has lost its share, but callers of the canary Service or subset still reach it.
    AbortedSide,
}

impl ViolationKind {
    pub fn describe(self) -> String {
        match self {
            Self::EmptySide(side) => {
                format!("the {side:?} side has had no available pod, and the other has some")
            }
            Self::AbortedShare => "the aborted revision has kept traffic that stable can serve".to_owned(),
            Self::AbortedSide => "the canary side has stayed on the aborted revision".to_owned(),
        }
    }
}
