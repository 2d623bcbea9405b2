//! Label selectors as kubectl takes them.

use std::sync::LazyLock;

use regex::Regex;
use sluice_resources::{LabelSelector, Operator, Requirement};

/// One term, and the comma after it.
static TERM: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^\s* (?:
        !\s*(?<absent>[\w./-]+)
        | (?<key>[\w./-]+) (?:
            \s*(?<sign>==|!=|=)\s*(?<value>[\w.-]*)
            | \s+(?<word>in|notin)\s*\((?<values>[\w.,\s-]*)\)
        )?
    ) \s*(?:,|$)";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn parse(mut text: &str) -> Option<LabelSelector> {
    let mut selector = LabelSelector::default();
    while !text.trim().is_empty() {
        let term = TERM.captures(text)?;
        let part = |name| term.name(name).map(|part| part.as_str());
        let operator = match part("sign").or(part("word")) {
            Some("!=" | "notin") => Operator::NotIn,
            Some(_) => Operator::In,
            None if part("absent").is_some() => Operator::DoesNotExist,
            None => Operator::Exists,
        };
        let values = part("value").or(part("values")).into_iter().flat_map(|list| list.split(','));
        selector.match_expressions.push(Requirement {
            key: part("key").or(part("absent"))?.to_owned(),
            operator,
            values: values.map(|value| value.trim().to_owned()).collect(),
        });
        text = &text[term.get(0)?.end()..];
    }
    Some(selector)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::pairs;

    #[test]
    fn selectors_match_as_in_kubernetes() {
        let labels = pairs(&[("team", "shop"), ("example.com/tier", "web")]);
        let cases = [
            ("", Some(true)),
            ("team=shop", Some(true)),
            (" team == shop , example.com/tier in (db, web) ", Some(true)),
            ("team=shop,example.com/tier=db", Some(false)),
            ("team!=shop", Some(false)),
            ("other!=x,other notin (y)", Some(true)),
            ("team,!other", Some(true)),
            ("!team", Some(false)),
            ("team=", Some(false)),
            ("team: shop", None),
            ("team in shop", None),
            ("team=shop tier=web", None),
        ];
        for (text, want) in cases {
            assert_eq!(parse(text).map(|selector| selector.matches(&labels)), want, "{text}");
        }
    }
}
