//! Functions of arrays and maps.

use super::{Body, Function, Loop, define};
use crate::{
    budget::Budget,
    error::{Error, Result},
    operators,
    value::Value,
};

pub const FUNCTIONS: &[Function] = &[
    define("all", 2..=2, Body::Loop(Loop::All)),
    define("any", 2..=2, Body::Loop(Loop::Any)),
    define("none", 2..=2, Body::Loop(Loop::None)),
    define("one", 2..=2, Body::Loop(Loop::One)),
    define("count", 1..=2, Body::Loop(Loop::Count)),
    define("filter", 2..=2, Body::Loop(Loop::Filter)),
    define("find", 2..=2, Body::Loop(Loop::Find)),
    define("findLast", 2..=2, Body::Loop(Loop::FindLast)),
    define("findIndex", 2..=2, Body::Loop(Loop::FindIndex)),
    define("findLastIndex", 2..=2, Body::Loop(Loop::FindLastIndex)),
    define("map", 2..=2, Body::Loop(Loop::Map)),
    define("sum", 1..=2, Body::Loop(Loop::Sum)),
    define("sortBy", 2..=3, Body::Loop(Loop::SortBy)),
    define("groupBy", 2..=2, Body::Loop(Loop::GroupBy)),
    define("reduce", 2..=3, Body::Loop(Loop::Reduce)),
    define("first", 1..=1, Body::Picks(|_| Value::Int(0))),
    define("last", 1..=1, Body::Picks(|_| Value::Int(-1))),
    define("get", 2..=2, Body::Picks(|a| a[1].clone())),
    define("take", 2..=2, Body::Arranges(|a| operators::slice(&a[0], 0, a[1].int()?.max(0)))),
    define("reverse", 1..=1, Body::Arranges(|a| Ok(a[0].list()?.iter().rev().cloned().collect()))),
    define("concat", 1..=usize::MAX, Body::Arranges(concat)),
    define(
        "flatten",
        1..=1,
        Body::Arranges(|a| Ok(flatten(a[0].list()?).into_iter().collect::<Value>().measured())),
    ),
    define("keys", 1..=1, Body::Arranges(|a| Ok(a[0].map()?.keys().cloned().map(Value::Text).collect()))),
    define("values", 1..=1, Body::Arranges(|a| Ok(a[0].map()?.values().cloned().collect()))),
    define("toPairs", 1..=1, Body::Arranges(to_pairs)),
    define("sort", 1..=2, Body::Computes(|a| sorted_by(a[0].list()?, a[0].list()?, a.get(1)))),
    define("uniq", 1..=1, Body::Grows(uniq)),
];

fn concat(lists: &[Value]) -> Result<Value> {
    Ok(Value::List(lists.iter().map(Value::list).collect::<Result<Vec<_>>>()?.concat().into()))
}

pub fn flatten(items: &[Value]) -> Vec<Value> {
    items.iter().flat_map(|item| item.opened().list().map_or_else(|_| vec![item.clone()], flatten)).collect()
}

fn to_pairs(arguments: &[Value]) -> Result<Value> {
    let entries = arguments[0].map()?.iter();
    Ok(entries.map(|(key, item)| Value::from_iter([Value::Text(key.clone()), item.clone()])).collect())
}

pub fn sorted_by(items: &[Value], keys: &[Value], order: Option<&Value>) -> Result<Value> {
    let is_descending = match order.map(Value::text).transpose()? {
        None | Some("asc") => false,
        Some("desc") => true,
        Some(_) => return Err(Error::invalid(r#"the order is "asc" or "desc""#)),
    };
    keys.iter().try_for_each(|key| key.order(&keys[0]).map(drop))?;
    let mut pairs: Vec<_> = keys.iter().zip(items).collect();
    // Sorting needs a total order, which neither NaN nor a mix of large integers and floats has.
    pairs.sort_by(|(a, _), (b, _)| {
        let order = match (a.number(), b.number()) {
            (Ok(a), Ok(b)) => a.total_cmp(&b),
            _ => a.order(b).ok().flatten().unwrap_or(std::cmp::Ordering::Equal),
        };
        if is_descending { order.reverse() } else { order }
    });
    Ok(pairs.into_iter().map(|(_, item)| item.clone()).collect())
}

fn uniq(arguments: &[Value], budget: &mut Budget) -> Result<Value> {
    let mut distinct = Vec::new();
    for item in arguments[0].list()? {
        distinct.iter().try_for_each(|_| budget.spend_on(item))?;
        if !distinct.contains(item) {
            distinct.push(item.clone());
        }
    }
    Ok(distinct.into_iter().collect())
}
