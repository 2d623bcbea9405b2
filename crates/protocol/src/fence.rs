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
    /// No leader gets this far, so a larger number is damage. Ignoring it leaves room to rise above the rest.
    pub const MAX_EPOCH: u64 = 1 << 62;

    pub fn first(epoch: u64) -> Self {
        Self { epoch, counter: 0 }
    }

    pub fn advance(&mut self) -> Self {
        self.counter += 1;
        *self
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
