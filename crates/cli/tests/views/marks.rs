//! What has become of each step, from every write to the Rollout's status and who made it.

use std::collections::BTreeSet;

use sluice_client::{StepMark, View};
use sluice_resources::Rollout;
use sluice_rules::Writer;

/// The present attempt.
#[derive(Default)]
pub struct Steps {
    /// `Done` or `Skipped`, for each step that it has left behind.
    passed: Vec<StepMark>,
    /// The steps were edited after the promotion, so no attempt has run them.
    are_untried: bool,
}

impl Steps {
    pub fn follow(&mut self, before: Option<&Rollout>, after: &Rollout, by: Writer) {
        let (now, index) = (&after.status, after.status.current_step_index.unwrap_or(0) as usize);
        let same_attempt = before.filter(|it| it.metadata.uid == after.metadata.uid).map(|it| &it.status);
        let same_attempt = same_attempt.filter(|was| {
            (&was.current_pod_hash, &was.current_step_hash) == (&now.current_pod_hash, &now.current_step_hash)
                && (was.aborted_at.is_none() || now.aborted_at.is_some())
        });
        match same_attempt {
            None => {
                let was = before.map(|it| &it.status).filter(|was| was.is_promoted());
                self.are_untried = was.is_some_and(|was| was.current_pod_hash == now.current_pod_hash);
                self.passed = vec![StepMark::Skipped; index];
            }
            // An abort rewinds the index.
            Some(_) if now.aborted_at.is_some() => {}
            Some(was) => {
                let is_skipped = by == Writer::Other || was.promote_full;
                self.passed.resize(index, if is_skipped { StepMark::Skipped } else { StepMark::Done });
            }
        }
    }

    /// Unless `is_exact`, the record may lag, and so a step that is over may not be known to have been skipped.
    pub fn check(
        &self,
        view: &View,
        rollout: &Rollout,
        is_exact: bool,
        seen: &mut BTreeSet<String>,
    ) -> Result<(), String> {
        let status = &rollout.status;
        let is_aborted = status.abort && !status.is_promoted();
        // A retry or new steps that the orchestrator has yet to see have no attempt.
        if status.current_step_hash != rollout.step_hash || (status.aborted_at.is_some() && !is_aborted) {
            let is_over = |mark: &StepMark| matches!(mark, StepMark::Done | StepMark::Skipped);
            return if view.marks.iter().any(is_over) {
                Err(format!("it marks {:?}", view.marks))
            } else {
                Ok(())
            };
        }
        if self.are_untried {
            return Ok(());
        }
        let truth = (0..view.steps.len()).map(|at| match (self.passed.get(at), at == self.passed.len()) {
            (Some(mark), _) => *mark,
            (None, true) if is_aborted => StepMark::Stopped,
            (None, false) if is_aborted => StepMark::NotReached,
            (None, true) => StepMark::Current,
            (None, false) => StepMark::Ahead,
        });
        let truth: Vec<_> = truth.collect();
        let agrees = |(shown, truth): (&StepMark, &StepMark)| match (shown, truth) {
            _ if shown == truth => true,
            (_, StepMark::Current | StepMark::Ahead) => false,
            (StepMark::Unknown, _) | (StepMark::Done, StepMark::Skipped) => !is_exact,
            _ => false,
        };
        if view.marks.len() != truth.len() || !view.marks.iter().zip(&truth).all(agrees) {
            return Err(format!("it marks {:?}, and the steps are {truth:?}", view.marks));
        }
        seen.extend(view.marks.iter().map(|mark| format!("{mark:?}")));
        Ok(())
    }
}
