//! Bounds the memory of the answers in flight, from the reading of a reply until the planner has judged it.
//!
//! A small reply is read at once. A large one waits for a permit, with the rest of it still unread. Each permit covers
//! the largest allowed reply, so no reply needs two.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use sluice_controller::Reservation;
use sluice_resources::Key;
use tokio::sync::Semaphore;

/// A reply up to this size needs no permit.
pub const SMALL_BYTES: usize = 64 << 10;

pub const PERMITS: usize = 16;

/// Less than the total, so that one run's slow replies cannot hold up other runs.
pub const PERMITS_PER_RUN: usize = 4;

pub struct Budget {
    all: Arc<Semaphore>,
    /// A semaphore for each run that holds a permit or waits for one.
    runs: Mutex<BTreeMap<Key, Weak<Semaphore>>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(PERMITS)), runs: Mutex::default() }
    }
}

impl Budget {
    pub async fn reserve(&self, run: &Key) -> Reservation {
        // Acquiring fails only on a closed semaphore, and these are never closed.
        let of_run = self.permits_of(run).acquire_owned().await;
        Reservation(Arc::new((of_run, self.all.clone().acquire_owned().await)))
    }

    fn permits_of(&self, run: &Key) -> Arc<Semaphore> {
        let mut runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        runs.retain(|_, permits| permits.strong_count() > 0);
        runs.get(run).and_then(Weak::upgrade).unwrap_or_else(|| {
            let permits = Arc::new(Semaphore::new(PERMITS_PER_RUN));
            runs.insert(run.clone(), Arc::downgrade(&permits));
            permits
        })
    }
}
