//! When pods last made progress. A pod that crashes and comes back makes none, so only a new peak counts.

use jiff::Timestamp;
use sluice_protocol::{ByRevision, SizingSeen};

#[derive(Default)]
pub struct PodPeaks {
    /// The most available pods that each revision has had since the progress deadline began to run.
    pods: ByRevision<u32>,
    pub raised_at: Option<Timestamp>,
}

impl PodPeaks {
    pub fn follow(&mut self, seen: Option<&SizingSeen>, is_deadline_running: bool, now: Timestamp) {
        let Some(seen) = seen else { return };
        self.pods.retain(|hash, _| seen.sets.contains_key(hash));
        for (hash, set) in &seen.sets {
            // A scale-down lowers the peak, or the pods that are added later would not count as progress.
            let (available, peak) =
                (set.available.min(set.size), self.pods.get(hash).map(|peak| set.size.min(*peak)));
            if peak.is_some_and(|peak| available > peak) {
                self.raised_at = Some(now);
            }
            self.pods.insert(hash.clone(), peak.filter(|_| is_deadline_running).unwrap_or(0).max(available));
        }
    }
}
