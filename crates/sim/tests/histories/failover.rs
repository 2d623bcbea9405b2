//! A side that loses all its pods.

use serde_json::json;
use sluice_protocol::Role;
use sluice_resources::Phase;
use sluice_sim::{Act, Fault, Health, Image, Shape};

use crate::{
    gates,
    script::{Script, assert_took, blue_green, header_step, paused_at, release},
};

fn with_header_route(pause: serde_json::Value) -> Script {
    release(4, json!({}), json!([{"setWeight": 25}, header_step(), {"pause": pause}]))
}

#[test]
fn weight_and_routes_leave_a_canary_with_no_pod_and_return_with_the_pods() {
    for script in [
        with_header_route(json!({})),
        with_header_route(json!({})).by_services(),
        with_header_route(json!({})).shape(Shape::PingPong),
    ] {
        // Ping starts as stable, and the script's weight is ping's.
        let share = |weight| if script.0.spec.shape == Shape::PingPong { 100 - weight } else { weight };
        let (on, off) = ((share(25), 1), (share(0), 0));
        let trace = script.unready(80.0, 1, 100, 40).run();
        let traffic = |at| (trace.at(at).weight, trace.at(at).routes.len());
        assert_eq!([79.0, 80.3, 119.0, 120.3].map(traffic), [on, off, off, on]);
        assert_eq!(trace.at(100.0).waiting(), Some("PodsUnavailable"));
        assert_eq!(trace.kube_events.iter().filter(|it| it.reason == "TrafficFailedOver").count(), 1);
    }
}

#[test]
fn deleted_pods_count_as_unready_ones_do() {
    let script = with_header_route(json!({})).image(1, Image::Starts(4));
    let trace = script.fault(80.0, Fault::PodsDie { version: 1, percent: 100 }).run();
    assert_eq!((trace.at(80.3).weight, trace.at(80.3).canary), (0, Some(0)));
    assert_took(80.0, trace.first(81.0, |it| it.weight == 25), 15.0);
}

#[test]
fn neither_a_pause_by_hand_nor_an_invalid_spec_keeps_traffic_on_no_pod() {
    for act in [Act::Pause, Act::Mistype(60)] {
        let trace = with_header_route(json!({})).at(70.0, act).unready(80.0, 1, 100, 20).run();
        assert_eq!((trace.at(80.3).weight, trace.at(80.3).routes.len()), (0, 0));
    }
}

#[test]
fn a_timed_pause_does_not_count_the_time_without_pods() {
    let script = with_header_route(json!({"duration": 60})).unready(60.0, 1, 100, 50);
    // The time already spent in the pause survives a change of leader.
    let trace = script.fault(80.0, Fault::Crash { role: Role::Orchestrator, down: 0 }).run();
    let lasted = trace.first(50.0, |it| it.status.current_step_index == Some(3))
        - trace.first(30.0, |it| it.is_paused());
    assert!((110.0..113.0).contains(&lasted), "{lasted}");
}

#[test]
fn nor_does_the_pause_before_a_cut_over() {
    let trace = blue_green(2, json!({"autoPromotionSeconds": 20})).unready(40.0, 1, 100, 30).run();
    let lasted = trace.first(30.0, |it| it.stable == Some(1)) - trace.first(30.0, |it| it.is_paused());
    assert!((50.0..53.0).contains(&lasted), "{lasted}");
}

#[test]
fn a_gate_measures_afresh_once_the_pods_are_back() {
    for script in [gates::gated(Health::Good), gates::blue_green(Health::Good)] {
        let trace = script.unready(35.0, 1, 100, 40).run();
        assert_eq!(trace.at(34.0).runs.len(), 1);
        assert!(trace.first(30.0, |it| it.status.stable_rs == trace.hash(1)) > 85.0);
    }
}

#[test]
fn the_progress_deadline_counts_that_time_also_at_a_pause() {
    let script = with_header_route(json!({})).option("progressDeadlineSeconds", json!(30));
    let trace = Script(script.0.clone()).unready(80.0, 1, 100, 50).run();
    assert_took(80.0, trace.first(80.0, |it| it.status.phase == Some(Phase::Degraded)), 30.0);
    assert_eq!(trace.at(132.0).status.phase, Some(Phase::Paused));

    let trace = script.option("progressDeadlineAbort", json!(true)).unready(80.0, 1, 100, 50).run();
    assert_took(80.0, trace.first(80.0, |it| it.status.abort), 30.0);
}

#[test]
fn a_pod_that_comes_and_goes_is_no_progress() {
    // One pod is ready for 4 s in every 8, and the other never.
    let script =
        release(4, json!({}), json!([{"setWeight": 50}])).option("progressDeadlineSeconds", json!(20));
    let script = script.image(1, Image::Starts(4)).unready(30.5, 1, 50, 300);
    let script = (0..20).fold(script, |it, round| it.unready(38.0 + f64::from(round) * 8.0, 1, 50, 4));
    let trace = script.at(340.0, Act::Promote).run();
    let first_pod = trace.first(30.0, |it| it.available[1] == 1);
    assert_took(first_pod, trace.first(30.0, |it| it.status.phase == Some(Phase::Degraded)), 20.0);
    assert!(
        trace.since(60.0).take_while(|it| it.at < 300.0).all(|it| it.status.phase == Some(Phase::Degraded))
    );
}

#[test]
fn a_dynamic_stable_grows_back_for_a_canary_that_had_all_the_traffic() {
    let trace = paused_at(100, 4, json!({"dynamicStableScale": true})).unready(200.0, 1, 100, 60).run();
    assert_eq!(trace.at(199.0).sizes[0], 0);
    let back = trace.at(205.0);
    assert_eq!((back.stable, back.canary, back.sizes[0]), (Some(0), Some(0), 4));
    // Both sides had no pod, so the weight follows only once every proxy has both selectors.
    assert_took(trace.first(200.0, |it| it.stable == Some(0)), trace.first(200.0, |it| it.weight == 0), 15.0);
}

#[test]
fn the_canary_serves_while_stable_has_no_pod_and_is_not_promoted_for_it() {
    for script in [paused_at(25, 4, json!({})), paused_at(25, 4, json!({})).by_services()] {
        let trace = script.unready(80.0, 0, 100, 40).run();
        let down = trace.at(95.0);
        assert_eq!((trace.at(80.3).weight, down.stable, down.available[1]), (100, Some(1), 4));
        assert!(down.is_paused() && !down.is_promoted() && down.waiting() == Some("PodsUnavailable"));
        assert_eq!((trace.at(120.5).weight, trace.at(120.5).stable), (25, Some(0)));
    }
}

#[test]
fn so_does_a_preview_and_the_canary_behind_a_plain_stable_service() {
    let preview = blue_green(4, json!({"autoPromotionEnabled": false}));
    for script in [preview, paused_at(25, 4, json!({})).shape(Shape::Plain)] {
        let trace = script.unready(80.0, 0, 100, 40).run();
        assert_eq!([79.0, 80.3, 119.0, 120.3].map(|at| trace.at(at).stable), [0, 1, 1, 0].map(Some));
        assert!(trace.at(125.0).is_paused());
    }
}

#[test]
fn an_active_service_leaves_a_new_revision_that_dies_before_its_promotion() {
    let script = gates::blue_green(Health::Good);
    let cut_over = Script(script.0.clone()).run().first(30.0, |it| it.stable == Some(1));
    let trace = script.unready(cut_over + 2.0, 1, 100, 30).run();
    assert_eq!([1.0, 2.3, 31.0, 32.5].map(|after| trace.at(cut_over + after).stable), [1, 0, 0, 1].map(Some));
}

#[test]
fn the_outages_of_a_canary_that_keeps_crashing_add_up_to_the_deadline() {
    let script = gates::gated(Health::Good).option("progressDeadlineSeconds", json!(60));
    let script = (0..8).fold(script, |it, round| it.unready(35.0 + f64::from(round) * 25.0, 1, 100, 20));
    let trace = script.option("progressDeadlineAbort", json!(true)).run();
    assert!((100.0..140.0).contains(&trace.first(30.0, |it| it.status.abort)));
}

#[test]
fn a_stable_whose_pods_are_ready_keeps_its_traffic_through_min_ready_seconds() {
    let script = paused_at(25, 4, json!({})).option("minReadySeconds", json!(12));
    let trace = script.unready(80.0, 0, 50, 1).fault(82.0, Fault::PodsDie { version: 0, percent: 50 }).run();
    assert_eq!(trace.at(85.0).available[0], 0);
    assert!(trace.since(79.0).take_while(|it| it.at < 150.0).all(|it| it.weight == 25));
}

#[test]
fn a_dynamic_stable_that_goes_to_no_pod_by_plan_gets_no_warning() {
    let trace = paused_at(100, 4, json!({"dynamicStableScale": true})).run();
    trace.first(30.0, |it| it.is_paused() && it.sizes[0] == 0);
    assert!(trace.kube_events.iter().all(|it| it.reason != "TrafficFailedOver"));
}

#[test]
fn a_superseded_canary_makes_room_for_stable_at_a_step_that_wants_no_canary() {
    let steps = json!([{"pause": {"duration": "5s"}}, {"setWeight": 50}, {"pause": {}}]);
    let script = release(1, json!({"dynamicStableScale": true}), steps).unready(60.0, 0, 100, 200);
    let trace = script.at(70.0, Act::Deploy(2)).at(240.0, Act::Deploy(1)).run();
    assert_eq!([trace.at(239.0).stable, trace.at(239.0).canary], [Some(1), Some(2)]);
    assert_eq!(trace.at(239.0).waiting(), Some("SurgeCap"));
    assert_eq!((trace.at(300.0).stable, trace.at(300.0).sizes[2]), (Some(0), 0));
}
