//! `scale-down-deadline`, and our copy of it.

use crate::*;

fn deadlines(theirs: Value, ours: Value) -> Value {
    annotated(json!({keys::SCALE_DOWN_DEADLINE: theirs, keys::RETIRE_AT: ours}))
}

fn stamped(owner: &Owner) -> Value {
    json!(
        [keys::SCALE_DOWN_DEADLINE, keys::RETIRE_AT]
            .map(|key| owner.annotations(ReplicaSet, "web-v1")[key].take())
    )
}

fn assert_retires_at(owner: &mut Owner, seconds: i64) {
    assert_eq!(owner.settle_at(seconds - 1), NOTHING);
    assert!(owner.wake_at.is_some_and(|wake_at| wake_at <= at(seconds)));
    assert_eq!(owner.settle_at(seconds), ["scale down at deadline: web-v1"]);
    assert_eq!((size(owner, "web-v1"), stamped(owner)), (json!(0), json!([null, null])));
}

fn retiring() -> Owner {
    let mut owner = with_sets(&[10, 10]);
    assert_eq!(owner.ask(want(RetireAt(at(30)), Pods(10))), ["stamp deadline: web-v1"]);
    owner
}

#[test]
fn a_damaged_deadline_is_repaired_and_a_valid_one_obeyed() {
    let (due, later, spelt) = (json!(at(30)), json!(at(90)), json!("1970-01-01T01:01:30+01:00"));
    let cases = [
        (json!(""), due.clone(), json!([due, due]), 30),
        (json!("soon"), due.clone(), json!([due, due]), 30),
        (json!("99999-01-01T00:00:00Z"), due.clone(), json!([due, due]), 30),
        (json!(null), due.clone(), json!([due, due]), 30),
        (due.clone(), json!(null), json!([due, due]), 30),
        (due.clone(), later.clone(), json!([due, due]), 30),
        (json!(""), json!(null), json!([due, due]), 30),
        (later.clone(), due.clone(), json!([later, later]), 90),
        (json!(""), later.clone(), json!([later, later]), 90),
        (spelt.clone(), due.clone(), json!([spelt, later]), 90),
        (json!(at(5)), due.clone(), json!([at(5), at(5)]), 5),
    ];
    for (theirs, ours, repaired, seconds) in cases {
        let mut owner = retiring();
        owner.patch(ReplicaSet, "web-v1", deadlines(theirs.clone(), ours));
        assert_eq!(owner.settle(), ["stamp deadline: web-v1"], "{theirs}");
        assert_eq!(stamped(&owner), repaired, "{theirs}");
        assert_retires_at(&mut owner, seconds);
    }
}

#[test]
fn a_deadline_is_repaired_and_met_with_no_intent() {
    let mut owner = with_sets(&[10]);
    owner.patch(ReplicaSet, "web-v1", deadlines(json!(""), json!(at(30))));
    assert_eq!(owner.settle(), ["stamp deadline: web-v1"]);
    assert_retires_at(&mut owner, 30);
}

#[test]
fn a_deadline_on_stable_or_under_hands_off_does_not_fire() {
    let cases = [
        (Rollout, "web", json!({"status": {"stableRS": "v1"}})),
        (ReplicaSet, "web-v1", annotated(json!({keys::HANDS_OFF: "true"}))),
    ];
    for (kind, name, patch) in cases {
        let mut owner = with_sets(&[10]);
        owner.patch(ReplicaSet, "web-v1", deadlines(json!(at(30)), json!(null)));
        owner.patch(kind, name, patch);
        assert_eq!(owner.settle_at(99), NOTHING, "{name}");
    }
}

#[test]
fn a_set_that_is_wanted_again_loses_both_copies() {
    let mut owner = retiring();
    owner.ask(want(Pods(10), Pods(10)));
    assert_eq!(stamped(&owner), json!([null, null]));
    assert_eq!(owner.settle_at(99), NOTHING);
}

#[test]
fn a_deadline_in_the_past_is_met_at_once() {
    let mut owner = with_sets(&[10, 10]);
    assert_eq!(owner.ask(want(RetireAt(at(0)), Pods(10))), ["scale down at deadline: web-v1"]);
}
