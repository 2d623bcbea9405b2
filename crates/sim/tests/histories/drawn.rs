use sluice_sim::{Family, Weather, play, shrink, survey};

fn expect_all_pass(family: Family, seeds: impl Iterator<Item = u64> + Send, weather: Weather) -> u64 {
    let survey = survey(seeds.map(|seed| (family, seed)), weather);
    if let Some((_, seed, _)) = survey.failures.first() {
        panic!(
            "{} failed; the first is {}",
            survey.failures.len(),
            shrink(&family.draw(*seed, weather), || ())
        );
    }
    survey.histories
}

#[test]
fn a_thousand_calm_histories_keep_every_rule() {
    assert_eq!(expect_all_pass(Family::Istio, 0..1_000, Weather::Calm), 1_000);
}

#[test]
fn two_thousand_histories_with_faults_keep_every_rule() {
    assert_eq!(expect_all_pass(Family::Istio, 1_000..3_000, Weather::Faulty), 2_000);
}

#[test]
fn every_other_family_keeps_every_rule_under_faults() {
    for family in Family::all().iter().filter(|family| **family != Family::Istio) {
        assert_eq!(expect_all_pass(*family, 1_000..1_200, Weather::Faulty), 200);
    }
}

#[test]
fn a_seed_always_gives_the_same_history() {
    let history = |seed| play(&Family::Istio.draw(seed, Weather::Faulty), &mut (), true).history;
    assert_eq!(history(7), history(7));
    assert_ne!(history(7), history(8));
}

/// Each is a corner that few seeds reach. They mean the same only while their family draws the same.
const RARE: &[(Family, &[u64])] = &[
    (Family::Istio, RARE_ON_ISTIO),
    (Family::IstioFeatures, &[1_451, 2_282, 40_006_564, 50_012_062]),
    (
        Family::PingPong,
        &[
            40_002_644, 40_004_372, 40_007_389, 40_008_902, 40_008_952, 50_004_085, 50_010_630, 50_021_901,
            50_027_391,
        ],
    ),
    (
        Family::Plain,
        &[
            1_212, 1_252, 1_573, 1_629, 1_922, 2_407, 40_000_522, 40_001_167, 40_001_899, 40_002_661,
            40_008_576, 50_000_532, 50_001_722, 50_005_052, 50_005_665, 50_010_408, 50_012_562, 50_015_677,
            50_015_816, 50_022_689,
        ],
    ),
    (
        Family::BlueGreen,
        &[1_560, 40_001_353, 40_001_523, 40_003_557, 40_008_946, 40_010_447, 50_005_052, 50_015_931],
    ),
    (
        Family::Restarts,
        &[
            40_000_334, 40_000_619, 40_001_319, 40_002_059, 40_002_093, 40_002_151, 40_004_949, 40_008_513,
            50_001_977, 50_004_085, 50_008_104, 50_024_837, 50_025_263,
        ],
    ),
    (Family::Analysis, &[15, 108, 40_003_747, 50_013_402]),
];

const RARE_ON_ISTIO: &[u64] = &[
    88, 170, 428, 643, 659, 754, 781, 959, 1_097, 1_222, 1_636, 11_738, 12_263, 12_522, 13_212, 15_013,
    15_866, 16_323, 17_321, 101_508, 101_568, 102_767, 106_049, 106_495, 109_374, 111_558, 113_238, 114_999,
    115_141, 118_211, 119_521, 121_564, 124_236, 126_440, 132_921, 135_698, 136_531, 147_573, 7_048_568,
    7_062_401, 7_065_827, 7_069_839, 7_072_992, 9_003_527, 30_016_271, 30_016_572, 50_017_469, 50_026_118,
];

#[test]
fn seeds_that_found_a_fault_keep_every_rule() {
    for (family, seeds) in RARE {
        assert_eq!(expect_all_pass(*family, seeds.iter().copied(), Weather::Faulty), seeds.len() as u64);
    }
}
