//! Going back to an earlier revision's pod template: which one, and what that does to traffic.

use serde_json::Value;
use sluice_resources::{Fingerprint, Key, Promotion, Template, history::ActKind};

use super::done::Done;
use crate::{
    Cluster, Error, Result, Snapshot,
    revisions::{KeptRevision, KeptRevisions, Outcome},
};

const MOVED_ON: &str = "has had a newer deploy or a promotion meanwhile, and was not undone";

impl Cluster {
    /// With no revision, goes back to the last other one that was stable.
    pub async fn undo(&self, key: &Key, revision: Option<u64>, reason: Option<&str>) -> Result<Done> {
        self.undo_from(key, revision, None, reason).await
    }

    pub(super) async fn undo_from(
        &self,
        key: &Key,
        revision: Option<u64>,
        from: Option<&str>,
        reason: Option<&str>,
    ) -> Result<Done> {
        let snapshot = self.glance(key).await?;
        if from.is_some_and(|from| from != offer_token(&snapshot)) {
            return Ok(Done::nothing(MOVED_ON));
        }
        let kept = KeptRevisions::with_sets(&snapshot, &self.replica_sets(&snapshot.rollout).await?);
        let target = match revision {
            Some(number) => kept.numbered(number)?,
            None => default_target(&kept).ok_or_else(|| no_default(&kept))?,
        };
        let (name, traffic) = (describe(target), effect_on_traffic(&kept, target));
        let replaced = snapshot.present_template().map(|template| template.fingerprint);
        let revert = |template: &mut Value| {
            let found = Fingerprint::of(template);
            Ok(if found == Fingerprint::of(&target.template) {
                Done::nothing(format!("already has the template of {name}"))
            } else if replaced.is_some_and(|replaced| replaced != found) {
                Done::nothing(MOVED_ON)
            } else {
                template.clone_from(&target.template);
                Done::changed(format!("goes back to {name}. {traffic}"))
            })
        };
        self.edit_template(&snapshot.rollout, ActKind::Undo, reason, revert).await
    }
}

/// Identifies the template that an undo would replace, and the stable revision, on which its effect depends.
pub(super) fn offer_token(snapshot: &Snapshot) -> String {
    let template = snapshot.present_template().map(|template| template.fingerprint).unwrap_or_default();
    format!("{template}/{}", snapshot.rollout.status.stable_rs.as_deref().unwrap_or_default())
}

pub(super) fn default_target<'a>(kept: &'a KeptRevisions<'_>) -> Option<&'a KeptRevision> {
    kept.last_stable(|revision| !revision.is_present)
}

pub(super) fn question(kept: &KeptRevisions<'_>, target: &KeptRevision) -> String {
    format!("Puts back the pod template of {}. {}.", describe(target), effect_on_traffic(kept, target))
}

fn no_default(kept: &KeptRevisions<'_>) -> Error {
    let others: Vec<_> = kept.all.iter().rev().filter(|it| !it.is_present).map(describe).collect();
    if others.is_empty() {
        return kept.lacks("earlier revision");
    }
    Error::Pointless(format!(
        "Rollout {} has no other revision that is safe to go back to; choose one with --to-revision: {}",
        kept.snapshot.rollout.metadata.key,
        others.join("; ")
    ))
}

fn describe(revision: &KeptRevision) -> String {
    let caution = match revision.outcome {
        Outcome::Stable | Outcome::FormerStable(_) => "",
        Outcome::Aborted => ", which was aborted",
        Outcome::Unproven => ", which is not known to have been stable",
    };
    format!("revision {} ({}){caution}", revision.number, Template::of(&revision.template).images.join(", "))
}

/// A sentence without its full stop.
fn effect_on_traffic(kept: &KeptRevisions<'_>, target: &KeptRevision) -> String {
    if target.outcome == Outcome::Stable {
        return "It is the stable revision, so it gets all traffic, with no steps".to_owned();
    }
    let spec = &kept.snapshot.rollout.spec;
    let stable =
        kept.stable().map_or("the stable revision".to_owned(), |it| format!("revision {}", it.number));
    let has_gate_before_traffic = spec.blue_green().is_some_and(|it| {
        it.pre_promotion_analysis.is_some() || !matches!(it.promotion(), Promotion::AtOnce)
    });
    let effect = if skips_steps(kept, target) {
        "It skips all steps, pauses and analysis, and gets all traffic as soon as its pods are ready"
            .to_owned()
    } else if spec.canary().is_some_and(|canary| !canary.steps.is_empty()) {
        format!("It starts at step 1 like any release, so traffic leaves {stable} only as the steps move it")
    } else if has_gate_before_traffic {
        format!("It starts as a preview, so {stable} keeps all traffic until the promotion")
    } else {
        "It gets all traffic as soon as its pods are ready".to_owned()
    };
    if spec.paused { format!("{effect}. It gets none while spec.paused is set") } else { effect }
}

/// The orchestrator's rule for a fast rollback, which `docs/strategies.md` states under "Rolling back".
fn skips_steps(kept: &KeptRevisions<'_>, target: &KeptRevision) -> bool {
    let (spec, age) = (&kept.snapshot.rollout.spec, |it: &KeptRevision| (it.created, it.number));
    kept.stable().filter(|stable| target.is_marked_stable && age(target) < age(stable)).is_some_and(
        |stable| {
            let between = kept.all.iter().filter(|it| age(target) < age(it) && age(it) < age(stable)).count();
            let still_has_pods =
                spec.blue_green().is_some() && target.size > 0 && target.number < stable.number;
            between < spec.rollback_window() as usize || still_has_pods
        },
    )
}
