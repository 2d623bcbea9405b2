//! Orphans, history and a referenced Deployment.

use sluice_controller::{Outcome, Purpose};
use sluice_resources::Kind::Deployment;

use crate::*;

/// v2 was left behind by a Rollout of another name.
fn with_orphan(metadata: Value) -> Owner {
    let mut owner = with_sets(&[10]);
    let metadata = merged(json!({"ownerReferences": []}), &metadata);
    owner.put(ReplicaSet, "former-v2", merged(set(2, 3), &json!({"metadata": metadata})));
    owner
}

#[test]
fn an_orphan_is_reported_at_once_and_adopted_in_place_of_a_new_set() {
    let mut owner = with_orphan(json!({}));
    assert_eq!(owner.ask(Sizing::default()), NOTHING);
    assert_eq!(owner.report["seen"]["sets"]["v2"]["available"], 3);
    assert_eq!(
        owner.ask(want(Pods(10), Pods(4))),
        ["confirm parent stays: web", "update replicaset: former-v2", "scale up: former-v2"]
    );
    assert_eq!(owner.get(ReplicaSet, "former-v2")["metadata"]["ownerReferences"][0]["uid"], "web");
}

#[test]
fn no_orphan_is_adopted_before_a_live_read_has_answered() {
    let mut owner = with_orphan(json!({}));
    owner.tell(want(Pods(10), Pods(3)), false);
    owner.fail(Outcome::Unknown("timed out".into()));
    owner.now = at(5);
    assert_eq!(owner.pass().request.unwrap().purpose, Purpose::ConfirmParentStays);
    owner.patch(Rollout, "web", json!({"metadata": {"deletionTimestamp": at(0)}}));
    assert_eq!(owner.settle(), NOTHING);
}

#[test]
fn what_is_not_our_orphan_is_neither_reported_nor_adopted() {
    let cases = [
        json!({"labels": {"app": "api"}}),
        json!({"deletionTimestamp": at(0)}),
        controller("Rollout", "former", "former"),
    ];
    for metadata in cases {
        let mut owner = with_orphan(metadata.clone());
        assert_eq!(owner.ask(want(Pods(10), Pods(0))), ["create replicaset: web-v2"], "{metadata}");
        assert_eq!(owner.report["seen"]["sets"]["v2"]["size"], 0, "{metadata}");
    }
}

#[test]
fn the_oldest_empty_sets_beyond_the_limit_are_pruned() {
    let cases: [(i32, Value, &[&str]); 8] = [
        (3, json!({}), &[]),
        (2, json!({}), &["v3"]),
        (0, json!({}), &["v3", "v4", "v5"]),
        (-1, json!({}), &[]),
        (1, json!({"spec": {"replicas": 1}}), &["v4"]),
        (1, json!({"status": {"replicas": 1}}), &["v4"]),
        (1, json!({"metadata": {"generation": 1}}), &["v4"]),
        (1, annotated(json!({keys::HANDS_OFF: "true"})), &["v4"]),
    ];
    for (limit, oldest, pruned) in cases {
        let mut owner = with_sets(&[0; 5]);
        owner.patch(Rollout, "web", json!({"spec": {"revisionHistoryLimit": limit}}));
        owner.patch(ReplicaSet, "web-v3", oldest.clone());
        assert_eq!(owner.ask(Sizing::default()), NOTHING);
        let pruned: Vec<_> = pruned.iter().map(|hash| format!("prune history: web-{hash}")).collect();
        assert_eq!(owner.ask(want(Pods(0), Pods(0))), pruned, "{limit} {oldest}");
    }
}

#[test]
fn a_referenced_deployment_supplies_the_template_and_only_ever_shrinks() {
    let cases = [
        ("onsuccess", Some(0), 0),
        ("progressively", Some(2), 2),
        ("progressively", Some(9), 5),
        ("onsuccess", None, 5),
        ("never", Some(0), 5),
    ];
    for (mode, workload_limit, left) in cases {
        let mut owner = with_sets(&[10]);
        let workload =
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "app", "scaleDown": mode});
        owner.put(Deployment, "app", rollout(json!({"spec": {"replicas": 5, "strategy": null}})));
        owner.patch(
            Rollout,
            "web",
            json!({"spec": {"workloadRef": workload, "template": null, "selector": null}}),
        );
        owner.ask(Sizing { workload_limit, ..want(Pods(10), Pods(1)) });
        assert_eq!(size(&owner, "web-v2"), 1);
        for _ in 0..2 {
            assert_eq!(owner.get(Deployment, "app")["spec"]["replicas"], left, "{mode} {workload_limit:?}");
            owner.patch(Deployment, "app", json!({"spec": {"replicas": 5}}));
            owner.settle();
        }
    }
}

#[test]
fn a_relabelled_set_is_let_go_and_one_that_the_selector_has_left_behind_is_kept() {
    for (own_selector, writes, owners) in [("web", &["release: web-v1"][..], 0), ("other", &[], 1)] {
        let mut owner = with_sets(&[10, 0]);
        let spec = json!({"selector": {"matchLabels": {"app": own_selector}}});
        owner.patch(ReplicaSet, "web-v1", json!({"metadata": {"labels": {"app": "other"}}, "spec": spec}));
        assert_eq!(owner.ask(want(Pods(10), Pods(0))), writes);
        let set = owner.get(ReplicaSet, "web-v1");
        assert_eq!(set["metadata"]["ownerReferences"].as_array().map(Vec::len), Some(owners));
        assert_eq!(
            (size(&owner, "web-v1"), owner.report["seen"]["sets"]["v1"].is_null()),
            (json!(10), owners == 0)
        );
    }
}

#[test]
fn a_deployment_that_the_rollout_has_moved_on_from_stays_down_and_loses_its_record() {
    let mut owner = with_sets(&[10]);
    let workload =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "app", "scaleDown": "onsuccess"});
    owner.put(Deployment, "app", rollout(json!({"spec": {"replicas": 5, "strategy": null}})));
    owner.patch(Rollout, "web", json!({"spec": {"workloadRef": workload, "template": null}}));
    owner.ask(Sizing { workload_limit: Some(0), ..want(Pods(10), Pods(1)) });
    let is_recorded = |owner: &Owner| {
        owner.get(Deployment, "app")["metadata"]["annotations"][keys::SCALED_DOWN].is_string()
    };
    assert!(is_recorded(&owner));

    let template = rollout(json!({}))["spec"]["template"].take();
    owner.patch(
        Rollout,
        "web",
        json!({"metadata": {"generation": 2}, "spec": {"workloadRef": null, "template": template}}),
    );
    assert_eq!(owner.settle(), ["release: app"]);
    assert_eq!((is_recorded(&owner), &owner.get(Deployment, "app")["spec"]["replicas"]), (false, &json!(0)));
}
