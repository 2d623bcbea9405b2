//! The hashes of the fixtures are those that the Argo Rollouts 1.10 controller gave them.

use serde_json::{Value, json};
use sluice_resources::{Fingerprint, Template};

use crate::{manifest, yaml};

const WEB: &str = include_str!("fixtures/web.yaml");
const VOLUMES: &str = include_str!("fixtures/volumes.yaml");

#[test]
fn pod_hashes_are_argos() {
    let cases = [
        (WEB, "64bcb94f7b"),
        (VOLUMES, "c46d6f5bc"),
        (include_str!("fixtures/scheduling.yaml"), "84769c5c5c"),
    ];
    for (template, hash) in cases {
        assert_eq!(&*Template::of(&yaml(template)).hash(None), hash);
    }
}

#[test]
fn the_pod_hash_varies_with_the_release_and_the_collision_count() {
    let template = Template::of(&yaml(
        "{metadata: {labels: {app: canary-scaledowndelay}},
          spec: {containers: [{name: canary-scaledowndelay, image: 'nginx:1.19-alpine',
                               ports: [{name: http, containerPort: 80, protocol: TCP}],
                               resources: {requests: {cpu: 5m, memory: 16Mi}}}]}}",
    ));
    assert_eq!(&*template.hash(None), "674d8cf959");
    assert_eq!(&*template.legacy_hash(None), "66597877b7");
    assert_eq!(&*template.hash(Some(0)), "68785fb4f5");
    assert_eq!(&*template.hash(Some(1)), "dbc977b9d");
}

#[test]
fn step_hashes_are_argos() {
    let cases = [
        ("null", "5ffbfbbd64"),
        ("[]", "5ffbfbbd64"),
        ("[{pause: {}}]", "6b9b86fbd5"),
        ("[{pause: {}}, {pause: {}}]", "79c9b9f6bf"),
        (include_str!("fixtures/steps.yaml"), "5d9869c7bd"),
    ];
    for (steps, hash) in cases {
        assert_eq!(manifest().with_canary("steps", yaml(steps)).decode().step_hash, hash, "{steps}");
    }
}

#[test]
fn a_template_keeps_its_fingerprint_through_the_api_server() {
    let cases = [
        (WEB, include_str!("fixtures/web-stored.yaml")),
        (VOLUMES, include_str!("fixtures/volumes-stored.yaml")),
    ];
    for (written, stored) in cases {
        assert_eq!(Fingerprint::of(&yaml(written)), Fingerprint::of(&yaml(stored)));
    }
}

#[test]
fn a_fingerprint_changes_only_with_the_pods() {
    let of = |field: &str, value: Value| {
        let rollout = manifest().with(&format!("/spec/template/{field}"), value);
        Fingerprint::of(&rollout.0["spec"]["template"])
    };
    let cases = [
        ("metadata/labels/rollouts-pod-template-hash", "abc", true),
        ("metadata/annotations", "{}", true),
        ("metadata/annotations", "{restarted: ''}", false),
        ("spec/hostNetwork", "false", true),
        ("spec/automountServiceAccountToken", "false", false),
        ("spec/terminationGracePeriodSeconds", "30", true),
        ("spec/terminationGracePeriodSeconds", "0", false),
        ("spec/serviceAccount", "web", false),
        ("spec/containers/0/imagePullPolicy", "IfNotPresent", true),
        ("spec/containers/0/imagePullPolicy", "Always", false),
        ("spec/containers/0/resources", "{limits: {}}", true),
        ("spec/containers/0/resources", "{requests: {cpu: 0}}", false),
        ("spec/fieldOfALaterKubernetes", "true", false),
    ];
    for (field, value, is_same) in cases {
        assert_eq!(of(field, yaml(value)) == of(field, Value::Null), is_same, "{field}: {value}");
    }
    let spread = |constraint| of("spec/topologySpreadConstraints", json!([constraint]));
    assert_ne!(spread(json!({"labelSelector": {}})), spread(json!({})));
}

#[test]
fn a_fingerprint_travels_as_hex() {
    // Services of neighbouring releases compare fingerprints, so the value must not drift.
    let (fingerprint, hex) = (Fingerprint::of(&yaml(WEB)), json!("350c505ddbf2799e8fd2d49ee6c498db"));
    assert_eq!(json!(fingerprint), hex);
    assert_eq!(serde_json::from_value::<Fingerprint>(hex).unwrap(), fingerprint);
}

#[test]
fn a_field_of_a_later_kubernetes_changes_both_hashes() {
    let hashes = |pointer: &str, value: Value| {
        let rollout = manifest().with(&format!("/spec/template/spec/{pointer}"), value);
        let template = Template::of(&rollout.0["spec"]["template"]);
        [template.hash(None), template.legacy_hash(None)]
    };
    for pointer in ["later", "containers/0/later"] {
        let all = [Value::Null, json!("a"), json!("b")].map(|value| hashes(pointer, value));
        assert_eq!(all[0], hashes("hostname", Value::Null));
        assert_eq!(all.iter().flatten().collect::<std::collections::BTreeSet<_>>().len(), 6, "{pointer}");
    }
}
