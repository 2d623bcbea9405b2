//! One release is one trace. Its id is derived, so every leader arrives at the same one.

use sha2::{Digest, Sha256};
use sluice_resources::Meta;

/// The W3C `traceparent` of the Rollout's present revision.
pub fn of_release(rollout: &Meta) -> Option<String> {
    let revision = Some(rollout.revision()).filter(|revision| *revision > 0)?;
    let digest = format!(
        "{:x}",
        Sha256::new_with_prefix(&*rollout.uid).chain_update(revision.to_be_bytes()).finalize()
    );
    Some(format!("00-{}-{}-01", &digest[..32], &digest[32..48]))
}
