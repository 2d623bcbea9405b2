//! What is wrong in a file, and where.

use serde::Serialize;

/// In characters. A message may quote a key or a value, which can be megabytes long.
const LONGEST_MESSAGE: usize = 800;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Kubernetes or Sluice would refuse it.
    Error,
    /// It would run, but probably not as meant.
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub file: String,
    pub line: Option<u64>,
    pub severity: Severity,
    /// Such as `Rollout web`.
    pub object: Option<String>,
    pub message: String,
    /// The template that `helm template` rendered the object from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Finding {
    pub fn of_file(file: &str, line: Option<u64>, message: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            line,
            severity: Severity::Error,
            object: None,
            message: shortened(&message.to_string()),
            source: None,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Cuts out the middle, because a message starts with the field and ends with the fix.
pub fn shortened(text: &str) -> String {
    let length = text.chars().count();
    if length <= LONGEST_MESSAGE {
        return text.to_owned();
    }
    let kept = LONGEST_MESSAGE / 4;
    text.chars().take(kept).chain(['…']).chain(text.chars().skip(length - kept)).collect()
}
