//! Sharing objects, and letting go of them.

use sluice_controller::Outcome;
use sluice_resources::Kind::Rollout;

use crate::{
    bench::{NOTHING, key, rollout},
    *,
};

fn updating() -> Router {
    let mut router = plain_router();
    router.ask(mid_update());
    assert_eq!(http(&router), json!([header_route("beta"), primary(20)]));
    router
}

fn assert_untouched(router: &Router) {
    assert_eq!(http(router), json!([primary(0)]));
    assert_eq!(subsets(router), json!([{"name": "stable"}, {"name": "canary"}]));
    assert_eq!(
        [VIRTUAL_SERVICE, DESTINATION_RULE].map(|kind| router.annotations(kind, "web")),
        [json!({}), json!({})]
    );
}

/// Brings in the Rollout `api`, on the subsets `old` and `new` of the same DestinationRule.
fn join(router: &mut Router, named: Value, weight: u32, steps: Value) {
    join_with(router, naming(named), weight, steps);
}

pub fn join_with(router: &mut Router, topology: Value, weight: u32, steps: Value) {
    router.put(Rollout, "api", rollout(json!({})));
    router.parent = key("api");
    let own = json!({
        "destination_rule": {"stableSubsetName": "old", "canarySubsetName": "new"},
        "managed_routes": ["alpha"],
    });
    router.ask(intent(merged(topology, &own), weight, steps));
    assert_eq!(router.report["seen"]["problem"], json!(null));
    for name in ["web", "api"] {
        router.parent = key(name);
        assert_eq!(router.settle(), NOTHING, "{name} fights");
    }
}

pub fn shared(routes: Value) -> Router {
    let mut router = router(json!({"http": routes}));
    let subsets = ["stable", "canary", "old", "new"].map(|name| json!({"name": name}));
    router.put(DESTINATION_RULE, "web", rule(json!(subsets)));
    router
}

#[test]
fn two_rollouts_share_both_objects_and_one_leaves() {
    let api = |new| json!({"name": "api", "route": [to("web/old", 100 - new), to("web/new", new)]});
    let mut router = shared(json!([api(0), primary(0)]));
    router.ask(intent(naming(json!({"routes": ["primary"]})), 20, json!([header_step("beta")])));
    join(&mut router, json!({"routes": ["api"]}), 60, json!([header_step("alpha")]));
    let alpha = merged(header_route("alpha"), &json!({"route": [to("web/new", 100)]}));
    assert_eq!(http(&router), json!([alpha, header_route("beta"), api(60), primary(20)]));

    router.delete(Rollout, "web");
    for name in ["web", "api"] {
        router.parent = key(name);
        router.settle();
    }
    assert_eq!(http(&router), json!([alpha, api(60), primary(0)]));
    assert_eq!(
        subsets(&router),
        json!([{"name": "stable"}, {"name": "canary"}, pinned("old", "v1"), pinned("new", "v2")])
    );
    assert_eq!(router.annotations(DESTINATION_RULE, "web")[keys::MANAGED_BY], "api");
}

#[test]
fn a_rivals_mirror_route_is_not_taken_for_the_sole_route() {
    let shares = |canary| {
        json!([to("web/stable", 50 - canary), to("web/canary", canary), to("web/old", 50), to("web/new", 0)])
    };
    let mut router = shared(json!([{"route": shares(0)}]));
    router.ask(weight(0));
    join(
        &mut router,
        json!({}),
        0,
        json!([{"mirror": {"name": "alpha", "match": [{"path": {"prefix": "/"}}]}}]),
    );
    router.parent = key("web");
    router.ask(weight(10));
    router.parent = key("api");
    router.settle();
    assert_eq!([0, 1].map(|at| http(&router)[at]["route"].take()), [shares(10), shares(10)]);
}

#[test]
fn a_renamed_managed_route_leaves_nothing_behind() {
    let mut router = updating();
    router.ask(intent(json!({"managed_routes": ["gamma"]}), 20, json!([header_step("gamma")])));
    assert_eq!(http(&router), json!([header_route("gamma"), primary(20)]));
}

#[test]
fn a_dropped_split_follows_the_weight_until_stable_can_take_it_all() {
    let mut router = updating();
    router.put(
        VIRTUAL_SERVICE,
        "next",
        virtual_service(json!({"http": [{"route": [to("stable", 100), to("canary", 0)]}]})),
    );
    let mut moved = intent(merged(by_host(), &naming(json!({"name": "next"}))), 30, json!([]));
    router.ask(moved.clone());
    assert_eq!((http(&router), &router.report["seen"]["stranded"]), (json!([primary(30)]), &json!(true)));

    moved.traffic.iter_mut().for_each(|traffic| traffic.stable_takes_all = true);
    assert_eq!(router.ask(moved), ["release: web"]);
    assert_untouched(&router);
    assert_eq!(router.report["seen"]["stranded"], false);
}

#[test]
fn a_parent_that_is_gone_is_let_go_of_after_a_live_read() {
    let previous_rollout = json!({"metadata": {"uid": "another"}});
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    for patch in [None, Some(previous_rollout), Some(deleting)] {
        let mut router = updating();
        match patch {
            Some(patch) => router.patch(Rollout, "web", patch),
            None => router.delete(Rollout, "web"),
        }
        assert_eq!(router.settle(), ["confirm parent gone: web", "release: web", "release: web"]);
        assert_untouched(&router);
    }
}

#[test]
fn a_released_service_gets_its_selector_back() {
    let mut router = router(json!({"http": [{"route": [to("stable", 100), to("canary", 0)]}]}));
    let before = router.get(Service, "canary");
    router.ask(intent(by_host(), 20, json!([])));
    assert_ne!(router.get(Service, "canary"), before);
    router.delete(Rollout, "web");
    router.settle();
    assert_eq!(router.get(Service, "canary"), before);
}

#[test]
fn a_parent_that_moves_to_another_instance_is_forgotten() {
    let mut router = updating();
    router.patch(Rollout, "web", json!({"metadata": {"labels": {keys::INSTANCE_ID: "other"}}}));
    router.patch(VIRTUAL_SERVICE, "web", json!({"spec": {"http": [primary(70)]}}));
    assert_eq!(router.settle(), NOTHING);
}

#[test]
fn hands_off_holds_one_object_even_after_the_parent_has_gone() {
    let mut router = updating();
    let hands_off = |value| json!({"metadata": {"annotations": {keys::HANDS_OFF: value}}});
    router.patch(VIRTUAL_SERVICE, "web", hands_off("true"));
    assert_eq!(router.ask(weight(50)), NOTHING);
    router.delete(Rollout, "web");
    assert_eq!(router.settle(), ["confirm parent gone: web", "release: web"]);
    assert_eq!(http(&router), json!([header_route("beta"), primary(20)]));
}

#[test]
fn an_abort_works_under_a_faulty_topology_and_lets_go_of_nothing() {
    let added = json!({"name": "added", "match": [{"port": 1}], "route": split(50)});
    let typo = intent(naming(json!({"name": "typo"})), 0, json!([]));
    for abort in [typo, Routing { topology: None, ..weight(0) }, weight(0)] {
        let mut router = updating();
        router.patch(
            VIRTUAL_SERVICE,
            "web",
            json!({"spec": {"http": [header_route("beta"), added, primary(20)]}}),
        );
        router.ask(abort);
        assert_eq!(http(&router), json!([added, primary(0)]));
        assert_eq!(subsets(&router), json!([pinned("stable", "v1"), pinned("canary", "v2")]));
    }
}

#[test]
fn a_namesake_is_told_why_its_predecessor_cannot_be_let_go_of() {
    let mut router = updating();
    router.patch(Rollout, "web", json!({"metadata": {"uid": "another"}}));
    router.fail(Outcome::Refused("denied".to_owned()));
    assert!(router.pass().request.is_none());
    assert_eq!(router.report["blocked"], "cannot read Rollout shop/web: denied");
    assert_eq!(router.settle_at(100)[..3], ["confirm parent gone: web", "release: web", "release: web"]);
    assert_eq!(router.report["blocked"], json!(null));
}
