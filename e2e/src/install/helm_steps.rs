//! Steps that several tests of the chart share.

use std::process::Command;

use anyhow::Result;

use super::{SERVICES, pods};
use crate::{chart, cluster::run_to_end, scene::Scene};

/// By default: two of each service, and three of NATS.
pub const PODS: usize = 2 * SERVICES.len() + 3;

pub const LAST_PAUSE: i64 = 4;

/// From the first pause.
pub fn finish(s: &Scene, tag: &str) -> Result<()> {
    s.promote()?;
    s.paused(tag, LAST_PAUSE)?;
    s.promote_to_end(tag)?;
    pods::ensure_no_trouble(&pods::all(s)?)
}

pub fn helm(s: &Scene, verb: &str) -> Result<Command> {
    let mut command = chart::helm(verb)?;
    s.aim(&mut command)?;
    Ok(command)
}

pub fn uninstall(s: &Scene) -> Result<()> {
    run_to_end(helm(s, "uninstall")?.arg("--wait"))?;
    s.find("Sluice's pods to go", || Ok(pods::all(s)?.is_empty().then_some(())))
}
