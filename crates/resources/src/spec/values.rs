//! The small value types that specs share, and how their numbers are read.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Pairs, wire::null_as_zero};

/// A part of Argo's API that Sluice does not support. It is read only so that validation can report it.
pub type Unsupported = Option<Box<Value>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct PodMetadata {
    #[serde(deserialize_with = "null_as_zero", skip_serializing_if = "Pairs::is_empty")]
    pub labels: Pairs,
    #[serde(deserialize_with = "null_as_zero", skip_serializing_if = "Pairs::is_empty")]
    pub annotations: Pairs,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a 32-bit whole number or a string")]
pub enum IntOrString {
    Int(i32),
    String(String),
}

impl std::fmt::Display for IntOrString {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

impl IntOrString {
    /// A count of pods, rounded up. Any string is a percentage of `total`, with or without `%`.
    pub(crate) fn pods_of(&self, total: u32) -> Option<u32> {
        match self {
            Self::Int(count) => unsigned(Some(*count)),
            Self::String(_) => Some(percent_of(self.percent()?, total)),
        }
    }

    fn percent(&self) -> Option<u32> {
        let Self::String(text) = self else { return None };
        text.strip_suffix('%').unwrap_or(text).parse().ok()
    }
}

/// A percentage, 25 by default, is rounded down.
pub fn unavailable(written: Option<&IntOrString>, replicas: u32) -> u32 {
    let pods = match written {
        Some(IntOrString::Int(count)) => u64::from(unsigned(Some(*count)).unwrap_or(0)),
        _ => u64::from(written.and_then(IntOrString::percent).unwrap_or(25)) * u64::from(replicas) / 100,
    };
    pods.min(replicas.into()) as u32
}

/// Rounded up.
pub fn percent_of(percent: u32, total: u32) -> u32 {
    (u64::from(percent) * u64::from(total)).div_ceil(100).try_into().unwrap_or(u32::MAX)
}

/// A negative number fails validation, and reads as unset meanwhile.
pub fn unsigned(number: Option<i32>) -> Option<u32> {
    number?.try_into().ok()
}

pub fn seconds(number: Option<i32>) -> Option<SignedDuration> {
    unsigned(number).map(|seconds| SignedDuration::from_secs(seconds.into()))
}
