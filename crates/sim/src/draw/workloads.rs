//! Manifests that leave `replicas` out, from the start or from some later apply on.

use super::Generator;
use crate::{Act, Scenario};

pub fn add(generator: &mut Generator, scenario: &mut Scenario) {
    scenario.spec.omits_replicas = scenario.spec.uses_workload_ref && generator.chance(30);
    if generator.chance(10) {
        let (at, _) = generator.pick(&scenario.incidents);
        scenario.add(at + generator.gap(), Act::UnsetReplicas);
    }
}
