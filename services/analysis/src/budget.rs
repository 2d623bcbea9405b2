//! Bounds the memory of the answers in flight, from the reading of a reply until the planner has judged it.
//!
//! A small reply is read at once. A large one waits for a place, with its rest still on the server's side. Each place
//! stands for the largest reply that is allowed, so a reply that has one never needs another.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use sluice_controller::Reservation;
use sluice_resources::Key;
use tokio::sync::Semaphore;

/// A reply up to this size needs no place.
pub const SMALL_BYTES: usize = 64 << 10;

pub const PLACES: usize = 16;

/// Fewer than all, so that one run's slow replies hold up no other run.
pub const PLACES_OF_A_RUN: usize = 4;

pub struct Budget {
    all: Arc<Semaphore>,
    /// Of the runs that hold a place or wait for one.
    runs: Mutex<BTreeMap<Key, Weak<Semaphore>>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(PLACES)), runs: Mutex::default() }
    }
}

impl Budget {
    pub async fn reserve(&self, run: &Key) -> Reservation {
        // Acquiring fails only on a closed semaphore, and these are never closed.
        let of_run = self.places_of(run).acquire_owned().await;
        Reservation(Arc::new((of_run, self.all.clone().acquire_owned().await)))
    }

    fn places_of(&self, run: &Key) -> Arc<Semaphore> {
        let mut runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        runs.retain(|_, places| places.strong_count() > 0);
        runs.get(run).and_then(Weak::upgrade).unwrap_or_else(|| {
            let places = Arc::new(Semaphore::new(PLACES_OF_A_RUN));
            runs.insert(run.clone(), Arc::downgrade(&places));
            places
        })
    }
}
