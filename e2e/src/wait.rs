//! Waiting on a condition, with a time-out.

use std::{
    env, thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

/// How long one wait may take: 90 s, or the seconds in `SLUICE_E2E_PATIENCE`.
pub fn patience() -> Duration {
    let seconds = env::var("SLUICE_E2E_PATIENCE").ok().and_then(|text| text.parse().ok());
    Duration::from_secs(seconds.unwrap_or(90))
}

/// Asks `look` until it finds something or fails.
pub fn find<T>(what: &str, patience: Duration, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(found) = look()? {
            return Ok(found);
        }
        ensure!(start.elapsed() < patience, "waited {patience:?} in vain for {what}");
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    find(what, patience(), || Ok(holds()?.then_some(())))
}
