//! Manifests that leave `replicas` out, from the start or from some later apply on.

use super::Dice;
use crate::{Act, Scenario};

pub fn add(dice: &mut Dice, scenario: &mut Scenario) {
    scenario.spec.omits_replicas = scenario.spec.uses_workload_ref && dice.chance(30);
    if dice.chance(10) {
        let (at, _) = dice.pick(&scenario.incidents);
        scenario.add(at + dice.gap(), Act::UnsetReplicas);
    }
}
