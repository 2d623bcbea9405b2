//! What Services and subsets select.

use serde_json::json;
use sluice_protocol::Role;
use sluice_sim::{Act, Fault, Shape};

use crate::script::{assert_took, blue_green, paused_at};

#[test]
fn a_side_counts_only_the_pods_that_have_its_new_label() {
    for (script, weight) in [
        (paused_at(50, 4, json!({})).by_services(), 100),
        (paused_at(50, 4, json!({})), 100),
        (paused_at(50, 4, json!({})).shape(Shape::Plain), 0),
        (blue_green(4, json!({"autoPromotionEnabled": false})), 0),
    ] {
        let trace = script.at(30.0, Act::Relabel).run();
        let labelled = trace.first(30.0, |it| it.available[1] > 0);
        let moved = trace.at(labelled + 0.3);
        assert_eq!((moved.stable, moved.canary), (Some(1), Some(1)));
        assert_eq!(trace.at(labelled + 16.0).weight, weight);
        let waiting = trace.at(60.0).status.condition("Waiting").expect("nothing says so");
        assert!(waiting.reason == "PodsNotSelected" && waiting.message.contains("tier=front"), "{waiting:?}");
        assert!(trace.at(120.0).is_paused());
    }
}

#[test]
fn without_a_router_the_stable_service_keeps_a_pod_while_the_router_is_down() {
    let script = paused_at(50, 4, json!({})).shape(Shape::Plain);
    let trace =
        script.fault(60.0, Fault::Crash { role: Role::Router, down: 60 }).at(65.0, Act::Promote).run();
    assert_eq!((trace.at(119.0).stable, trace.at(119.0).available), (Some(0), [1, 4, 0, 0]));
    assert_eq!(trace.at(119.0).waiting(), Some("OwnerSilent"));
    assert!(trace.since(30.0).all(|it| it.stable.is_some_and(|set| it.available[set] > 0)));
}

#[test]
fn a_service_stays_on_an_aborted_revision_until_its_weight_has_drained() {
    let trace = paused_at(50, 4, json!({})).by_services().at(80.0, Act::Abort).run();
    assert!(trace.first(80.0, |it| it.weight == 0) < 80.2);
    assert_took(80.0, trace.first(80.0, |it| it.canary == Some(0)), 15.0);
}

#[test]
fn and_on_the_former_stable_at_a_promotion() {
    let trace = paused_at(50, 4, json!({})).by_services().at(80.0, Act::Promote).run();
    assert_took(trace.first(80.0, |it| it.weight == 100), trace.first(80.0, |it| it.stable == Some(1)), 15.0);
}
