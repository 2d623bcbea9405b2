//! `spec.strategy.blueGreen`.

use jiff::SignedDuration;
use serde::Deserialize;

use super::{Analysis, IntOrString, PodMetadata, seconds, unsigned};
use crate::{AntiAffinity, wire::non_empty};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct BlueGreenStrategy {
    pub active_service: String,
    #[serde(deserialize_with = "non_empty")]
    pub preview_service: Option<String>,
    pub preview_replica_count: Option<i32>,
    pub auto_promotion_enabled: Option<bool>,
    pub auto_promotion_seconds: Option<i32>,
    /// It applies only to restarts.
    pub max_unavailable: Option<IntOrString>,
    pub scale_down_delay_seconds: Option<i32>,
    pub scale_down_delay_revision_limit: Option<i32>,
    pub abort_scale_down_delay_seconds: Option<i32>,
    pub pre_promotion_analysis: Option<Analysis>,
    pub post_promotion_analysis: Option<Analysis>,
    pub preview_metadata: Option<PodMetadata>,
    pub active_metadata: Option<PodMetadata>,
    pub anti_affinity: Option<AntiAffinity>,
}

/// What lets the active Service move to a new revision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promotion {
    AtOnce,
    After(SignedDuration),
    ByHand,
}

impl BlueGreenStrategy {
    pub fn preview_pods(&self) -> Option<u32> {
        unsigned(self.preview_replica_count)
    }

    pub fn promotion(&self) -> Promotion {
        match seconds(self.auto_promotion_seconds).filter(|delay| !delay.is_zero()) {
            _ if self.auto_promotion_enabled == Some(false) => Promotion::ByHand,
            Some(delay) => Promotion::After(delay),
            None => Promotion::AtOnce,
        }
    }

    pub fn scale_down_delay(&self) -> Option<SignedDuration> {
        seconds(self.scale_down_delay_seconds)
    }

    /// Zero keeps the preview up.
    pub fn abort_scale_down_delay(&self) -> Option<SignedDuration> {
        seconds(self.abort_scale_down_delay_seconds)
    }

    pub fn scale_down_delay_revision_limit(&self) -> Option<u32> {
        unsigned(self.scale_down_delay_revision_limit)
    }
}
