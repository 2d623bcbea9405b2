//! `status.duration`, on the simulator's clock.

use serde_json::json;
use sluice_resources::Ending;
use sluice_sim::{Act, Shape, time};

use crate::script::{Script, Trace, assert_took, release};

fn canary() -> Script {
    release(2, json!({}), json!([{"setWeight": 50}, {"pause": {"duration": 20}}, {"pause": {}}]))
}

fn blue_green() -> Script {
    let mut script =
        release(2, json!({"autoPromotionEnabled": false, "scaleDownDelaySeconds": 60}), json!([]));
    script.0.spec.shape = Shape::BlueGreen;
    script
}

/// The start, the seconds paused and the ending of each release that finished after the first deploy.
fn releases(trace: &Trace) -> Vec<(i64, Option<i64>, Option<Ending>)> {
    let times = trace.course(30.0, |it| it.status.duration.clone()).into_iter().flatten();
    let finished = times.filter(|it| it.finished_at > Some(time(30_000))).map(|it| {
        assert_eq!(it.manual_pause_started_at, None);
        let start = it.rollout_started_at.map_or(-1, |at| at.duration_since(time(0)).as_secs());
        (start, it.total_manual_pause_duration_seconds, it.completion_status)
    });
    finished.collect()
}

#[test]
fn only_the_wait_for_a_person_counts_as_paused() {
    let trace = canary().at(100.0, Act::Promote).at(200.0, Act::Scale(4)).run();
    let first = trace.at(29.0).status.duration.clone().unwrap();
    assert_eq!(
        (first.completion_status, first.total_manual_pause_duration_seconds),
        (Some(Ending::Promoted), None)
    );

    let [(30, Some(paused), Some(Ending::Promoted))] = releases(&trace)[..] else {
        panic!("{:?}", releases(&trace));
    };
    assert_took(trace.first(30.0, |it| it.status.current_step_index == Some(2)), 100.0, paused as f64);
}

#[test]
fn each_ending_is_named_and_only_a_rollback_in_mid_update_keeps_the_clock() {
    use Act::{Abort, Deploy, Promote, PromoteFull, Retry};
    use Ending::{Aborted, FastPromoted, FastRolledBack, Promoted, RolledBack};
    let cases = [
        (canary(), vec![PromoteFull], vec![(30, FastPromoted)]),
        (canary(), vec![Abort, Retry, Promote], vec![(30, Aborted), (150, Promoted)]),
        (canary(), vec![Deploy(2), Promote], vec![(100, Promoted)]),
        (canary(), vec![Deploy(0)], vec![(30, FastRolledBack)]),
        (canary(), vec![Promote, Deploy(2), Deploy(0), Promote], vec![(30, Promoted), (150, RolledBack)]),
        (blue_green(), vec![PromoteFull], vec![(30, FastPromoted)]),
        (blue_green(), vec![Promote, Deploy(0)], vec![(30, Promoted), (150, FastRolledBack)]),
    ];
    for (script, acts, want) in cases {
        let name = format!("{:?} {acts:?}", script.0.spec.shape);
        let timed = acts.into_iter().zip(2..);
        let trace = timed.fold(script, |script, (act, nth)| script.at(f64::from(nth * 50), act)).run();
        let found: Vec<_> =
            releases(&trace).into_iter().filter_map(|(start, _, end)| Some((start, end?))).collect();
        assert_eq!(found, want, "{name}");
    }
}
