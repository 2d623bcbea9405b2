//! An abort and an autoscaler, while the orchestrator or NATS is down. Each outage lasts from 120 s to 220 s.

use serde_json::{Value, json};
use sluice_protocol::Role;
use sluice_resources::Kind;
use sluice_sim::{Act, Fault, Image, Shape};

use crate::script::{Script, assert_took, blue_green, header_step, release};

fn paused(strategy: Value) -> Script {
    release(10, strategy, json!([{"setWeight": 20}, header_step(), {"setWeight": 50}, {"pause": {}}]))
}

fn dynamic() -> Script {
    paused(json!({"dynamicStableScale": true}))
}

/// `None` stands for NATS.
fn down(script: Script, parts: &[Option<Role>]) -> Script {
    let fault =
        |part: &Option<Role>| part.map_or(Fault::BusDown(100), |role| Fault::Crash { role, down: 100 });
    parts.iter().fold(script, |script, part| script.fault(120.0, fault(part)))
}

fn all_but_the_router(script: Script) -> Script {
    down(script, &[None, Some(Role::Orchestrator), Some(Role::Replicas)])
}

fn subsets() -> impl Iterator<Item = Vec<Option<Role>>> {
    let parts =
        [None, Some(Role::Orchestrator), Some(Role::Replicas), Some(Role::Analysis), Some(Role::Router)];
    (0..32).map(move |bits| (0..5).filter(|at| bits >> at & 1 == 1).map(|at| parts[at]).collect())
}

#[test]
fn an_abort_needs_only_the_router_and_stands_through_a_retry_or_a_new_revision() {
    for (parts, then) in subsets()
        .flat_map(|it| [Act::Abort, Act::Retry, Act::Deploy(0), Act::Deploy(2)].map(|act| (it.clone(), act)))
    {
        for script in [paused(json!({})), paused(json!({})).by_services()] {
            let trace = down(script, &parts).at(130.0, Act::Abort).at(140.0, then.clone()).run();
            if !parts.contains(&Some(Role::Router)) {
                assert!(trace.first(130.0, |it| it.weight == 0 && it.routes.is_empty()) < 130.2, "{parts:?}");
            }
            if !parts.contains(&Some(Role::Router))
                && (parts.contains(&None) || parts.contains(&Some(Role::Orchestrator)))
            {
                assert!(trace.since(130.2).all(|it| it.at >= 220.0 || it.weight == 0), "{parts:?} {then:?}");
            }
        }
    }
}

#[test]
fn a_dynamic_stable_grows_back_with_only_the_router_and_replicas() {
    for (parts, then) in subsets()
        .flat_map(|it| [Act::Abort, Act::Retry, Act::Deploy(0), Act::Deploy(2)].map(|act| (it.clone(), act)))
    {
        let trace = down(dynamic(), &parts).at(130.0, Act::Abort).at(140.0, then).run();
        assert_eq!((trace.at(129.0).weight, trace.at(129.0).sizes[0]), (50, 5));
        if ![Role::Router, Role::Replicas].iter().any(|role| parts.contains(&Some(*role))) {
            assert_eq!((trace.at(134.0).weight, trace.at(134.0).sizes[0]), (0, 10), "{parts:?}");
        }
    }
}

#[test]
fn an_intent_from_the_outage_does_not_bring_the_aborted_revision_back() {
    let trace = down(dynamic(), &[None]).at(130.0, Act::Abort).at(140.0, Act::Deploy(2)).run();
    assert!(trace.since(134.0).all(|it| it.canary != Some(1) || it.weight == 0));
}

#[test]
fn a_stable_that_was_scaled_to_0_gets_its_side_and_its_traffic_back() {
    for script in [Script::by_services, |it| it] {
        let script = script(release(
            4,
            json!({"dynamicStableScale": true}),
            json!([{"setWeight": 100}, {"pause": {}}]),
        ));
        let trace = down(script, &[None, Some(Role::Orchestrator)]).at(130.0, Act::Abort).run();
        assert_eq!((trace.at(129.0).sizes[0], trace.at(129.0).stable), (0, Some(1)));
        assert_eq!((trace.at(134.0).stable, trace.at(134.0).weight), (Some(0), 0));
    }
}

#[test]
fn a_step_at_100_is_not_taken_for_a_failover() {
    let script = all_but_the_router(release(1, json!({}), json!([{"setWeight": 100}, {"pause": {}}])));
    let trace = script.at(130.0, Act::Abort).unready(140.0, 0, 100, 8).run();
    assert_eq!(trace.course(130.2, |it| it.weight), [0]);
}

#[test]
fn a_record_that_is_wiped_at_rest_is_written_once() {
    let script = release(4, json!({}), json!([]))
        .fault(120.0, Fault::Reset { kind: Kind::VirtualService, replaces: true });
    assert_eq!(script.run().since(120.0).filter(|it| it.ours).count(), 1);
}

#[test]
fn a_shrunk_stable_that_nobody_holds_gets_no_more_traffic() {
    let trace = all_but_the_router(dynamic()).at(130.0, Act::Abort).run();
    assert_eq!((trace.at(219.0).weight, trace.at(219.0).routes.len(), trace.at(230.0).weight), (50, 0, 0));
}

#[test]
fn a_written_max_surge_returns_part_of_the_traffic() {
    let script = paused(json!({"dynamicStableScale": true, "maxSurge": 3}));
    let trace = down(script, &[None]).at(130.0, Act::Abort).run();
    assert_eq!((trace.at(219.0).sizes[0], trace.at(219.0).weight, trace.end().weight), (8, 20, 0));
}

#[test]
fn a_router_that_starts_in_the_outage_goes_by_its_record() {
    let script =
        all_but_the_router(paused(json!({}))).fault(125.0, Fault::Crash { role: Role::Router, down: 10 });
    assert_took(135.0, script.at(130.0, Act::Abort).run().first(130.0, |it| it.weight == 0), 0.0);
}

#[test]
fn the_active_service_returns_with_only_the_router() {
    // The orchestrator dies between the cut-over and the promotion.
    let script = blue_green(4, json!({"autoPromotionEnabled": false})).at(119.0, Act::Promote);
    let cut_over = Script(script.0.clone()).run().first(119.0, |it| it.stable == Some(1));
    let script = script.fault(cut_over + 0.001, Fault::Crash { role: Role::Orchestrator, down: 100 });
    let trace = script.at(130.0, Act::Abort).at(140.0, Act::Retry).run();
    assert_eq!([129.0, 130.2, 218.0].map(|at| trace.at(at).stable), [Some(1), Some(0), Some(0)]);
}

#[test]
fn a_stable_without_a_pod_gets_no_traffic_back() {
    let trace = all_but_the_router(paused(json!({}))).unready(125.0, 0, 100, 40).at(130.0, Act::Abort).run();
    assert_eq!((trace.at(164.0).weight, trace.at(168.0).weight), (50, 0));
}

#[test]
fn a_retry_that_the_orchestrator_missed_starts_from_the_first_step() {
    let trace = all_but_the_router(paused(json!({}))).at(130.0, Act::Abort).at(140.0, Act::Retry).run();
    assert_eq!(trace.course(130.2, |it| it.weight)[..3], [0, 20, 50]);

    let without_traffic = release(4, json!({}), json!([{"pause": {"duration": 5}}, {"pause": {}}]));
    let trace = all_but_the_router(without_traffic).at(130.0, Act::Abort).at(140.0, Act::Retry).run();
    assert_eq!(trace.course(130.0, |it| it.status.current_step_index)[..3], [Some(1), Some(0), Some(1)]);
}

#[test]
fn the_progress_deadline_aborts_without_nats() {
    let script = paused(json!({})).image(1, Image::Broken).option("progressDeadlineSeconds", json!(120));
    let trace = down(script.option("progressDeadlineAbort", json!(true)), &[None]).run();
    assert_took(30.0, trace.first(30.0, |it| it.status.abort), 120.0);
}

#[test]
fn stable_follows_an_autoscaler_up_but_never_down() {
    let plain = release(10, json!({}), json!([{"setWeight": 50}, {"pause": {}}])).shape(Shape::Plain);
    let blue_green = blue_green(10, json!({"autoPromotionEnabled": false}));
    for (script, size) in [(paused(json!({})), 16), (dynamic(), 11), (plain, 11), (blue_green, 16)] {
        let script = down(script, &[None, Some(Role::Orchestrator)]);
        let trace = script.at(130.0, Act::Scale(16)).at(150.0, Act::Scale(4)).run();
        assert_took(133.0, trace.first(130.0, |it| it.sizes[0] == size), 0.0);
        assert_eq!(trace.at(219.0).sizes[0], size);
        assert!(trace.at(260.0).sizes[0] <= 4);
    }
}
