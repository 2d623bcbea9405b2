//! `workloadRef.scaleDown`.

use sluice_protocol::RoutingSeen;
use sluice_resources::{Rollout, ScaleDown};

use crate::status::HEALTHY;

/// The most pods that the referenced Deployment may keep.
pub fn limit(rollout: &Rollout, routing: Option<&RoutingSeen>) -> Option<u32> {
    let mode = rollout.spec.workload_ref.as_ref()?.scale_down();
    // The condition is absent until first true, so this holds at every later revision.
    let has_taken_over = rollout.status.condition(HEALTHY).is_some();
    let is_unreachable =
        routing.is_some_and(|it| !it.blind && !it.held.stable.unpinned && !it.held.canary.unpinned);
    let (replicas, available) = (rollout.spec.replicas(), rollout.status.available_replicas);
    match mode {
        ScaleDown::Never => None,
        _ if has_taken_over && is_unreachable => Some(0),
        ScaleDown::Progressively if available > 0 => Some(replicas.saturating_sub(available).max(1)),
        _ => None,
    }
}
