//! Ten replicas. `v1` is stable, `v2` the canary, and `v0` an earlier revision.

use jiff::Timestamp;
use sluice_protocol::{Backend, ByRevision, BySide, RouteBounds, RoutingSeen, SetSeen, Topology, Traffic};
use sluice_resources::RolloutStatus;

use super::{Pods, Routes, State, safety};
use crate::target::{Canary, Hold, Target, TrafficMode};

/// The stable side's revision, the canary side's, and the canary's weight.
type Split = (&'static str, &'static str, u32);

fn traffic((stable, canary, weight): Split) -> Traffic {
    let (stable, canary) = (Some(stable.into()), Some(canary.into()));
    Traffic { stable, canary, weight, routes: Some(Vec::new()), ..Traffic::default() }
}

fn target(mode: TrafficMode, weight: u32) -> Target<'static> {
    let (stable_rs, current_pod_hash) = (Some("v1".into()), Some("v2".into()));
    let status = RolloutStatus { stable_rs, current_pod_hash, ..RolloutStatus::default() };
    let canary = Some(Canary { fine_weight: None, weight, pods: weight / 10, routes: Vec::new() });
    Target { canary, ..Target::new(mode, 10, &status, Hold::No).unwrap() }
}

/// `splits` are what proxies may hold, the live one last. `pods` are those of v0, v1 and v2, all available.
fn with_state<T>(
    target: &Target<'_>,
    splits: &[Split],
    pods: [u32; 3],
    ask: impl FnOnce(State<'_>) -> T,
) -> T {
    let present = traffic(*splits.last().unwrap());
    let mut held = RouteBounds::default();
    splits.iter().for_each(|split| held.widen(&traffic(*split).bounds()));
    let report = RoutingSeen { live: present.bounds(), held: held.clone(), ..RoutingSeen::default() };
    let revisions = || ["v0", "v1", "v2"].into_iter().zip(pods).enumerate();
    let set = |revision, size| SetSeen {
        revision,
        size,
        pods: size,
        ready: size,
        available: size,
        ..SetSeen::default()
    };
    let sets: ByRevision<_> =
        revisions().map(|(at, (hash, size))| (hash.into(), set(at as u64, size))).collect();
    let pods = |hash, size| Pods {
        size,
        staying: size,
        granted: size,
        may_be_selected: held.stable.selects(hash) || held.canary.selects(hash),
        ..Pods::default()
    };
    let services = (Some("stable".to_owned()), Some("canary".to_owned()));
    ask(State {
        target,
        pods: revisions().map(|(_, (hash, size))| (hash.into(), pods(hash, size))).collect(),
        routes: Some(Routes {
            traffic: present.clone(),
            asked: Some(&present),
            report: &report,
            held: Some(held.clone()),
            weights: BySide { stable: 100 - present.weight, canary: present.weight },
            is_sealed: true,
            is_of_topology: true,
            is_answered: true,
            is_in_flight: false,
            stuck: Default::default(),
            last_held: BySide::default(),
            was_held_known: true,
        }),
        topology: Some(&Topology {
            stable_service: services.0,
            canary_service: services.1,
            ..Topology::default()
        }),
        has_weighted_traffic: target.mode == TrafficMode::Weights,
        selectors: &BySide::default(),
        sets: &sets,
        is_stable_held: false,
        is_sizing_sealed: true,
        is_sizing_blocked: false,
        is_sizing_silent: false,
        may_have_unreported_sets: false,
        may_inherit: false,
        now: Timestamp::UNIX_EPOCH,
    })
}

#[test]
fn traffic_moves_only_to_pods_that_cover_it_in_every_mix() {
    let (home, apart) = (("v1", "v1", 0), ("v1", "v2", 30));
    let cases: [(&str, &[Split], _, _, _); 11] = [
        ("the canary has its pods", &[home], [0, 10, 3], apart, true),
        ("it is one pod short", &[home], [0, 10, 2], apart, false),
        ("a side without weight needs one pod", &[home], [0, 10, 1], ("v1", "v2", 0), true),
        ("and has none", &[home], [0, 10, 0], ("v1", "v2", 0), false),
        ("a shrunk stable takes what it covers", &[apart], [0, 8, 3], ("v1", "v2", 20), true),
        ("and no more", &[apart], [0, 8, 3], ("v1", "v2", 19), false),
        ("a proxy still has the last canary", &[("v1", "v0", 0), ("v1", "v2", 0)], [0, 10, 3], apart, false),
        ("a Service leaves a drained revision", &[("v1", "v2", 0)], [0, 10, 3], home, true),
        ("but not one that drains", &[apart, ("v1", "v2", 0)], [0, 10, 3], home, false),
        ("a proxy has both sides on v1", &[home, ("v0", "v0", 0)], [10, 5, 0], ("v0", "v1", 50), false),
        ("no proxy has", &[("v0", "v0", 0)], [10, 5, 0], ("v0", "v1", 50), true),
    ];
    for (name, held, pods, next, want) in cases {
        let is_safe = |state: State<'_>| safety::is_safe(&state, &traffic(next));
        assert_eq!(with_state(&target(TrafficMode::Weights, 30), held, pods, is_safe), want, "{name}");
    }
}

#[test]
fn an_extra_backend_needs_pods_for_its_weight() {
    let extra = vec![Backend { service: "baseline".to_owned(), hash: "v0".into(), weight: 20 }];
    let next = Traffic { extra, ..traffic(("v1", "v1", 0)) };
    for (pods, want) in [(2, true), (1, false)] {
        let (target, is_safe) =
            (target(TrafficMode::Weights, 0), |state: State<'_>| safety::is_safe(&state, &next));
        assert_eq!(with_state(&target, &[("v1", "v1", 0)], [pods, 10, 0], is_safe), want, "{pods} pods");
    }
}

#[test]
fn a_revision_keeps_the_pods_that_proxies_may_still_send_to() {
    let rolling = TrafficMode::Pods { least_available: 8 };
    let cases: [(&str, _, &[Split], _, _); 6] = [
        ("the weights have drained", TrafficMode::Weights, &[("v1", "v2", 30)], [5, 10, 5], [0, 7, 3]),
        ("they have not", TrafficMode::Weights, &[("v1", "v2", 0), ("v1", "v2", 30)], [5, 10, 5], [0, 10, 3]),
        ("a floor adds no pod", TrafficMode::Weights, &[("v1", "v2", 50)], [0, 2, 2], [0, 2, 2]),
        ("a Service keeps one at weight 0", TrafficMode::Weights, &[("v1", "v0", 0)], [5, 10, 5], [1, 10, 0]),
        (
            "a cut-over drains",
            TrafficMode::Selector,
            &[("v1", "v2", 0), ("v2", "v2", 0)],
            [5, 10, 10],
            [0, 10, 10],
        ),
        ("without a router, one for each Service", rolling, &[("v1", "v2", 0)], [5, 10, 5], [0, 1, 1]),
    ];
    for (name, mode, held, pods, want) in cases {
        let floors = |state: State<'_>| ["v0", "v1", "v2"].map(|hash| safety::floor(&state, hash));
        assert_eq!(with_state(&target(mode, 30), held, pods, floors), want, "{name}");
    }
}

#[test]
fn an_increment_takes_the_safe_moves_toward_its_target() {
    let cases: [(&str, _, &[Split], _, _); 7] = [
        ("pods come first", Some(30), &[("v1", "v1", 0)], [0, 10, 0], ("v1", "v1", 0)),
        ("then the side and its weight", Some(30), &[("v1", "v1", 0)], [0, 10, 3], ("v1", "v2", 30)),
        ("an earlier canary's weight goes first", Some(30), &[("v1", "v0", 30)], [3, 10, 3], ("v1", "v0", 0)),
        ("an abort returns all traffic", None, &[("v1", "v2", 30)], [0, 10, 3], ("v1", "v2", 0)),
        ("or what a shrunk stable covers", None, &[("v1", "v2", 50)], [0, 7, 5], ("v1", "v2", 30)),
        ("a dead canary loses its traffic", Some(30), &[("v1", "v2", 30)], [0, 10, 0], ("v1", "v1", 0)),
        ("a dead stable loses its own", Some(30), &[("v1", "v2", 30)], [0, 0, 3], ("v2", "v2", 100)),
    ];
    for (name, weight, held, pods, want) in cases {
        let mut target = target(TrafficMode::Weights, weight.unwrap_or(0));
        target.aborted = target.canary.take_if(|_| weight.is_none()).is_some();
        let shift = with_state(&target, held, pods, super::next);
        assert_eq!(shift.traffic, Some(traffic(want)), "{name}");
    }
}
