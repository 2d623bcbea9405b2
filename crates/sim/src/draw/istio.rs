//! Canaries on Istio.

use super::{Dice, dice::VERSIONS};
use crate::{Act, Image, Incident, Routing, Scenario, Weather};

pub fn draw(dice: &mut Dice, seed: u64, weather: Weather) -> Scenario {
    let spec = dice.spec();
    let foreign_weight = dice.pick(&[0, 0, 0, 10, 35]);
    let routing = Routing {
        by_subset: dice.chance(60),
        foreign_weight,
        own_routes: dice.chance(25),
        relabelled: false,
    };
    let images = [
        Image::Starts(1),
        Image::Starts(1),
        Image::Starts(4),
        Image::Starts(8),
        Image::Starts(40),
        Image::Broken,
    ];
    let images = (0..VERSIONS).map(|_| dice.pick(&images)).collect();

    let mut at = dice.pick(&[300, 30_000, 30_000, 60_000]);
    let mut incidents = vec![(at, Incident::Act(Act::Deploy(1)))];
    for _ in 0..dice.0.u32(..=7) {
        at += dice.gap();
        incidents.push((at, Incident::Act(dice.act())));
    }
    let mut skew = 0;
    if weather == Weather::Faulty {
        skew = dice.pick(&[0, 0, 0, 2]);
        // A fault does most harm close to an act.
        for _ in 0..dice.0.u32(1..=5) {
            let (near, _) = dice.pick(&incidents);
            let at = (near + dice.gap() - dice.pick(&[0, 0, 1_000, 5_000])).max(0);
            incidents.push((at, Incident::Fault(dice.fault())));
        }
        incidents.sort_by_key(|(at, _)| *at);
    }
    Scenario {
        family: None,
        seed,
        spec,
        routing,
        images,
        health: Vec::new(),
        skew,
        announces: dice.chance(20),
        incidents,
    }
}
