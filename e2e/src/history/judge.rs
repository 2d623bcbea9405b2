//! Puts a recorded history before the rule checker.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use sluice_resources::Object;
use sluice_rules::{Change, Checker, Limits};

use super::Write;

/// Generous, as many scenarios share few cores. The simulator holds the planners to tight times.
const LAG: SignedDuration = SignedDuration::from_secs(8);

/// One clock serves all processes, but deadlines are whole seconds.
const SLACK: SignedDuration = SignedDuration::from_secs(1);

/// Fails on the first broken rule. The checker comes back for questions about the final state.
pub fn replay(writes: &[Write], drain: Duration, disturbances: &[(Timestamp, Timestamp)]) -> Result<Checker> {
    replay_with_lag(writes, drain, LAG, disturbances)
}

pub fn replay_with_lag(
    writes: &[Write],
    drain: Duration,
    lag: SignedDuration,
    disturbances: &[(Timestamp, Timestamp)],
) -> Result<Checker> {
    let mut checker = Checker::new(Limits { drain: drain.try_into()?, lag, slack: SLACK });
    for &(from, until) in disturbances {
        checker.disturbed(from, until);
    }
    for write in writes {
        let object = write.object.as_ref().map(|json| Object::decode(write.kind, json).map(Arc::new));
        let object = object.transpose().with_context(|| format!("decoding {} {}", write.kind, write.key))?;
        checker.tick(write.at)?;
        checker.observe(Change {
            at: write.at,
            by: write.by,
            kind: write.kind,
            key: write.key.clone(),
            object,
        })?;
    }
    Ok(checker)
}
