//! Cuts a failing scenario down to what makes it fail.

use std::fmt::Write;

use crate::{Health, Hooks, Image, Routing, Scenario, play};

/// How much of a history a report shows.
const SHOWN: usize = 60;

/// A readable account of the smallest scenario found that fails in the same way.
pub fn shrink<T: Hooks>(scenario: &Scenario, hooks: impl Fn() -> T) -> String {
    let way =
        |scenario: &Scenario| play(scenario, &mut hooks(), false).result.err().map(|failure| failure.rule());
    let (mut smallest, original) = (scenario.clone(), way(scenario));
    while let Some(smaller) = simpler(&smallest).into_iter().find(|candidate| way(candidate) == original) {
        smallest = smaller;
    }

    let run = play(&smallest, &mut hooks(), true);
    let verdict = run.result.err().map_or("it passes".to_owned(), |failure| failure.to_string());
    let mut report = format!("{}: {verdict}\nshrunk to:\n{smallest}the last changes:\n", scenario.origin());
    for line in &run.history[run.history.len().saturating_sub(SHOWN)..] {
        let _ = writeln!(report, "  {line}");
    }
    report
}

/// Every scenario that is one simplification away from this one.
fn simpler(scenario: &Scenario) -> Vec<Scenario> {
    let mut candidates = Vec::new();
    let mut with = |applies: bool, cut: &dyn Fn(&mut Scenario)| {
        candidates.extend(applies.then(|| scenario.clone()).map(|mut candidate| {
            cut(&mut candidate);
            candidate
        }));
    };
    let Scenario { spec, routing, images, incidents, .. } = scenario;
    for at in (0..incidents.len()).rev() {
        with(true, &|it| drop(it.incidents.remove(at)));
    }
    for at in 0..spec.steps.len() {
        with(true, &|it| drop(it.spec.steps.remove(at)));
    }
    for field in
        spec.strategy.keys().chain(spec.options.keys().filter(|field| *field != "progressDeadlineSeconds"))
    {
        with(true, &|it| drop((it.spec.strategy.remove(field), it.spec.options.remove(field))));
    }
    for (at, image) in images.iter().enumerate() {
        with(*image != Image::Starts(1), &|it| it.images[at] = Image::Starts(1));
    }
    for (at, health) in scenario.health.iter().enumerate() {
        with(*health != Health::Good, &|it| it.health[at] = Health::Good);
    }
    with(spec.replicas > 1, &|it| it.spec.replicas = it.spec.replicas.div_ceil(2));
    with(spec.uses_workload_ref, &|it| it.spec.uses_workload_ref = false);
    with(spec.names_second_service, &|it| it.spec.names_second_service = false);
    with(routing.own_routes || routing.foreign_weight > 0, &|it| {
        it.routing = Routing { by_subset: routing.by_subset, ..Routing::default() };
    });
    with(scenario.announces, &|it| it.announces = false);
    with(scenario.skew > 0, &|it| it.skew = 0);
    candidates
}
