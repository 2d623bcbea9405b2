//! Finds expressions that could never be evaluated, whatever arguments and results they get.

use jiff::Timestamp;
use sluice_expr::Expression;

use super::placeholders;
use crate::SpecError;

/// Any time will do: whether an expression gives a time does not depend on the clock.
const SOME_TIME: Timestamp = Timestamp::constant(1_700_000_000, 0);

pub fn condition_error(field: &str, source: &str) -> Option<SpecError> {
    let cause = cause(source, |source| Expression::parse(source).map(drop))?;
    Some(SpecError::new(field, cause, "correct the expression"))
}

pub fn time_error(field: &str, source: &str) -> Option<SpecError> {
    let cause = cause(source, |source| sluice_expr::time(source, SOME_TIME).map(drop))?;
    Some(SpecError::new(
        field,
        cause,
        "write an expression that gives a time, such as now() - duration('5m')",
    ))
}

fn cause(source: &str, check: impl Fn(&str) -> Result<(), sluice_expr::Error>) -> Option<String> {
    if source.trim().is_empty() {
        return None;
    }
    if !placeholders::are_in(source) {
        return check(source).err().map(|error| error.to_string());
    }
    // An argument can hold any syntax. So report only an unknown name that shows with two different arguments.
    let [first, second] = ["1", "result"].map(|value| {
        let filled = placeholders::fill_text(source, &mut |_| Some(value.to_owned())).ok()?;
        Expression::parse(&filled).err()?.unknown_name().map(String::from)
    });
    if first == second { first } else { None }
}
