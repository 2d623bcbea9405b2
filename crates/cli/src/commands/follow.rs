//! Looking at one Rollout again whenever it may have changed.

use std::time::Duration;

use sluice_client::{Cluster, Watch};
use sluice_resources::Key;

use crate::terminal::{Line, Terminal, Tone};

/// Pods and measurements change without a write to the Rollout.
const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Follower<'a> {
    watch: Watch,
    terminal: &'a Terminal,
    has_seen: bool,
    is_cut_off: bool,
}

impl<'a> Follower<'a> {
    pub fn new(cluster: &Cluster, key: &Key, terminal: &'a Terminal) -> Self {
        let watch = cluster.watch(Some(&key.namespace), Some(&key.name), None);
        Self { watch, terminal, has_seen: false, is_cut_off: false }
    }

    /// The first look comes at once. Later ones outlast an API server that is away.
    pub async fn next<T>(
        &mut self,
        look: impl AsyncFn() -> sluice_client::Result<T>,
    ) -> sluice_client::Result<T> {
        loop {
            if self.has_seen {
                self.watch.until_changed(LOOK_EVERY).await;
            }
            match look().await {
                Err(error) if error.is_passing() && self.has_seen => {
                    if !std::mem::replace(&mut self.is_cut_off, true) {
                        let warning = Line::toned(Tone::Warning, "warning: ");
                        self.terminal.complain([warning.plain(error).plain("; trying again")]);
                    }
                }
                answer => {
                    (self.has_seen, self.is_cut_off) = (true, false);
                    return answer;
                }
            }
        }
    }
}

/// `None` once the time is up. Zero is no limit.
pub async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    if limit.is_zero() { Some(work.await) } else { tokio::time::timeout(limit, work).await.ok() }
}
