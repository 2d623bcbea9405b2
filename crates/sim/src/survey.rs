//! Plays many seeds, on all cores.

use std::{sync::Mutex, thread};

use crate::{Failure, Family, FaultMode, play};

#[derive(Default)]
pub struct Survey {
    pub histories: u64,
    pub changes: u64,
    /// By family and seed.
    pub failures: Vec<(Family, u64, Failure)>,
}

pub fn survey(seeds: impl Iterator<Item = (Family, u64)> + Send, fault_mode: FaultMode) -> Survey {
    let shared = Mutex::new((seeds, Survey::default()));
    let lock = || shared.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let work = || {
        while let Some((family, seed)) = { lock().0.next() } {
            let run = play(&family.draw(seed, fault_mode), &mut (), false);
            let survey = &mut lock().1;
            survey.histories += 1;
            survey.changes += run.changes;
            survey.failures.extend(run.result.err().map(|failure| (family, seed, failure)));
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let mut survey = std::mem::take(&mut lock().1);
    survey.failures.sort_by_key(|(family, seed, _)| (*family, *seed));
    survey
}
