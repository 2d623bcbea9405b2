//! Adds the options and acts that work with every strategy, and that `routed` lacks or seldom draws.

use serde_json::json;

use super::{Generator, generator::VERSIONS};
use crate::{Act, Scenario, WorkloadKind};

pub fn add(generator: &mut Generator, scenario: &mut Scenario) {
    let spec = &mut scenario.spec;
    spec.options.extend(generator.fields(&[
        ("minReadySeconds", 20, json!([3, 12])),
        ("rollbackWindow", 15, json!([{"revisions": 1}, {"revisions": 2}])),
    ]));
    spec.uses_workload_ref |= generator.chance(10);
    spec.workload_kind = generator.pick(&[
        WorkloadKind::OnSuccess,
        WorkloadKind::Progressively,
        WorkloadKind::Never,
        WorkloadKind::PodTemplate,
    ]);

    for _ in 0..generator.0.u32(..=2) {
        let (mut at, _) = generator.pick(&scenario.incidents);
        for act in episode(generator) {
            at += generator.gap();
            scenario.add(at, act);
        }
    }
}

/// A short sequence of related acts.
fn episode(generator: &mut Generator) -> Vec<Act> {
    let (version, replicas) = (generator.0.usize(..VERSIONS), generator.replicas());
    match generator.0.u32(..12) {
        0..=1 => vec![Act::DeployAndScale(version, replicas)],
        // An autoscaler, by small steps, and one that scales to zero.
        2..=3 => (0..3).map(|_| Act::Scale(replicas + generator.0.u32(..=3))).collect(),
        4 => vec![Act::Scale(0), Act::Scale(1), Act::Scale(0)],
        5 => vec![Act::Scale(0), Act::Deploy(version), Act::Scale(1)],
        // A release, and a rollback.
        6..=8 => {
            vec![Act::Deploy(2), generator.pick(&[Act::Promote, Act::PromoteFull]), Act::Deploy(version % 2)]
        }
        9 => vec![Act::RecreateOverOrphans],
        _ => vec![Act::TakeName(version), Act::Deploy(version)],
    }
}
