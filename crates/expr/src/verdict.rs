//! From a metric's two conditions to the phase of a measurement.

use jiff::Timestamp;

use crate::{
    Expression,
    error::{Error, Gap},
    evaluator::Evaluator,
    value::{Sample, Value},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Successful,
    Failed,
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Says which data was missing, if a verdict other than success rests on that.
    pub note: Option<String>,
}

/// Makes the measurement an `Error`. Its text is the whole message, cause included.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{context}{cause}{advice}")]
pub struct ConditionError {
    context: String,
    pub cause: Error,
    advice: &'static str,
}

impl ConditionError {
    pub fn is_no_data(&self) -> bool {
        matches!(self.cause, Error::NoData(_))
    }
}

struct Condition {
    field: &'static str,
    source: String,
}

struct Answer {
    condition: Condition,
    holds: bool,
    doubt: Option<Gap>,
    has_met_gap: bool,
}

/// Judges one measurement. A blank condition counts as none. Success never rests on missing data, unless a
/// condition has dealt with it.
pub fn judge(
    success: Option<&str>,
    failure: Option<&str>,
    result: &Sample,
    now: Timestamp,
) -> Result<Judgement, ConditionError> {
    let ask = |field, source: Option<&str>| {
        let source = source.filter(|source| !source.trim().is_empty());
        source.map(|source| Condition { field, source: source.to_owned() }.answer(result, now)).transpose()
    };
    let (success, failure) = (ask("successCondition", success)?, ask("failureCondition", failure)?);

    let (verdict, grounds) = match (&success, &failure) {
        (None, None) => return without_conditions(result),
        (_, Some(failure)) if failure.holds => (Verdict::Failed, vec![failure]),
        (None, Some(failure)) => (Verdict::Successful, vec![failure]),
        (Some(success), None) if success.holds => (Verdict::Successful, vec![success]),
        (Some(success), None) => (Verdict::Failed, vec![success]),
        // What the one condition has dealt with, the other need not.
        (Some(success), Some(_)) if success.holds && success.has_met_gap => {
            (Verdict::Successful, vec![success])
        }
        (Some(success), Some(failure)) if success.holds => (Verdict::Successful, vec![success, failure]),
        (Some(success), Some(failure)) => (Verdict::Inconclusive, vec![success, failure]),
    };
    match grounds.into_iter().find_map(|answer| Some((answer, answer.doubt?))) {
        Some((answer, gap)) if verdict == Verdict::Successful => {
            Err(ConditionError { advice: advice(gap, result), ..answer.condition.error(gap.into(), result) })
        }
        doubt => Ok(Judgement { verdict, note: doubt.map(|(_, gap)| plainest(gap, result).to_string()) }),
    }
}

/// An endpoint's empty reply is an answer. A query's empty list is none.
fn without_conditions(result: &Sample) -> Result<Judgement, ConditionError> {
    let gap = match result.value.opened() {
        Value::Text(_) | Value::Map(_) => None,
        _ => result.value.gap_within(),
    };
    match gap {
        Some(gap) => {
            Err(ConditionError { context: String::new(), cause: plainest(gap, result).into(), advice: "" })
        }
        None => Ok(Judgement { verdict: Verdict::Successful, note: None }),
    }
}

/// Where there is nothing at all, which part of it was missed does not matter.
fn plainest(gap: Gap, result: &Sample) -> Gap {
    if matches!(result.value, Value::Nil | Value::Blank(_)) { Gap::Empty } else { gap }
}

fn advice(gap: Gap, result: &Sample) -> &'static str {
    match gap {
        Gap::NaN => "; to accept that, test for it with isNaN()",
        _ if matches!(result.value, Value::Blank(_)) => "; to accept that, test for len(result) == 0",
        Gap::Empty => "; to accept that, test for it with len()",
        Gap::Nil | Gap::OutOfRange { .. } => "; to accept that, give a value with default() or ??",
    }
}

impl Condition {
    fn answer(self, result: &Sample, now: Timestamp) -> Result<Answer, ConditionError> {
        let Expression(tree) = Expression::parse(&self.source).map_err(|cause| self.error(cause, result))?;
        let mut evaluator = Evaluator::new(result, now);
        let holds = evaluator.truth(&tree).map_err(|cause| self.error(cause, result))?;
        Ok(Answer { condition: self, holds, doubt: evaluator.doubt, has_met_gap: evaluator.has_met_gap })
    }

    fn error(&self, cause: Error, result: &Sample) -> ConditionError {
        let source = if cause == Error::TooLong { "..." } else { self.source.trim() };
        let cause = if let Error::NoData(gap) = cause { plainest(gap, result).into() } else { cause };
        ConditionError {
            context: format!("could not evaluate {} \"{source}\": ", self.field),
            cause,
            advice: "",
        }
    }
}
