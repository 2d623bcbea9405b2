//! Text that comes from outside.

/// At most `most` characters, of which the last is `…` if some were cut.
pub fn clip(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        None => text.to_owned(),
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters() {
        assert_eq!([clip("äöü", 3), clip("äöüß", 3)], ["äöü", "äö…"]);
    }
}
