//! `pingPong`. In a [`Moment`], `canary` and `weight` are those of `ping`, and `stable` is `pong`.

use serde_json::{Value, json};
use sluice_resources::PingOrPong::{Ping, Pong};
use sluice_sim::{Act, Image, Shape};

use crate::script::{Moment, Script, assert_took, release};

fn ping_pong(strategy: Value) -> Script {
    release(4, strategy, json!([{"setWeight": 25}, {"pause": {}}])).shape(Shape::PingPong)
}

fn two_releases() -> Script {
    ping_pong(json!({})).at(60.0, Act::Promote).at(150.0, Act::Deploy(2)).at(180.0, Act::Promote)
}

#[test]
fn the_services_swap_roles_at_each_promotion() {
    let trace = two_releases().run();
    let roles = trace.course(0.0, |it| (it.status.stable_rs.clone(), it.status.canary.stable_ping_pong));
    let promotions = [(0, Ping), (1, Pong), (2, Ping)].map(|(set, side)| (trace.hash(set), Some(side)));
    assert_eq!(roles[1..], promotions);
    assert_eq!((trace.at(59.0).canary, trace.at(59.0).stable), (Some(0), Some(1)));
    assert_eq!((trace.at(179.0).canary, trace.at(179.0).stable), (Some(2), Some(1)));
}

#[test]
fn a_promotion_moves_no_traffic() {
    let trace = two_releases().run();
    assert_eq!(trace.course(29.0, |it| it.weight), [100, 75, 0, 25, 100]);
    assert_eq!(trace.course(29.0, |it| it.stable), [0, 1, 2].map(Some));
    assert_eq!(trace.course(29.0, |it| it.canary), [0, 1, 2].map(Some));
    // The former stable's Service joins the new one only when it has no weight left.
    assert_eq!(trace.at(trace.first(60.0, |it| it.canary == Some(1))).weight, 0);
    assert_eq!(trace.at(trace.first(180.0, |it| it.stable == Some(2))).weight, 100);
}

#[test]
fn status_names_the_service_of_each_side() {
    let trace = two_releases().run();
    for (at, stable, canary) in [(59.0, "ping", "pong"), (179.0, "pong", "ping")] {
        let weights = trace.at(at).status.canary.weights.clone().unwrap_or_default();
        assert_eq!((weights.stable.service_name.as_str(), weights.stable.weight), (stable, 75));
        assert_eq!((weights.canary.service_name.as_str(), weights.canary.weight), (canary, 25));
    }
}

#[test]
fn the_idle_service_and_its_weight_move_once_the_canary_is_available() {
    let trace = ping_pong(json!({})).image(1, Image::Starts(40)).run();
    let moved = trace.first(30.0, |it| it.weight < 100 || it.stable == Some(1));
    assert_eq!(trace.at(moved).available[1], 1);
    assert_eq!((trace.at(moved + 0.2).weight, trace.at(moved + 0.2).stable), (75, Some(1)));
}

#[test]
fn the_former_stable_goes_at_its_delay_and_leaves_its_service_a_pod() {
    let trace = ping_pong(json!({"scaleDownDelaySeconds": 45})).at(60.0, Act::Promote).run();
    let (promoted, gone) = (trace.first(60.0, Moment::is_promoted), trace.first(60.0, |it| it.sizes[0] == 0));
    assert_took(promoted, gone, 45.0);
    assert_eq!(trace.at(gone).canary, Some(1));
}

#[test]
fn an_abort_returns_the_traffic_and_swaps_nothing() {
    let trace = ping_pong(json!({})).at(60.0, Act::Abort).run();
    assert!(trace.first(60.0, |it| it.weight == 100) < 60.2);
    assert_eq!(
        trace.course(29.0, |it| (it.status.canary.stable_ping_pong, it.canary)),
        [(Some(Ping), Some(0))]
    );
    assert_took(60.0, trace.first(60.0, |it| it.sizes[1] == 0), 30.0);
}

#[test]
fn a_dynamic_stable_keeps_to_the_cap_in_both_directions() {
    let script = release(8, json!({"dynamicStableScale": true}), json!([])).shape(Shape::PingPong);
    let trace = script.at(200.0, Act::Deploy(2)).run();
    assert_eq!(trace.course(29.0, |it| it.weight), [100, 75, 50, 25, 0, 25, 50, 75, 100]);
    assert_eq!(trace.peak(), 10);
}
