//! Which analysis gates a release has come to.

use sluice_resources::{Gate, RolloutStatus};

use super::{Context, Input, Release};
use crate::{
    analysis::{Opening, Scene},
    attempt, blue_green,
};

impl Release {
    /// `reached` says that the owners report all that the stored status asks for.
    fn open_gates<'a>(&self, context: &Context<'a>, reached: bool) -> Option<Vec<Opening<'a>>> {
        let (rollout, newest) = (context.input.rollout, context.reading.newest.as_ref()?);
        let (spec, status, seen) = (&rollout.spec, &rollout.status, self.handoffs.sizing.seen()?);
        let stable = status.stable_rs.as_deref().unwrap_or_default();
        // Under `spec.paused` the release stops short of what its step asks for.
        let gates = awaited(status, spec.blue_green().is_some()).map(|gate| (gate, reached && !spec.paused));

        let has_begun = |from| status.current_step_index.is_none_or(|index| index >= from);
        let background = spec.analysis_at(Gate::Background).filter(|it| has_begun(it.starting_step()));
        let is_due = seen.sets.contains_key(&newest.hash)
            && !attempt::is_within_window(&newest.hash, stable, seen, spec.rollback_window());
        let gates = gates.into_iter().chain(background.map(|_| (Gate::Background, is_due)));
        let opening = |(gate, is_ready)| Some(Opening { gate, analysis: spec.analysis_at(gate)?, is_ready });
        Some(gates.filter_map(opening).collect())
    }
}

/// The gate that the release must pass next, if it has one there.
fn awaited(status: &RolloutStatus, is_blue_green: bool) -> Option<Gate> {
    if !is_blue_green {
        return status.current_step_index.map(Gate::Step);
    }
    Some(if blue_green::is_cleared(status) { Gate::PostPromotion } else { Gate::PrePromotion })
}

impl<'a> Context<'a> {
    pub(super) fn scene(&self, release: &Release, reached: bool) -> Scene<'a> {
        let Input { rollout, store, now, .. } = *self.input;
        let revisions = release.handoffs.sizing.seen().map(|seen| seen.sets.keys().cloned().collect());
        let open = release.open_gates(self, reached);
        Scene { rollout, store, revisions, revision: self.reading.revision, open, now }
    }
}
