//! Weights, selectors and subsets.

use crate::{bench::NOTHING, *};

#[test]
fn a_weight_changes_our_two_destinations_and_nothing_else() {
    let (stable, canary) = ("stable.shop.svc.cluster.local", "canary.shop.svc");
    let mut by_both = by_host();
    by_both["destination_rule"] = json!({});
    // Each destination has its weight before and after.
    type Shares<'a> = &'a [(&'a str, i32, i32)];
    let cases: [(&str, Value, u32, Shares<'_>); 20] = [
        ("subsets", json!({}), 20, &[("web/stable", 100, 80), ("web/canary", 0, 20)]),
        ("canary first", json!({}), 100, &[("web/canary", 0, 100), ("web/stable", 100, 0)]),
        ("hosts", by_host(), 20, &[("stable", 100, 80), ("canary", 0, 20)]),
        ("qualified hosts", by_host(), 20, &[(stable, 100, 80), (canary, 0, 20)]),
        (
            "a qualified host's subsets",
            json!({}),
            5,
            &[("web.shop.svc/stable", 100, 95), ("web/canary", 0, 5)],
        ),
        ("Services with subsets", by_both, 5, &[("stable/stable", 100, 95), ("canary/canary", 0, 5)]),
        ("a third", json!({}), 20, &[("web/stable", 90, 70), ("web/canary", 0, 20), ("web/old", 10, 10)]),
        ("a third caps", json!({}), 100, &[("old", 10, 10), ("web/stable", 90, 0), ("web/canary", 0, 90)]),
        (
            "another namespace",
            by_host(),
            20,
            &[("stable", 90, 70), ("canary", 0, 20), ("canary.eu.svc", 10, 10)],
        ),
        (
            "another host",
            json!({}),
            20,
            &[("web/stable", 90, 70), ("web/canary", 0, 20), ("api/canary", 10, 10)],
        ),
        ("an odd total", json!({}), 0, &[("web/stable", i32::MAX, 100), ("web/canary", i32::MAX, 0)]),
        ("a name and its namespace", by_host(), 20, &[("stable.shop", 100, 80), ("canary.shop", 0, 20)]),
        (
            "a foreign domain",
            by_host(),
            20,
            &[("stable", 90, 70), ("canary", 0, 20), ("stable.example.com", 10, 10)],
        ),
        (
            "a short foreign domain",
            by_host(),
            20,
            &[("canary.com", 10, 10), ("stable", 90, 70), ("canary", 0, 20)],
        ),
        (
            "a foreign domain's subset",
            json!({}),
            20,
            &[("web/stable", 90, 70), ("web/canary", 0, 20), ("web.shop.example/stable", 10, 10)],
        ),
        ("a tenth at rest", json!({}), 0, &[("web/stable", 9, 9), ("web/canary", 0, 0), ("old", 1, 1)]),
        ("a tenth", json!({}), 25, &[("web/stable", 9, 65), ("web/canary", 0, 25), ("old", 1, 10)]),
        (
            "a tenth of 1000",
            json!({}),
            25,
            &[("web/stable", 900, 650), ("web/canary", 0, 250), ("old", 100, 100)],
        ),
        ("one in three", json!({}), 25, &[("web/stable", 2, 125), ("web/canary", 0, 75), ("old", 1, 100)]),
        (
            "one in three caps",
            json!({}),
            100,
            &[("web/stable", 2, 0), ("web/canary", 0, 200), ("old", 1, 100)],
        ),
    ];
    for (name, topology, weight, shares) in cases {
        let (before, after): (Vec<_>, Vec<_>) =
            shares.iter().map(|(target, before, after)| (to(target, *before), to(target, *after))).unzip();
        let mut router = router(json!({"http": [{"route": before}]}));
        router.ask(intent(topology.clone(), weight, json!([])));
        assert_eq!(http(&router), json!([{"route": after}]), "{name}");
        assert_eq!(router.ask(intent(topology, weight, json!([]))), NOTHING, "{name}");
    }
}

#[test]
fn only_the_listed_routes_are_split_and_unknown_fields_survive() {
    let spec = |canary| {
        let mut rich = split(canary);
        rich[1] = merged(
            rich[1].take(),
            &json!({"headers": {"future": 1}, "destination": {"port": {"number": 80}}}),
        );
        let tls =
            |port, weight| json!({"match": [{"port": port, "sniHosts": ["web"]}], "route": split(weight)});
        let tcp = |port, weight| json!({"match": [{"port": port}], "route": split(weight)});
        json!({
            "exportTo": ["."],
            "http": [
                {"match": [{"uri": {"prefix": "/a"}}], "route": split(50)},
                {"match": [{"uri": {"prefix": "/b"}}], "delegate": {"name": "other"}},
                {"name": "api", "match": [{"port": 1}], "timeout": "3s", "future": [null], "route": rich},
                primary(canary),
                {"route": [to("web/canary", 100)]},
            ],
            "tls": [tls(443, canary), tls(444, 0)],
            "tcp": [tcp(1, 0), tcp(2, canary)],
        })
    };
    let named = json!({
        "routes": ["primary", "api"],
        "tlsRoutes": [{"port": 443, "sniHosts": ["web"]}],
        "tcpRoutes": [{"port": 2}],
    });
    let mut router = router(spec(0));
    router.ask(intent(naming(named), 30, json!([])));
    assert_eq!(router.get(VIRTUAL_SERVICE, "web")["spec"], virtual_service(spec(30))["spec"]);
}

#[test]
fn a_sole_route_is_split_in_each_protocol_that_has_both_sides() {
    let spec = |canary| json!({"http": [{"route": [to("other", 100)]}], "tcp": [{"route": split(canary)}]});
    let mut router = router(spec(0));
    router.ask(weight(30));
    assert_eq!(router.get(VIRTUAL_SERVICE, "web")["spec"], virtual_service(spec(30))["spec"]);
}

#[test]
fn a_delegate_and_a_virtual_service_in_another_namespace_are_split_too() {
    let mut router = router(json!({"http": [{"delegate": {"name": "inner"}}]}));
    let names = ["inner", "edge/gateway"];
    let host = "web.shop.svc.cluster.local";
    let primary = |canary: i32| {
        let sides = [to(&format!("{host}/stable"), 100 - canary), to(&format!("{host}/canary"), canary)];
        json!({"name": "primary", "route": sides})
    };
    names.iter().for_each(|name| router.put(VIRTUAL_SERVICE, name, json!({"spec": {"http": [primary(0)]}})));
    let topology = json!({"virtual_services": [{"name": "inner"}, {"name": "gateway.edge"}]});
    assert_eq!(router.ask(intent(topology, 30, json!([]))), ["route: inner", "route: gateway", "route: web"]);
    for name in names {
        assert_eq!(router.get(VIRTUAL_SERVICE, name)["spec"], json!({"http": [primary(30)]}));
    }
    assert_eq!(router.annotations(VIRTUAL_SERVICE, "web"), json!({}));
}

#[test]
fn an_absent_weight_of_zero_is_not_written_out() {
    let route =
        json!([{"route": [to("web/stable", 100), {"destination": {"host": "web", "subset": "canary"}}]}]);
    let mut router = router(json!({"http": route}));
    router.ask(weight(0));
    assert_eq!(http(&router), route);
}

#[test]
fn hashes_join_the_labels_that_are_there() {
    let all = |stable: Value, canary: Value| {
        let stable =
            merged(json!({"name": "stable", "labels": {"app": "web"}, "trafficPolicy": {}}), &stable);
        json!([{"name": "debug", "labels": {"debug": "on"}}, canary, stable])
    };
    let mut router = plain_router();
    router.put(DESTINATION_RULE, "web", rule(all(json!({}), json!({"name": "canary"}))));
    router.ask(intent(json!({"stable_service": "stable", "canary_service": "canary"}), 0, json!([])));
    assert_eq!(subsets(&router), all(pinned("stable", "v1"), pinned("canary", "v2")));
    for (name, hash) in [("stable", "v1"), ("canary", "v2")] {
        assert_eq!(
            router.get(Service, name)["spec"]["selector"],
            json!({"app": "web", keys::POD_HASH: hash})
        );
        assert_eq!(router.annotations(Service, name)[keys::MANAGED_BY], "web");
    }
}

#[test]
fn silence_and_an_intent_to_observe_move_nothing() {
    let mut router = router(json!({"http": [header_route("beta"), primary(40)]}));
    assert_eq!(router.settle(), NOTHING);
    router.ask(Routing { traffic: None, ..weight(0) });
    assert_eq!(http(&router), json!([header_route("beta"), primary(40)]));
    assert_eq!(subsets(&router), json!([{"name": "stable"}, {"name": "canary"}]));
}

#[test]
fn http_routes_may_be_listed_where_only_another_protocol_is_served() {
    let spec = |canary| json!({"tcp": [{"route": split(canary)}]});
    let mut router = router(spec(0));
    router.ask(intent(naming(json!({"routes": ["primary"], "tcpRoutes": [{}]})), 30, json!([])));
    assert_eq!(router.get(VIRTUAL_SERVICE, "web")["spec"], virtual_service(spec(30))["spec"]);
}
