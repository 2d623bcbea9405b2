//! Random faults for a given time.

use std::{
    iter,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fastrand::Rng;

use super::{LAG, Programs, Storm, Tally, Wave};

/// A history is held in memory and judged at its end, so a long soak is a series of clusters.
const WAVES_PER_CLUSTER: usize = 30;

#[derive(clap::Args)]
pub struct Soak {
    /// Start no more faults after this long, such as 30m
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Duration,
    /// Stop sooner, once there have been this many faults
    #[arg(long)]
    faults: Option<usize>,
    /// Draws the faults and the users' moves, but cannot repeat their timing [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// How long the checker lets news take to reach a write [default: 4s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    lag: Option<Duration>,
}

/// Fails on a broken rule, a stuck Rollout, or a takeover that is slower than promised.
pub fn soak(flags: &Soak) -> Result<()> {
    let (seed, lag) = (flags.seed.unwrap_or_else(|| fastrand::u64(..1 << 48)), flags.lag.unwrap_or(LAG));
    println!("seed {seed}, lag {lag:?}");
    let (programs, start, mut rng) = (Programs::copy()?, Instant::now(), Rng::with_seed(seed));
    let goes_on = |faults| start.elapsed() < flags.duration && flags.faults.is_none_or(|most| faults < most);

    let mut total = Tally::default();
    while goes_on(total.faults()) {
        let (mut dice, mut faults) = (rng.fork(), total.faults());
        let waves = iter::from_fn(|| {
            let wave = goes_on(faults).then(|| Wave::draw(&mut dice))?;
            faults += wave.0.iter().map(Vec::len).sum::<usize>();
            Some(wave)
        });
        total += Storm::run(&programs, lag, &mut rng, waves.take(WAVES_PER_CLUSTER)).with_context(|| {
            format!("seed {seed} failed, after {} faults on earlier clusters", total.faults())
        })?;
        println!("\n{total}\nno broken rule and no stuck Rollout on seed {seed}\n");
    }
    total.ensure_takeovers_were_in_time()
}
