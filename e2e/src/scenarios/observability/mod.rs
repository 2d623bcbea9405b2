//! A release as outsiders follow it: by its events, its trace and its metrics.

mod events;
mod metrics;
mod subscriber;
mod traces;

use anyhow::Result;

pub use self::metrics::Metrics;
use crate::{
    cluster::{Sluice, SluiceOptions},
    scene::Scene,
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    [events::all(), traces::all(), metrics::all()].concat()
}

fn start_sluice<'a>(s: &'a Scene, environment: &[(&'static str, &str)]) -> Result<&'a Sluice> {
    let environment = environment.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    sluice.start()?;
    Ok(sluice)
}
