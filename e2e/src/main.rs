//! The command behind `make demo` and `make up`.

use clap::Parser;
use sluice_e2e::demo;

/// Runs Sluice on a local control plane with simulated pods.
///
/// Programs that are not on PATH are fetched into SLUICE_CACHE (default: ~/.cache/sluice).
#[derive(Parser)]
#[command(name = "sluice-e2e")]
enum Command {
    /// Show a canary release that a third revision interrupts.
    Demo,
    /// Keep a cluster running until Ctrl-C, and print how to reach it.
    Up,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Demo => demo::demo(),
        Command::Up => demo::up(),
    }
}
