//! The services that run a controller.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Orchestrator,
    Router,
    Replicas,
    Analysis,
}

impl Role {
    /// The roles that exchange intents and reports. The analysis service does not: its only input is AnalysisRuns.
    pub const ALL: [Self; 3] = [Self::Orchestrator, Self::Router, Self::Replicas];

    pub fn name(self) -> &'static str {
        match self {
            Self::Orchestrator => "orchestrator",
            Self::Router => "router",
            Self::Replicas => "replicas",
            Self::Analysis => "analysis",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
