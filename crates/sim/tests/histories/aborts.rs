//! An abort while stable lacks pods.

use serde_json::json;
use sluice_protocol::Role;
use sluice_sim::{Act, Fault, Health, Image, Shape, analysis};

use crate::script::{assert_took, blue_green, header_step, paused_at, release};

#[test]
fn a_stable_that_kept_its_size_takes_all_traffic_at_once() {
    for percent in [10, 90] {
        for script in [paused_at(10, 10, json!({})), paused_at(10, 10, json!({})).by_services()] {
            let trace = script.unready(60.0, 0, percent, 90).at(70.0, Act::Abort).run();
            assert!(trace.first(70.0, |it| it.weight == 0) < 70.2, "{percent}% unready");
        }
    }
}

#[test]
fn a_dynamic_stable_that_has_yet_to_shrink_takes_it_at_once_too() {
    let script = paused_at(5, 10, json!({"dynamicStableScale": true}));
    let trace = script.unready(60.0, 0, 70, 90).at(70.0, Act::Abort).run();
    assert!(trace.first(70.0, |it| it.weight == 0) < 70.2);
}

#[test]
fn putting_the_stable_template_back_is_served_as_an_abort_is() {
    let trace = paused_at(10, 10, json!({})).unready(60.0, 0, 10, 90).at(70.0, Act::Deploy(0)).run();
    assert!(trace.first(70.0, |it| it.weight == 0) < 70.2);
}

#[test]
fn an_active_service_returns_to_a_stable_that_lacks_a_pod() {
    let script = blue_green(10, json!({"postPromotionAnalysis": analysis::gate()})).health(Health::Good);
    let trace = script.unready(33.0, 0, 50, 90).at(35.0, Act::Abort).run();
    assert_eq!((trace.at(35.0).stable, trace.at(35.2).stable), (Some(1), Some(0)));
}

#[test]
fn a_stable_that_we_shrank_grows_first_and_a_straggler_holds_back_only_its_share() {
    let script = paused_at(50, 10, json!({"dynamicStableScale": true})).image(0, Image::Starts(20));
    let trace = script.unready(120.0, 0, 20, 90).at(130.0, Act::Abort).run();
    assert_eq!(trace.at(135.0).weight, 50);
    let grown = trace.first(130.0, |it| it.available[0] == 9);
    assert_eq!(trace.at(grown + 0.2).weight, 10);
    assert_took(grown, trace.first(130.0, |it| it.weight == 0), 10.0);
}

#[test]
fn a_straggler_does_not_stop_the_climb_back_under_a_written_surge() {
    let script = paused_at(50, 10, json!({"dynamicStableScale": true, "maxSurge": 1}));
    let trace = script.unready(200.0, 0, 20, 300).at(210.0, Act::Abort).at(520.0, Act::Abort).run();
    assert!(trace.first(210.0, |it| it.weight == 0) < 400.0);
    assert_eq!(trace.peak(), 11);
}

#[test]
fn pods_that_never_come_are_waited_for_until_the_progress_deadline() {
    let script =
        paused_at(50, 10, json!({"dynamicStableScale": true})).option("progressDeadlineSeconds", json!(60));
    let script = script.fault(100.0, Fault::ImageStopsStarting(0));
    let trace = script.at(110.0, Act::Abort).run();
    assert_eq!(trace.course(110.0, |it| it.weight), [50, 0]);
    assert_took(110.0, trace.first(110.0, |it| it.weight == 0), 60.0);
}

#[test]
fn without_a_router_a_straggler_does_not_keep_the_aborted_pods() {
    let script = paused_at(20, 10, json!({"maxUnavailable": 0})).shape(Shape::Plain);
    let trace = script.unready(60.0, 0, 10, 90).at(70.0, Act::Abort).run();
    assert_took(trace.first(70.0, |it| it.available[0] == 9), trace.first(70.0, |it| it.sizes[1] == 0), 10.0);
}

#[test]
fn a_new_leader_removes_an_aborted_revisions_routes_without_replicas() {
    let script = release(4, json!({}), json!([header_step(), {"pause": {}}]))
        .fault(60.0, Fault::Crash { role: Role::Replicas, down: 60 })
        .fault(61.0, Fault::Crash { role: Role::Orchestrator, down: 0 });
    let trace = script.at(80.0, Act::Abort).run();
    assert_eq!((trace.at(80.0).routes.len(), trace.at(80.3).routes.len()), (1, 0));
}

#[test]
fn going_back_from_an_older_revision_that_was_tried_again_is_an_abort_too() {
    let script = paused_at(10, 10, json!({})).at(50.0, Act::Promote).at(120.0, Act::Deploy(0));
    let trace = script.unready(150.0, 1, 10, 90).at(160.0, Act::Deploy(1)).run();
    assert_eq!((trace.at(160.0).weight, trace.at(160.3).weight), (10, 0));
}
