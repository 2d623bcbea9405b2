//! Both ends of a handoff, the cache, and the wire format.

mod bench;
mod link;
mod owner;
mod store;
mod wire;

use sluice_protocol::Fence;

fn fence(epoch: u64, counter: u64) -> Fence {
    Fence { epoch, counter }
}

/// The highest valid epoch.
const LAST_EPOCH: u64 = Fence::MAX_EPOCH - 1;
