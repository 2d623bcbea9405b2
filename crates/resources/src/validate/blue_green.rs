//! The blue-green strategy.

use super::{Checked, analysis, not_negative, object_name, pod_count, require};
use crate::{BlueGreenStrategy, RolloutSpec};

const BLUE_GREEN: &str = "spec.strategy.blueGreen";

pub fn strategy(strategy: &BlueGreenStrategy, spec: &RolloutSpec) -> Checked {
    object_name(&format!("{BLUE_GREEN}.activeService"), &strategy.active_service)?;
    if let Some(preview) = &strategy.preview_service {
        object_name(&format!("{BLUE_GREEN}.previewService"), preview)?;
        require!(
            *preview != strategy.active_service,
            "{BLUE_GREEN}.previewService",
            "This rollout uses the same service for the active and preview services, but two different services are required.",
            "give the preview a Service of its own, or remove previewService",
        );
    }
    not_negative(
        BLUE_GREEN,
        &[
            ("previewReplicaCount", strategy.preview_replica_count),
            ("autoPromotionSeconds", strategy.auto_promotion_seconds),
            ("scaleDownDelaySeconds", strategy.scale_down_delay_seconds),
            ("scaleDownDelayRevisionLimit", strategy.scale_down_delay_revision_limit),
            ("abortScaleDownDelaySeconds", strategy.abort_scale_down_delay_seconds),
        ],
    )?;
    pod_count(&format!("{BLUE_GREEN}.maxUnavailable"), strategy.max_unavailable.as_ref())?;
    let history = spec.revision_history_limit();
    require!(
        strategy.scale_down_delay_revision_limit().is_none_or(|limit| limit <= history),
        "{BLUE_GREEN}.scaleDownDelayRevisionLimit",
        "This rollout's revision history limit can not be smaller than the rollout's scale down limit",
        "lower it to {history}, or raise spec.revisionHistoryLimit",
    );
    let gates = [
        ("prePromotionAnalysis", &strategy.pre_promotion_analysis),
        ("postPromotionAnalysis", &strategy.post_promotion_analysis),
    ];
    for (field, gate) in gates {
        gate.iter().try_for_each(|gate| analysis::gate(&format!("{BLUE_GREEN}.{field}"), gate))?;
    }
    Ok(())
}
