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

    /// Names this cluster in public events; clusters that share a stream need different names
    #[arg(long, env = "SLUICE_CLUSTER_NAME", value_name = "NAME", default_value = "default", value_parser = cluster_name)]
    cluster_name: String,

    /// How many NATS nodes keep the stream of public events, if it has to be created
    #[arg(long, env = "SLUICE_EVENTS_REPLICAS", value_name = "COUNT", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=5))]
    events_replicas: u8,
}

/// The name is one segment of each event's `source` URI.
fn cluster_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
    let name = (is_plain && (1..=253).contains(&text.len())).then(|| text.to_owned());
    name.ok_or("give 1 to 253 of A-Z, a-z, 0-9, '-', '_', '.' and ':'")
}

fn main() -> ExitCode {
    let Command { flags, cluster_name, events_replicas } = Command::parse();
    sluice_reconcile::run_publishing(Role::Orchestrator, flags, events_replicas.into(), |term| {
        Orchestrator::new(term).announcing(&cluster_name)
    })
}
