//! A web metric's `jsonPath`, which is in kubectl's dialect, as a query of RFC 9535.

use std::{collections::HashMap, iter::Peekable, mem, str::Chars};

use jsonpath_rust::{
    parser::{
        model::{
            Comparable, Filter, FilterAtom, JpQuery, Segment, Selector, SingularQuery, SingularQuerySegment,
            Test,
        },
        parse_json_path,
    },
    query::JsonPathEvalContext,
};
use serde_json::{Value, value::RawValue};

const MOST_BYTES: usize = 1024;

/// The most times that each of these may appear, because each multiplies the cost of parsing or searching.
const MOST_OF_EACH: [(&str, usize); 4] = [("..", 1), (",", 3), ("(", 4), ("?", 4)];

pub struct JsonPath {
    segments: Vec<Segment>,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}; {fix}")]
pub struct PathError {
    pub cause: String,
    pub fix: &'static str,
}

impl JsonPath {
    pub fn parse(written: &str) -> Result<Self, PathError> {
        if written.len() > MOST_BYTES {
            return Err(PathError {
                cause: format!("jsonPath is longer than {MOST_BYTES} bytes"),
                fix: "shorten it",
            });
        }
        let written = written.trim();
        let inner = written.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(written).trim();
        let (query, syntax) = standard(inner.strip_prefix(['$', '@']).unwrap_or(inner));
        if let Some((part, most)) =
            MOST_OF_EACH.iter().find(|(part, most)| syntax.matches(part).count() > *most)
        {
            let cause = format!("jsonPath may hold at most {most} of '{part}'");
            return Err(PathError { cause, fix: "let the condition do the rest" });
        }
        let query = Some(query).filter(|_| !syntax.contains('$')).and_then(|it| parse_json_path(&it).ok());
        let invalid = || PathError {
            cause: format!("jsonPath {written} is not understood"),
            fix: "write one path such as {$.data.ok}",
        };
        let mut segments = query.ok_or_else(invalid)?.segments;
        segments.iter_mut().for_each(skip_missing_keys);
        Ok(Self { segments })
    }

    pub fn is_whole(&self) -> bool {
        self.segments.is_empty()
    }

    /// Passes each match to `take` as JSON text, until that returns an error.
    ///
    /// Parsed JSON can take eighty times the memory of its text, so this parses as little as possible. It follows names
    /// and indexes in the text, and searches a list one item at a time.
    pub fn find(
        &self,
        mut json: &RawValue,
        mut take: impl FnMut(&str) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut rest = &self.segments[..];
        while let [Segment::Selector(step @ (Selector::Name(_) | Selector::Index(_))), later @ ..] = rest {
            let Some(child) = child(json, step) else { return Ok(()) };
            (json, rest) = (child, later);
        }
        if rest.is_empty() {
            return take(json.get());
        }

        let (query, mut context) = (JpQuery::new(rest.to_vec()), JsonPathEvalContext::default());
        let mut search = |tree: Value| {
            let found = query.execute_with_context(&tree, &mut context).unwrap_or_default();
            found.into_iter().try_for_each(|it| take(&it.val.to_string()))
        };
        let is_by_item = matches!(rest, [Segment::Selector(Selector::Wildcard | Selector::Filter(_)), ..]);
        match is_by_item.then(|| items(json)).flatten() {
            Some(items) => items.into_iter().try_for_each(|item| search(Value::Array(vec![tree(item)?]))),
            None => search(tree(json)?),
        }
    }
}

fn child<'a>(json: &'a RawValue, step: &Selector) -> Option<&'a RawValue> {
    match step {
        Selector::Name(name) => serde_json::from_str::<HashMap<String, _>>(json.get()).ok()?.remove(name),
        Selector::Index(index) => {
            let items = items(json)?;
            items.get(usize::try_from(crate::operators::from_start(*index, items.len())).ok()?).copied()
        }
        _ => None,
    }
}

fn items(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}

fn tree(json: &RawValue) -> Result<Value, String> {
    serde_json::from_str(json.get()).map_err(|error| format!("the reply's JSON cannot be read: {error}"))
}

/// In RFC 9535 a missing key is unequal to any value, so `!=` selects the items that lack it. kubectl skips them.
fn skip_missing_keys(segment: &mut Segment) {
    let selectors = match segment {
        Segment::Descendant(inner) => return skip_missing_keys(inner),
        Segment::Selector(selector) => std::slice::from_mut(selector),
        Segment::Selectors(selectors) => selectors,
    };
    for selector in selectors {
        if let Selector::Filter(filter) = selector {
            require_operands(filter);
        }
    }
}

/// Turns `@.a != 1` into `@.a && @.a != 1`, and likewise each other comparison.
fn require_operands(filter: &mut Filter) {
    match filter {
        Filter::Or(parts) | Filter::And(parts) => parts.iter_mut().for_each(require_operands),
        Filter::Atom(FilterAtom::Filter { expr, .. }) => require_operands(expr),
        Filter::Atom(FilterAtom::Test { expr, .. }) => {
            if let Test::RelQuery(segments) = &mut **expr {
                segments.iter_mut().for_each(skip_missing_keys);
            }
        }
        Filter::Atom(FilterAtom::Comparison(comparison)) => {
            let (left, right) = comparison.vals();
            let mut parts: Vec<_> = [left, right].into_iter().filter_map(exists).collect();
            parts.push(mem::replace(filter, Filter::And(Vec::new())));
            *filter = Filter::And(parts);
        }
    }
}

fn exists(operand: &Comparable) -> Option<Filter> {
    let Comparable::SingularQuery(SingularQuery::Current(steps)) = operand else { return None };
    let segments = steps.iter().map(|step| match step {
        SingularQuerySegment::Name(name) => Segment::name(name),
        SingularQuerySegment::Index(index) => Segment::Selector(Selector::Index(*index)),
    });
    Some(Filter::Atom(FilterAtom::test(Test::RelQuery(segments.collect()), false)))
}

/// Converts a kubectl path to RFC 9535. Names go in brackets, because kubectl's may contain `-`, `/` and `\.`. The
/// second result is the path without its names and strings, for checking the limits.
fn standard(path: &str) -> (String, String) {
    let (mut query, mut syntax, mut rest) = (String::from("$"), String::new(), path.chars().peekable());
    while let Some(next) = rest.next() {
        syntax.push(next);
        match next {
            '\'' | '"' => {
                query.extend([next].into_iter().chain(rest.by_ref().take_while(|c| *c != next)).chain([next]))
            }
            // Names are in brackets by now, so a dot after a digit is a decimal point.
            '.' if query.ends_with(|c: char| c.is_ascii_digit()) => query.push(next),
            '.' => {
                if rest.next_if_eq(&'.').is_some() {
                    query.push_str("..");
                    syntax.push('.');
                }
                syntax.push('_');
                match name(&mut rest).as_str() {
                    "" => {}
                    "*" => query.push_str("[*]"),
                    name => query.extend(["['", name, "']"]),
                }
            }
            _ => query.push(next),
        }
    }
    (query, syntax)
}

fn name(rest: &mut Peekable<Chars>) -> String {
    let mut name = String::new();
    while let Some(next) = rest.next_if(|c| !c.is_whitespace() && !".,[](){}<>=!&|'\"".contains(*c)) {
        name.extend(if next == '\\' { rest.next().filter(|c| !"'\\".contains(*c)) } else { Some(next) });
    }
    name
}
