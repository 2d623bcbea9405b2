//! Tells whether two pod templates run the same pods.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::normalise::normalise;

/// 128 bits of SHA-256 over a normalised pod template.
///
/// A Rollout's template and the one that the API server stores in its ReplicaSet have the same fingerprint.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of(template: &Value) -> Self {
        Self::of_parts(&template["metadata"], &template["spec"])
    }

    pub(crate) fn of_parts(metadata: &Value, spec: &Value) -> Self {
        let digest = Sha256::digest(serde_json::to_vec(&normalise(metadata, spec)).unwrap_or_default());
        Self(digest.iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte)))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16)
            .map(Self)
            .map_err(serde::de::Error::custom)
    }
}
