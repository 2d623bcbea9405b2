//! Which pods a restart evicts.

use sluice_controller::Outcome;
use sluice_protocol::{Restart, Turn};
use sluice_resources::Kind::Pod;

use crate::*;

const ANNOUNCE: &str = "announce eviction: web-v1";

/// At 100 s, v1 has the ready pods `a`, `b` and `c`, which are older than `restartAt`.
fn restarting() -> Owner {
    let mut owner = with_sets(&[3, 0]);
    owner.now = at(100);
    owner.patch(Rollout, "web", json!({"spec": {"restartAt": at(50)}}));
    for name in ["a", "b", "c"] {
        owner.put(Pod, name, pod(10, Some(20)));
    }
    owner
}

fn pod(created: i64, ready: Option<i64>) -> Value {
    let ready =
        ready.map(|since| json!({"type": "Ready", "status": "True", "lastTransitionTime": at(since)}));
    let metadata =
        merged(controller("ReplicaSet", "web-v1", "web-v1"), &json!({"creationTimestamp": at(created)}));
    json!({"metadata": metadata, "status": {"conditions": Vec::from_iter(ready)}})
}

fn keeping(keep: u32) -> Sizing {
    let turn = Some(Turn { hash: "v1".into(), spare: 0, keep });
    Sizing { restart: Some(Restart { at: at(50), turn }), ..want(Pods(3), Pods(0)) }
}

#[test]
fn evictions_go_by_the_pods_and_not_by_a_status_that_lags() {
    let mut owner = restarting();
    assert_eq!(owner.ask(keeping(1)), [ANNOUNCE, "evict pod: a", ANNOUNCE, "evict pod: b"]);
    let seen = &owner.report["seen"];
    assert_eq!((&seen["sets"]["v1"]["available"], &seen["restart"]["left"]), (&json!(1), &json!({"v1": 1})));
}

#[test]
fn a_replacement_counts_once_it_has_been_ready_for_min_ready_seconds() {
    let mut owner = restarting();
    owner.patch(ReplicaSet, "web-v1", json!({"spec": {"minReadySeconds": 30}}));
    owner.put(Pod, "a", pod(90, Some(95)));
    assert_eq!((owner.ask(keeping(2)), owner.wake_at.is_some()), (Vec::new(), true));
    assert_eq!(owner.settle_at(124), NOTHING);
    assert_eq!(owner.settle_at(125), [ANNOUNCE, "evict pod: b"]);
}

#[test]
fn a_pod_that_is_not_ready_goes_whatever_is_to_be_kept() {
    let mut owner = restarting();
    owner.put(Pod, "c", pod(10, None));
    assert_eq!(owner.ask(keeping(3)), ["evict pod: c"]);
}

#[test]
fn pods_that_a_shrink_is_about_to_remove_do_not_count() {
    let mut owner = restarting();
    owner.put(Pod, "d", pod(10, Some(20)));
    assert_eq!(owner.ask(keeping(3)), NOTHING);
}

#[test]
fn an_intent_alone_starts_no_restart() {
    for restart_at in [json!(null), json!(at(60)), json!(at(500))] {
        let mut owner = restarting();
        owner.patch(Rollout, "web", json!({"spec": {"restartAt": restart_at}}));
        assert_eq!(owner.ask(keeping(0)), NOTHING, "{restart_at}");
    }
}

#[test]
fn a_refusal_is_reported_apart_and_an_eviction_with_no_answer_counts_as_made() {
    for (outcome, available) in [(Outcome::Refused("no".into()), 3), (Outcome::Unknown("no".into()), 2)] {
        let mut owner = restarting();
        owner.tell(keeping(2), false);
        assert_eq!(owner.step().as_deref(), Some(ANNOUNCE));
        owner.fail(outcome);
        assert_eq!(owner.settle(), NOTHING);
        let (report, seen) = (&owner.report, &owner.report["seen"]);
        assert_eq!(json!([report["applied"], report["blocked"]]), json!([true, null]));
        assert_eq!(seen["restart"]["refusal"], "cannot evict Pod shop/a: no");
        assert_eq!(seen["sets"]["v1"]["available"], available);
        assert_eq!(owner.settle_at(110), ["evict pod: a"]);
    }
}

#[test]
fn a_hands_off_pod_stays_and_is_named() {
    let mut owner = restarting();
    owner.put(Pod, "a", merged(pod(10, Some(20)), &annotated(json!({keys::HANDS_OFF: "true"}))));
    assert_eq!(owner.ask(keeping(0)), [ANNOUNCE, "evict pod: b", ANNOUNCE, "evict pod: c"]);
    let refusal = &owner.report["seen"]["restart"]["refusal"];
    assert_eq!(refusal, "cannot evict Pod shop/a: Pod shop/a is annotated sluice.dev/hands-off");
}

#[test]
fn a_pod_that_a_former_leader_announced_is_sealed_before_any_is_evicted() {
    let mut owner = restarting();
    let version = owner.store.get(Pod, &bench::key("b")).unwrap().meta().resource_version;
    owner.patch(ReplicaSet, "web-v1", annotated(json!({keys::EVICTING: format!("b/{version}")})));
    assert_eq!(owner.ask(keeping(2)), ["seal: b", ANNOUNCE, "evict pod: a"]);
}

#[test]
fn an_unanswered_eviction_is_sealed_once_the_restart_is_called_off() {
    let mut owner = restarting();
    owner.tell(keeping(2), false);
    assert_eq!(owner.step().as_deref(), Some(ANNOUNCE));
    owner.fail(Outcome::Unknown("timed out".into()));
    owner.patch(Rollout, "web", json!({"status": {"restartedAt": at(50)}}));
    assert_eq!(owner.settle_at(110), ["seal: a", ANNOUNCE]);
    assert_eq!(owner.annotations(ReplicaSet, "web-v1").get(keys::EVICTING), None);
}

#[test]
fn a_damaged_announcement_holds_up_no_restart() {
    for text in ["", "nonsense", "a/x", "a/99999999", "gone/1"] {
        let mut owner = restarting();
        owner.patch(ReplicaSet, "web-v1", annotated(json!({keys::EVICTING: text})));
        assert_eq!(owner.ask(keeping(2)), [ANNOUNCE, "evict pod: a"], "{text:?}");
    }
}
