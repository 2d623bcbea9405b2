//! What happens while each part is down.

use serde_json::json;
use sluice_protocol::Role;
use sluice_resources::{Kind, Phase};
use sluice_sim::{Act, Fault, Image};

use crate::script::{Script, assert_took, release};

fn paused_at_half() -> Script {
    release(10, json!({}), json!([{"setWeight": 50}, {"pause": {}}]))
}

#[test]
fn without_nats_pending_work_says_so_and_resumes() {
    let trace = paused_at_half().fault(60.0, Fault::BusDown(40)).at(65.0, Act::Promote).run();
    assert_took(65.0, trace.first(65.0, |it| it.waiting() == Some("BusDown")), 10.0);
    assert!((100.0..103.0).contains(&trace.first(65.0, |it| it.weight == 100)));
}

#[test]
fn a_silent_owner_is_named_and_stops_the_progress_clock() {
    let script = release(2, json!({}), json!([{"setWeight": 50}])).image(1, Image::Broken);
    let script = script
        .option("progressDeadlineSeconds", json!(30))
        .fault(35.0, Fault::Crash { role: Role::Replicas, down: 60 });
    let trace = script.run();
    assert!(trace.first(35.0, |it| it.status.message.contains("sluice-replicas has not answered")) < 45.0);
    assert_took(95.0, trace.first(30.0, |it| it.status.phase == Some(Phase::Degraded)), 30.0);
}

#[test]
fn an_abort_needs_no_replicas_service() {
    let trace = paused_at_half()
        .fault(60.0, Fault::Crash { role: Role::Replicas, down: 60 })
        .at(70.0, Act::Abort)
        .run();
    assert!(trace.first(70.0, |it| it.weight == 0) < 70.2);
}

#[test]
fn an_abort_does_not_wait_for_a_restarted_routers_drain() {
    let crashes = Role::ALL
        .into_iter()
        .fold(paused_at_half(), |it, role| it.fault(60.0, Fault::Crash { role, down: 0 }));
    assert!(crashes.at(61.0, Act::Abort).run().first(61.0, |it| it.weight == 0) < 61.2);
}

#[test]
fn scaling_needs_no_router() {
    let script =
        release(10, json!({}), json!([])).fault(100.0, Fault::Crash { role: Role::Router, down: 60 });
    let trace = script.fault(105.0, Fault::Crash { role: Role::Orchestrator, down: 0 });
    let trace = trace.at(110.0, Act::Scale(20)).at(120.0, Act::Scale(5)).run();
    assert_eq!((trace.at(110.5).sizes[1], trace.at(120.5).sizes[1]), (20, 5));
}

#[test]
fn a_restarted_router_drains_again() {
    let script = release(4, json!({"scaleDownDelaySeconds": 0}), json!([]));
    let trace = script.fault(40.0, Fault::Crash { role: Role::Router, down: 0 }).run();
    assert_took(40.0, trace.first(30.0, |it| it.sizes[0] == 0), 15.0);
}

#[test]
fn a_stamped_deadline_fires_with_everything_else_down() {
    let script = release(4, json!({"scaleDownDelaySeconds": 45}), json!([])).fault(55.0, Fault::BusDown(60));
    let trace = script.fault(56.0, Fault::Crash { role: Role::Replicas, down: 1 }).run();
    assert_took(trace.first(30.0, |it| it.stable == Some(1)), trace.first(30.0, |it| it.sizes[0] == 0), 45.0);
}

#[test]
fn a_change_of_leaders_writes_nothing_to_a_settled_rollout() {
    let settled = release(4, json!({}), json!([]));
    let trace = Role::ALL
        .into_iter()
        .fold(settled, |it, role| it.fault(200.0, Fault::Crash { role, down: 20 }))
        .run();
    assert_eq!(trace.moments.iter().filter(|it| it.at > 199.0 && it.ours).count(), 0);
}

#[test]
fn a_lost_lease_wedges_nothing() {
    for role in Role::ALL {
        let trace = paused_at_half().fault(60.0, Fault::LeaseLost(role)).at(61.0, Act::Abort).run();
        assert!(trace.first(61.0, |it| it.weight == 0) < 62.0, "{role}");
    }
}

#[test]
fn a_reset_is_repaired_at_once_even_in_a_fight() {
    let reset = Fault::Reset { kind: Kind::VirtualService, replaces: true };
    let trace =
        (0..6).fold(paused_at_half(), |it, round| it.fault(60.0 + f64::from(round), reset.clone())).run();
    for round in (60..66).map(f64::from) {
        assert_eq!((trace.at(round).weight, trace.at(round + 0.2).weight), (0, 50));
    }
    assert_eq!(trace.course(60.0, |it| it.waiting() == Some("Drift"))[..3], [false, true, false]);
}

#[test]
fn a_change_of_leaders_in_mid_update_resizes_nothing() {
    let script = release(10, json!({"dynamicStableScale": true}), json!([{"setWeight": 50}, {"pause": {}}]));
    let script = script.fault(100.0, Fault::Crash { role: Role::Router, down: 30 });
    let trace = script.fault(101.0, Fault::Crash { role: Role::Orchestrator, down: 0 }).run();
    assert!(
        trace.moments.iter().filter(|it| (100.0..200.0).contains(&it.at)).all(|it| it.sizes == [5, 5, 0, 0])
    );
}

#[test]
fn a_shift_that_had_to_wait_is_taken_back_when_its_pods_die() {
    let script = || {
        let steps = json!([{"setWeight": 20}, {"pause": {"duration": 30}}, {"setWeight": 80}, {"pause": {}}]);
        release(10, json!({}), steps)
            .option("progressDeadlineSeconds", json!(90))
            .fault(80.0, Fault::ImageBreaks(1))
    };
    let hands_off = script().at(55.0, Act::HandsOff(Kind::VirtualService, 45));
    let router_away = script().fault(55.0, Fault::Crash { role: Role::Router, down: 45 });
    for trace in [hands_off.run(), router_away.run()] {
        assert_eq!(trace.course(30.0, |it| it.weight), [0, 20, 0]);
    }
}

#[test]
fn an_abort_that_had_to_wait_is_taken_back_when_stables_pods_die() {
    let script =
        paused_at_half().fault(55.0, Fault::Crash { role: Role::Router, down: 45 }).at(60.0, Act::Abort);
    let trace = script.fault(80.0, Fault::ImageBreaks(0)).run();
    assert_eq!(trace.course(60.0, |it| (it.weight, it.canary)), [(50, Some(1)), (100, Some(1))]);
}

#[test]
fn a_new_leader_without_nats_says_that_old_pods_have_yet_to_go() {
    let script = release(4, json!({}), json!([])).fault(35.0, Fault::BusDown(60));
    let trace = script.fault(36.0, Fault::Crash { role: Role::Orchestrator, down: 0 }).run();
    assert_took(36.0, trace.first(35.0, |it| it.waiting() == Some("BusDown")), 10.0);
}
