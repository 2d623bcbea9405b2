//! The binary operators that do not short-circuit, and member access.

use std::cmp::Ordering;

use jiff::SignedDuration;
use regex::Regex;

use crate::{
    budget::Budget,
    error::{Error, Gap, Result},
    limits,
    value::Value,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Equal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Matches,
    Contains,
    StartsWith,
    EndsWith,
    Range,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

impl Operator {
    pub fn written(text: &str) -> Option<Self> {
        Some(match text {
            "==" => Self::Equal,
            "<" => Self::Less,
            "<=" => Self::AtMost,
            ">" => Self::Greater,
            ">=" => Self::AtLeast,
            "in" => Self::In,
            "matches" => Self::Matches,
            "contains" => Self::Contains,
            "startsWith" => Self::StartsWith,
            "endsWith" => Self::EndsWith,
            ".." => Self::Range,
            "+" => Self::Add,
            "-" => Self::Subtract,
            "*" => Self::Multiply,
            "/" => Self::Divide,
            "%" => Self::Remainder,
            "**" | "^" => Self::Power,
            _ => return None,
        })
    }

    pub fn apply(self, a: &Value, b: &Value, budget: &mut Budget) -> Result<Value> {
        let ordered = |holds: fn(Ordering) -> bool| Ok(a.order(b)?.is_some_and(holds).into());
        match self {
            Self::Equal => Ok((a == b).into()),
            Self::Less => ordered(Ordering::is_lt),
            Self::AtMost => ordered(Ordering::is_le),
            Self::Greater => ordered(Ordering::is_gt),
            Self::AtLeast => ordered(Ordering::is_ge),
            Self::In => match b {
                Value::Map(entries) => Ok(entries.contains_key(a.text()?).into()),
                _ => Ok(b.list()?.contains(a).into()),
            },
            Self::Matches => {
                budget.spend(limits::STEPS / limits::PATTERNS)?;
                matches(a, &limits::compile_pattern(b.text()?)?, budget)
            }
            Self::Contains => Ok(a.text()?.contains(b.text()?).into()),
            Self::StartsWith => Ok(a.text()?.starts_with(b.text()?).into()),
            Self::EndsWith => Ok(a.text()?.ends_with(b.text()?).into()),
            Self::Range => {
                let (from, to) = (a.int()?, b.int()?);
                budget.spend(to.saturating_sub(from).try_into().unwrap_or(0))?;
                Ok((from..=to).map(Value::Int).collect())
            }
            Self::Add => add(a, b),
            Self::Subtract => subtract(a, b),
            Self::Multiply => multiply(a, b),
            Self::Divide => Ok((a.number()? / b.number()?).into()),
            Self::Remainder => {
                a.int()?.checked_rem(b.int()?).map(Value::Int).ok_or(Error::invalid("integer divide by zero"))
            }
            Self::Power => Ok(a.number()?.powf(b.number()?).into()),
        }
    }
}

pub fn matches(text: &Value, pattern: &Regex, budget: &mut Budget) -> Result<Value> {
    let text = text.text()?;
    budget.spend_on_text(text.len().saturating_mul(pattern.as_str().len()))?;
    Ok(pattern.is_match(text).into())
}

pub fn in_range(value: Option<impl Into<Value>>) -> Result<Value> {
    value.map(Into::into).ok_or_else(|| Error::invalid("a number, time or duration is out of range"))
}

pub fn add(a: &Value, b: &Value) -> Result<Value> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => in_range(a.checked_add(*b)),
        (Value::Text(a), _) => Ok(format!("{a}{}", b.text()?).into()),
        (Value::Time(time), other) | (other, Value::Time(time)) => {
            in_range(time.checked_add(other.duration()?).ok())
        }
        (Value::Duration(a), _) => in_range(a.checked_add(b.duration()?)),
        _ => Ok((a.number()? + b.number()?).into()),
    }
}

pub fn subtract(a: &Value, b: &Value) -> Result<Value> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => in_range(a.checked_sub(*b)),
        (Value::Time(a), Value::Time(b)) => Ok(a.duration_since(b).into()),
        (Value::Time(time), _) => in_range(time.checked_sub(b.duration()?).ok()),
        (Value::Duration(a), _) => in_range(a.checked_sub(b.duration()?)),
        _ => Ok((a.number()? - b.number()?).into()),
    }
}

fn multiply(a: &Value, b: &Value) -> Result<Value> {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => in_range(a.checked_mul(*b)),
        (Value::Duration(duration), factor) | (factor, Value::Duration(duration)) => {
            in_range(SignedDuration::try_from_secs_f64(duration.as_secs_f64() * factor.number()?).ok())
        }
        _ => Ok((a.number()? * b.number()?).into()),
    }
}

/// A map's missing key gives nil. A negative index counts from the end.
pub fn member(of: &Value, key: &Value) -> Result<Value> {
    match of.opened() {
        Value::Map(entries) => Ok(entries.get(key.text()?).cloned().unwrap_or(Value::Nil)),
        Value::List(items) => {
            let (index, length) = (key.int()?, items.len());
            let at = usize::try_from(from_start(index, length)).ok();
            Ok(at.and_then(|at| items.get(at)).cloned().ok_or(Gap::OutOfRange { index, length })?)
        }
        _ => Err(of.gap().map_or_else(|| of.is_not("an array or a map"), Error::NoData)),
    }
}

pub fn from_start(index: i64, length: usize) -> i64 {
    if index < 0 { index.saturating_add_unsigned(length as u64) } else { index }
}

pub fn slice(of: &Value, from: i64, to: i64) -> Result<Value> {
    let range = |length| {
        let clamp = |index| usize::try_from(from_start(index, length)).unwrap_or(0).min(length);
        clamp(from).min(clamp(to))..clamp(to)
    };
    match of.opened() {
        Value::Text(text) => Ok(String::from_utf8_lossy(&text.as_bytes()[range(text.len())]).as_ref().into()),
        // An empty slice counts as missing data, like an index that is out of range.
        Value::List(items) => Ok(items[range(items.len())].iter().cloned().collect::<Value>().measured()),
        _ => Err(of.gap().map_or_else(|| of.is_not("an array or a string"), Error::NoData)),
    }
}
