//! The `sluice` command. `crds` prints the CustomResourceDefinitions.

use std::io::{self, ErrorKind, Write};

use anyhow::Context;
use clap::{Parser, Subcommand};

/// Progressive delivery for Kubernetes and Istio.
#[derive(Parser)]
#[command(name = "sluice", version)]
struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the CustomResourceDefinitions as YAML, for `kubectl apply -f -`
    Crds,
}

fn main() -> anyhow::Result<()> {
    match Args::parse().command {
        Command::Crds => print(&crds_as_yaml()?),
    }
}

fn crds_as_yaml() -> anyhow::Result<String> {
    sluice_resources::crds().iter().map(|crd| Ok(format!("---\n{}", serde_saphyr::to_string(crd)?))).collect()
}

fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("writing to standard output"),
    }
}
