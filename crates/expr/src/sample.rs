//! What a provider measured.

use std::ops::Range;

use serde_json::Value as Json;

use crate::value::Value;

/// The `result` of a condition.
#[derive(Clone, Debug)]
pub struct Sample {
    pub(crate) value: Value,
    /// It can hold only numbers, so comparing a part of it with text is a mistake.
    pub(crate) is_numeric: bool,
    /// Where each series lies in the list, if that was joined from several.
    pub(crate) series: Vec<Range<usize>>,
    /// A JSON path's matches after the first, which is `value`.
    pub(crate) later_matches: Vec<Sample>,
}

impl Sample {
    fn new(value: Value, is_numeric: bool) -> Self {
        Self { value: value.measured(), is_numeric, series: Vec::new(), later_matches: Vec::new() }
    }

    /// One flat list, series after series.
    pub fn of_series<'a>(all: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let (mut numbers, mut series) = (Vec::new(), Vec::new());
        for values in all {
            series.push(numbers.len()..numbers.len() + values.len());
            numbers.extend_from_slice(values);
        }
        Self { series, ..numbers.into() }
    }

    /// `result` is the first match.
    pub fn of_matches(first: &Json, later: &[Json]) -> Self {
        Self { later_matches: later.iter().map(Self::from).collect(), ..first.into() }
    }
}

impl From<f64> for Sample {
    fn from(number: f64) -> Self {
        Self::new(number.into(), true)
    }
}

impl From<Vec<f64>> for Sample {
    fn from(numbers: Vec<f64>) -> Self {
        Self::new(numbers.into_iter().map(Value::from).collect(), true)
    }
}

impl From<&str> for Sample {
    fn from(text: &str) -> Self {
        Self::new(text.into(), false)
    }
}

/// Numbers become floats.
impl From<&Json> for Sample {
    fn from(json: &Json) -> Self {
        Self::new(json.into(), false)
    }
}
