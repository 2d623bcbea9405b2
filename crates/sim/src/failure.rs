//! How a run can fail.

use std::fmt;

use sluice_rules::{Breach, Rule};

pub enum Failure {
    Breach(Breach),
    /// No rule was broken on the way, but the run did not end where it should.
    Stuck(String),
}

impl Failure {
    pub fn rule(&self) -> Option<Rule> {
        match self {
            Self::Breach(breach) => Some(breach.rule),
            Self::Stuck(_) => None,
        }
    }
}

impl From<Breach> for Failure {
    fn from(breach: Breach) -> Self {
        Self::Breach(breach)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Breach(breach) => write!(f, "{} is broken: {}", breach.rule, breach.message),
            Self::Stuck(how) => write!(f, "stuck: {how}"),
        }
    }
}
