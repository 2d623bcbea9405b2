//! `antiAffinity`, in either strategy.

use super::{Checked, require};
use crate::RolloutSpec;

pub fn anti_affinity(spec: &RolloutSpec) -> Checked {
    let Some(wanted) = spec.anti_affinity() else { return Ok(()) };
    let strategy = if spec.canary().is_some() { "canary" } else { "blueGreen" };
    require!(
        wanted.required.is_some() != wanted.preferred.is_some(),
        "spec.strategy.{strategy}.antiAffinity",
        "AntiAffinity must have exactly one strategy listed",
        "set either requiredDuringSchedulingIgnoredDuringExecution or preferredDuringSchedulingIgnoredDuringExecution",
    );
    let weight = wanted.preferred.map_or(1, |preferred| preferred.weight);
    require!(
        (1..=100).contains(&weight),
        "spec.strategy.{strategy}.antiAffinity.preferredDuringSchedulingIgnoredDuringExecution.weight",
        "Invalid value: {weight}: AntiAffinity weight must be between 1-100",
        "write a number from 1 to 100",
    );
    Ok(())
}
