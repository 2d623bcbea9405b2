//! `canaryMetadata` and `stableMetadata`.

use sluice_controller::Outcome;
use sluice_resources::Kind::Pod;

use crate::*;

/// v2 has the pods `a` and `b`.
fn with_roles() -> Owner {
    let mut owner = with_sets(&[0, 2]);
    let canary = json!({
        "canaryMetadata": {"labels": {"role": "canary"}, "annotations": {"alert": "off"}},
        "stableMetadata": {"labels": {"live": "yes"}},
    });
    owner.patch(Rollout, "web", json!({"spec": {"strategy": {"canary": canary}}}));
    for name in ["a", "b"] {
        let metadata = merged(controller("ReplicaSet", "web-v2", "web-v2"), &labelled(json!({"mesh": "on"})));
        owner.put(Pod, name, json!({"metadata": metadata}));
    }
    owner
}

fn labelled(labels: Value) -> Value {
    json!({"labels": merged(json!({"app": "web", "role": "plain", keys::POD_HASH: "v2"}), &labels)})
}

fn playing(part: Part) -> Sizing {
    let mut want = want(Pods(0), Pods(2));
    want.sets = [("v2".into(), SetWant { size: Pods(2), part })].into_iter().collect();
    want
}

#[test]
fn the_template_and_the_pods_follow_the_part_and_an_overridden_label_returns() {
    let canary = r#"{"labels":{"role":"canary"},"annotations":{"alert":"off"}}"#;
    let parts = [
        (Part::Canary, json!({"role": "canary"}), json!({"alert": "off"}), json!(canary)),
        (Part::Stable, json!({"live": "yes"}), json!({}), json!(r#"{"labels":{"live":"yes"}}"#)),
        (Part::Old, json!({}), json!({}), json!(null)),
    ];
    let mut owner = with_roles();
    let fingerprint = |owner: &mut Owner| {
        // Decodes the written object afresh.
        owner.patch(ReplicaSet, "web-v2", json!({}));
        owner.settle();
        owner.report["seen"]["sets"]["v2"]["fingerprint"].clone()
    };
    owner.ask(Sizing::default());
    let original = fingerprint(&mut owner);
    for (part, labels, annotations, record) in parts {
        assert_eq!(owner.ask(playing(part)), ["update replicaset: web-v2", "update pod: a", "update pod: b"]);
        let template = owner.get(ReplicaSet, "web-v2")["spec"]["template"]["metadata"].take();
        assert_eq!(template["labels"], labelled(labels.clone())["labels"], "{part:?}");
        assert_eq!(template["annotations"]["alert"], annotations["alert"], "{part:?}");
        assert_eq!(owner.annotations(ReplicaSet, "web-v2")[keys::EPHEMERAL_METADATA], record);
        let on_pods = labelled(merged(labels, &json!({"mesh": "on"})));
        assert_eq!(owner.get(Pod, "b")["metadata"]["labels"], on_pods["labels"], "{part:?}");
        assert_eq!(owner.annotations(Pod, "b"), annotations, "{part:?}");
        assert_eq!(fingerprint(&mut owner), original, "{part:?}");
    }
}

#[test]
fn a_pod_that_is_not_ours_to_write_is_left_alone() {
    let cases = [
        json!({"deletionTimestamp": at(0)}),
        json!({"annotations": {keys::HANDS_OFF: "true"}}),
        controller("ReplicaSet", "web-v2", "earlier"),
    ];
    for metadata in cases {
        let mut owner = with_roles();
        owner.patch(Pod, "a", json!({"metadata": metadata}));
        assert_eq!(
            owner.ask(playing(Part::Canary)),
            ["update replicaset: web-v2", "update pod: b"],
            "{metadata}"
        );
    }
}

#[test]
fn a_late_pod_is_corrected_and_one_that_is_refused_holds_up_no_other() {
    let mut owner = with_roles();
    owner.ask(playing(Part::Canary));
    owner.ask(playing(Part::Stable));
    for name in ["a", "b"] {
        owner.patch(Pod, name, json!({"metadata": {"labels": {"role": "canary"}}}));
    }
    owner.fail(Outcome::Refused("denied".into()));
    assert_eq!(owner.settle(), ["update pod: b"]);
    assert_eq!(owner.settle_at(5), ["update pod: a"]);
    assert_eq!(owner.get(Pod, "a")["metadata"]["labels"]["role"], "plain");
}

#[test]
fn an_invalid_spec_strips_nothing() {
    let mut owner = with_roles();
    owner.ask(playing(Part::Canary));
    owner.patch(Rollout, "web", json!({"spec": {"strategy": {"canary": "typo"}}}));
    assert_eq!(owner.settle(), NOTHING);
}

#[test]
fn a_label_that_argo_repeated_from_the_template_stays() {
    let mut owner = with_roles();
    let injected = json!({keys::EPHEMERAL_METADATA: r#"{"labels":{"app":"web"}}"#});
    owner.patch(
        ReplicaSet,
        "web-v2",
        json!({"metadata": {"labels": {"app": "web"}, "annotations": injected}}),
    );
    owner.ask(playing(Part::Stable));
    assert_eq!(owner.get(ReplicaSet, "web-v2")["spec"]["template"]["metadata"]["labels"]["app"], "web");
    assert_eq!(owner.get(Pod, "a")["metadata"]["labels"]["app"], "web");
}

#[test]
fn a_label_that_an_earlier_selector_needs_keeps_its_value() {
    let mut owner = with_roles();
    owner.patch(ReplicaSet, "web-v2", json!({"spec": {"selector": {"matchLabels": {"role": "plain"}}}}));
    owner.ask(playing(Part::Canary));
    assert_eq!(owner.get(ReplicaSet, "web-v2")["spec"]["template"]["metadata"]["labels"]["role"], "plain");
}
