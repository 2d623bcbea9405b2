//! Measurements that are Jobs.

use serde_json::json;
use sluice_controller::{Answer, Outcome, StuckPod};
use sluice_resources::{
    AnalysisPhase::{Error, Failed, Inconclusive, Running, Successful},
    keys,
};

use crate::bench::{Bench, Fault, UID};

pub fn spec(names: &[&str], fields: &str) -> String {
    let job = "{metadata: {labels: {team: a}}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {}}}}";
    let metrics: Vec<_> =
        names.iter().map(|name| format!("{{name: {name}, provider: {{job: {job}}}, {fields}}}")).collect();
    format!("metrics: [{}]", metrics.join(", "))
}

#[test]
fn a_job_belongs_to_its_run_and_its_end_is_the_measurement() {
    for (condition, phase) in [("Complete", Successful), ("Failed", Failed)] {
        let mut bench = Bench::new(&spec(&["smoke"], ""));
        let [job] = &bench.created[..] else { panic!("{:?}", bench.created) };
        assert_eq!(job["metadata"]["labels"], json!({"team": "a", keys::RUN_UID: UID}));
        assert_eq!(job["spec"]["template"]["metadata"]["labels"], json!({keys::RUN_UID: UID}));
        assert_eq!(
            job["spec"]["ttlSecondsAfterFinished"], 31_536_000,
            "Kubernetes must not delete it unseen"
        );
        let open = &bench.result().measurements[0];
        assert_eq!(
            (open.phase, open.metadata.get("job-name").unwrap()),
            (Running, &format!("{UID}.smoke.1"))
        );

        assert!(open.resume_at > open.started_at, "{open:?}");

        bench.end_job("smoke.1", condition);
        assert_eq!((bench.status().phase, bench.result().measurements.len()), (phase, 1));
        assert_eq!(bench.result().measurements[0].resume_at, None);
        assert_eq!(bench.jobs(), ["smoke.1"], "its logs should outlast it");
        bench.restart();
        bench.wait();
        assert_eq!((bench.seconds(), bench.jobs().len(), bench.status().phase), (300, 0, phase));
        assert!(bench.is_at_rest());
    }
}

#[test]
fn any_metric_name_gives_a_valid_job_name_of_its_own() {
    let long = "a".repeat(60);
    let bench =
        Bench::new(&spec(&[&format!("{long}1"), &format!("{long}2"), "Smoke Test", "smoke-test", "é"], ""));
    assert_eq!(bench.jobs().len(), 5);
    for job in bench.jobs() {
        let part = job.strip_suffix(".1").unwrap();
        let is_plain = part.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        assert!(is_plain && part.trim_matches('-') == part && UID.len() + 1 + job.len() <= 63, "{job}");
    }
}

#[test]
fn a_job_that_is_cut_short_or_cannot_pull_is_inconclusive_and_deleted() {
    let mut terminated = Bench::new(&spec(&["smoke"], ""));
    terminated.terminate();
    assert_eq!(terminated.ending(), (Inconclusive, "Run Terminated"));

    let mut stuck = Bench::new(&spec(&["smoke"], ""));
    stuck.answer(Ok(Answer::JobPods(None)));
    stuck.answer(Ok(Answer::JobPods(Some(StuckPod {
        reason: "Unschedulable".into(),
        message: "no node".into(),
    }))));
    stuck.answer(Err("the API server is down".to_owned()));
    assert!(stuck.result().measurements[0].message.ends_with("waits: Unschedulable: no node"));
    assert_eq!(stuck.status().phase, Running);
    stuck.answer(Ok(Answer::JobPods(Some(StuckPod {
        reason: "ErrImagePull".into(),
        message: "no such tag".into(),
    }))));
    assert!(stuck.ending().0 == Inconclusive && stuck.ending().1.contains("ErrImagePull: no such tag"));
    assert!(terminated.jobs().is_empty() && stuck.jobs().is_empty());
}

#[test]
fn a_job_that_is_deleted_or_refused_is_an_error_and_the_next_has_a_new_name() {
    let mut deleted = Bench::new(&spec(&["smoke"], ""));
    deleted.delete_job("smoke.1");
    let refusal = Fault::Fails(Outcome::Refused("exceeded quota".to_owned()));
    let refused = Bench::with_faults(&spec(&["smoke"], ""), vec![Fault::None, refusal]);
    for (mut bench, words) in [(deleted, "deleted before it ended"), (refused, "exceeded quota")] {
        let last = &bench.result().measurements[0];
        assert!(last.phase == Error && last.message.contains(words), "{last:?}");
        bench.wait();
        assert_eq!((bench.seconds(), bench.jobs()), (10, vec!["smoke.2".to_owned()]));
    }
}

#[test]
fn jobs_go_with_their_measurements() {
    let retention = "measurementRetention: [{metricName: smoke, limit: 2}]";
    let mut bench = Bench::new(&format!("{}\n{retention}", spec(&["smoke"], "interval: 1m")));
    for ordinal in 1..=3 {
        bench.end_job(&format!("smoke.{ordinal}"), "Complete");
        bench.wait();
    }
    assert_eq!(bench.jobs(), ["smoke.3", "smoke.4"]);
}
