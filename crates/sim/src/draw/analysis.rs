//! Adds analysis gates to a release of any strategy, with healthy and unhealthy versions.

use serde_json::{Value, json};
use sluice_protocol::Role;
use sluice_resources::Kind;

use super::{Dice, dice::VERSIONS, strategies};
use crate::{Act, Fault, Health, Incident, Scenario, Shape, analysis};

pub fn gated(dice: &mut Dice, scenario: &mut Scenario) {
    match dice.0.u32(..10) {
        0..=2 => strategies::blue_green(dice, scenario),
        3 => strategies::plain(dice, scenario),
        _ => {}
    }
    add_gates(dice, scenario);
    scenario.health = (0..VERSIONS).map(|_| health(dice)).collect();

    for (_, incident) in &mut scenario.incidents {
        match incident {
            Incident::Fault(
                Fault::Crash { role, .. }
                | Fault::CrashAfterWrite { role, .. }
                | Fault::TwoLeaders { role, .. },
            ) => *role = dice.pick(&[*role, Role::Orchestrator, Role::Analysis]),
            Incident::Fault(Fault::StaleCache { role, kind, .. }) if dice.chance(50) => {
                *role = dice.pick(&[Role::Orchestrator, Role::Orchestrator, Role::Analysis]);
                *kind = dice.pick(&[Some(Kind::AnalysisRun), Some(Kind::Rollout), None]);
            }
            _ => {}
        }
    }
    for _ in 0..dice.0.u32(..=3) {
        let (mut at, _) = dice.pick(&scenario.incidents);
        for act in episode(dice, scenario.spec.shape) {
            at += dice.gap();
            scenario.add(at, act);
        }
    }
}

fn add_gates(dice: &mut Dice, scenario: &mut Scenario) {
    let spec = &mut scenario.spec;
    let history = json!([{"successfulRunHistoryLimit": 0, "unsuccessfulRunHistoryLimit": 0}, {"successfulRunHistoryLimit": 1}]);
    spec.options.extend(dice.fields(&[("analysis", 40, history)]));
    if spec.shape == Shape::BlueGreen {
        let gates = ["prePromotionAnalysis", "postPromotionAnalysis"]
            .map(|field| (field, 75, json!([analysis::gate()])));
        return spec.strategy.extend(dice.fields(&gates));
    }
    spec.strategy.extend(dice.fields(&[("analysis", 50, json!([0, 0, 1, 3].map(analysis::background)))]));
    let edits = scenario.incidents.iter_mut().filter_map(|(_, incident)| match incident {
        Incident::Act(Act::EditSteps(steps)) => Some(steps),
        _ => None,
    });
    for steps in edits.chain([&mut spec.steps]) {
        for _ in 0..dice.pick(&[0, 1, 1, 2, 3]) {
            steps.insert(dice.0.usize(..=steps.len().min(3)), json!({"analysis": analysis::gate()}));
        }
    }
}

fn health(dice: &mut Dice) -> Health {
    dice.pick(&[&[Health::Good; 5][..], &[Health::Flaky, Health::Unclear], &Health::ILL].concat())
}

/// A short sequence of related acts.
fn episode(dice: &mut Dice, shape: Shape) -> Vec<Act> {
    let fares = Act::Fare(dice.pick(&[1, 1, 2, 3]), health(dice));
    match dice.0.u32(..12) {
        0..=2 => vec![fares, Act::Retry],
        3..=4 => vec![Act::Abort, fares, Act::Retry],
        5..=6 => vec![fares, Act::Resume],
        7 => vec![Act::TerminateRun],
        8 => vec![Act::DeleteRun],
        9 => vec![Act::DeleteTemplate(dice.seconds())],
        _ => {
            let (field, block) = match shape {
                Shape::BlueGreen => {
                    (dice.pick(&["prePromotionAnalysis", "postPromotionAnalysis"]), analysis::gate())
                }
                _ => ("analysis", analysis::background(0)),
            };
            vec![Act::EditStrategy(field.to_owned(), dice.pick(&[Value::Null, block]))]
        }
    }
}
