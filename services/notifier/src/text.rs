//! Small tools for text that comes from outside.

use sha2::{Digest, Sha256};

/// A short hash of any strings, which is safe in a NATS subject, a header or an object's name.
pub fn digest(parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

/// Whether it could name a Kubernetes object, and so is safe in the path of a request.
pub fn is_object_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253 && text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_keeps_its_parts_apart() {
        assert_ne!(digest(&["ab", "c"]), digest(&["a", "bc"]));
    }

    #[test]
    fn a_name_is_one_path_segment() {
        assert_eq!(
            ["web.v2", "", "..", "a/b", "a?b"].map(is_object_name),
            [true, false, false, false, false]
        );
    }
}
