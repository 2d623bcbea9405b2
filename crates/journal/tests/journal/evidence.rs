//! Which measurement the events and the record give as the cause, and how they quote it.

use serde_json::{Value, json};
use sluice_protocol::events::{EventData, EventKind};
use sluice_resources::history::Evidence;

use crate::{
    abort,
    truth::{at_a_gate, step_run},
    world::{Action::*, World},
};

/// The gate's run has ended in `phase`, which the gate takes as `verdict`.
fn judged(phase: &str, verdict: &str, results: Value) -> World {
    let mut world = at_a_gate();
    world.add_run("web-2-0", json!({"metrics": []}), json!({"phase": phase, "metricResults": results}));
    world.play([step_run(verdict)]);
    world
}

fn evidence(world: &World) -> Option<Evidence> {
    world.attempts().remove(1).evidence
}

fn announced(world: &World) -> &EventData {
    &world.stream.iter().rfind(|it| it.data.details.analysis.is_some()).unwrap().data
}

fn inconclusive() -> World {
    let results = json!([
        {"name": "latency", "phase": "Successful", "successful": 5},
        {"name": "errors", "phase": "Successful", "failed": 5, "measurements": [{"phase": "Failed", "value": "0.31"}]},
    ]);
    judged("Successful", "Inconclusive", results)
}

#[test]
fn a_long_value_keeps_its_extremes_or_is_marked_as_cut() {
    let list = |last: &str| format!("[{}{last}]", "0.01,".repeat(80));
    let cases = [
        (list("0.31"), "[0.01,0.31]"),
        (list("-3,NaN"), "[-3.0,0.01,NaN]"),
        (list("0.01"), "[0.01]"),
        ("é".repeat(200), "é..."),
    ];
    for (value, end) in cases {
        let results = json!([{"name": "errors", "phase": "Failed", "measurements": [{"phase": "Failed", "value": value}]}]);
        let world = judged("Failed", "Failed", results);
        let sent = announced(&world).details.analysis.as_ref().unwrap().metrics[0].value.clone();
        for (text, most) in [(sent.unwrap(), 100), (evidence(&world).unwrap().value.unwrap(), 256)] {
            assert!(text.ends_with(end) && text.len() <= most, "{text}");
        }
    }
}

#[test]
fn the_metric_without_a_success_is_the_inconclusive_one() {
    let world = inconclusive();
    let Evidence { metric, value, .. } = evidence(&world).unwrap();
    assert_eq!((&*metric, value.as_deref()), ("errors", Some("0.31")));
    let metrics = &announced(&world).details.analysis.as_ref().unwrap().metrics;
    assert_eq!(
        Vec::from_iter(metrics.iter().map(|it| (&*it.name, &*it.phase))),
        [("errors", "Inconclusive"), ("latency", "Successful")]
    );
}

#[test]
fn an_inconclusive_run_is_not_the_cause_of_what_happens_in_spite_of_it() {
    let rerun =
        json!({"canary": {"currentStepAnalysisRunStatus": {"name": "web-2-0.1", "status": "Running"}}});
    let endings = [
        ("deadline", abort("Rollout aborted update to revision 2: it has timed out progressing.")),
        ("request", abort("Rollout aborted update to revision 2")),
        ("full promotion", Status(json!({"promoteFull": true}))),
        ("promotion", Status(json!({"stableRS": "v2", "currentStepIndex": 2}))),
        ("new run", Status(rerun)),
    ];
    for (name, ending) in endings {
        assert_eq!(evidence(inconclusive().play([ending])), None, "{name}");
    }
    assert_eq!(evidence(inconclusive().client_writes("kubectl", json!({"currentStepIndex": 1}))), None);
}

#[test]
fn a_gate_that_was_stopped_is_not_a_plain_pass() {
    for (message, words) in [("Metric Terminated", "was stopped early"), ("", "has succeeded")] {
        let results = json!([
            {"name": "smoke", "phase": "Successful", "successful": 1},
            {"name": "errors", "phase": "Successful", "successful": 1, "message": message},
        ]);
        let world = judged("Successful", "Successful", results);
        assert_eq!(world.stream.last().unwrap().kind(), Some(EventKind::AnalysisSuccessful));
        assert!(announced(&world).message.contains(words), "{}", announced(&world).message);
        assert_eq!(evidence(&world).unwrap().stopped, !message.is_empty());
    }
}
