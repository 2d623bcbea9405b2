//! What expressions compute with.

use std::{cmp::Ordering, collections::BTreeMap, fmt, sync::Arc};

use jiff::{SignedDuration, Zoned, tz::TimeZone};
use serde_json::Value as Json;

use crate::error::{Error, Gap, Result};

#[derive(Clone, Debug)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    List(Arc<[Value]>),
    Map(Arc<BTreeMap<Arc<str>, Value>>),
    Time(Arc<Zoned>),
    Duration(SignedDuration),
    Zone(TimeZone),
    /// A list, map or text that is empty because nothing was measured, not because a filter removed everything. The
    /// evaluator unwraps it before any operator or function sees it.
    Blank(Arc<Value>),
}

impl Value {
    /// Marks it as blank if it is empty.
    pub fn measured(self) -> Self {
        if self.length().is_ok_and(|length| length == 0) { Self::Blank(self.into()) } else { self }
    }

    pub fn opened(&self) -> &Self {
        match self {
            Self::Blank(empty) => empty,
            other => other,
        }
    }

    /// The gap, if this value means that data is missing.
    pub fn gap(&self) -> Option<Gap> {
        match self {
            Self::Nil => Some(Gap::Nil),
            Self::Blank(_) => Some(Gap::Empty),
            Self::Float(number) if number.is_nan() => Some(Gap::NaN),
            Self::Float(number) if number.is_infinite() => Some(Gap::Infinite),
            _ => None,
        }
    }

    /// The gap in this value or in one of its items. An infinite item is reported last, so that a condition that
    /// accepts infinity still sees any other gap.
    pub fn gap_within(&self) -> Option<Gap> {
        let in_items =
            || self.list().ok()?.iter().filter_map(Self::gap).min_by_key(|gap| *gap == Gap::Infinite);
        self.gap().or_else(in_items)
    }

    /// As `type()` gives it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) => "string",
            Self::List(_) => "array",
            Self::Map(_) => "map",
            Self::Time(_) => "time.Time",
            Self::Duration(_) => "time.Duration",
            Self::Zone(_) => "time.Location",
            Self::Blank(empty) => empty.kind(),
        }
    }

    /// Errors name kinds and never values, which may be large or secret.
    pub fn is_not(&self, wanted: &str) -> Error {
        Error::invalid(format!("expected {wanted}, but got {}", self.kind()))
    }

    pub fn bool(&self) -> Result<bool> {
        if let Self::Bool(truth) = self { Ok(*truth) } else { Err(self.is_not("true or false")) }
    }

    pub fn int(&self) -> Result<i64> {
        if let Self::Int(number) = self { Ok(*number) } else { Err(self.is_not("an integer")) }
    }

    pub fn number(&self) -> Result<f64> {
        match self {
            Self::Int(number) => Ok(*number as f64),
            Self::Float(number) => Ok(*number),
            _ => Err(self.is_not("a number")),
        }
    }

    pub fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.is_not("a string")) }
    }

    pub fn list(&self) -> Result<&[Self]> {
        if let Self::List(items) = self { Ok(items) } else { Err(self.is_not("an array")) }
    }

    pub fn map(&self) -> Result<&BTreeMap<Arc<str>, Self>> {
        if let Self::Map(entries) = self { Ok(entries) } else { Err(self.is_not("a map")) }
    }

    pub fn time(&self) -> Result<&Zoned> {
        if let Self::Time(time) = self { Ok(time) } else { Err(self.is_not("a time")) }
    }

    pub fn duration(&self) -> Result<SignedDuration> {
        if let Self::Duration(duration) = self { Ok(*duration) } else { Err(self.is_not("a duration")) }
    }

    pub fn length(&self) -> Result<usize> {
        match self.opened() {
            Self::Text(text) => Ok(text.chars().count()),
            Self::List(items) => Ok(items.len()),
            Self::Map(entries) => Ok(entries.len()),
            other => Err(other.is_not("an array, a map or a string")),
        }
    }

    /// `None` where one is NaN.
    pub fn order(&self, other: &Self) -> Result<Option<Ordering>> {
        Ok(match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Int(_) | Self::Float(_), Self::Int(_) | Self::Float(_)) => {
                self.number()?.partial_cmp(&other.number()?)
            }
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Time(a), Self::Time(b)) => Some(a.cmp(b)),
            (Self::Duration(a), Self::Duration(b)) => Some(a.cmp(b)),
            _ => return Err(self.is_unlike(other)),
        })
    }

    pub fn is_unlike(&self, other: &Self) -> Error {
        let advice = match (self.kind(), other.kind()) {
            ("array", "int" | "float") | ("int" | "float", "array") => {
                "; pick an item, as in result[0], or test each, as in all(result, # < 1)"
            }
            ("string", "int" | "float") | ("int" | "float", "string") => {
                "; asFloat() reads a string's number"
            }
            _ => "",
        };
        Error::invalid(format!("cannot compare {} with {}{advice}", self.kind(), other.kind()))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self.opened(), other.opened()) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (a, b) => a.order(b) == Ok(Some(Ordering::Equal)),
        }
    }
}

/// As `string()` gives it.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("<nil>"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Float(number) if number.is_infinite() => {
                f.write_str(if *number > 0.0 { "+Inf" } else { "-Inf" })
            }
            Self::Float(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::List(items) => {
                write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(" "))
            }
            Self::Map(entries) => {
                let entries: Vec<_> = entries.iter().map(|(key, item)| format!("{key}:{item}")).collect();
                write!(f, "map[{}]", entries.join(" "))
            }
            Self::Time(time) => time.strftime("%F %T%.f %z %Z").fmt(f),
            Self::Duration(duration) => write!(f, "{duration:#}"),
            Self::Zone(zone) => f.write_str(zone.iana_name().unwrap_or_default()),
            Self::Blank(empty) => empty.fmt(f),
        }
    }
}

macro_rules! convert {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

convert!(bool => Bool, i64 => Int, f64 => Float, &str => Text, String => Text, Zoned => Time);
convert!(SignedDuration => Duration, BTreeMap<Arc<str>, Value> => Map);

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::List(items.into_iter().collect())
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(truth) => Self::Bool(*truth),
            Json::Number(number) => Self::Float(number.as_f64().unwrap_or(f64::NAN)),
            // An empty string, such as `"error": ""`, is real data and not a gap.
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => items.iter().map(Self::from).collect::<Self>().measured(),
            Json::Object(entries) => {
                let entries = entries.iter().map(|(key, item)| (key.as_str().into(), item.into()));
                Self::Map(Arc::new(entries.collect())).measured()
            }
        }
    }
}
