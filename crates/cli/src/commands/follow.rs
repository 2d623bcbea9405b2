//! Reads one Rollout again whenever it may have changed.

use std::time::Duration;

use sluice_client::{Cluster, Watch};
use sluice_resources::Key;

use crate::terminal::{Line, Terminal, Tone};

/// Pods and measurements change without a write to the Rollout.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Follower<'a> {
    watch: Watch,
    terminal: &'a Terminal,
    has_read: bool,
    is_disconnected: bool,
}

impl<'a> Follower<'a> {
    pub fn new(cluster: &Cluster, key: &Key, terminal: &'a Terminal) -> Self {
        let watch = cluster.watch(Some(&key.namespace), Some(&key.name), None);
        Self { watch, terminal, has_read: false, is_disconnected: false }
    }

    /// The first read is made at once. Later ones wait for a change, and are retried while the API server is down.
    pub async fn next<T>(
        &mut self,
        read: impl AsyncFn() -> sluice_client::Result<T>,
    ) -> sluice_client::Result<T> {
        loop {
            if self.has_read {
                self.watch.until_changed(POLL_INTERVAL).await;
            }
            match read().await {
                Err(error) if error.is_passing() && self.has_read => {
                    if !std::mem::replace(&mut self.is_disconnected, true) {
                        let warning = Line::toned(Tone::Warning, "warning: ");
                        self.terminal.complain([warning.plain(error).plain("; trying again")]);
                    }
                }
                answer => {
                    (self.has_read, self.is_disconnected) = (true, false);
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
