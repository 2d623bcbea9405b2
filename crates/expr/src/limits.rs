//! Bounds on the time, memory and stack that one expression can take.

use regex::{Regex, RegexBuilder};

use crate::{
    error::{Error, Result},
    value::Value,
};

pub const SOURCE_BYTES: usize = 8 * 1024;

/// The greatest depth of the syntax tree. Each operator in a chain adds a level.
pub const NESTING: usize = 100;

/// A step is one node evaluated, one item of a list read or made, or 16 bytes of text.
pub const STEPS: usize = 2_000_000;

/// The most regular expressions that may be compiled while parsing, and the most while evaluating.
pub const PATTERNS: usize = 20;

/// Higher than the JSON parser's limit, so that any parsed reply fits.
const VALUE_NESTING: usize = 160;

const BYTES_PER_STEP: usize = 16;

pub struct Budget(usize);

impl Budget {
    pub fn new() -> Self {
        Self(STEPS)
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.0 = self.0.checked_sub(steps).ok_or(Error::TooCostly)?;
        Ok(())
    }

    pub fn spend_on_text(&mut self, bytes: usize) -> Result<()> {
        self.spend(1 + bytes / BYTES_PER_STEP)
    }

    /// Charges for visiting the whole value. Parts are shared, so that can cost far more than the value's memory
    /// suggests.
    pub fn spend_on(&mut self, value: &Value) -> Result<()> {
        self.walk(value, 0)
    }

    fn walk(&mut self, value: &Value, depth: usize) -> Result<()> {
        if depth > VALUE_NESTING {
            return Err(Error::invalid(format!("a value is nested more than {VALUE_NESTING} deep")));
        }
        self.spend(1)?;
        match value {
            Value::Text(text) => self.spend_on_text(text.len()),
            Value::List(items) => items.iter().try_for_each(|item| self.walk(item, depth + 1)),
            Value::Map(entries) => entries.iter().try_for_each(|(key, item)| {
                self.spend_on_text(key.len())?;
                self.walk(item, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

pub fn compile_pattern(pattern: &str) -> Result<Regex> {
    if pattern.len() > SOURCE_BYTES {
        return Err(Error::TooLong);
    }
    RegexBuilder::new(pattern).size_limit(1 << 20).build().map_err(|error| {
        // Only the last line gives the cause. The earlier ones repeat the pattern.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid(format!("invalid regular expression ({cause})"))
    })
}
