//! Bounds on the time, memory and stack that one expression can take.

use regex::{Regex, RegexBuilder};

use crate::error::{Error, Result};

pub const SOURCE_BYTES: usize = 8 * 1024;

/// The greatest depth of the syntax tree. Each operator in a chain adds a level.
pub const NESTING: usize = 100;

/// A step is one node evaluated, one item of a list read or made, or 16 bytes of text.
pub const STEPS: usize = 2_000_000;

/// The most regular expressions that may be compiled while parsing, and the most while evaluating.
pub const PATTERNS: usize = 20;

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
