//! `sluice-orchestrator`: the release planner, run by the common driver.

use std::process::ExitCode;

use clap::Parser;
use sluice_plan_release::Orchestrator;
use sluice_protocol::Role;
use sluice_reconcile::Flags;

#[derive(Parser)]
#[command(version, about)]
struct Command {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    sluice_reconcile::run(Role::Orchestrator, Command::parse().flags, Orchestrator::new)
}
