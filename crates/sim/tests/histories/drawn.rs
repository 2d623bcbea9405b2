use sluice_sim::{Scenario, Weather, play, shrink, survey};

fn expect_all_pass(seeds: impl Iterator<Item = u64> + Send, weather: Weather) -> u64 {
    let survey = survey(seeds, weather);
    if let Some((seed, _)) = survey.failures.first() {
        panic!(
            "{} failed; the first is {}",
            survey.failures.len(),
            shrink(&Scenario::draw(*seed, weather), || ())
        );
    }
    survey.histories
}

#[test]
fn a_thousand_calm_histories_keep_every_rule() {
    assert_eq!(expect_all_pass(0..1_000, Weather::Calm), 1_000);
}

#[test]
fn two_thousand_histories_with_faults_keep_every_rule() {
    assert_eq!(expect_all_pass(1_000..3_000, Weather::Faulty), 2_000);
}

#[test]
fn a_seed_always_gives_the_same_history() {
    let history = |seed| play(&Scenario::draw(seed, Weather::Faulty), &mut (), true).history;
    assert_eq!(history(7), history(7));
    assert_ne!(history(7), history(8));
}
