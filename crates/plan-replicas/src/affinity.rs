//! `antiAffinity` on the newest ReplicaSet.

use sluice_protocol::{Part, Sizing};
use sluice_resources::{Avoidance, ReplicaSet, Rollout};

/// The rule that the newest revision's pods get: none, unless another revision is stable.
pub fn wanted(rollout: &Rollout, want: &Sizing) -> Option<Avoidance> {
    let (strategy, newest) = (rollout.spec.anti_affinity()?, &want.newest.as_ref()?.hash);
    let (stable, _) = want.sets.iter().find(|(hash, set)| set.part == Part::Stable && *hash != newest)?;
    Some(Avoidance::new(strategy, &rollout.metadata.key.namespace, stable))
}

/// Points the rule at the current stable. A reused ReplicaSet would otherwise keep avoiding the revision that was
/// stable when it was created.
pub fn renew(set: &mut ReplicaSet, rollout: &Rollout, want: &Sizing) {
    if let Some(present) = &mut set.spec.template.avoidance
        && let Some(wanted) = wanted(rollout, want).filter(|wanted| wanted.avoided() != present.avoided())
    {
        present.follow(&wanted);
    }
}
