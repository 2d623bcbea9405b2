//! Every scenario, on one shared cluster. `cargo test --test scenarios -- NAME` runs some of them.

use std::process::ExitCode;

use sluice_e2e::{
    cluster::{Cluster, Options},
    scenarios,
    suite::{self, Stage},
};

fn main() -> anyhow::Result<ExitCode> {
    suite::run(scenarios::all(), || Ok(Stage { cluster: Cluster::start(Options::default())?, traffic: None }))
}
