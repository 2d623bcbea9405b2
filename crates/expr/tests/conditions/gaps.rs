//! Missing data never passes by accident.

use sluice_expr::{Sample, Verdict, judge};

use crate::{NOW, json, success, vector};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

/// By the language's own rules, each of these would pass, or its negation would as a failure condition.
#[test]
fn no_accident_passes() {
    let cases: [(Sample, &[&str]); 13] = [
        (
            vector(&[INF]),
            &[
                "result[0] >= 0.95",
                "isNaN(result[0]) || result[0] > 1",
                "!isNaN(result[0])",
                "1 / result[0] < 1",
            ],
        ),
        (vector(&[0.0, -INF]), &["all(result, # < 1)", "sum(result) < 1", "max(result) < 1"]),
        (vector(&[INF, NAN]), &["isInf(result[0]) && max(result) > 1"]),
        (
            json(r#"{"ok": 5, "all": 0, "text": "+Inf"}"#),
            &["result.ok / result.all >= 0.95", "asFloat(result.text) >= 0.95"],
        ),
        (
            vector(&[]),
            &[
                "all(result, # < 1)",
                "none(result, # > 1)",
                "result[0] != 0",
                "sum(result) < 1",
                "mean(result) < 1",
                "max(result) < 1",
                "count(result, # > 1) == 0",
                "len(filter(result, # > 1)) == 0",
                "find(result, # > 1) == nil",
                "first(result) != 0",
                "1 not in result",
                "result != nil",
                "result != [1]",
                "let total = sum(result); total < 1",
                "all(result[1:], # < 1)",
                "default(result, 0) < 1",
                "isNil(result) || all(result, # < 1)",
            ],
        ),
        (NAN.into(), &["!(result > 1)", "result != 0", "!isInf(result)", "result > 1 ? false : true"]),
        (vector(&[NAN]), &["not (result[0] * 2 > 1)", "len(result) == 0 || result[0] != 1", "result != [1]"]),
        (
            vector(&[0.0, NAN]),
            &["max(result) < 1", "none(result, # > 1)", "!(sum(result) > 1)", "sort(result)[0] < 1"],
        ),
        (vector(&[0.0]), &["result[1] != 1", "get(result, 1) != 1", "all(result[1:], # < 1)"]),
        (json("null"), &["result != 'down'", "result?.a != 1", "result.a != 1", "string(result) != 'down'"]),
        (json("{}"), &["result.status != 'down'", "'error' not in result", "result.a == result.b"]),
        (
            json(r#"[{"Values": []}]"#),
            &["all(result[0].Values, # < 1)", "all(flatten(map(result, .Values)), # < 1)"],
        ),
        ("".into(), &["result != 'down'", "result not contains 'error'"]),
    ];
    for (result, conditions) in cases {
        for condition in conditions {
            let negated = format!("!({condition})");
            for (success, failure) in
                [(Some(*condition), None), (None, Some(&*negated)), (Some("true"), Some(&*negated))]
            {
                let error = judge(success, failure, &result, NOW).expect_err(condition);
                assert!(error.is_no_data() && error.to_string().contains("no data"), "{error}");
            }
        }
    }
}

#[test]
fn a_condition_can_deal_with_it() {
    let cases: [(Sample, &[&str]); 7] = [
        (
            vector(&[INF, 0.5]),
            &[
                "isInf(result[0]) || result[0] < 1",
                "result[0] > 1 || isInf(result[0])",
                "all(filter(result, !isInf(#)), # < 1)",
            ],
        ),
        (
            vector(&[]),
            &[
                "len(result) == 0 || result[0] >= 0.95",
                "all(result, # < 1) || len(result) == 0",
                "let total = sum(result); len(result) == 0 or total < 1",
                "len(result) > 0 ? result[0] < 1 : true",
                "default(result[0], 0) < 1",
                "(first(result) ?? 0) < 1",
                "isNil(result[0])",
                "result == []",
            ],
        ),
        (NAN.into(), &["isNaN(result) || result >= 0.95", "result >= 0.95 || isNaN(result * 100)"]),
        (
            vector(&[NAN, 0.5]),
            &[
                "all(result, isNaN(#) || # < 1)",
                "max(filter(result, !isNaN(#))) < 1",
                "any(result, # < 1)",
                "last(result) < 1",
            ],
        ),
        (
            json("null"),
            &[
                "default(result, 0) < 0.05",
                "isNil(result) || result < 1",
                "result == nil",
                "result in [nil, 0]",
            ],
        ),
        (json(r#"{"a": 1}"#), &["(result.errors ?? 0) == 0", "result.error == nil"]),
        ("".into(), &["result == ''"]),
    ];
    for (result, conditions) in cases {
        for condition in conditions {
            assert_eq!(success(condition, &result), Ok(Verdict::Successful), "{condition}");
        }
    }
    let verdict = |success, failure, result: Sample| judge(success, failure, &result, NOW).unwrap().verdict;
    assert_eq!(verdict(None, Some("len(result) > 0 && result[0] > 1"), vector(&[])), Verdict::Successful);
    assert_eq!(
        verdict(Some("isNaN(result) || result > 1"), Some("result < 1"), NAN.into()),
        Verdict::Successful
    );
}

#[test]
fn a_verdict_against_the_release_stands_and_says_why() {
    let failed = judge(Some("result >= 0.95"), None, &NAN.into(), NOW).unwrap();
    let undecided = judge(Some("result >= 0.95"), Some("result < 0.95"), &NAN.into(), NOW).unwrap();
    assert_eq!([failed.verdict, undecided.verdict], [Verdict::Failed, Verdict::Inconclusive]);
    assert!(failed.note.unwrap().starts_with("no data") && undecided.note.is_some());

    let on_data = judge(None, Some("any(result, # > 1)"), &vector(&[NAN, 2.0]), NOW).unwrap();
    assert_eq!((on_data.verdict, on_data.note), (Verdict::Failed, None));
}

#[test]
fn the_message_says_that_there_was_no_data() {
    let message = "could not evaluate successCondition \"result[0] > 1\": \
                   metric result is nil or empty: no data returned from the metric provider";
    assert_eq!(success("result[0] > 1", &vector(&[])), Err(message.to_owned()));
    assert!(success("all(result, # < 1)", &vector(&[])).unwrap_err().ends_with("test for len(result) == 0"));
}

#[test]
fn a_metric_without_conditions_still_needs_data() {
    for result in [vector(&[]), vector(&[NAN]), NAN.into(), INF.into(), json("null")] {
        assert!(judge(None, None, &result, NOW).unwrap_err().is_no_data(), "{result:?}");
    }
    assert_eq!(judge(None, None, &"".into(), NOW).unwrap().verdict, Verdict::Successful);
}
