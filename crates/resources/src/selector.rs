//! Label selectors.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Pairs, wire::null_as_zero};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    #[serde(deserialize_with = "null_as_zero", skip_serializing_if = "Pairs::is_empty")]
    pub match_labels: Pairs,
    #[serde(deserialize_with = "null_as_zero", skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default, deserialize_with = "null_as_zero", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    /// An empty selector matches everything.
    pub fn matches(&self, labels: &Pairs) -> bool {
        contains_all(labels, &self.match_labels)
            && self.match_expressions.iter().all(|rule| rule.matches(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether pods that match still do once they have this label.
    pub fn allows(&self, key: &str, value: &str) -> bool {
        let label = Pairs::from([(key.to_owned(), value.to_owned())]);
        self.match_labels.get(key).is_none_or(|wanted| wanted == value)
            && self.match_expressions.iter().filter(|rule| rule.key == key).all(|rule| rule.matches(&label))
    }
}

impl Requirement {
    fn matches(&self, labels: &Pairs) -> bool {
        let value = labels.get(&self.key);
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

/// As Kubernetes prints it, sorted by key: `app=web,tier in (a,b)`.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| (key, format!("{key}={value}")));
        let expressions = self.match_expressions.iter().map(|rule| (&rule.key, rule.to_string()));
        let mut terms: Vec<_> = labels.chain(expressions).collect();
        terms.sort_by_key(|(key, _)| *key);
        f.write_str(&terms.into_iter().map(|(_, term)| term).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut values = self.values.clone();
        values.sort();
        let (key, values) = (&self.key, values.join(","));
        match self.operator {
            Operator::In => write!(f, "{key} in ({values})"),
            Operator::NotIn => write!(f, "{key} notin ({values})"),
            Operator::Exists => write!(f, "{key}"),
            Operator::DoesNotExist => write!(f, "!{key}"),
        }
    }
}

/// Whether `labels` holds every one of `pairs`.
pub fn contains_all(labels: &Pairs, pairs: &Pairs) -> bool {
    pairs.iter().all(|(key, value)| labels.get(key) == Some(value))
}
