//! Soaks the planners on new seeds, or replays one.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use clap::Parser;
use sluice_sim::{Scenario, Weather, play, shrink, survey};

/// The planners allocate a lot of small things, and a soak spends much of its time on that.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Plays simulated histories under the rule checker.
#[derive(Parser)]
struct Flags {
    /// How long to go on, such as 10m
    #[arg(long = "for", value_parser = humantime::parse_duration, default_value = "1m")]
    duration: Duration,
    /// Stop after this many histories
    #[arg(long)]
    histories: Option<usize>,
    /// The first seed [default: a new one]
    #[arg(long)]
    from: Option<u64>,
    /// Replay one seed, and print its shrunk history if it fails
    #[arg(long)]
    seed: Option<u64>,
    /// Draw no faults
    #[arg(long)]
    calm: bool,
}

fn main() -> ExitCode {
    let flags = Flags::parse();
    let weather = if flags.calm { Weather::Calm } else { Weather::Faulty };
    if let Some(seed) = flags.seed {
        let scenario = Scenario::draw(seed, weather);
        let run = play(&scenario, &mut (), true);
        if run.result.is_ok() {
            println!("seed {seed} passes:\n{scenario}{}", run.history.join("\n"));
            return ExitCode::SUCCESS;
        }
        println!("{}", shrink(&scenario, || ()));
        return ExitCode::FAILURE;
    }

    let (from, started) = (flags.from.unwrap_or_else(|| fastrand::u64(..1 << 48)), Instant::now());
    let seeds = (from..)
        .take(flags.histories.unwrap_or(usize::MAX))
        .take_while(|_| started.elapsed() < flags.duration);
    let survey = survey(seeds, weather);
    for (seed, failure) in &survey.failures {
        println!("seed {seed}: {failure}");
    }
    if let Some((seed, _)) = survey.failures.first() {
        println!("\n{}", shrink(&Scenario::draw(*seed, weather), || ()));
    }
    println!(
        "{} histories from seed {from}, {} changes checked, {} failed, in {:.0?}",
        survey.histories,
        survey.changes,
        survey.failures.len(),
        started.elapsed()
    );
    if survey.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
