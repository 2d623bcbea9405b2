//! W3C trace contexts. Each release is one trace.
//!
//! Its ids are hashes of what they identify, so every leader and every client computes the same ones.

use std::fmt;

use sha2::{Digest, Sha256};

const SAMPLED: u8 = 1;

/// A W3C `traceparent`: `00-<trace id>-<span id>-<flags>`.
#[derive(Clone, Copy)]
pub struct Traceparent<'a> {
    pub trace_id: &'a str,
    pub span_id: &'a str,
    flags: u8,
}

impl<'a> Traceparent<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let ["00", trace_id, span_id, flags] = text.splitn(4, '-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let flags = u8::from_str_radix(flags, 16).ok().filter(|_| is_hex(flags, 2))?;
        (is_trace_id(trace_id) && is_id(span_id, 16)).then_some(Self { trace_id, span_id, flags })
    }

    pub fn is_sampled(&self) -> bool {
        self.flags & SAMPLED != 0
    }

    /// The `traceparent` of the span with this unique name. It is in the trace of `parent`, or else starts one.
    pub fn of_span(name: &str, parent: Option<&str>) -> String {
        let hash = sha256(name);
        span_in(parent, &hash[32..], &hash[..16])
    }
}

impl fmt::Display for Traceparent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{}-{}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}

/// The trace of one revision of one Rollout.
pub struct Trace<'a> {
    pub uid: &'a str,
    pub revision: u64,
    /// The `traceparent` of the job that started the release.
    pub joins: Option<&'a str>,
}

impl Trace<'_> {
    /// The id of the trace that the release has joined, or else its own.
    pub fn id(&self) -> String {
        match self.joins.and_then(Traceparent::parse) {
            Some(parent) => parent.trace_id.to_owned(),
            None => sha256(&format!("{}/{}", self.uid, self.revision))[..32].to_owned(),
        }
    }

    /// The `traceparent` of an attempt's span, or of the span of one of its steps.
    pub fn span(&self, attempt: u32, step: Option<u32>) -> String {
        let step = step.map(|index| format!("/{index}")).unwrap_or_default();
        let hash = sha256(&format!("{}/{}/{attempt}{step}", self.uid, self.revision));
        span_in(self.joins, &self.id(), &hash[..16])
    }
}

pub fn is_trace_id(text: &str) -> bool {
    is_id(text, 32)
}

/// `trace_id` is used only if `parent` is missing or malformed.
fn span_in(parent: Option<&str>, trace_id: &str, span_id: &str) -> String {
    let own = Traceparent { trace_id, span_id, flags: SAMPLED };
    Traceparent { span_id, ..parent.and_then(Traceparent::parse).unwrap_or(own) }.to_string()
}

fn sha256(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

fn is_id(text: &str, length: usize) -> bool {
    is_hex(text, length) && text.bytes().any(|byte| byte != b'0')
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_traceparent_is_read() {
        let cases = [
            ("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", true),
            ("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00", true),
            ("00-0AF7651916CD43DD8448EB211C80319C-b7ad6b7169203331-01", false),
            ("00-00000000000000000000000000000000-b7ad6b7169203331-01", false),
            ("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01-more", false),
            ("0af7651916cd43dd8448eb211c80319c", false),
            ("", false),
        ];
        for (text, is_valid) in cases {
            assert_eq!(Traceparent::parse(text).is_some(), is_valid, "{text}");
        }
    }

    /// A release that is under way during an upgrade must stay in its trace.
    #[test]
    fn derived_ids_never_change() {
        let own = Trace { uid: "a", revision: 2, joins: None };
        assert_eq!(own.id(), "008ab5044997b38f1d0cac9e7fb08d89");
        assert_eq!(own.span(1, Some(3)), "00-008ab5044997b38f1d0cac9e7fb08d89-d294850ea535fcf9-01");
        assert_eq!(
            Traceparent::of_span("a/m/1", None),
            "00-016846bff3c9fd1b59b80fd7300f4342-a4efef9022160363-01"
        );

        let joined = Trace { joins: Some("00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"), ..own };
        assert_eq!(joined.id(), "0af7651916cd43dd8448eb211c80319c");
        assert_eq!(joined.span(1, None), "00-0af7651916cd43dd8448eb211c80319c-7125c60662e28369-00");
    }
}
