//! Adds `restartAt` and `antiAffinity` to a scenario of any strategy.

use serde_json::json;

use super::{Dice, Family};
use crate::{Act, Incident, Lender, Scenario, Weather};

/// Each pod is an object here, so hundreds would make a history slow.
const MOST_REPLICAS: u32 = 12;

pub fn draw(dice: &mut Dice, seed: u64, weather: Weather) -> Scenario {
    let family = dice.pick(&[Family::IstioFeatures, Family::PingPong, Family::Plain, Family::BlueGreen]);
    let mut scenario = family.draw(seed, weather);
    let spec = &mut scenario.spec;
    spec.replicas = spec.replicas.min(MOST_REPLICAS);
    let modes = json!([
        {"requiredDuringSchedulingIgnoredDuringExecution": {}},
        {"preferredDuringSchedulingIgnoredDuringExecution": {"weight": 50}},
    ]);
    spec.strategy.extend(dice.fields(&[("antiAffinity", 30, modes)]));
    if dice.chance(25) {
        spec.lender = Lender::ReplicaSet;
    }
    for (_, incident) in &mut scenario.incidents {
        if let Incident::Act(Act::Scale(replicas) | Act::DeployAndScale(_, replicas)) = incident {
            *replicas = MOST_REPLICAS.min(*replicas);
        }
    }

    for _ in 0..dice.0.u32(1..=2) {
        let at = dice.pick(&scenario.incidents).0 + dice.gap();
        scenario.add(at, Act::Restart(dice.pick(&[0, 0, 0, 20])));
        if dice.chance(25) {
            let min_available = dice.0.u32(1..=MOST_REPLICAS);
            scenario.add(at, Act::DisruptionBudget { min_available, lasts: dice.pick(&[5, 40]) });
        }
    }
    scenario
}
