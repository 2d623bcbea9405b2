//! A metric's measurements and conditions, as far as they are numbers that can be drawn.

use jiff::Timestamp;
use serde::Serialize;
use sluice_resources::{AnalysisPhase, Measurement};

/// Of a query that gives many series.
const MOST_SERIES: usize = 8;

#[derive(Clone, Debug, Serialize)]
pub struct MeasurementView {
    pub at: Option<Timestamp>,
    pub phase: AnalysisPhase,
    pub value: String,
    pub message: String,
    /// One for each series. Empty unless the measurement counts, and is a finite number or a list of them.
    pub numbers: Vec<f64>,
}

impl MeasurementView {
    pub(super) fn of(measurement: &Measurement) -> Self {
        Self {
            at: measurement.finished_at.or(measurement.started_at),
            phase: measurement.phase,
            value: shortened(&measurement.value),
            message: shortened(&measurement.message),
            numbers: if measurement.phase == AnalysisPhase::Pending {
                Vec::new()
            } else {
                numbers(&measurement.value)
            },
        }
    }
}

/// A web metric's value may be a whole document.
pub(super) fn shortened(text: &str) -> String {
    text.char_indices().nth(200).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}...", &text[..cut]))
}

fn number(text: &str) -> Option<f64> {
    text.trim().trim_matches('"').parse().ok().filter(|number: &f64| number.is_finite())
}

fn numbers(value: &str) -> Vec<f64> {
    let numbers: Option<Vec<_>> = match value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(list) => list.split(',').take(MOST_SERIES).map(number).collect(),
        None => number(value).map(|only| vec![only]),
    };
    numbers.unwrap_or_default()
}

/// The number in a condition that only compares the result with it, such as `result[0] < 0.05`.
pub(super) fn threshold(condition: &str) -> Option<f64> {
    let (subject, bound) = condition.split_once(['<', '>'])?;
    let is_result = ["result", "result[0]", "asFloat(result)", "asInt(result)"].contains(&subject.trim());
    number(bound.trim_start_matches('=')).filter(|_| is_result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finite_numbers_are_drawn() {
        let cases: [(&str, &[f64]); 8] = [
            ("0.93", &[0.93]),
            ("\"7\"", &[7.0]),
            ("[0.5,-2e3]", &[0.5, -2000.0]),
            ("[]", &[]),
            ("[NaN]", &[]),
            ("[1,+Inf]", &[]),
            ("1,000", &[]),
            (r#"{"ok": 1}"#, &[]),
        ];
        for (value, want) in cases {
            assert_eq!(numbers(value), want, "{value}");
        }
    }

    #[test]
    fn only_a_plain_comparison_has_a_threshold() {
        let cases = [
            ("result[0] < 0.05", Some(0.05)),
            ("asFloat(result)>=99", Some(99.0)),
            ("len(result) > 0", None),
            ("result[0] * 100 < 5", None),
            ("result < 1 || result > 2", None),
            ("", None),
        ];
        for (condition, want) in cases {
            assert_eq!(threshold(condition), want, "{condition}");
        }
    }
}
