//! The `job` provider: a Kubernetes Job whose exit status is the measurement.

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::Value;

use super::ProviderSpec;
use crate::{PodMetadata, SpecError, wire::is_hollow};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct JobMetric {
    pub metadata: PodMetadata,
    pub spec: Value,
}

impl ProviderSpec for JobMetric {
    fn check(&self) -> Result<(), SpecError> {
        if is_hollow(&self.spec) {
            return Err(SpecError::new("spec", "Required value", "give the Job's spec"));
        }
        Ok(())
    }

    /// Kubernetes enforces the Job's own `activeDeadlineSeconds` instead.
    fn timeout(&self) -> Option<SignedDuration> {
        None
    }

    fn queries(&self) -> Vec<&str> {
        Vec::new()
    }
}
