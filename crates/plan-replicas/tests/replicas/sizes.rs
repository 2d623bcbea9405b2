//! The order of resizes, and the cap.

use crate::*;

fn capped(owner: &mut Owner, cap: u32, want: Sizing) -> Vec<String> {
    owner.tell(Sizing { cap: Some(cap), ..want }, true);
    owner.settle()
}

fn pods_left(owner: &mut Owner, name: &str, pods: u32) -> Vec<String> {
    owner.patch(ReplicaSet, name, json!({"status": {"replicas": pods}}));
    owner.settle()
}

#[test]
fn shrinks_are_written_before_grows_and_a_settled_state_is_not_written() {
    let mut owner = with_sets(&[2, 8, 3]);
    assert_eq!(owner.ask(want(Pods(10), Pods(0))), ["scale down: web-v2", "scale up: web-v1"]);
    assert_eq!(["web-v1", "web-v2", "web-v3"].map(|name| size(&owner, name)), [10, 0, 3]);
    assert_eq!(owner.ask(want(Pods(10), Pods(0))), NOTHING);
}

#[test]
fn no_intent_and_an_intent_to_observe_change_nothing() {
    let mut owner = with_sets(&[2]);
    let failure =
        json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "quota"});
    owner.patch(ReplicaSet, "web-v1", json!({"status": {"availableReplicas": 1, "conditions": [failure]}}));
    assert_eq!(owner.settle(), NOTHING);
    assert_eq!(owner.ask(Sizing::default()), NOTHING);
    assert_eq!(
        merged(owner.report["seen"]["sets"].take(), &json!({"v1": {"fingerprint": null}})),
        json!({"v1": {
            "revision": 1, "created": at(1), "size": 2, "pods": 2, "ready": 2, "available": 1,
            "deadline": null, "failure": failure,
        }})
    );
}

#[test]
fn under_a_cap_a_growth_waits_until_the_pods_have_gone() {
    let mut owner = with_sets(&[10, 3]);
    assert_eq!(capped(&mut owner, 13, want(Pods(7), Pods(6))), ["scale down: web-v1", "seal: web-v2"]);
    assert_eq!(owner.report["applied"], false);
    assert_eq!(pods_left(&mut owner, "web-v1", 8), NOTHING);
    assert_eq!(pods_left(&mut owner, "web-v1", 7), ["scale up: web-v2"]);
    assert_eq!(owner.report["applied"], true);
}

#[test]
fn sizes_that_together_pass_the_cap_are_still_reached() {
    let mut owner = with_sets(&[10, 10]);
    capped(&mut owner, 15, want(RetireAt(at(3600)), Pods(12)));
    assert_eq!(size(&owner, "web-v2"), 12);
}

#[test]
fn pods_that_the_intent_does_not_know_of_count_against_the_cap() {
    let mut owner = with_sets(&[10, 0, 3]);
    capped(&mut owner, 13, want(Pods(10), Pods(3)));
    assert_eq!(size(&owner, "web-v2"), 0);
}

#[test]
fn a_set_does_not_grow_until_its_scale_down_shows_in_status() {
    let mut owner = with_sets(&[10, 3]);
    owner.ask(want(Pods(5), Pods(3)));
    assert_eq!(owner.ask(want(Pods(10), Pods(3))), NOTHING);
    assert_eq!(pods_left(&mut owner, "web-v1", 5), ["scale up: web-v1"]);
}

#[test]
fn the_largest_sizes_overflow_nothing() {
    let (mut owner, most) = (with_sets(&[0, 0]), u32::MAX);
    capped(&mut owner, most, want(Pods(most), Pods(most)));
    assert_eq!(size(&owner, "web-v1"), most);
}
