//! Fences order what leaders say, and stamps record them on the objects written.

use std::fmt;

use serde::{Deserialize, Serialize};
use sluice_resources::{Meta, keys};

/// A leader's epoch, and a count of what it has said about one parent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fence {
    pub epoch: u64,
    pub counter: u64,
}

impl Fence {
    /// From here on a number is not read as an epoch, so adding to one cannot overflow.
    pub const MAX_EPOCH: u64 = 1 << 62;

    /// Epochs follow a clock in milliseconds, and no two clocks are five centuries apart.
    pub const MAX_LEAD: u64 = 1 << 44;

    pub fn first(epoch: u64) -> Self {
        Self { epoch, counter: 0 }
    }

    pub fn advance(&mut self) -> Self {
        self.counter += 1;
        *self
    }

    /// Whether `other` must give way. A fence that is impossibly far ahead is damage and outranks nothing.
    /// Any fixed limit would have an epoch just below it that nobody can rise above.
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

/// Who last wrote an object for a parent, and on whose word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub intent: Fence,
    /// Differs in every write, so that a stamp alone moves the object's `resourceVersion`.
    pub writer: Fence,
}

impl Stamp {
    /// A missing or damaged stamp is the lowest.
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
