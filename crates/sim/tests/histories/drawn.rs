use std::collections::BTreeSet;

use sluice_sim::{Family, FaultMode, Scenario, play, shrink, survey};

fn expect_all_pass(family: Family, seeds: impl Iterator<Item = u64> + Send, fault_mode: FaultMode) -> u64 {
    let survey = survey(seeds.map(|seed| (family, seed)), fault_mode);
    if let Some((_, seed, _)) = survey.failures.first() {
        panic!(
            "{} failed; the first is {}",
            survey.failures.len(),
            shrink(&family.draw(*seed, fault_mode), || ())
        );
    }
    survey.histories
}

#[test]
fn a_thousand_calm_histories_keep_every_rule() {
    assert_eq!(expect_all_pass(Family::Istio, 0..1_000, FaultMode::Calm), 1_000);
}

#[test]
fn two_thousand_histories_with_faults_keep_every_rule() {
    assert_eq!(expect_all_pass(Family::Istio, 1_000..3_000, FaultMode::Faulty), 2_000);
}

#[test]
fn every_other_family_keeps_every_rule_under_faults() {
    for family in Family::all().iter().filter(|family| **family != Family::Istio) {
        assert_eq!(expect_all_pass(*family, 1_000..1_200, FaultMode::Faulty), 200);
    }
}

#[test]
fn a_seed_always_gives_the_same_history() {
    let history = |seed| play(&Family::Istio.draw(seed, FaultMode::Faulty), &mut (), true).history;
    assert_eq!(history(7), history(7));
    assert_ne!(history(7), history(8));
}

/// Each line is a name and a scenario that once found a fault, as `sluice-sim --seed N --save-as NAME` prints them.
#[test]
fn saved_scripts_keep_every_rule() {
    let mut names = BTreeSet::new();
    for line in include_str!("saved.jsonl").lines() {
        let (name, scenario): (String, Scenario) = serde_json::from_str(line).expect("a saved script");
        assert!(play(&scenario, &mut (), false).result.is_ok(), "{name}: {}", shrink(&scenario, || ()));
        assert!(names.insert(name), "two scripts have one name");
    }
    assert!(names.len() >= 149);
}
