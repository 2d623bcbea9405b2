//! No text makes the parser or the evaluator panic, overflow its stack or run away.

use std::env;

use sluice_expr::{Error, Expression, Verdict, judge};

use crate::{NOW, json, success, vector};

#[test]
fn size_and_nesting_are_limited() {
    assert_eq!(Expression::parse(&"1".repeat(9000)).unwrap_err(), Error::TooLong);
    let rows = ["(", "[", "!", "-", "{(", "1+", "2^", "len(", "1<", "let a=1;", "true?1:", "if ", "all(1,"];
    let suffixes = [".a", "[0]", "|abs()"].map(|suffix| format!("result{}", suffix.repeat(900)));
    // Each chain is within the limit, but nested together they exceed it.
    let stacked = (0..20).fold("1".to_owned(), |inner, _| format!("({inner}{})", "+1".repeat(40)));
    for source in rows.map(|row| row.repeat(900) + "1").into_iter().chain(suffixes).chain([stacked]) {
        let error = Expression::parse(&source).unwrap_err().to_string();
        assert!(error.contains("levels of nesting"), "{}: {error}", &source[..20]);
    }
    let long = format!("{}true", "result[0] > 1 || ".repeat(80));
    assert_eq!(success(&long, &vector(&[0.0])), Ok(Verdict::Successful));
}

#[test]
fn cost_is_limited() {
    for (source, message) in [
        ("len(1..9999999999) > 0", "steps"),
        ("all(1..9999, all(1..9999, true))", "steps"),
        ("len(reduce(1..99, #acc + #acc, 'a')) > 0", "steps"),
        ("len(reduce(1..99, [#acc, #acc], 1)) > 0", "steps"),
        ("len(reduce(1..9, replace(#acc, '', #acc), 'aaaa')) > 0", "steps"),
        ("all(1..99, 'a' matches 'a' + '')", "steps"),
        ("len(reduce(1..99999, [#acc], 1)) > 0", "nested"),
    ] {
        let error = success(source, &vector(&[0.0])).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    // The most points that Prometheus gives for ten series.
    assert_eq!(success("all(result, isNaN(#) || # < 1)", &vector(&[0.5; 110_000])), Ok(Verdict::Successful));
}

/// Splices pieces of valid expressions, which reaches much more of the grammar than random bytes do.
#[test]
fn mangled_expressions_give_a_verdict_or_an_error() {
    let clauses: Vec<Vec<char>> = include_str!("true.txt")
        .lines()
        .flat_map(|line| line.split("&&"))
        .map(|text| text.chars().collect())
        .collect();
    let odd: Vec<char> = "é\u{0}𝄞\\\"'`#.?:|-+e0_9{}[]()/*\n".chars().collect();
    let results =
        [vector(&[]), vector(&[f64::NAN, 1e308, -0.0]), json(r#"{"a": [null, "é", {}]}"#), "é".into()];
    let mut random = fastrand::Rng::with_seed(7);
    let rounds = env::var("SLUICE_FUZZ_ROUNDS").map_or(20_000, |text| text.parse().unwrap());
    let (mut parsed, mut judged) = (0, 0);
    for _ in 0..rounds {
        let mut text = clauses[random.usize(..clauses.len())].clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..=text.len());
            let cut = at..(at + random.usize(..4)).min(text.len());
            let donor = &clauses[random.usize(..clauses.len())];
            let piece = match random.u8(..3) {
                0 => vec![odd[random.usize(..odd.len())]],
                1 => {
                    donor.iter().skip(random.usize(..donor.len())).take(random.usize(..12)).copied().collect()
                }
                _ => Vec::new(),
            };
            text.splice(cut, piece);
        }
        let source = String::from_iter(text);
        match Expression::parse(&source) {
            Ok(_) => {
                parsed += 1;
                judged +=
                    results.iter().filter(|result| judge(Some(&source), None, result, NOW).is_ok()).count();
            }
            Err(Error::Syntax { position, .. }) => {
                assert!(position <= source.chars().count() + 1, "{source}")
            }
            Err(other) => panic!("{source}: {other}"),
        }
    }
    assert!(parsed > rounds / 10 && judged > rounds / 10, "only {parsed} parsed and {judged} were judged");
}
