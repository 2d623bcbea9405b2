//! `antiAffinity`.

use sluice_controller::Verb;

use crate::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn term(stable: &str) -> Value {
    let selector =
        json!({"matchExpressions": [{"key": keys::POD_HASH, "operator": "In", "values": [stable]}]});
    json!({"labelSelector": selector, "namespaces": ["shop"], "topologyKey": "kubernetes.io/hostname"})
}

/// A user's own rule that also selects on the hash label.
fn own() -> Value {
    json!({"labelSelector": {"matchExpressions": [{"key": keys::POD_HASH, "operator": "Exists"}]}, "topologyKey": "zone"})
}

fn with_rules(rules: &Value) -> Value {
    json!({"spec": {"template": {"spec": {"affinity": {"podAntiAffinity": rules}}}}})
}

fn asking_for(mode: &Value) -> Value {
    json!({"spec": {"strategy": {"canary": {"antiAffinity": mode}}}})
}

fn fingerprint(object: &Value) -> Fingerprint {
    Fingerprint::of(&object["spec"]["template"])
}

#[test]
fn a_new_set_avoids_stable_and_keeps_the_templates_fingerprint() {
    let (required, preferred) = (json!({REQUIRED: {}}), json!({PREFERRED: {"weight": 7}}));
    let weighted = json!([{"weight": 7, "podAffinityTerm": term("v1")}]);
    let cases = [
        ("no rules", &required, json!(null), json!({REQUIRED: [term("v1")]})),
        ("own rules", &required, json!({REQUIRED: [own()]}), json!({REQUIRED: [own(), term("v1")]})),
        (
            "preferred",
            &preferred,
            json!({REQUIRED: [own()]}),
            json!({REQUIRED: [own()], PREFERRED: weighted}),
        ),
        ("after undo", &preferred, json!({REQUIRED: [term("v0")]}), json!({PREFERRED: weighted})),
        ("not asked for", &json!(null), json!({REQUIRED: [own()]}), json!({REQUIRED: [own()]})),
    ];
    for (name, mode, rules, created) in cases {
        let manifest = merged(rollout(asking_for(mode)), &with_rules(&rules));
        let (mut owner, mut want) = (with_sets(&[10]), want(Pods(10), Pods(1)));
        owner.put(Rollout, "web", manifest.clone());
        want.newest.as_mut().unwrap().fingerprint = fingerprint(&manifest);
        owner.tell(want, false);
        let Verb::CreateReplicaSet(draft) = owner.pass().request.unwrap().verb else { panic!("{name}") };
        let set = draft.complete(&manifest).unwrap();
        assert_eq!(set["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"], created, "{name}");
        assert_eq!(fingerprint(&set), fingerprint(&manifest), "{name}");
    }
}

#[test]
fn only_the_injected_rule_is_left_out_of_a_fingerprint() {
    let of = |rules| fingerprint(&rollout(with_rules(&rules)));
    assert_eq!(of(json!({REQUIRED: [term("v0")]})), fingerprint(&rollout(json!({}))));
    assert_ne!(of(json!({REQUIRED: [own()]})), fingerprint(&rollout(json!({}))));
}

#[test]
fn a_first_revision_avoids_nothing() {
    let (mut owner, mut want) = (with_sets(&[]), want(Pods(0), Pods(10)));
    owner.patch(Rollout, "web", asking_for(&json!({REQUIRED: {}})));
    want.sets = [("v2".into(), SetWant { size: Pods(10), part: Part::Stable })].into_iter().collect();
    owner.ask(want);
    assert_eq!(size(&owner, "web-v2"), 10);
    assert_eq!(owner.get(ReplicaSet, "web-v2")["spec"]["template"]["spec"], json!(null));
}

#[test]
fn a_set_that_is_used_again_avoids_todays_stable_from_its_first_pod_on() {
    let mut owner = with_sets(&[10, 0]);
    owner.patch(Rollout, "web", asking_for(&json!({REQUIRED: {}})));
    owner.patch(ReplicaSet, "web-v2", with_rules(&json!({REQUIRED: [term("v0"), own()]})));
    assert_eq!(owner.ask(want(Pods(10), Pods(1))), ["scale up: web-v2"]);
    let template = &owner.get(ReplicaSet, "web-v2")["spec"]["template"];
    assert_eq!(template["spec"], json!({"affinity": {"podAntiAffinity": {REQUIRED: [own(), term("v1")]}}}));
}
