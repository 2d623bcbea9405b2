//! Takes pods away from a scenario of any strategy, in the ways that leave a side with none or with too few.

use super::{Dice, Family, dice::VERSIONS};
use crate::{Act, Fault, Incident, Scenario, Weather};

pub fn draw(dice: &mut Dice, seed: u64, weather: Weather) -> Scenario {
    let family = dice.pick(&[
        Family::IstioFeatures,
        Family::IstioFeatures,
        Family::PingPong,
        Family::Plain,
        Family::BlueGreen,
        Family::Analysis,
    ]);
    // A fault in Sluice stops the clock of **served**, so half of the histories have none.
    let weather = dice.pick(&[weather, Weather::Calm]);
    let mut scenario = family.draw(seed.rotate_left(20), weather);
    scenario.seed = seed;
    for _ in 0..dice.0.u32(1..=3) {
        let (mut at, _) = dice.pick(&scenario.incidents);
        for incident in episode(dice) {
            at += dice.gap();
            scenario.incidents.push((at, incident));
        }
    }
    scenario.incidents.sort_by_key(|(at, _)| *at);
    scenario
}

fn episode(dice: &mut Dice) -> Vec<Incident> {
    let any = dice.0.usize(..VERSIONS);
    let version = dice.pick(&[0, 1, 1, any]);
    let (few, lasts) = (dice.pick(&[1, 20, 70]), dice.pick(&[1, 8, 40, 80]));
    let unready = |version, percent| Incident::Fault(Fault::PodsUnready { version, percent, lasts });
    let act = Incident::Act;
    match dice.0.u32(..12) {
        0..=2 => vec![unready(version, 100)],
        3 => vec![unready(version, 100); 3],
        4..=5 => vec![unready(0, few), act(Act::Abort)],
        6 => vec![unready(version, 100), act(dice.pick(&[Act::Abort, Act::Deploy(any), Act::PromoteFull]))],
        7..=8 => vec![act(Act::DeleteStable)],
        9 => vec![act(Act::Relabel)],
        10 => vec![act(Act::Abort), act(Act::RecreateOverOrphans)],
        _ => {
            let fault = dice.pick(&[Fault::ImageBreaks(version), Fault::ImageStopsStarting(0)]);
            vec![Incident::Fault(fault), act(Act::Abort)]
        }
    }
}
