//! Turns a seed into a scenario. The generators may change freely, because a history that has found a bug is saved as a
//! script.

mod analysis;
mod dice;
mod features;
mod istio;
mod outages;
mod restarts;
mod strategies;
mod workloads;

use std::fmt;

use clap::ValueEnum;
pub use dice::Dice;
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{Scenario, Weather};

/// A kind of scenario, with seeds of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum Family {
    /// Canaries on Istio
    Istio,
    /// The same, with the options and acts that `istio` lacks
    IstioFeatures,
    /// Canaries on Istio whose two Services swap roles
    PingPong,
    /// Canaries without a router
    Plain,
    /// Blue-green releases
    BlueGreen,
    /// Any strategy, with restarts, disruption budgets, antiAffinity and a ReplicaSet as `workloadRef`
    Restarts,
    /// Canaries and blue-green releases that are gated on analysis
    Analysis,
    /// Any strategy, with pods that turn unready, a deleted stable, new selector labels and a lost status
    Outages,
}

impl Family {
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    pub fn draw(self, seed: u64, weather: Weather) -> Scenario {
        let dice = &mut Dice(&mut Rng::with_seed(seed));
        let scenario = match self {
            Self::Istio => istio::draw(dice, seed, weather),
            Self::IstioFeatures => recast(dice, seed, weather, |_, _| {}),
            Self::PingPong => recast(dice, seed, weather, strategies::ping_pong),
            Self::Plain => recast(dice, seed, weather, strategies::plain),
            Self::BlueGreen => recast(dice, seed, weather, strategies::blue_green),
            Self::Restarts => restarts::draw(dice, seed, weather),
            Self::Analysis => recast(dice, seed, weather, analysis::gated),
            Self::Outages => outages::draw(dice, seed, weather),
        };
        Scenario { family: Some(self), ..scenario }
    }
}

fn recast(dice: &mut Dice, seed: u64, weather: Weather, strategy: fn(&mut Dice, &mut Scenario)) -> Scenario {
    // Or else a seed would replay much of what it does in `istio`.
    dice.0.seed(seed.rotate_left(32) ^ 1 << 31);
    let mut scenario = istio::draw(dice, seed, weather);
    strategy(dice, &mut scenario);
    features::add(dice, &mut scenario);
    workloads::add(dice, &mut scenario);
    scenario
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}
