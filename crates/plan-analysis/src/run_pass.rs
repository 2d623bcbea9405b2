//! What one pass over a run works with.

use jiff::Timestamp;
use sluice_controller::{Ask, Pass, Probe, Store, earliest};
use sluice_resources::AnalysisRun;

use crate::record;

/// What one pass over a run has at hand.
pub struct RunPass<'a> {
    pub run: &'a AnalysisRun,
    pub store: &'a Store,
    pub now: Timestamp,
    pub pass: &'a mut Pass,
    pub last_probe: &'a mut u64,
}

impl RunPass<'_> {
    /// Whether `time` has been reached. If not, this schedules a pass for then.
    pub fn is_due(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.pass.wake_at = earliest([self.pass.wake_at, Some(time)]);
        }
        time <= self.now
    }

    pub fn ask(&mut self, metric: &str, ordinal: u32, ask: Ask) -> u64 {
        *self.last_probe += 1;
        let (id, trace) = (*self.last_probe, record::span_of(self.run, metric, ordinal));
        self.pass.probes.push(Probe { id, metric: metric.to_owned(), trace, ask });
        id
    }
}
