//! Adds the options and acts that work with every strategy, and that the family `istio` lacks or seldom draws.

use serde_json::json;

use super::{Dice, dice::VERSIONS};
use crate::{Act, Lender, Scenario};

pub fn add(dice: &mut Dice, scenario: &mut Scenario) {
    let spec = &mut scenario.spec;
    spec.options.extend(dice.fields(&[
        ("minReadySeconds", 20, json!([3, 12])),
        ("rollbackWindow", 15, json!([{"revisions": 1}, {"revisions": 2}])),
    ]));
    spec.uses_workload_ref |= dice.chance(10);
    spec.lender = dice.pick(&[Lender::OnSuccess, Lender::Progressively, Lender::Never, Lender::PodTemplate]);

    for _ in 0..dice.0.u32(..=2) {
        let (mut at, _) = dice.pick(&scenario.incidents);
        for act in episode(dice) {
            at += dice.gap();
            scenario.add(at, act);
        }
    }
}

/// A short sequence of related acts.
fn episode(dice: &mut Dice) -> Vec<Act> {
    let (version, replicas) = (dice.0.usize(..VERSIONS), dice.replicas());
    match dice.0.u32(..12) {
        0..=1 => vec![Act::DeployAndScale(version, replicas)],
        // An autoscaler, by small steps, and one that scales to zero.
        2..=3 => (0..3).map(|_| Act::Scale(replicas + dice.0.u32(..=3))).collect(),
        4 => vec![Act::Scale(0), Act::Scale(1), Act::Scale(0)],
        5 => vec![Act::Scale(0), Act::Deploy(version), Act::Scale(1)],
        // A release, and a rollback.
        6..=8 => vec![Act::Deploy(2), dice.pick(&[Act::Promote, Act::PromoteFull]), Act::Deploy(version % 2)],
        9 => vec![Act::RecreateOverOrphans],
        _ => vec![Act::TakeName(version), Act::Deploy(version)],
    }
}
