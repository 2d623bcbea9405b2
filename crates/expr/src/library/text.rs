//! Functions of strings.

use super::{Body, Function, define};
use crate::{
    budget::Budget,
    error::{Error, Result},
    value::Value,
};

pub const FUNCTIONS: &[Function] = &[
    define("string", 1..=1, Body::Computes(|a| Ok(a[0].to_string().into()))),
    define("upper", 1..=1, Body::Computes(|a| Ok(a[0].text()?.to_uppercase().into()))),
    define("lower", 1..=1, Body::Computes(|a| Ok(a[0].text()?.to_lowercase().into()))),
    define("trim", 1..=2, Body::Grows(trim)),
    define(
        "trimPrefix",
        2..=2,
        Body::Computes(|a| of_two(a, |text, start| text.strip_prefix(start).unwrap_or(text))),
    ),
    define(
        "trimSuffix",
        2..=2,
        Body::Computes(|a| of_two(a, |text, end| text.strip_suffix(end).unwrap_or(text))),
    ),
    define("hasPrefix", 2..=2, Body::Computes(|a| of_two(a, |text, start| text.starts_with(start)))),
    define("hasSuffix", 2..=2, Body::Computes(|a| of_two(a, |text, end| text.ends_with(end)))),
    define("indexOf", 2..=2, Body::Computes(|a| of_two(a, |text, part| position(text.find(part))))),
    define("lastIndexOf", 2..=2, Body::Computes(|a| of_two(a, |text, part| position(text.rfind(part))))),
    define("split", 2..=3, Body::Grows(split)),
    define("replace", 3..=3, Body::Grows(replace)),
    define("join", 1..=2, Body::Grows(join)),
    define("fromJSON", 1..=1, Body::Grows(from_json)),
];

fn of_two<'a, T: Into<Value>>(arguments: &'a [Value], compute: fn(&'a str, &'a str) -> T) -> Result<Value> {
    Ok(compute(arguments[0].text()?, arguments[1].text()?).into())
}

fn position(found: Option<usize>) -> Value {
    found.map_or(Value::Int(-1), Value::from)
}

fn trim(arguments: &[Value], budget: &mut Budget) -> Result<Value> {
    let text = arguments[0].text()?;
    let Some(unwanted) = arguments.get(1).map(Value::text).transpose()? else {
        return Ok(text.trim().into());
    };
    budget.spend_on_text(text.len().saturating_mul(unwanted.len()))?;
    Ok(text.trim_matches(|c| unwanted.contains(c)).into())
}

fn split(arguments: &[Value], budget: &mut Budget) -> Result<Value> {
    let (text, separator) = (arguments[0].text()?, arguments[1].text()?);
    let most = arguments.get(2).map(Value::int).transpose()?.and_then(|most| most.try_into().ok());
    budget.spend(text.matches(separator).count())?;
    if separator.is_empty() {
        return Ok(text.chars().map(|c| c.to_string().into()).collect());
    }
    Ok(text.splitn(most.unwrap_or(usize::MAX), separator).map(Value::from).collect())
}

fn replace(arguments: &[Value], budget: &mut Budget) -> Result<Value> {
    let (text, old, new) = (arguments[0].text()?, arguments[1].text()?, arguments[2].text()?);
    budget.spend_on_text(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new).into())
}

fn join(arguments: &[Value], budget: &mut Budget) -> Result<Value> {
    let parts = arguments[0].list()?.iter().map(Value::text).collect::<Result<Vec<_>>>()?;
    let separator = arguments.get(1).map_or(Ok(""), Value::text)?;
    budget.spend_on_text(parts.len().saturating_mul(separator.len()))?;
    Ok(parts.join(separator).into())
}

fn from_json(arguments: &[Value], budget: &mut Budget) -> Result<Value> {
    let text = arguments[0].text()?;
    // Charge for the worst case, in which every two bytes are an item.
    budget.spend(text.len() / 2)?;
    Ok(Value::from(&serde_json::from_str::<serde_json::Value>(text).map_err(Error::invalid)?))
}
