//! `sluice-replicas`: the ReplicaSet planner, run by the common driver.

use std::process::ExitCode;

use clap::Parser;
use sluice_controller::Owner;
use sluice_plan_replicas::Replicas;
use sluice_protocol::Role;
use sluice_reconcile::Flags;

#[derive(Parser)]
#[command(version, about)]
struct Command {
    #[command(flatten)]
    flags: Flags,
}

fn main() -> ExitCode {
    sluice_reconcile::run(Role::Replicas, Command::parse().flags, |term| Owner::new(Replicas, term))
}
