//! What counts before the new revision has served.

use sluice_controller::{Answer, Reading, Series};
use sluice_resources::AnalysisPhase::{Failed, Inconclusive, Pending, Running, Successful};

use crate::{
    bench::{Bench, WEB, number},
    jobs,
};

fn not_yet_serving(spec: &str) -> Bench {
    let mut bench = Bench::new(spec);
    bench.set_serving(false);
    bench
}

fn measuring(fields: &str) -> Bench {
    not_yet_serving(&format!("metrics: [{{name: m, {WEB}, {fields}}}]"))
}

#[test]
fn a_success_counts_only_if_it_began_once_the_revision_served() {
    for fields in ["count: 1", "interval: 1h"] {
        let mut bench = measuring(&format!("successCondition: result < 1, {fields}"));
        bench.answer(number(0.0));
        bench.answer(number(0.0));
        assert_eq!((bench.status().phase, bench.result().successful, bench.seconds()), (Running, 0, 10));
        bench.set_serving(true);
        bench.answer(number(2.0));
        assert_eq!((bench.status().phase, bench.seconds()), (Failed, 11), "{fields}");
    }
}

#[test]
fn a_job_that_began_too_early_is_run_once_more_when_the_revision_serves() {
    let mut bench = not_yet_serving(&jobs::spec(&["smoke"], ""));
    bench.end_job("smoke.1", "Complete");
    bench.restart();
    bench.wait();
    assert_eq!((bench.status().phase, bench.created.len(), bench.is_at_rest()), (Running, 1, true));
    bench.set_serving(true);
    bench.end_job("smoke.2", "Complete");
    assert_eq!((bench.status().phase, bench.result().count, bench.created.len()), (Successful, 1, 2));

    let mut bench = not_yet_serving(&jobs::spec(&["smoke"], ""));
    bench.wait();
    bench.set_serving(true);
    bench.end_job("smoke.1", "Complete");
    assert_eq!((bench.status().phase, bench.result().successful), (Running, 0));
}

#[test]
fn endless_jobs_keep_their_interval_and_an_early_failure_counts() {
    let mut bench = not_yet_serving(&jobs::spec(&["smoke"], "interval: 1m"));
    bench.end_job("smoke.1", "Complete");
    bench.wait();
    bench.end_job("smoke.2", "Failed");
    assert_eq!((bench.status().phase, bench.seconds()), (Failed, 60));
}

#[test]
fn an_answer_that_does_not_count_still_ends_a_row_of_errors() {
    let mut bench = measuring("successCondition: result < 1, consecutiveErrorLimit: 1");
    for _ in 0..3 {
        bench.answer(Err("connection refused".to_owned()));
        bench.answer(number(f64::NAN));
    }
    assert_eq!((bench.status().phase, bench.result().error), (Running, 3));
}

#[test]
fn a_series_with_no_data_waits_for_the_warm_up_wherever_it_comes() {
    for (values, phase) in [
        (&[0.001, f64::NAN][..], Pending),
        (&[f64::NAN, 0.001], Pending),
        (&[0.001, f64::NAN, 0.9], Inconclusive),
        (&[0.001, 0.9, f64::NAN], Inconclusive),
    ] {
        let mut bench = measuring("successCondition: 'result[0] < 0.05'");
        let all = values.iter().map(|value| Series::at(jiff::Timestamp::UNIX_EPOCH, &[*value]));
        bench.answer(Ok(Answer::Reading(Reading::Series(all.collect()), Vec::new())));
        assert_eq!(bench.result().measurements[0].phase, phase, "{values:?}");
    }
}
