//! Creating and annotating the present template's ReplicaSet.

use sluice_controller::Outcome;

use crate::*;

#[test]
fn a_set_is_created_empty_from_the_rollouts_template_and_then_sized() {
    let mut owner = with_sets(&[10]);
    let own = json!({"team": "a", keys::DRAIN: "1s", keys::SCALE_DOWN_DEADLINE: at(0), keys::NOTIFIED: "{}"});
    owner.patch(Rollout, "web", merged(annotated(own), &json!({"spec": {"minReadySeconds": 7}})));
    assert_eq!(owner.ask(want(Pods(10), Pods(3))), ["create replicaset: web-v2", "scale up: web-v2"]);

    let labels = json!({"app": "web", "role": "plain", keys::POD_HASH: "v2"});
    let set = owner.get(ReplicaSet, "web-v2");
    let selector = json!({"matchLabels": {"app": "web", keys::POD_HASH: "v2"}});
    assert_eq!(
        set["spec"],
        json!({"replicas": 3, "minReadySeconds": 7, "selector": selector, "template": {"metadata": {"labels": labels}}})
    );
    assert_eq!(set["metadata"]["labels"], labels);
    assert_eq!(
        set["metadata"]["annotations"],
        json!({"team": "a", keys::REVISION: "2", keys::DESIRED_REPLICAS: "10", "sluice.dev/fence-web": "70.1/50.2"})
    );
    assert_eq!(
        set["metadata"]["ownerReferences"],
        json!([{
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "web", "uid": "web",
            "controller": true, "blockOwnerDeletion": true,
        }])
    );
    let intended = want(Pods(0), Pods(0)).newest.unwrap().fingerprint;
    assert_eq!(owner.report["seen"]["sets"]["v2"]["fingerprint"], json!(intended));
}

#[test]
fn no_template_but_the_intended_one_is_created() {
    let mut owner = with_sets(&[10]);
    let containers = json!([{"name": "web", "image": "web:v3"}]);
    owner.patch(Rollout, "web", json!({"spec": {"template": {"spec": {"containers": containers}}}}));
    owner.ask(want(Pods(10), Pods(3)));
    assert_eq!(owner.get(ReplicaSet, "web-v2"), json!(null));
    assert_eq!(
        owner.report["blocked"],
        "cannot write ReplicaSet shop/web-v2: the pod template of Rollout shop/web has changed again"
    );
}

#[test]
fn a_refused_template_is_reported_and_tried_again() {
    let (mut owner, want) = (with_sets(&[10]), want(Pods(10), Pods(0)));
    owner.tell(want.clone(), false);
    owner.fail(Outcome::Invalid("no such port".into()));
    assert_eq!(owner.settle(), NOTHING);
    assert_eq!(
        owner.report["seen"]["refused_template"],
        json!([want.newest.unwrap().fingerprint, "no such port"])
    );
    assert_eq!(owner.settle_at(5), ["create replicaset: web-v2"]);
    assert_eq!(owner.report["seen"]["refused_template"], json!(null));
}

#[test]
fn a_name_is_taken_unless_its_holder_is_on_its_way_out() {
    let cases = [
        ("a Deployment's", controller("Deployment", "web", "d"), true),
        ("an orphan of another app", json!({"ownerReferences": [], "labels": {"app": "api"}}), true),
        ("ours, without its hash", json!({"labels": {keys::POD_HASH: null}}), true),
        ("a deleted Rollout's", controller("Rollout", "web", "earlier"), false),
        ("ours, being deleted", json!({"deletionTimestamp": at(0)}), false),
    ];
    for (name, metadata, is_taken) in cases {
        let mut owner = with_sets(&[10, 1]);
        owner.patch(ReplicaSet, "web-v2", json!({"metadata": metadata}));
        assert_eq!(owner.ask(want(Pods(10), Pods(3))), NOTHING, "{name}");
        assert_eq!(owner.report["seen"]["name_taken"], json!(is_taken.then_some("v2")), "{name}");
        assert_eq!(owner.report["applied"], is_taken, "{name}");
    }
}

#[test]
fn a_revision_only_rises_and_leaves_a_bounded_history() {
    let (long, most) = (["1"; 100].join(","), u64::MAX.to_string());
    let cases = [
        ("2", None, 5, json!(["5", "2"])),
        ("5", Some("2"), 7, json!(["7", "2,5"])),
        ("5", Some("2"), 3, json!(["5", "2"])),
        ("-x", None, 3, json!(["3", null])),
        (&most, None, u64::MAX, json!([most, null])),
        ("5", Some(&long), 7, json!(["7", format!("{},5", &long[2..])])),
    ];
    for (before, history, revision, after) in cases {
        let mut owner = with_sets(&[10, 0]);
        owner.patch(
            ReplicaSet,
            "web-v2",
            annotated(json!({keys::REVISION: before, keys::REVISION_HISTORY: history})),
        );
        let mut want = want(Pods(10), Pods(0));
        want.newest.as_mut().unwrap().revision = revision;
        owner.ask(want);
        let found = owner.annotations(ReplicaSet, "web-v2");
        assert_eq!(json!([found[keys::REVISION], found[keys::REVISION_HISTORY]]), after);
    }
}
