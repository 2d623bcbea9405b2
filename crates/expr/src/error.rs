//! Why an expression has no value.

use crate::limits;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// `position` counts characters from 1.
    #[error("{problem} at character {position}")]
    Syntax { problem: String, position: usize },
    #[error("the expression is longer than {} bytes", limits::SOURCE_BYTES)]
    TooLong,
    #[error(
        "the expression takes more than {} steps; let the query do more of the work or return fewer values",
        limits::STEPS
    )]
    TooCostly,
    /// An operation does not apply to the values that it was given.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    NoData(#[from] Gap),
}

/// A kind of missing data. This crate calls it a gap.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Gap {
    #[error("metric result is nil or empty: no data returned from the metric provider")]
    Empty,
    #[error("no data: a value that the condition reads is nil or missing")]
    Nil,
    #[error("no data: a value is NaN, as a ratio is when there is no traffic")]
    NaN,
    #[error("no data: a value is infinite, as a ratio is when its divisor is 0")]
    Infinite,
    #[error("no data: index {index} is out of range for a list of {length}")]
    OutOfRange { index: i64, length: usize },
}

impl Error {
    /// The problem, if it is a function, method or variable that does not exist.
    pub fn unknown_name(&self) -> Option<&str> {
        let Self::Syntax { problem, .. } = self else { return None };
        problem.starts_with("unknown ").then_some(problem)
    }

    pub(crate) fn invalid(problem: impl ToString) -> Self {
        Self::Invalid(problem.to_string())
    }
}
