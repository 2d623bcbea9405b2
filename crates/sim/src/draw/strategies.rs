//! Recasts a canary with a router as another strategy. It keeps its faults, and the acts that still make sense.

use serde_json::{Value, json};
use sluice_resources::Kind;

use super::Generator;
use crate::{
    Act, Fault, Incident, Routing, Scenario, Shape,
    routers::{SUBSETS, WEIGHTS},
};

pub fn blue_green(generator: &mut Generator, scenario: &mut Scenario) {
    let fields = [
        ("autoPromotionEnabled", 40, json!([false, false, true])),
        ("autoPromotionSeconds", 35, json!([2, 40])),
        ("previewReplicaCount", 40, json!([0, 1, 2, 40])),
        ("maxUnavailable", 20, json!([0, 1, "50%"])),
        ("scaleDownDelaySeconds", 50, json!([0, 5, 45, 80])),
        ("abortScaleDownDelaySeconds", 40, json!([0, 5, 45])),
        ("scaleDownDelayRevisionLimit", 20, json!([0, 1])),
        ("previewMetadata", 20, json!([{"labels": {"role": "preview"}}])),
        ("activeMetadata", 20, json!([{"labels": {"role": "active"}}])),
    ];
    let spec = &mut scenario.spec;
    spec.strategy = generator.fields(&fields);
    if spec.strategy.contains_key("scaleDownDelayRevisionLimit") {
        // The revision history must have room for the ReplicaSets that wait to be scaled down.
        spec.options.entry("revisionHistoryLimit").and_modify(|limit| *limit = 1.into());
    }
    without_router(generator, scenario, Shape::BlueGreen, |_| Vec::new(), &fields[..3]);
}

pub fn plain(generator: &mut Generator, scenario: &mut Scenario) {
    let spec = &mut scenario.spec;
    let applies = ["maxSurge", "replicaProgressThreshold", "canaryMetadata", "stableMetadata"];
    spec.strategy.retain(|field, _| applies.contains(&field.as_str()));
    let may_surge = spec.strategy.get("maxSurge") != Some(&json!(0));
    let least = if may_surge { json!(0) } else { json!("1%") };
    let fields = [("maxUnavailable", 60, json!([least, least, 1, 2, "10%", "50%", "100%"]))];
    spec.strategy.extend(generator.fields(&fields));
    without_router(generator, scenario, Shape::Plain, plain_steps, &fields);
}

pub fn ping_pong(generator: &mut Generator, scenario: &mut Scenario) {
    scenario.spec.shape = Shape::PingPong;
    scenario.routing.by_subset = false;
    // The roles swap only at a promotion, so there must be several.
    let mut at = 0;
    for version in [2, 3, 0].into_iter().take(generator.0.usize(..=3)) {
        at += 30_000 + generator.gap();
        scenario.add(at, Act::Deploy(version));
        at += generator.gap();
        scenario.add(at, Act::PromoteFull);
    }
    aim_at_services(scenario, &[SUBSETS]);
}

fn plain_steps(generator: &mut Generator) -> Vec<Value> {
    let needs_no_router = |step: &Value| step.get("setWeight").or(step.get("pause")).is_some();
    generator.steps().into_iter().filter(needs_no_router).collect()
}

/// Replaces the acts that need a router with edits of one of the `editable` fields.
fn without_router(
    generator: &mut Generator,
    scenario: &mut Scenario,
    shape: Shape,
    steps: fn(&mut Generator) -> Vec<Value>,
    editable: &[(&'static str, u32, Value)],
) {
    let spec = &mut scenario.spec;
    (spec.shape, spec.steps, spec.names_second_service) = (shape, steps(generator), generator.chance(60));
    scenario.routing = Routing::default();
    for (_, incident) in &mut scenario.incidents {
        match incident {
            Incident::Act(Act::EditSteps(edited)) => *edited = steps(generator),
            Incident::Act(act @ (Act::ToggleDynamic | Act::RenameRoutes)) => {
                let (field, _, values) = generator.pick(editable);
                let value = values.as_array().map(|values| generator.pick(values));
                *act = Act::EditStrategy(field.to_owned(), value.unwrap_or_default());
            }
            _ => {}
        }
    }
    aim_at_services(scenario, &[WEIGHTS, SUBSETS]);
}

/// Redirects to a Service each incident that targets a kind that the scenario lacks.
fn aim_at_services(scenario: &mut Scenario, absent: &[Kind]) {
    for (_, incident) in &mut scenario.incidents {
        if let Incident::Act(Act::HandsOff(kind, _))
        | Incident::Fault(
            Fault::Reset { kind, .. } | Fault::Damage(kind) | Fault::StaleCache { kind: Some(kind), .. },
        ) = incident
            && absent.contains(kind)
        {
            *kind = Kind::Service;
        }
    }
}
