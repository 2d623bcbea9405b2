//! Turns a seed into a scenario. New features get a new family, so that the old seeds keep their meaning.

mod dice;
mod istio;

use std::fmt;

use clap::ValueEnum;
pub use dice::Dice;
use fastrand::Rng;

use crate::{Scenario, Weather};

/// A kind of scenario, with seeds of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Family {
    /// Canaries on Istio
    Istio,
}

impl Family {
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    pub fn draw(self, seed: u64, weather: Weather) -> Scenario {
        let dice = &mut Dice(&mut Rng::with_seed(seed));
        let scenario = match self {
            Self::Istio => istio::draw(dice, seed, weather),
        };
        Scenario { family: Some(self), ..scenario }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
