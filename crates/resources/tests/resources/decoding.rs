use jiff::SignedDuration;
use serde_json::{from_value, json, to_value};
use sluice_resources::*;

use crate::{manifest, yaml};

fn secs(seconds: i64) -> SignedDuration {
    SignedDuration::from_secs(seconds)
}

#[test]
fn a_rollout_serialises_to_what_sluice_writes() {
    let written = to_value(manifest().decode()).unwrap();
    assert_eq!(written.as_object().unwrap().keys().collect::<Vec<_>>(), ["metadata", "spec", "status"]);
    assert_eq!(written["spec"], json!({"replicas": 4}));
    assert_eq!(written["status"], json!({"canary": {}}));
}

#[test]
fn accessors_apply_the_defaults() {
    let spec = manifest().with("/spec/replicas", json!(null)).decode().spec;
    assert_eq!(
        (spec.replicas(), spec.revision_history_limit(), spec.progress_deadline()),
        (1, 10, secs(600))
    );
    assert_eq!((spec.canary().unwrap().surge(10), spec.canary().unwrap().scale_down_delay()), (3, None));
    for (written, pods) in [(json!(2), 2), (json!("11%"), 2), (json!("50"), 5), (json!(0), 0)] {
        let spec = manifest().with_canary("maxSurge", written.clone()).decode().spec;
        assert_eq!(spec.canary().unwrap().surge(10), pods, "{written}");
    }
}

#[test]
fn steps_give_their_action_and_their_name_in_events() {
    let cases = [
        ("setWeight: 0", Action::SetWeight(0), "setWeight: 0"),
        ("pause: {}", Action::Pause(None), "pause"),
        ("pause: {duration: 10}", Action::Pause(Some(secs(10))), "pause: 10"),
        ("pause: {duration: '10'}", Action::Pause(Some(secs(10))), "pause: 10"),
        ("pause: {duration: 1h0.5m900ms}", Action::Pause(Some(secs(3630))), "pause: 1h0.5m900ms"),
        (
            "setCanaryScale: {weight: 5}",
            Action::SetCanaryScale(CanaryScale::Weight(5)),
            "setCanaryScale{weight: 5}",
        ),
        (
            "setCanaryScale: {weight: 5, replicas: 1}",
            Action::SetCanaryScale(CanaryScale::Replicas(1)),
            "setCanaryScale{replicas: 1}",
        ),
    ];
    for (written, action, name) in cases {
        let step: Step = from_value(yaml(written)).unwrap();
        assert_eq!((step.action(), step.to_string().as_str()), (Some(action), name));
    }
}

#[test]
fn an_unreadable_spec_keeps_its_size_and_its_step_hash() {
    let rollout = manifest()
        .with("/spec/paused", json!(true))
        .with("/status", json!({"currentStepHash": "as-before"}))
        .with_step(json!({"setWeight": "half"}))
        .decode();
    assert!(rollout.problem.is_some());
    assert_eq!((rollout.spec.replicas, rollout.spec.paused), (Some(4), true));
    assert_eq!(rollout.step_hash, "as-before");
    assert_eq!(manifest().with("/spec/replicas", json!(-1)).decode().spec.replicas, None);
}

#[test]
fn status_survives_a_round_trip() {
    let status = yaml(
        "{observedGeneration: '3', phase: Paused, stableRS: a, currentPodHash: b, currentStepIndex: 0, HPAReplicas: 2,
          pauseConditions: [{reason: CanaryPauseStep, startTime: '2026-01-01T00:00:00Z'}], controllerPause: true,
          conditions: [{type: Paused, status: 'True', reason: '', message: '',
                        lastUpdateTime: '2026-01-01T00:00:00Z', lastTransitionTime: '2026-01-01T00:00:00Z'}],
          canary: {weights: {canary: {weight: 0}, stable: {weight: 100, podTemplateHash: a}}}, blueGreen: {}}",
    );
    assert_eq!(to_value(manifest().with("/status", status.clone()).decode().status).unwrap(), status);
}

#[test]
fn a_damaged_status_field_spares_the_rest() {
    let damaged =
        yaml("{abort: true, phase: Odd, currentStepIndex: -1, stableRS: '', conditions: [7], canary: null}");
    let status = manifest().with("/status", damaged).decode().status;
    assert_eq!(status, RolloutStatus { abort: true, ..RolloutStatus::default() });
}

#[test]
fn the_hollow_template_of_go_clients_counts_as_absent() {
    let rollout = manifest().borrowing().decode();
    assert_eq!((rollout.template, rollout.problem), (None, None));
}

#[test]
fn annotations_set_the_drain_and_route_inheritance() {
    let annotations = json!({keys::DRAIN: "1m30.5s", keys::INHERIT_ROUTE: "true"});
    let rollout = manifest().with("/metadata/annotations", annotations).decode();
    assert_eq!(
        (rollout.drain(), rollout.inherits_route()),
        (Some(SignedDuration::from_millis(90_500)), true)
    );
}

#[test]
fn a_virtual_service_name_can_reach_another_namespace() {
    for (name, key) in [("web", "shop/web"), ("web.edge", "edge/web"), ("a.b.edge.cluster.local", "edge/a.b")]
    {
        let reference = VirtualServiceRef { name: name.into(), ..VirtualServiceRef::default() };
        assert_eq!(reference.key(&Key::new("shop", "web")).to_string(), key);
    }
}

#[test]
fn selectors_match_and_print_as_in_kubernetes() {
    let selector: LabelSelector = from_value(yaml(
        "{matchLabels: {b: x}, matchExpressions: [{key: c, operator: NotIn, values: [q, p]},
                                                  {key: a, operator: DoesNotExist}]}",
    ))
    .unwrap();
    assert_eq!(selector.to_string(), "!a,b=x,c notin (p,q)");
    for (labels, matches) in
        [("{b: x}", true), ("{b: x, c: p}", false), ("{a: z, b: x}", false), ("{}", false)]
    {
        assert_eq!(selector.matches(&from_value(yaml(labels)).unwrap()), matches, "{labels}");
    }
}

#[test]
fn a_threshold_never_asks_for_more_than_the_desired_pods() {
    for (kind, value, least) in [("Percent", 85, 9), ("Pods", 3, 3), ("Pods", 30, 10)] {
        let threshold = Threshold { kind: kind.into(), value };
        assert!(threshold.is_met(least, 10) && !threshold.is_met(least - 1, 10), "{threshold:?}");
    }
}
