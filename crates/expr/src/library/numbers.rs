//! Functions of numbers.

use std::cmp::Ordering;

use super::{Body, Function, define, lists};
use crate::{
    error::{Error, Gap, Result},
    operators::in_range,
    value::Value,
};

pub const FUNCTIONS: &[Function] = &[
    define("int", 1..=1, Body::Computes(int)),
    define("asInt", 1..=1, Body::Computes(int)),
    define("float", 1..=1, Body::Computes(float)),
    define("asFloat", 1..=1, Body::Computes(float)),
    define("abs", 1..=1, Body::Computes(abs)),
    define("ceil", 1..=1, Body::Computes(|a| Ok(a[0].number()?.ceil().into()))),
    define("floor", 1..=1, Body::Computes(|a| Ok(a[0].number()?.floor().into()))),
    define("round", 1..=1, Body::Computes(|a| Ok(a[0].number()?.round().into()))),
    define("max", 1..=usize::MAX, Body::Computes(|a| extreme(a, Ordering::Greater))),
    define("min", 1..=usize::MAX, Body::Computes(|a| extreme(a, Ordering::Less))),
    define("mean", 1..=usize::MAX, Body::Computes(mean)),
    define("median", 1..=usize::MAX, Body::Computes(median)),
];

fn int(arguments: &[Value]) -> Result<Value> {
    match &arguments[0] {
        Value::Int(number) => Ok(Value::Int(*number)),
        Value::Text(text) => {
            text.trim().parse().map(Value::Int).map_err(|_| Error::invalid("the string is no integer"))
        }
        other => {
            let number = other.number()?;
            in_range((number.abs() < i64::MAX as f64).then_some(number as i64))
        }
    }
}

fn float(arguments: &[Value]) -> Result<Value> {
    match &arguments[0] {
        Value::Text(text) => {
            text.trim().parse().map(Value::Float).map_err(|_| Error::invalid("the string is no number"))
        }
        other => other.number().map(Value::Float),
    }
}

fn abs(arguments: &[Value]) -> Result<Value> {
    match &arguments[0] {
        Value::Int(number) => in_range(number.checked_abs()),
        other => Ok(other.number()?.abs().into()),
    }
}

/// All the numbers in the arguments. Fails if there are none.
fn numbers(arguments: &[Value]) -> Result<Vec<Value>> {
    let numbers = lists::flatten(arguments);
    numbers.iter().try_for_each(|item| {
        item.number().map(drop).map_err(|error| item.gap().map_or(error, Error::NoData))
    })?;
    if numbers.is_empty() { Err(Gap::Empty.into()) } else { Ok(numbers) }
}

fn floats(arguments: &[Value]) -> Result<Vec<f64>> {
    numbers(arguments)?.iter().map(Value::number).collect()
}

fn extreme(arguments: &[Value], side: Ordering) -> Result<Value> {
    let numbers = numbers(arguments)?.into_iter();
    let beats = |item: &Value, best: &Value| item.order(best) == Ok(Some(side));
    Ok(numbers.reduce(|best, item| if beats(&item, &best) { item } else { best }).unwrap_or(Value::Nil))
}

fn mean(arguments: &[Value]) -> Result<Value> {
    let numbers = floats(arguments)?;
    Ok((numbers.iter().sum::<f64>() / numbers.len() as f64).into())
}

fn median(arguments: &[Value]) -> Result<Value> {
    let mut numbers = floats(arguments)?;
    numbers.sort_by(f64::total_cmp);
    Ok(numbers[(numbers.len() - 1) / 2].midpoint(numbers[numbers.len() / 2]).into())
}
