//! What expressions mean when the data is there.

use jiff::SignedDuration;
use sluice_expr::{Expression, Sample, Verdict, judge, time};

use crate::{NOW, json, success, vector};

#[track_caller]
fn assert_true(result: &Sample, conditions: &str) {
    for condition in conditions.lines().map(str::trim).filter(|line| !line.is_empty()) {
        assert_eq!(success(condition, result), Ok(Verdict::Successful), "{condition}");
        assert_eq!(success(&format!("!({condition})"), result), Ok(Verdict::Failed), "not {condition}");
    }
}

#[test]
fn operators_and_functions_give_the_languages_answers() {
    assert_true(&vector(&[0.97, 2.0, 5.0]), include_str!("true.txt"));
}

#[test]
fn json_and_text_results_can_be_walked() {
    let reply =
        json(r#"{"ok": true, "rate": 0.99, "error": "", "a": {"values": [{"value": "9950"}]}, "in": 1}"#);
    assert_true(
        &reply,
        r#"result.ok && result.rate >= 0.90 && result["rate"] < 1
           all(result.a.values, {asFloat(.value) >= 9900})
           result.error != "fatal" and result.error == "" and result.in == 1
           result.rate != "high" && "ok" in result && "gone" not in result
           result?.a?.values[0].value == '9950'"#,
    );
    assert_true(&"true".into(), "result == 'true'");
    assert_true(&"42\n".into(), "asInt(result) == 42");
    assert_true(&f64::INFINITY.into(), "isInf(result) && result > 1");
}

#[test]
fn the_two_conditions_decide_the_verdict() {
    let cases = [
        (None, None, Verdict::Successful),
        (Some(" \n"), Some(""), Verdict::Successful),
        (Some("false"), None, Verdict::Failed),
        (None, Some("true"), Verdict::Failed),
        (None, Some("false"), Verdict::Successful),
        (Some("true"), Some("true"), Verdict::Failed),
        (Some("true // fine\n"), Some("false"), Verdict::Successful),
        (Some("false"), Some("false"), Verdict::Inconclusive),
    ];
    for (success, failure, verdict) in cases {
        assert_eq!(
            judge(success, failure, &1.0.into(), NOW).unwrap().verdict,
            verdict,
            "{success:?} {failure:?}"
        );
    }
}

#[test]
fn a_mistake_in_the_text_is_found_without_a_result() {
    let cases = [
        ("result[0] = 1", "found `=` (equality is `==`) at character 11"),
        ("results[0] > 1", "unknown name results"),
        ("result[0] >", "expected a value, but found the end"),
        ("avg(result) > 1", "unknown or unsupported function avg"),
        ("now().Weekday() > 1", "unknown or unsupported method Weekday"),
        ("len(result, 1) > 1", "wrong number of arguments for len"),
        ("# > 1", "# outside its predicate"),
        ("(let a = 1; a) == a", "unknown name a"),
        ("result matches '('", "invalid regular expression (unclosed group)"),
        ("result == “ok”", "typographic quote"),
        ("result < {{args.limit}}", "placeholder"),
        ("result < 5m", "invalid number 5m"),
        ("result == 'ok", "unclosed string at character 11"),
    ];
    for (source, message) in cases {
        let error = Expression::parse(source).unwrap_err().to_string();
        assert!(error.contains(message), "{source}: {error}");
    }
}

#[test]
fn a_mistake_in_types_is_an_error_and_never_a_verdict() {
    let cases = [
        ("result < 1", "cannot compare array with int; pick an item"),
        ("result != 0", "cannot compare array with int"),
        ("result[0] != '0'", "cannot compare float with string"),
        ("result[0]", "expected true or false, but got float"),
        ("asInt('1.5') > 0", "asInt: the string is no integer"),
        ("1 % 0 == 0", "divide by zero"),
        ("9223372036854775807 + 1 > 0", "out of range"),
    ];
    for (source, message) in cases {
        let error = success(source, &vector(&[0.0])).unwrap_err();
        assert!(error.starts_with(&format!("could not evaluate successCondition \"{source}\": ")), "{error}");
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn range_bounds_are_times() {
    assert_eq!(time("now()", NOW), Ok(NOW));
    assert_eq!(time(r#"now() - duration("1h5m")"#, NOW), Ok(NOW - SignedDuration::from_mins(65)));
    let fixed = time(r#"date("2023-08-14 00:00:00", "2006-01-02 15:04:05", "UTC") - duration("1h")"#, NOW);
    assert_eq!(fixed.unwrap().to_string(), "2023-08-13T23:00:00Z");
    assert!(time("5", NOW).unwrap_err().to_string().contains("expected a time"));
    assert!(time(r#"now() - duration("1d")"#, NOW).unwrap_err().to_string().contains("24h"));
}
