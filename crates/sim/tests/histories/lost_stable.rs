//! A stable ReplicaSet that is deleted, and a status that is lost.

use serde_json::json;
use sluice_protocol::Role;
use sluice_sim::{Act, Fault, Image, Shape};

use crate::script::{Script, blue_green, paused_at};

fn every_strategy() -> [Script; 4] {
    [
        paused_at(25, 4, json!({})),
        paused_at(25, 4, json!({"dynamicStableScale": true})).by_services(),
        paused_at(25, 4, json!({})).shape(Shape::Plain),
        blue_green(4, json!({"autoPromotionEnabled": false})),
    ]
}

#[test]
fn a_deleted_stable_comes_back_and_the_release_stays_at_its_pause() {
    for script in every_strategy() {
        let trace = script.at(80.0, Act::DeleteStable).run();
        let (before, after) = (trace.at(79.0), trace.at(170.0));
        assert_eq!((after.available, after.weight, after.stable), (before.available, before.weight, Some(0)));
        assert!(after.is_paused() && !after.is_promoted());
    }
}

#[test]
fn without_its_template_the_canary_serves_and_still_has_to_pass_its_gates() {
    for script in every_strategy() {
        // Nobody sees the deletion, and so the template is lost with it.
        let script = script.fault(79.0, Fault::Crash { role: Role::Replicas, down: 2 });
        let trace = script.at(80.0, Act::DeleteStable).run();
        let after = trace.at(170.0);
        assert_eq!((after.available[1], after.stable, after.waiting()), (4, Some(1), Some("StableMissing")));
        assert!(after.is_paused() && !after.is_promoted());
        assert!(trace.end().is_healthy());
    }
}

#[test]
fn with_no_status_the_revision_that_serves_is_stable() {
    for script in every_strategy() {
        let script = script.image(1, Image::Broken).at(60.0, Act::Abort).at(70.0, Act::RecreateOverOrphans);
        let trace = script.option("progressDeadlineSeconds", json!(60)).run();
        assert!(trace.since(70.0).all(|it| it.available[0] >= 3));
        assert_eq!((trace.end().status.stable_rs.clone(), trace.end().stable), (trace.hash(0), Some(0)));
    }
}

#[test]
fn and_the_specs_revision_goes_through_its_steps() {
    for script in every_strategy().into_iter().chain([paused_at(25, 4, json!({})).shape(Shape::PingPong)]) {
        let trace = script.at(80.0, Act::RecreateOverOrphans).run();
        let after = trace.at(170.0);
        assert_eq!(after.status.stable_rs, trace.hash(0));
        assert!(after.is_paused());
    }
}

#[test]
fn a_restored_stable_stays_stable_while_its_pods_start() {
    let trace =
        paused_at(25, 4, json!({})).unready(79.0, 0, 100, 20).at(80.0, Act::RecreateOverOrphans).run();
    assert_eq!((trace.at(170.0).status.stable_rs.clone(), trace.at(170.0).weight), (trace.hash(0), 25));
}
