//! Durations as Go writes them.

use jiff::SignedDuration;

use crate::spec_error::{SpecError, quoted};

const UNITS: [(&str, i128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Reads `500ms`, `1.5h` or `1m30s`. `None` for a negative duration and for whatever Go refuses, such as `1d`.
pub fn parse_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos = 0_i64;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (_, unit_nanos) = UNITS.into_iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
        nanos = nanos.checked_add((digits.checked_mul(unit_nanos)? / scale).try_into().ok()?)?;
        rest = tail;
        if rest.is_empty() {
            return Some(SignedDuration::from_nanos(nanos));
        }
    }
}

/// Reads a drain time, for the annotation `sluice.dev/drain` and for every `--drain` flag.
pub fn parse_drain(text: &str) -> Result<SignedDuration, SpecError> {
    duration_up_to(text, 1)
}

pub(crate) fn duration_up_to(text: &str, max_hours: i64) -> Result<SignedDuration, SpecError> {
    let duration = checked_duration(text)?;
    if duration > SignedDuration::from_hours(max_hours) {
        return Err(invalid(text, "it is too long", &format!("write at most {max_hours}h")));
    }
    Ok(duration)
}

/// Like [`parse_duration`], but says why a text is refused.
pub(crate) fn checked_duration(text: &str) -> Result<SignedDuration, SpecError> {
    parse_duration(text).ok_or_else(|| {
        let (cause, fix) = cause_and_fix(text);
        invalid(text, &cause, fix)
    })
}

fn invalid(text: &str, cause: &str, fix: &str) -> SpecError {
    SpecError::of_whole(format_args!("Invalid value: {}: {cause}", quoted(text)), fix)
}

/// Why [`parse_duration`] refuses a text, and what to write instead.
pub(crate) fn cause_and_fix(text: &str) -> (String, &'static str) {
    const EXAMPLES: &str = "write a duration such as 30s, 5m or 1h30m";
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let unsigned = text.strip_prefix('+').unwrap_or(text);
    let units: Vec<_> = unsigned.split(is_numeric).filter(|unit| !unit.is_empty()).collect();
    let unknown = units.iter().find(|unit| UNITS.iter().all(|(name, _)| name != *unit));
    let is_number = |it: &str| it.is_empty() || it.parse::<f64>().is_ok();
    let (cause, fix) = match unknown {
        _ if text.starts_with('-') => ("it is negative", EXAMPLES),
        _ if text.contains(char::is_whitespace) => ("it has a space", EXAMPLES),
        _ if !unsigned.starts_with(is_numeric) => ("it does not start with a number", EXAMPLES),
        Some(&("d" | "w" | "y")) => ("hours are the largest unit", "write 24h for a day"),
        Some(unit) => {
            let unit: String = unit.chars().take(20).collect();
            return (format!("{unit:?} is no unit"), "use h, m, s or ms, as in 1h30m");
        }
        None if !unsigned.split(|c| !is_numeric(c)).all(is_number) => ("a number is malformed", EXAMPLES),
        None if unsigned.ends_with(is_numeric) => ("a number lacks its unit", EXAMPLES),
        None => ("it is too long", "write a shorter duration"),
    };
    (cause.to_owned(), fix)
}
