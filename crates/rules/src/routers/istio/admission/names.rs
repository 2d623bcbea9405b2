//! Hosts, subset names and labels.

use super::{Faults, refuse};

impl Faults {
    pub(super) fn domain(&mut self, host: &str) {
        refuse!(self, host.is_empty(), "empty domain name not allowed");
        refuse!(self, host.len() > 255, "domain name {host:?} too long (max 255)");
        // A wildcard may stand for the first label, or for its start.
        let rest = ["*.", "*-", "*"].into_iter().find_map(|wildcard| host.strip_prefix(wildcard));
        if let Some(label) = rest.unwrap_or(host).split_terminator('.').find(|label| !is_word(label, b"-")) {
            self.0.push(format!("domain name {host:?} invalid (label {label:?} invalid)"));
        }
    }

    pub(super) fn subset_name(&mut self, name: &str) {
        refuse!(self, name.is_empty(), "subset name cannot be empty");
        refuse!(self, !name.is_empty() && !is_word(name, b"-"), "subset name is invalid: {name}");
    }

    pub(super) fn label(&mut self, key: &str, value: &str) {
        let name = match key.split_once('/') {
            Some((prefix, name)) if prefix.split('.').all(|label| is_word(label, b"-")) => name,
            _ => key,
        };
        refuse!(self, !is_word(name, b"-_."), "invalid tag key: {key:?}");
        refuse!(self, !value.is_empty() && !is_word(value, b"-_."), "invalid tag value: {value:?}");
    }
}

/// Up to 63 letters and digits, with `inner` characters allowed between them.
fn is_word(text: &str, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= 63
        && [bytes.first(), bytes.last()].iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || inner.contains(byte))
}

/// Whether `host`, which may start with a wildcard, includes `name`.
pub(super) fn covers(host: &str, name: &str) -> bool {
    host.strip_prefix('*').map_or(host == name, |suffix| name.ends_with(suffix))
}
