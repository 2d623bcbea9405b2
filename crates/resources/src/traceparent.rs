//! The W3C trace context, as annotations and events carry it.

#[derive(Clone, Copy)]
pub struct Traceparent<'a> {
    pub trace_id: &'a str,
    pub flags: &'a str,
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
