//! Why a spec is refused.

use std::fmt::{self, Display};

/// Messages quote the user's input, and end up in status and in events.
const MAX_QUOTED_CHARS: usize = 300;

/// Prints as `<field>: <cause>; <fix>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecError {
    /// A path such as `spec.strategy.canary.steps[0].setWeight`. A check gives it relative to the value that it was
    /// given, and its caller completes it with [`Self::under`]. It is empty for that value as a whole.
    pub field: String,
    pub cause: String,
    /// What the user should do, as an instruction.
    pub fix: String,
}

impl SpecError {
    pub fn new(field: impl Display, cause: impl Display, fix: impl Display) -> Self {
        Self { field: shortened(field), cause: cause.to_string(), fix: fix.to_string() }
    }

    /// An error in the checked value as a whole, or in an object that it refers to.
    pub fn of_whole(cause: impl Display, fix: impl Display) -> Self {
        Self::new("", cause, fix)
    }

    /// Puts `parent` in front of the field's path.
    pub fn under(self, parent: impl Display) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        Self { field: format!("{parent}{dot}{}", self.field), ..self }
    }

    /// For a caller that knows a better fix than the check does.
    pub(crate) fn with_fix(self, fix: &str) -> Self {
        Self { fix: fix.to_owned(), ..self }
    }

    /// Moves the field into the cause, after `context`. Use it when the field is in another object than the one that
    /// shows the error, such as a template that a Rollout refers to.
    pub fn in_context(self, context: impl Display) -> Self {
        let colon = if self.field.is_empty() { "" } else { ": " };
        Self::of_whole(format_args!("{context}: {}{colon}{}", self.field, self.cause), &self.fix)
    }
}

impl Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.field.is_empty() { "" } else { ": " };
        write!(f, "{}{colon}{}; {}", self.field, self.cause, self.fix)
    }
}

impl std::error::Error for SpecError {}

/// Status, events and reports hold the error as text.
impl From<SpecError> for String {
    fn from(error: SpecError) -> Self {
        error.to_string()
    }
}

/// The user's input, shortened and in quotes.
pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", shortened(text))
}

pub(crate) fn shortened(text: impl Display) -> String {
    let mut text = text.to_string();
    if let Some((cut, _)) = text.char_indices().nth(MAX_QUOTED_CHARS) {
        text.replace_range(cut.., "...");
    }
    text
}
