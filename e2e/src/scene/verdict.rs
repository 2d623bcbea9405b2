//! The end of every scenario: the services fall silent, and the checker reads what they did.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use sluice_resources::{Kind, keys, parse_drain};
use sluice_rules::Checker;

use super::Scene;
use crate::{background::lock, history::judge};

/// Silence for a drain and this much more means that no further write is on its way.
const QUIET: Duration = Duration::from_millis(1500);

impl Scene {
    /// Waits until the services have stopped writing. A scenario uses it to show that nothing happens.
    pub fn settle(&self) -> Result<()> {
        let (start, drain) = (Timestamp::now(), self.longest_drain()?);
        self.find("the services to stop writing", || {
            let last = self.cluster.recorder.our_last_request(&self.shared.namespaces)?;
            let quiet_since = last.map_or(start, |last| last.max(start));
            Ok((Timestamp::now() > quiet_since + drain + QUIET).then_some(()))
        })
    }

    /// Adds the rules' verdict to the scenario's own `outcome`, and to any failure the cluster's state.
    pub fn conclude(&self, outcome: Result<()>) -> Result<()> {
        let outcome = outcome.and_then(|()| self.settle());
        let traffic = self.shared.traffic.as_ref().map_or(Ok(()), |traffic| traffic.stop(self));
        let rules = self.replay().and_then(|mut checker| {
            checker.tick(Timestamp::now())?;
            // A scenario that broke off has not come to rest.
            if outcome.is_ok() {
                checker.at_rest(Timestamp::now())?;
            }
            Ok(())
        });

        let failures =
            [rules, self.ensure_nothing_was_refused(), traffic, outcome].into_iter().filter_map(Result::err);
        let failures: Vec<_> = failures.map(|error| format!("{error:#}")).collect();
        if failures.is_empty() {
            return Ok(());
        }
        Err(self.cluster.plane.run.blame(anyhow!(
            "{}\n\nAt the end:\n{}",
            failures.join("\n\n"),
            self.view()?
        )))
    }

    fn longest_drain(&self) -> Result<Duration> {
        let view = self.view()?;
        let annotated = view.all(Kind::Rollout).filter_map(|rollout| {
            let drain = parse_drain(rollout["metadata"]["annotations"][keys::DRAIN].as_str()?).ok()?;
            Some(drain.unsigned_abs())
        });
        Ok(annotated.fold(self.drain(), Duration::max))
    }

    fn replay(&self) -> Result<Checker> {
        let writes = self.cluster.recorder.writes(&self.shared.namespaces)?;
        judge::replay(&writes, self.drain(), &lock(&self.shared.disturbances))
    }

    pub fn ensure_nothing_was_refused(&self) -> Result<()> {
        let refusals = self.cluster.recorder.refusals(&self.shared.namespaces)?;
        let first = &refusals[..refusals.len().min(5)];
        ensure!(first.is_empty(), "{} of our writes were refused:\n  {}", refusals.len(), first.join("\n  "));
        self.sluice().ensure_no_panic()?;
        self.sluice().nats.ensure_no_service_was_refused()
    }
}
