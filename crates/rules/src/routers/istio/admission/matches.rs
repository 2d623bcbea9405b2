//! The conditions of an HTTP route.

use regex_syntax::ast::{ErrorKind, parse::Parser};
use serde_json::Value;
use sluice_resources::Rest;

use super::{Faults, refuse};

impl Faults {
    pub(super) fn http_match(&mut self, entry: &Rest) {
        for (field, condition) in entry {
            let named = condition.as_object().into_iter().flatten();
            match field.as_str() {
                "uri" | "scheme" | "method" | "authority" => self.string_match(field, condition),
                "queryParams" => named.for_each(|(_, matcher)| self.string_match(field, matcher)),
                "headers" | "withoutHeaders" => {
                    for (name, matcher) in named {
                        refuse!(self, name.is_empty(), "header name cannot be empty");
                        refuse!(self, !is_header_name(name), "header name {name} is not a valid header name");
                        refuse!(self, matcher.is_null(), "header match {name} cannot be null");
                        self.string_match(field, matcher);
                    }
                }
                _ => {}
            }
        }
    }

    fn string_match(&mut self, field: &str, matcher: &Value) {
        let empty_prefix = field != "uri" && matcher["prefix"] == "";
        refuse!(self, empty_prefix, "{field:?}: prefix string match should not be empty");
        let Some(regex) = matcher["regex"].as_str() else { return };
        refuse!(self, regex.is_empty(), "{field:?}: regex string match should not be empty");
        if regex.len() > 1024 {
            self.0.push(format!("{field:?}: regex is too large, max length allowed is 1024"));
        } else if let Some(error) = re2_error(regex) {
            self.0.push(format!(
                "{field:?}: error parsing regexp: {error}; Istio uses RE2 style regex-based match \
                 (https://github.com/google/re2/wiki/Syntax)"
            ));
        }
    }
}

fn is_header_name(name: &str) -> bool {
    matches!(name, ":method" | ":scheme" | ":authority" | ":path" | ":status")
        || name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Rust's syntax is close to RE2's. What only Rust refuses, such as a literal brace or `\Q`, passes.
fn re2_error(regex: &str) -> Option<String> {
    let error = Parser::new().parse(regex).err()?;
    let (start, end) = (error.span().start.offset, error.span().end.offset);
    let part = regex.get(start..end.max(start + 1)).unwrap_or(regex);
    let (what, quoted) = match error.kind() {
        ErrorKind::RepetitionMissing if part != "{" => ("missing argument to repetition operator", part),
        ErrorKind::RepetitionCountInvalid => ("invalid repeat count", part),
        ErrorKind::GroupUnclosed => ("missing closing )", regex),
        ErrorKind::GroupUnopened => ("unexpected )", regex),
        ErrorKind::ClassUnclosed => ("missing closing ]", regex.get(start..).unwrap_or(regex)),
        ErrorKind::ClassRangeInvalid => ("invalid character class range", part),
        ErrorKind::EscapeUnexpectedEof => ("trailing backslash at end of expression", ""),
        ErrorKind::UnsupportedBackreference => ("invalid escape sequence", part),
        ErrorKind::EscapeUnrecognized if part != r"\Q" => ("invalid escape sequence", part),
        ErrorKind::UnsupportedLookAround | ErrorKind::FlagUnrecognized => {
            ("invalid or unsupported Perl syntax", part)
        }
        _ => return None,
    };
    Some(format!("{what}: `{quoted}`"))
}
