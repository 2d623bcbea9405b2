//! What is wrong with some manifests.
//!
//! Each `object` is judged alone first, with its fields and `metrics`. Then the controller itself deploys each
//! sound Rollout in the simulator, beside the others, and its release is searched for `traps`. Last,
//! its router adds checks of its own.

mod metrics;
mod object;
mod traps;

use jiff::SignedDuration;
use sluice_resources::{Kind, Treatment, correct_fields};
use sluice_sim::Rehearsal;

use crate::{
    files::{Finding, Manifest},
    plan::{self, Cast, Plan},
    routers,
};

/// What manifests leave to the cluster.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub namespace: &'a str,
    pub drain: SignedDuration,
}

pub struct Report {
    /// In order of file and line.
    pub findings: Vec<Finding>,
    /// The number of Rollouts, templates and runs.
    pub checked: usize,
}

pub fn lint(mut manifests: Vec<Manifest>, setting: Setting<'_>) -> Report {
    let (mut findings, mut sound, mut checked) = (Vec::new(), Vec::new(), 0);
    for (index, manifest) in manifests.iter_mut().enumerate() {
        if !object::is_ours(manifest) {
            findings.extend(object::near_miss(manifest));
            continue;
        }
        checked += 1;
        findings.extend(correct_fields(&mut manifest.json).iter().map(|field| match field.treatment {
            Treatment::Refused => manifest.error(field),
            Treatment::Ignored | Treatment::LeftToApiServer => manifest.warning(field),
        }));
        let own = object::own(manifest);
        if manifest.kind() == Some(Kind::Rollout) && !own.iter().any(Finding::is_error) {
            sound.push(index);
        }
        findings.extend(own);
    }

    let mut clusters = Vec::new();
    for manifest in sound.into_iter().map(|index| &manifests[index]) {
        match Cast::of(manifest, &manifests, setting.namespace) {
            Ok(cast) => {
                findings.extend(across_objects(&cast, &mut clusters, setting.drain));
                findings.extend(routers::lint(&cast, &manifests));
            }
            Err(cause) => findings.push(manifest.error(format_args!("metadata: {cause}"))),
        }
    }
    findings.sort();
    findings.dedup();
    Report { findings, checked }
}

fn across_objects(cast: &Cast<'_>, clusters: &mut Vec<Rehearsal>, drain: SignedDuration) -> Vec<Finding> {
    let unreadable: Vec<_> = cast.found.iter().filter_map(|manifest| object::unreadable(manifest)).collect();
    if !unreadable.is_empty() {
        return unreadable;
    }
    let missing = cast.missing.iter().map(|(path, kind, key)| {
        format!("{path}: {kind} {} is not in the files, so a plain one is assumed", key.name)
    });
    let mut findings: Vec<_> = missing.map(|message| cast.manifest.warning(message)).collect();
    match beside_others(cast, clusters, drain).and_then(|()| Plan::outline(cast, drain)) {
        Ok(plan) => {
            findings.extend(traps::of(&cast.rollout, &plan).iter().map(|it| cast.manifest.warning(it)))
        }
        Err(problem) => findings.push(cast.manifest.error(problem)),
    }
    findings
}

/// Rollouts that share an object may claim the same part of it. Files that give one name to different
/// objects, as overlays do, are taken to be for different clusters.
fn beside_others(
    cast: &Cast<'_>,
    clusters: &mut Vec<Rehearsal>,
    drain: SignedDuration,
) -> Result<(), String> {
    let objects = cast.earlier();
    let fits =
        |cluster: &Rehearsal| !objects.iter().any(|((kind, key), it)| cluster.would_replace(*kind, key, it));
    let index = clusters.iter().position(fits).unwrap_or_else(|| {
        clusters.push(Rehearsal::new(drain));
        clusters.len() - 1
    });
    plan::install(&mut clusters[index], cast)
}
