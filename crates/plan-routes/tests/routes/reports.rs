//! Drains and drift.

use sluice_resources::Kind::Rollout;

use crate::{bench::NOTHING, *};

fn held_weights(router: &Router) -> Value {
    json!(["stable", "canary"].map(|side| &router.report["seen"]["held"][side]["weight"]))
}

#[test]
fn a_replaced_state_is_held_for_its_drain() {
    let slow = |canary| Routing { stable_drain: Some(SignedDuration::from_secs(40)), ..weight(canary) };
    let mut router = plain_router();
    router.ask(slow(60));
    router.settle_at(100);
    router.ask(slow(20));
    router.settle_at(110);
    router.ask(slow(30));
    for (seconds, held) in [(114, [80, 60]), (115, [80, 30]), (149, [80, 30]), (150, [70, 30])] {
        assert_eq!(router.settle_at(seconds), NOTHING);
        assert_eq!(held_weights(&router), json!(held), "at {seconds}");
    }
}

#[test]
fn a_new_term_is_blind_for_one_drain() {
    let mut router = plain_router();
    router.patch(Rollout, "web", json!({"status": {"stableRS": "v1"}}));
    router.ask(weight(0));
    for (seconds, drain_unknown) in [(14, true), (15, false)] {
        router.settle_at(seconds);
        assert_eq!(router.report["seen"]["blind"], drain_unknown);
    }
}

#[test]
fn a_sync_is_repaired_and_its_own_changes_are_kept() {
    let edited = |canary| merged(primary(canary), &json!({"timeout": "9s"}));
    let mut router = plain_router();
    router.ask(mid_update());
    router.put(VIRTUAL_SERVICE, "web", virtual_service(json!({"http": [edited(0)]})));
    router.put(DESTINATION_RULE, "web", rule(json!([{"name": "canary"}, {"name": "stable"}])));
    assert_eq!(router.settle(), ["repair drift: web", "repair drift: web"]);
    assert_eq!(http(&router), json!([header_route("beta"), edited(20)]));
    assert_eq!(subsets(&router), json!([pinned("canary", "v2"), pinned("stable", "v1")]));
    assert_eq!(router.report["seen"]["fight"], json!(null));
}

#[test]
fn a_fight_is_reported_and_slows_only_repairs_that_move_no_traffic() {
    let mut router = plain_router();
    router.ask(mid_update());
    for (canary, repairs) in [(20, 1), (20, 1), (20, 0), (0, 1), (20, 0)] {
        router.patch(VIRTUAL_SERVICE, "web", json!({"spec": {"http": [primary(canary)]}}));
        assert_eq!(router.settle().len(), repairs);
    }
    assert_eq!(
        router.report["seen"]["fight"],
        "something keeps resetting VirtualService shop/web; \
         tell your GitOps tool to ignore Sluice's fields, or annotate it sluice.dev/hands-off"
    );
    assert_eq!(router.settle_at(2), ["repair drift: web"]);
    router.settle_at(60);
    assert_eq!(router.report["seen"]["fight"], json!(null));
}
