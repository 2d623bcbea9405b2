//! The short hash that Argo Rollouts names revisions and step lists by.

use serde::Serialize;

/// The running state of 32-bit FNV-1a.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortHash(u32);

impl Default for ShortHash {
    fn default() -> Self {
        Self(0x811c_9dc5)
    }
}

impl ShortHash {
    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |state, byte| (state ^ u32::from(*byte)).wrapping_mul(0x0100_0193)))
    }

    /// Hashes the compact JSON of `value`, with the characters escaped that Go escapes for HTML's sake.
    pub fn of_json(value: &impl Serialize) -> Self {
        // Only a map whose keys are not strings can fail to serialise.
        let json = serde_json::to_string(value).unwrap_or_default();
        json.chars().fold(Self::default(), |hash, c| match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                hash.with_bytes(format!("\\u{:04x}", u32::from(c)).as_bytes())
            }
            _ => hash.with_bytes(c.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }

    /// Decimal, in an alphabet that spells no words.
    pub fn encode(self) -> String {
        self.0.to_string().bytes().map(|digit| char::from(b"456789bcdf"[usize::from(digit - b'0')])).collect()
    }
}
