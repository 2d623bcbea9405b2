//! The tree that the parser builds.

use std::sync::Arc;

use regex::Regex;

use crate::{library::Function, operators::Operator, value::Value};

/// Shared, because `a < b < c` uses `b` twice.
pub type Tree = Arc<Node>;

#[derive(Debug)]
pub enum Node {
    /// Also a list of nothing but literals, and `{}`.
    Literal(Value),
    Result,
    /// From `let`, or `#`, `#index` and `#acc` in a predicate.
    Variable(Arc<str>),
    Let {
        name: Arc<str>,
        value: Tree,
        body: Tree,
    },
    List(Vec<Tree>),
    Map(Vec<(Tree, Tree)>),
    Member {
        of: Tree,
        key: Tree,
        is_optional: bool,
    },
    Slice {
        of: Tree,
        from: Option<Tree>,
        to: Option<Tree>,
    },
    Not(Tree),
    And(Tree, Tree),
    Or(Tree, Tree),
    /// `a ?? b`
    Otherwise(Tree, Tree),
    Binary(Operator, Tree, Tree),
    /// `matches` with a literal pattern.
    Matches(Tree, Regex),
    If {
        test: Tree,
        then: Tree,
        otherwise: Tree,
    },
    /// A method's receiver is its first argument.
    Call(&'static Function, Vec<Tree>),
}

impl Node {
    pub fn literal(&self) -> Option<&Value> {
        if let Self::Literal(value) = self { Some(value) } else { None }
    }

    pub fn children(&self) -> Vec<&Tree> {
        match self {
            Self::Literal(_) | Self::Result | Self::Variable(_) => Vec::new(),
            Self::Not(a) | Self::Matches(a, _) => vec![a],
            Self::Let { value: a, body: b, .. }
            | Self::Member { of: a, key: b, .. }
            | Self::And(a, b)
            | Self::Or(a, b)
            | Self::Otherwise(a, b)
            | Self::Binary(_, a, b) => vec![a, b],
            Self::If { test, then, otherwise } => vec![test, then, otherwise],
            Self::Slice { of, from, to } => [of].into_iter().chain(from).chain(to).collect(),
            Self::List(items) | Self::Call(_, items) => items.iter().collect(),
            Self::Map(entries) => entries.iter().flat_map(|(key, item)| [key, item]).collect(),
        }
    }
}
