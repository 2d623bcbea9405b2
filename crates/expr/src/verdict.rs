//! From a metric's two conditions to the phase of a measurement.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::{
    Expression,
    budget::Budget,
    error::{Error, Gap},
    evaluator::Evaluator,
    picks::{Picks, Replacement},
    sample::Sample,
    syntax::Tree,
    value::Value,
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
    /// Says which data was missing, if that caused a verdict other than success.
    pub note: Option<String>,
    /// The index of a series or match that the conditions did not read, and that would not have passed them. The
    /// verdict is then Inconclusive.
    pub failing_other: Option<usize>,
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

#[derive(Clone, Copy)]
struct Written<'a> {
    field: &'static str,
    source: &'a str,
}

struct Condition<'a> {
    written: Written<'a>,
    tree: Tree,
}

/// The success condition and the failure condition.
type Conditions<'a> = [Option<Condition<'a>>; 2];

struct Answer<'a> {
    condition: &'a Condition<'a>,
    holds: bool,
    doubt: Option<Gap>,
    has_met_gap: bool,
}

/// Judges one measurement. A blank condition counts as absent. Success never depends on missing data, unless a
/// condition handles it. Nor does it depend on the order of several series or matches.
pub fn judge(
    success: Option<&str>,
    failure: Option<&str>,
    result: &Sample,
    now: Timestamp,
) -> Result<Judgement, ConditionError> {
    let conditions = [
        Condition::parse("successCondition", success, result)?,
        Condition::parse("failureCondition", failure, result)?,
    ];
    let picks = Picks::new(result, None);
    let judgement = decide(&conditions, &picks, &mut [Budget::new(), Budget::new()], now)?;
    if judgement.verdict != Verdict::Successful || conditions.iter().all(Option::is_none) {
        return Ok(judgement);
    }
    Ok(failing_other(&conditions, result, &picks.series_read(), now)?.unwrap_or(judgement))
}

/// Tries the conditions on each match after the first, and on each series that they did not read. It prefers to report
/// one whose data fails over one that lacks data.
fn failing_other(
    conditions: &Conditions,
    result: &Sample,
    read: &BTreeSet<usize>,
    now: Timestamp,
) -> Result<Option<Judgement>, ConditionError> {
    // All tries share one budget, so many series take no more time than one costly condition.
    let mut budgets = [Budget::new(), Budget::new()];
    let mut objection = |place: usize, picks: Picks| {
        let note = match decide(conditions, &picks, &mut budgets, now) {
            Err(error) if error.cause == Error::TooCostly => return Err(error),
            Err(error) => error.is_no_data().then(|| error.cause.to_string()),
            Ok(judgement) if judgement.verdict == Verdict::Successful => return Ok(None),
            Ok(judgement) => judgement.note,
        };
        Ok(Some(Judgement { verdict: Verdict::Inconclusive, note, failing_other: Some(place) }))
    };
    let mut lacking_data = None;
    for (index, later) in result.later_matches.iter().enumerate() {
        match objection(index + 1, Picks::new(later, None))? {
            Some(found) if found.note.is_none() => return Ok(Some(found)),
            found => lacking_data = lacking_data.or(found),
        }
    }
    let is_passed_over = |series: &usize| !read.is_empty() && !read.contains(series);
    'series: for by in (0..result.series.len()).filter(is_passed_over) {
        // A condition that reads several series may apply a different test to each. An unread series passes if it can
        // replace any one of them.
        let mut found = None;
        for &of in read {
            found = objection(by, Picks::new(result, Some(Replacement { of, by })))?;
            if found.is_none() {
                continue 'series;
            }
        }
        match found {
            Some(found) if found.note.is_none() => return Ok(Some(found)),
            found => lacking_data = lacking_data.or(found),
        }
    }
    Ok(lacking_data)
}

fn decide(
    [success, failure]: &Conditions,
    picks: &Picks,
    [for_success, for_failure]: &mut [Budget; 2],
    now: Timestamp,
) -> Result<Judgement, ConditionError> {
    let result = picks.sample;
    let success = success.as_ref().map(|it| it.answer(picks, for_success, now)).transpose()?;
    let failure = failure.as_ref().map(|it| it.answer(picks, for_failure, now)).transpose()?;

    let (verdict, grounds) = match (&success, &failure) {
        (None, None) => return without_conditions(result),
        (_, Some(failure)) if failure.holds => (Verdict::Failed, vec![failure]),
        (None, Some(failure)) => (Verdict::Successful, vec![failure]),
        (Some(success), None) if success.holds => (Verdict::Successful, vec![success]),
        (Some(success), None) => (Verdict::Failed, vec![success]),
        // If the success condition handled the gap, the failure condition does not have to.
        (Some(success), Some(_)) if success.holds && success.has_met_gap => {
            (Verdict::Successful, vec![success])
        }
        (Some(success), Some(failure)) if success.holds => (Verdict::Successful, vec![success, failure]),
        (Some(success), Some(failure)) => (Verdict::Inconclusive, vec![success, failure]),
    };
    match grounds.into_iter().find_map(|answer| Some((answer, answer.doubt?))) {
        Some((answer, gap)) if verdict == Verdict::Successful => Err(ConditionError {
            advice: advice(gap, result),
            ..answer.condition.written.error(gap.into(), result)
        }),
        doubt => Ok(Judgement {
            verdict,
            note: doubt.map(|(_, gap)| plainest(gap, result).to_string()),
            failing_other: None,
        }),
    }
}

/// Without conditions, any data passes. An endpoint's empty text or object counts as data, but a query's empty list
/// does not.
fn without_conditions(result: &Sample) -> Result<Judgement, ConditionError> {
    let gap = match result.value.opened() {
        Value::Text(_) | Value::Map(_) => None,
        _ => result.value.gap_within(),
    };
    match gap {
        Some(gap) => {
            Err(ConditionError { context: String::new(), cause: plainest(gap, result).into(), advice: "" })
        }
        None => Ok(Judgement { verdict: Verdict::Successful, note: None, failing_other: None }),
    }
}

/// If the whole result is empty, reports that instead of the particular missing part.
fn plainest(gap: Gap, result: &Sample) -> Gap {
    if matches!(result.value, Value::Nil | Value::Blank(_)) { Gap::Empty } else { gap }
}

fn advice(gap: Gap, result: &Sample) -> &'static str {
    match gap {
        Gap::NaN => "; to accept that, test for it with isNaN()",
        Gap::Infinite => "; to accept that, test for it with isInf()",
        _ if matches!(result.value, Value::Blank(_)) => "; to accept that, test for len(result) == 0",
        Gap::Empty => "; to accept that, test for it with len()",
        Gap::Nil | Gap::OutOfRange { .. } => "; to accept that, give a value with default() or ??",
    }
}

impl<'a> Condition<'a> {
    fn parse(
        field: &'static str,
        source: Option<&'a str>,
        result: &Sample,
    ) -> Result<Option<Self>, ConditionError> {
        let Some(source) = source.filter(|source| !source.trim().is_empty()) else { return Ok(None) };
        let written = Written { field, source };
        let Expression(tree) = Expression::parse(source).map_err(|cause| written.error(cause, result))?;
        Ok(Some(Self { written, tree }))
    }

    fn answer(
        &self,
        picks: &Picks,
        budget: &mut Budget,
        now: Timestamp,
    ) -> Result<Answer<'_>, ConditionError> {
        let mut evaluator = Evaluator::new(picks, budget, now);
        let holds = evaluator.truth(&self.tree).map_err(|cause| self.written.error(cause, picks.sample))?;
        Ok(Answer { condition: self, holds, doubt: evaluator.doubt, has_met_gap: evaluator.has_met_gap })
    }
}

impl Written<'_> {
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
