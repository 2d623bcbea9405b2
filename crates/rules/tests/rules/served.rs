use serde_json::json;
use sluice_rules::{Part, Rule};

use crate::history::{History, twins};

#[test]
fn traffic_must_leave_a_canary_whose_pods_die() {
    twins(Rule::Served, true, false, |leaves| {
        let history = History::paused().available("v2", 0);
        if leaves { history.weight(0).point(Some(("v1", "v1"))) } else { history }.wait(3)
    });
}

#[test]
fn and_a_stable_whose_pods_die_even_for_a_canary_that_is_too_small() {
    twins(Rule::Served, true, false, |leaves| {
        let history = History::paused().available("v1", 0);
        if leaves { history.weight(100).point(Some(("v2", "v2"))) } else { history }.wait(3)
    });
}

#[test]
fn an_aborted_revision_keeps_traffic_only_while_stable_has_no_pod() {
    twins(Rule::Served, 0, 1, |pods| {
        let history = History::updating(json!({})).available("v1", 0).weight(100).point(Some(("v2", "v2")));
        history.abort().available("v1", pods).wait(3)
    });
}

#[test]
fn only_a_fault_in_a_part_that_moves_traffic_stops_the_clock() {
    twins(Rule::Served, Part::Router, Part::Analysis, |part| {
        History::paused().disturb_in(part, 60).available("v2", 0).wait(3)
    });
}

#[test]
fn the_canary_side_leaves_an_aborted_revision_within_a_drain() {
    twins(Rule::Served, "v1", "v2", |hash| {
        History::paused().abort().weight(0).point(Some(("v1", hash))).wait(30)
    });
}
