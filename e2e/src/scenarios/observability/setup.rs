//! Starts Sluice with the settings that a scenario needs.

use anyhow::Result;

use crate::{
    cluster::{Sluice, SluiceOptions},
    scene::Scene,
};

pub fn start_sluice<'a>(s: &'a Scene, environment: &[(&'static str, &str)]) -> Result<&'a Sluice> {
    let environment = environment.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    sluice.start()?;
    Ok(sluice)
}
