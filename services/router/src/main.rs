//! `sluice-router`: the routing planner, run by the common driver.

use std::process::ExitCode;

use clap::Parser;
use jiff::SignedDuration;
use sluice_controller::Owner;
use sluice_plan_routes::Routes;
use sluice_protocol::Role;
use sluice_reconcile::Flags;
use sluice_resources::parse_drain;

#[derive(Parser)]
#[command(version, about)]
struct Command {
    #[command(flatten)]
    flags: Flags,

    /// How long proxies may take to see a routing change; a Rollout's sluice.dev/drain annotation overrides it
    #[arg(long, env = "SLUICE_DRAIN", value_name = "DURATION", default_value = "15s", value_parser = parse_drain)]
    drain: SignedDuration,
}

fn main() -> ExitCode {
    let Command { flags, drain } = Command::parse();
    sluice_reconcile::run(Role::Router, flags, |term| Owner::new(Routes::new(drain), term))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drain_has_a_unit_and_is_at_most_an_hour() {
        let cases = [
            ("0s", Some(0)),
            ("1.5s", Some(1_500)),
            ("1m30s", Some(90_000)),
            ("15", None),
            ("-1s", None),
            ("2h", None),
        ];
        for (text, want) in cases {
            assert_eq!(parse_drain(text).ok().map(|drain| drain.as_millis()), want, "{text}");
        }
    }
}
