//! How a built-in function is defined.

use std::ops::RangeInclusive;

use crate::{budget::Budget, error::Result, value::Value};

#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    /// The number of arguments that it takes. The parser enforces this, so a body may index them.
    pub arguments: RangeInclusive<usize>,
    pub body: Body,
}

pub type Compute = fn(&[Value]) -> Result<Value>;

#[derive(Debug)]
pub enum Body {
    /// Reads its arguments, so the result depends on any gap in them or in their items.
    Computes(Compute),
    /// Like `Computes`, but it can cost far more than its arguments' size, so it charges the budget before it runs.
    Grows(fn(&[Value], &mut Budget) -> Result<Value>),
    /// Moves items without reading them, so their gaps stay with them.
    Arranges(Compute),
    /// Returns the item of its first argument whose key this function gives. A missing item gives nil, which still
    /// counts as a gap.
    Picks(fn(&[Value]) -> Value),
    /// Its second argument is a predicate.
    Loop(Loop),
    Now,
    Length,
    IsNaN,
    IsInf,
    IsNil,
    Default,
}

#[derive(Clone, Copy, Debug)]
pub enum Loop {
    All,
    Any,
    None,
    One,
    Count,
    Filter,
    Find,
    FindLast,
    FindIndex,
    FindLastIndex,
    Map,
    Sum,
    SortBy,
    GroupBy,
    Reduce,
}

pub const fn define(name: &'static str, arguments: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, arguments, body }
}
