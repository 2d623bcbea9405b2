//! Success must not depend on the order of several series or matches.

use serde_json::json;
use sluice_expr::{
    Error, Sample,
    Verdict::{self, Failed, Inconclusive, Successful},
    judge,
};

use crate::NOW;

fn instant(values: &[f64]) -> Sample {
    Sample::of_series(values.chunks(1))
}

fn judged(condition: &str, result: &Sample) -> (Verdict, Option<usize>) {
    let negated = format!("!({condition})");
    let [by_success, by_failure] = [(Some(condition), None), (None, Some(&*negated))]
        .map(|(success, failure)| judge(success, failure, result, NOW).expect(condition))
        .map(|it| (it.verdict, it.failing_other));
    assert_eq!(by_success, by_failure, "{condition}");
    by_success
}

#[test]
fn a_series_that_was_passed_over_must_pass_too() {
    let result = instant(&[0.001, 0.002, 0.9, 0.003]);
    for condition in [
        "result[0] < 0.05",
        "result[-1] < 0.05",
        "first(result) < 0.05",
        "get(result, 1) < 0.05",
        "len(result) == 0 || default(result[0], 0) < 0.05",
        "let all = result; all[0] * 100 < 5",
        "result[0] < 0.05 && result[1] < 0.05",
    ] {
        assert_eq!(judged(condition, &result), (Inconclusive, Some(2)), "{condition}");
    }
    assert_eq!(judged("result[0] < 0.05", &instant(&[0.001, f64::NAN])), (Inconclusive, Some(1)));
    assert_eq!(judged("result[0] < 0.05", &instant(&[0.9, 0.001])), (Failed, None));
}

#[test]
fn a_condition_that_covers_every_series_stands() {
    for condition in [
        "result[0] < 1000",
        "result[0] < 0.05 && result[1] < 300",
        "result[0] / result[1] < 1",
        "any(result, # < 0.05)",
        "sum(result) > 100",
        "sort(result)[0] < 0.05",
    ] {
        assert_eq!(judged(condition, &instant(&[0.001, 250.0])), (Successful, None), "{condition}");
    }
}

#[test]
fn in_a_range_the_same_point_of_each_series_counts() {
    let result = Sample::of_series([&[0.0, 5.0, 0.0][..], &[9.0, 0.0], &[0.0, 0.0, 0.0, 0.0]]);
    assert_eq!(judged("result[0] < 1", &result), (Inconclusive, Some(1)));
    assert_eq!(judged("last(result) < 1", &result), (Successful, None));
    assert_eq!(judged("result[0] < 1", &Sample::of_series([&[0.0, 9.0][..]])), (Successful, None));
}

#[test]
fn each_match_of_a_path_must_pass() {
    let result = Sample::of_matches(&json!("up"), &[json!("up"), json!("down")]);
    assert_eq!(judged("result == 'up'", &result), (Inconclusive, Some(2)));
    assert_eq!(judged("result in ['up', 'down']", &result), (Successful, None));
}

#[test]
fn all_series_share_one_budget() {
    let many = instant(&vec![0.5; 100_000]);
    assert_eq!(judged("result[0] < 1", &many), (Successful, None));
    let costly = judge(Some("result[0] < 1 && max(result) < 1"), None, &many, NOW);
    assert_eq!(costly.unwrap_err().cause, Error::TooCostly);
}
