use serde_json::{Value, json};
use sluice_journal::{Pause, Snapshot, Transition::*, transitions};
use sluice_resources::Start;

/// `v2` is at its second step, but for `fields`.
fn snapshot(mut fields: Value) -> Snapshot {
    for (name, usual) in [("newest", json!("v2")), ("stable", json!("v1")), ("index", json!(1))] {
        fields.as_object_mut().unwrap().entry(name).or_insert(usual);
    }
    serde_json::from_value(fields).unwrap()
}

#[test]
fn each_change_is_its_transitions() {
    let (paused, aborted) = (json!({"pause": "step"}), json!({"aborted": true, "index": 0}));
    let cases = [
        (paused.clone(), paused.clone(), vec![]),
        (paused.clone(), json!({"index": 2}), vec![Resumed(Pause::Step), StepsCompleted(1..2)]),
        (paused.clone(), aborted.clone(), vec![Aborted]),
        (paused.clone(), json!({"newest": "v3", "index": 0}), vec![Started(Start::TemplateChanged)]),
        (paused, json!({"pause": "inconclusive"}), vec![Paused(Pause::Inconclusive)]),
        (json!({"pause": "spec"}), json!({"pause": "step"}), vec![Resumed(Pause::Spec), Paused(Pause::Step)]),
        (json!({}), json!({"promoteFull": true}), vec![FullPromotionRequested]),
        (aborted, json!({"index": 0}), vec![Started(Start::Retried)]),
        (json!({}), json!({"stepHash": "other", "index": 0}), vec![Started(Start::StepsChanged)]),
        (json!({"stable": "v2"}), json!({"stable": "v2", "stepHash": "other"}), vec![]),
        (json!({}), json!({"stable": "v2", "index": 4}), vec![Promoted]),
        (json!({}), json!({"index": u32::MAX}), vec![StepsCompleted(1..u32::MAX)]),
    ];
    for (before, after, want) in cases {
        let got = transitions(&snapshot(before.clone()), &snapshot(after.clone()));
        assert_eq!(got, want, "{before} to {after}");
    }
}
