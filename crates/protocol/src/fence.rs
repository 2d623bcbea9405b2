//! A fence puts a leader's messages in order. A stamp records fences on the objects that an owner writes.

use std::fmt;

use serde::{Deserialize, Serialize};
use sluice_resources::{Meta, keys};

/// A leader's epoch, and a counter that rises with each new message or write for one parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fence {
    pub epoch: u64,
    pub counter: u64,
}

impl Fence {
    /// Epochs at or above this are rejected, so adding to an epoch cannot overflow.
    pub const MAX_EPOCH: u64 = 1 << 62;

    /// The largest believable gap between two epochs. Epochs follow a clock in milliseconds, so this is about five
    /// centuries.
    pub const MAX_LEAD: u64 = 1 << 44;

    pub fn first(epoch: u64) -> Self {
        Self { epoch, counter: 0 }
    }

    pub fn advance(&mut self) -> Self {
        self.counter += 1;
        *self
    }

    /// Whether this fence is later than `other`. A fence that is more than `MAX_LEAD` ahead is treated as corrupt and
    /// outranks nothing. The limit is relative because, with a fixed limit, a corrupt epoch just below it would lock
    /// every leader out.
    pub fn outranks(self, other: Self) -> bool {
        self > other && self.epoch - other.epoch <= Self::MAX_LEAD
    }

    fn parse(text: &str) -> Option<Self> {
        let (epoch, counter) = text.split_once('.')?;
        let fence = Self { epoch: epoch.parse().ok()?, counter: counter.parse().ok()? };
        (fence.epoch < Self::MAX_EPOCH).then_some(fence)
    }
}

impl fmt::Display for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.epoch, self.counter)
    }
}

/// An annotation that records which owner term last wrote an object for a parent, and under which intent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub intent: Fence,
    /// Differs in every write, so that a stamp alone moves the object's `resourceVersion`.
    pub writer: Fence,
}

impl Stamp {
    /// A missing or malformed stamp reads as the lowest possible one.
    pub fn read(meta: &Meta, parent_uid: &str) -> Self {
        let text = meta.annotation(&Self::key(parent_uid));
        let parse = |text: &str| {
            let (intent, writer) = text.split_once('/')?;
            Some(Self { intent: Fence::parse(intent)?, writer: Fence::parse(writer)? })
        };
        text.and_then(parse).unwrap_or_default()
    }

    pub fn write(self, meta: &mut Meta, parent_uid: &str) {
        meta.annotations.insert(Self::key(parent_uid), format!("{}/{}", self.intent, self.writer));
    }

    pub fn erase(meta: &mut Meta, parent_uid: &str) {
        meta.annotations.remove(&Self::key(parent_uid));
    }

    fn key(parent_uid: &str) -> String {
        [keys::FENCE_PREFIX, parent_uid].concat()
    }
}
