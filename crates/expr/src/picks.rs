//! Which series a condition reads by position, as `result[0]` and `last(result)` do.
//!
//! A provider returns series in no fixed order, so the condition could just as well have read another one.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use crate::{error::Result, operators, sample::Sample, value::Value};

/// Makes a condition read series `by` wherever it would read series `of`.
#[derive(Clone, Copy)]
pub struct Replacement {
    pub of: usize,
    pub by: usize,
}

pub struct Picks<'a> {
    pub sample: &'a Sample,
    replacement: Option<Replacement>,
    read: RefCell<BTreeSet<usize>>,
}

impl<'a> Picks<'a> {
    pub fn new(sample: &'a Sample, replacement: Option<Replacement>) -> Self {
        Self { sample, replacement, read: RefCell::default() }
    }

    pub fn series_read(self) -> BTreeSet<usize> {
        self.read.into_inner()
    }

    pub fn member(&self, of: &Value, key: &Value) -> Result<Value> {
        let replaced = self.note(of, key).map(Value::from);
        operators::member(of, replaced.as_ref().unwrap_or(key))
    }

    /// Records a read of `result` by index. Returns the index to read instead, if that series is being replaced.
    fn note(&self, of: &Value, key: &Value) -> Option<usize> {
        let (Value::List(items), Value::List(result), Value::Int(index)) = (of, &self.sample.value, key)
        else {
            return None;
        };
        if !Arc::ptr_eq(items, result) {
            return None;
        }
        let at = usize::try_from(operators::from_start(*index, items.len())).ok()?;
        let series = &self.sample.series;
        let picked = series.partition_point(|range| range.end <= at);
        let from = series.get(picked)?;
        self.read.borrow_mut().insert(picked);

        let to = series.get(self.replacement.filter(|it| it.of == picked)?.by)?;
        let place =
            if *index < 0 { to.end.saturating_sub(from.end - at) } else { to.start + (at - from.start) };
        Some(place.min(to.end.checked_sub(1)?).max(to.start))
    }
}
