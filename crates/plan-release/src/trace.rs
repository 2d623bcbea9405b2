//! One release is one trace. Its ids are derived, so every leader arrives at the same ones.

use sha2::{Digest, Sha256};

/// A W3C `traceparent`.
#[derive(Clone, Copy)]
pub struct Traceparent<'a> {
    pub trace_id: &'a str,
    flags: &'a str,
}

impl<'a> Traceparent<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let is_hex = |text: &str, length| {
            text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_id = |text: &str, length| is_hex(text, length) && text.bytes().any(|byte| byte != b'0');
        let ["00", trace_id, span_id, flags] = text.splitn(4, '-').collect::<Vec<_>>()[..] else {
            return None;
        };
        (is_id(trace_id, 32) && is_id(span_id, 16) && is_hex(flags, 2)).then_some(Self { trace_id, flags })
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
    /// The `traceparent` of an attempt's span, or of the span of one of its steps.
    pub fn span(&self, attempt: u32, step: Option<u32>) -> String {
        let digest =
            |part: &str| format!("{:x}", Sha256::digest(format!("{}/{}{part}", self.uid, self.revision)));
        let step = step.map(|index| format!("/{index}")).unwrap_or_default();
        let (own_id, span_id) = (digest(""), digest(&format!("/{attempt}{step}")));
        let own = Traceparent { trace_id: &own_id[..32], flags: "01" };
        let Traceparent { trace_id, flags } = self.joins.and_then(Traceparent::parse).unwrap_or(own);
        format!("00-{trace_id}-{}-{flags}", &span_id[..16])
    }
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
}
