//! The progress that pods make. A pod that comes and goes makes none, so only a new high counts.

use jiff::Timestamp;
use sluice_protocol::{ByRevision, SizingSeen};

#[derive(Default)]
pub struct Highs {
    /// The most available pods that each revision has had since the progress deadline began to run.
    pods: ByRevision<u32>,
    pub raised_at: Option<Timestamp>,
}

impl Highs {
    pub fn follow(&mut self, seen: Option<&SizingSeen>, is_deadline_running: bool, now: Timestamp) {
        let Some(seen) = seen else { return };
        self.pods.retain(|hash, _| seen.sets.contains_key(hash));
        for (hash, set) in &seen.sets {
            // Pods that we have removed are no measure for those that come later.
            let (available, high) =
                (set.available.min(set.size), self.pods.get(hash).map(|high| set.size.min(*high)));
            if high.is_some_and(|high| available > high) {
                self.raised_at = Some(now);
            }
            self.pods.insert(hash.clone(), high.filter(|_| is_deadline_running).unwrap_or(0).max(available));
        }
    }
}
