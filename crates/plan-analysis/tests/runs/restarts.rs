//! Whatever befalls a write, each measurement counts once and has one Job.

use sluice_controller::{Answer, Outcome};
use sluice_resources::AnalysisPhase::Successful;

use crate::{
    bench::{Bench, Fault, WEB, number},
    jobs,
};

/// Two faults in a row, at each of the first writes.
fn fault_plans() -> impl Iterator<Item = Vec<Fault>> {
    let lost = Fault::Fails(Outcome::Unknown("no answer".to_owned()));
    let kinds =
        [Fault::CrashBefore, Fault::CrashAfter, Fault::Unanswered, lost, Fault::Fails(Outcome::Stale)];
    let single = move |most| {
        let kinds = kinds.clone();
        (0..most).flat_map(move |at| kinds.clone().map(|kind| [vec![Fault::None; at], vec![kind]].concat()))
    };
    single(10).flat_map(move |first| single(1).map(move |second| [first.clone(), second].concat()))
}

#[test]
fn a_query_counts_once() {
    let spec = format!("metrics: [{{name: m, {WEB}, interval: 1m, count: 3}}]");
    for faults in fault_plans() {
        let mut bench = Bench::with_faults(&spec, faults.clone());
        while !bench.status().phase.is_final() {
            if bench.probes.is_empty() { bench.wait() } else { drop(bench.answer(number(1.0))) }
        }
        let taken = &bench.result().measurements;
        assert_eq!(
            (bench.status().phase, bench.result().count, taken.len()),
            (Successful, 3, 3),
            "{faults:?}"
        );
        for pair in taken.windows(2) {
            let gap = pair[1].started_at.unwrap().duration_since(pair[0].finished_at.unwrap());
            assert_eq!(gap.as_secs(), 60, "{faults:?}");
        }
    }
}

#[test]
fn a_job_is_created_once() {
    for faults in fault_plans() {
        let mut bench = Bench::with_faults(&jobs::spec(&["smoke"], "interval: 1m, count: 3"), faults.clone());
        let mut ended = 0;
        while !bench.status().phase.is_final() {
            if bench.created.len() > ended {
                ended += 1;
                bench.end_job(&format!("smoke.{ended}"), "Complete");
            } else if bench.probes.is_empty() {
                bench.wait();
            } else {
                bench.answer(Ok(Answer::JobPods(None)));
            }
        }
        assert_eq!(
            (bench.result().successful, bench.result().error, bench.created.len()),
            (3, 0, 3),
            "{faults:?}"
        );
        assert_eq!(bench.jobs(), ["smoke.1", "smoke.2", "smoke.3"], "{faults:?}");
    }
}
