//! YAML or JSON as kubectl reads it, with the line of every field.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};
use serde_saphyr::{
    DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, Spanned, UserMessageFormatter, budget::BudgetBreach,
};

const MOST_DEPTH: usize = 64;
const MOST_VALUES: usize = 1_000_000;
const MOST_ALIASED: usize = 100_000;

/// Where a value is, and where its fields or items are.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub line: u64,
    /// An earlier line that sets the same field, and is overruled by this one.
    overrules: Option<u64>,
    within: BTreeMap<String, Lines>,
}

impl Lines {
    /// The line of a path such as `spec.steps[1].pause`, or of the longest part of it that exists.
    pub fn of(&self, path: &str) -> u64 {
        self.find(&format!("{}.", path.replace('[', ".").replace(']', "")))
    }

    /// Tries longer keys first, because a key may contain dots.
    fn find(&self, path: &str) -> u64 {
        let mut steps = path.rmatch_indices('.').map(|(at, _)| (&path[..at], &path[at + 1..]));
        steps.find_map(|(key, rest)| Some(self.within.get(key)?.find(rest))).unwrap_or(self.line)
    }

    pub fn take(&mut self, key: &str) -> Self {
        self.within.remove(key).unwrap_or_default()
    }

    /// Each field that is set twice: its name, and both lines.
    pub fn repeats(&self) -> Vec<(&str, u64, u64)> {
        let each = self.within.iter().flat_map(|(key, inner)| {
            inner.overrules.map(|first| (key.as_str(), first, inner.line)).into_iter().chain(inner.repeats())
        });
        each.collect()
    }
}

pub struct Fault {
    pub line: Option<u64>,
    pub message: String,
}

/// Empty documents are left out, and so are fields that are `null`, as the API server drops them.
pub fn documents(text: &str) -> Result<Vec<(Value, Lines)>, Fault> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_nodes: MOST_VALUES,
            max_total_scalar_bytes: 2 * MOST_BYTES,
            // The three limits above also limit these.
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_merge_keys: usize::MAX,
            max_buffered_comment_events: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_ALIASED },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    let nodes: Vec<Spanned<Node>> =
        serde_saphyr::from_multiple_with_options(&json_stream_as_array(text), options)
            .map_err(|error| fault(&error, text))?;
    Ok(nodes.into_iter().map(|node| node.value.at(node.referenced.line())).collect())
}

/// `jq` prints JSON values one after another, which is not YAML. They become one array, with the same line numbers.
fn json_stream_as_array(text: &str) -> Cow<'_, str> {
    let starts_value = |text: &str| text.trim_start().starts_with(['{', '[']);
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut values, mut start) = (Vec::new(), 0);
    while starts_value(&text[start..]) && stream.next().is_some_and(|value| value.is_ok()) {
        let end = stream.byte_offset();
        if !starts_value(&text[end..]) {
            break;
        }
        values.push(&text[start..end]);
        start = end;
    }
    if values.is_empty() {
        text.into()
    } else {
        format!("[{},{}]", values.join(","), text[start..].trim_end()).into()
    }
}

fn fault(error: &Error, text: &str) -> Fault {
    let line = error.location().map(|at| at.line());
    let mut error = error;
    while let Error::AliasError { error: inner, .. } = error {
        error = inner;
    }
    let said = error.render_with_formatter(&UserMessageFormatter);
    let said = said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause);
    let too_deep = format!("it is nested more than {MOST_DEPTH} levels deep");
    let message = match error {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep,
        // The scanner has a higher limit of its own, which it may meet first.
        _ if said.contains("recursion limit") => too_deep,
        Error::Budget { breach: BudgetBreach::Nodes { .. }, .. } => {
            format!("it has more than {MOST_VALUES} keys and values; split it")
        }
        Error::AliasReplayLimitExceeded { .. }
        | Error::Budget { breach: BudgetBreach::ScalarBytes { .. }, .. } => {
            format!("its aliases expand to more than {MOST_ALIASED} values or {} MiB", MOST_BYTES >> 19)
        }
        _ => {
            // The parser may fail a line or two after the actual mistake.
            let near =
                (1..).zip(text.lines()).filter(|(at, _)| line.is_some_and(|it| (*at..at + 3).contains(&it)));
            let known = near.filter_map(|(at, written)| Some((Some(at), common_mistake(written)?))).last();
            let (line, cause) = known.unwrap_or((line, said));
            return Fault { line, message: format!("not valid YAML or JSON: {cause}") };
        }
    };
    Fault { line, message }
}

/// Common mistakes for which the parser's own message is misleading.
fn common_mistake(line: &str) -> Option<&'static str> {
    if line.contains('\u{a0}') {
        Some("this line has a no-break space, as from a web page; make it a plain one")
    } else if line.contains(": {{") || line.contains("- {{") {
        Some("a value that starts with {{ reads as a map; put it in quotes")
    } else {
        line.trim_start().starts_with("//").then_some("// starts no comment; remove the line")
    }
}

struct Node(Value, BTreeMap<String, Lines>);

impl Node {
    fn scalar<E>(value: impl Into<Value>) -> Result<Self, E> {
        Ok(Self(value.into(), BTreeMap::new()))
    }

    fn at(self, line: u64) -> (Value, Lines) {
        (self.0, Lines { line, overrules: None, within: self.1 })
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Node::scalar(())
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Node::scalar(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Node::scalar(value)
    }

    /// kubectl sends `3.0` as `3`.
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        if value as i64 as f64 == value { Node::scalar(value as i64) } else { Node::scalar(value) }
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Node::scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (mut items, mut within) = (Vec::new(), BTreeMap::new());
        while let Some(item) = access.next_element::<Spanned<Node>>()? {
            let (value, lines) = item.value.at(item.referenced.line());
            within.insert(items.len().to_string(), lines);
            items.push(value);
        }
        Ok(Node(items.into(), within))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let (mut fields, mut within) = (Map::new(), BTreeMap::<_, Lines>::new());
        while let Some((key, node)) = access.next_entry::<Spanned<String>, Node>()? {
            let (value, mut lines) = node.at(key.referenced.line());
            lines.overrules = within.get(&key.value).map(|first| first.line);
            within.insert(key.value.clone(), lines);
            match value {
                Value::Null => fields.remove(&key.value),
                value => fields.insert(key.value, value),
            };
        }
        Ok(Node(fields.into(), within))
    }
}

/// For each file.
pub const MOST_BYTES: usize = 16 << 20;
