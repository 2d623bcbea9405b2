use std::sync::Arc;

use serde_json::{Value, json};
use sluice_resources::*;

use crate::{Manifest, manifest};

fn read(kind: Kind, json: &Value, detail: Detail, known: Option<&Arc<Object>>) -> Arc<Object> {
    let text = json.to_string();
    let outline: Outline = serde_json::from_str(&text).expect("it is an object");
    outline.decode(kind, detail, known).expect("the metadata is readable")
}

fn rollout(object: &Object) -> &Rollout {
    let Object::Rollout(rollout) = object else { panic!("it is a {}", object.kind()) };
    rollout
}

fn at(generation: u32) -> Manifest {
    manifest().with("/metadata/generation", json!(generation))
}

fn later(manifest: Manifest) -> Manifest {
    manifest.with("/metadata/resourceVersion", json!("2"))
}

#[test]
fn every_kind_reads_as_its_whole_json_does() {
    let template = manifest().0["spec"]["template"].take();
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "2027-01-15T08:00:00Z"});
    let workload = json!({"spec": {"replicas": 2, "template": template}, "status": {"replicas": 1}});
    let metrics = json!({"spec": {"metrics": [{"name": "errors"}]}, "status": {"phase": "Running"}});
    let cases = [
        (Kind::Rollout, manifest().with("/status", json!({"abort": true, "replicas": "many"})).0),
        (Kind::Rollout, json!({"spec": 5, "status": []})),
        (Kind::ReplicaSet, workload.clone()),
        (Kind::ReplicaSet, json!({})),
        (Kind::Deployment, workload),
        (Kind::PodTemplate, json!({"template": template})),
        (Kind::Pod, json!({"spec": template["spec"], "status": {"conditions": [ready]}})),
        (Kind::Service, json!({"spec": {"selector": {"app": "web"}}})),
        (Kind::VirtualService, json!({"spec": {"hosts": ["web"], "http": [{"name": "primary"}]}})),
        (Kind::DestinationRule, json!({"spec": {"host": "web"}})),
        (Kind::ClusterAnalysisTemplate, metrics.clone()),
        (Kind::AnalysisRun, metrics),
        (Kind::Job, json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}})),
    ];
    for (kind, mut json) in cases {
        json["metadata"] =
            json!({"namespace": "shop", "name": "web", "resourceVersion": "7", "labels": {"a": "b"}});
        assert_eq!(*read(kind, &json, Detail::Release, None), Object::decode(kind, &json).unwrap(), "{kind}");
    }
}

#[test]
fn a_rollout_s_next_version_reads_as_it_would_afresh_and_shares_an_unchanged_spec() {
    let scaled = |generation| at(generation).with("/spec/replicas", json!(9));
    let bad_drain = || at(1).with("/metadata/annotations", json!({"sluice.dev/drain": "soon"}));
    let cases = [
        ("status", at(1), at(1).with("/status", json!({"abort": true})), true),
        ("a bad annotation", at(1), bad_drain(), true),
        ("a mended annotation", bad_drain(), at(1), false),
        ("a new generation", at(1), scaled(2), false),
        ("another UID", at(1), scaled(1).with("/metadata/uid", json!("other")), false),
        ("no generation", at(0), scaled(0), false),
    ];
    for (name, before, after, is_shared) in cases {
        let after = later(after);
        for detail in [Detail::Release, Detail::Pods] {
            let before = read(Kind::Rollout, &before.0, detail, None);
            let next = read(Kind::Rollout, &after.0, detail, Some(&before));
            assert_eq!(next, read(Kind::Rollout, &after.0, detail, None), "{name}, {detail:?}");
            assert_eq!(
                Arc::ptr_eq(&rollout(&next).spec, &rollout(&before).spec),
                is_shared,
                "{name}, {detail:?}"
            );
        }
    }
}

#[test]
fn a_replica_set_s_next_version_reads_as_it_would_afresh() {
    let template = manifest().0["spec"]["template"].take();
    let metadata =
        json!({"namespace": "shop", "name": "web", "generation": 1, "labels": {keys::POD_HASH: "a"}});
    let set = || Manifest(json!({"metadata": metadata, "spec": {"template": template}}));
    let overridden = json!({keys::OVERRIDDEN: r#"{"labels":{"app":"other"}}"#});
    let cases = [
        set().with("/status", json!({"replicas": 3})),
        set().with("/metadata/generation", json!(2)).with("/spec/template/spec/hostNetwork", json!(true)),
        set().with("/metadata/annotations", overridden),
        set().with("/metadata/labels", json!({})),
    ];
    let before = read(Kind::ReplicaSet, &set().0, Detail::Pods, None);
    for Manifest(after) in cases.map(later) {
        let next = read(Kind::ReplicaSet, &after, Detail::Pods, Some(&before));
        assert_eq!(*next, Object::decode(Kind::ReplicaSet, &after).unwrap(), "{after}");
    }
}

#[test]
fn a_release_needs_a_replica_set_s_identity_size_and_deadline_and_not_its_status() {
    let annotations = json!({keys::SCALE_DOWN_DEADLINE: "2027-01-15T08:00:00Z", keys::REVISION: "3"});
    let metadata =
        json!({"name": "web", "generation": 1, "labels": {keys::POD_HASH: "a"}, "annotations": annotations});
    let spec = json!({"replicas": 2, "template": manifest().0["spec"]["template"]});
    let manifest = Manifest(json!({"metadata": metadata, "spec": spec}));
    let [abridged, whole] =
        [Detail::Release, Detail::Pods].map(|it| read(Kind::ReplicaSet, &manifest.0, it, None));
    let needed = |object: &Object| match object {
        Object::ReplicaSet(it) => {
            (it.hash().map(String::from), it.fingerprint, it.spec.replicas, it.deadline())
        }
        _ => panic!("it is a {}", object.kind()),
    };
    assert_eq!((needed(&abridged), abridged.meta().revision()), (needed(&whole), 0));
    let Manifest(next) = later(manifest).with("/status", json!({"replicas": 2}));
    assert!(Arc::ptr_eq(&read(Kind::ReplicaSet, &next, Detail::Release, Some(&abridged)), &abridged));
}

#[test]
fn a_change_is_news_only_in_the_detail_that_holds_it() {
    let image = json!([{"name": "web", "image": "example.test/web:v2"}]);
    let cases = [
        ("nothing", at(1), [true, false, false, false]),
        (
            "the journal",
            at(1).with("/metadata/annotations", json!({keys::JOURNAL: "{}"})),
            [true, false, false, false],
        ),
        ("a message", at(1).with("/status", json!({"message": "soon"})), [true, false, false, false]),
        ("an abort", at(1).with("/status", json!({"abort": true})), [true, true, true, false]),
        ("a label", at(1).with("/metadata/labels", json!({"a": "b"})), [true; 4]),
        ("an image", at(2).with("/spec/template/spec/containers", image), [true; 4]),
    ];
    for (name, after, want) in cases {
        let after = later(after);
        let is_news = [Detail::Release, Detail::Pods, Detail::Routing, Detail::Metadata].map(|detail| {
            let before = read(Kind::Rollout, &at(1).0, detail, None);
            !Arc::ptr_eq(&read(Kind::Rollout, &after.0, detail, Some(&before)), &before)
        });
        assert_eq!(is_news, want, "{name}");
    }
}

#[test]
fn pods_are_planned_from_a_spec_that_was_judged_with_its_steps() {
    let manifest = manifest().with_step(json!({"setWeight": 101}));
    let (whole, abridged) = (manifest.decode(), read(Kind::Rollout, &manifest.0, Detail::Pods, None));
    let abridged = rollout(&abridged);
    assert!(whole.problem.is_some() && abridged.spec.canary().unwrap().steps.is_empty());
    assert_eq!((&abridged.problem, &abridged.template), (&whole.problem, &whole.template));
}

#[test]
fn status_is_foreign_if_only_another_manager_has_set_its_generation() {
    let entry = |manager, field: &str| json!({"manager": manager, "fieldsV1": {"f:status": {field: {}}}});
    let (ours, generation) = ("sluice-orchestrator", "f:observedGeneration");
    let cases = [
        (json!([]), false),
        (json!([entry("argo", generation), entry(ours, "f:phase")]), true),
        (json!([entry("argo", "f:workloadObservedGeneration")]), true),
        (json!([entry("argo", "f:workloadObservedGeneration"), entry(ours, generation)]), false),
        (json!([entry("kubectl", "f:abort"), {"manager": "helm"}]), false),
    ];
    for (managers, want) in cases {
        let manifest = manifest().with("/metadata/managedFields", managers.clone());
        let object = read(Kind::Rollout, &manifest.0, Detail::Pods, None);
        assert_eq!(rollout(&object).has_foreign_status, want, "{managers}");
    }
}

#[test]
fn an_object_that_is_nested_too_deep_keeps_its_identity_and_spoils_no_other() {
    let nest = "[".repeat(5000) + &"]".repeat(5000);
    let metadata = format!(
        r#"{{"managedFields":[{{"fieldsV1":{{"f:spec":{nest}}}}}],"name":"deep","namespace":"shop","resourceVersion":"7"}}"#
    );
    for part in [r#""spec":{"template":"#, r#""status":{"message":"#] {
        let list = format!(r#"[{{"metadata":{metadata},{part}{nest}}}}},{}]"#, manifest().0);
        let [deep, other]: [Outline; 2] = serde_json::from_str(&list).unwrap();
        assert_eq!((deep.key(), deep.version()), (Key::new("shop", "deep"), 7));
        let error = deep.decode(Kind::Rollout, Detail::Release, None).unwrap_err();
        assert!(error.to_string().contains("recursion limit"), "{error}");
        assert_eq!(rollout(&other.decode(Kind::Rollout, Detail::Release, None).unwrap()).problem, None);
    }
}
