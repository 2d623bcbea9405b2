//! What is wrong in a file, and where.

use serde::Serialize;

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
}

impl Finding {
    pub fn of_file(file: &str, line: Option<u64>, message: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            line,
            severity: Severity::Error,
            object: None,
            message: message.to_string(),
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
