//! Header and mirror routes.

use crate::{bench::NOTHING, *};

fn mirror_step(matches: Value) -> Value {
    json!({"mirror": {"name": "shadow", "match": [matches]}})
}

fn inheriting(steps: Value) -> Routing {
    intent(json!({"inherit_route": true}), 20, steps)
}

#[test]
fn managed_routes_have_argos_shape_and_go_first_in_the_listed_order() {
    let ported =
        |target, weight| merged(to(target, weight), &json!({"destination": {"port": {"number": 80}}}));
    let shares = |canary| json!([ported("web/stable", 100 - canary), ported("web/canary", canary)]);
    let own =
        |canary| json!({"match": [{"uri": {"prefix": "/api"}}], "timeout": "3s", "route": shares(canary)});
    let (get, path, headers) =
        (json!({"exact": "GET"}), json!({"prefix": "/a"}), json!({"a": {"regex": "x+"}}));
    let steps = json!([
        {"mirror": {"name": "shadow", "percentage": 5, "match": [{"method": get, "path": path}, {"headers": headers}]}},
        {"header": {"name": "beta", "match": [
            {"headerName": "X-Beta", "headerValue": {"exact": "1"}},
            {"headerName": "agent", "headerValue": {"prefix": "qa"}},
        ]}},
    ]);
    let header = json!({
        "name": "beta",
        "match": [{"headers": {"X-Beta": {"exact": "1"}}}, {"headers": {"agent": {"prefix": "qa"}}}],
        "route": [ported("web/canary", 100)],
    });
    let mut router = router(json!({"http": [own(0)]}));
    for weight in [0, 25] {
        router.ask(intent(json!({}), weight as u32, steps.clone()));
        let mirror = json!({
            "name": "shadow",
            "match": [{"method": get, "uri": path}, {"headers": headers}],
            "route": shares(weight),
            "mirror": {"host": "web", "subset": "canary", "port": {"number": 80}},
            "mirrorPercentage": {"value": 5},
        });
        assert_eq!(http(&router), json!([header, mirror, own(weight)]));
    }
    assert_eq!(router.ask(intent(json!({}), 25, steps)), NOTHING);
    assert_eq!(router.ask(weight(0)), ["remove managed routes: web"]);
    assert_eq!(http(&router), json!([own(0)]));
}

#[test]
fn copies_that_argo_left_become_one_and_unnamed_routes_stay_as_they_are() {
    let own = json!({"match": [{"port": 1}], "route": [to("other", 100)]});
    let beta = header_route("beta");
    let mut router = router(json!({"http": [own, beta, own, beta, primary(0)]}));
    router.ask(intent(naming(json!({"routes": ["primary"]})), 0, json!([header_step("beta")])));
    assert_eq!(http(&router), json!([beta, own, own, primary(0)]));
}

#[test]
fn an_inheriting_route_takes_only_what_both_matches_take() {
    let uri = |kind: &str, path| json!({"uri": {kind: path}});
    let path = |kind: &str, path| json!({"path": {kind: path}});
    let header = |name: &str, kind: &str, value| json!({"headers": {name: {kind: value}}});
    let on = |matches: Value| json!({"match": [matches]});
    let rewriting = |field: &str| json!({"match": [uri("prefix", "/api")], "rewrite": {field: "v2"}});
    let cases = [
        ("no match", json!({}), path("prefix", "/a"), json!([uri("prefix", "/a")])),
        (
            "each of two",
            json!({"match": [{"port": 1}, {"port": 2}]}),
            path("exact", "/a"),
            json!([{"port": 1, "uri": {"exact": "/a"}}, {"port": 2, "uri": {"exact": "/a"}}]),
        ),
        ("narrower", on(uri("prefix", "/api")), path("exact", "/api/a"), json!([uri("exact", "/api/a")])),
        ("wider", on(uri("regex", "/a+")), path("prefix", "/"), json!([uri("regex", "/a+")])),
        ("apart", on(uri("prefix", "/api")), path("prefix", "/web"), json!(null)),
        ("unknowable", on(uri("prefix", "/api")), path("regex", "/a.*"), json!(null)),
        ("wider than a rewrite", rewriting("uri"), path("prefix", "/"), json!([uri("prefix", "/api")])),
        ("narrower than a rewrite", rewriting("uri"), path("prefix", "/api/a"), json!(null)),
        (
            "the path is not rewritten",
            rewriting("authority"),
            path("exact", "/api"),
            json!([uri("exact", "/api")]),
        ),
        (
            "one header",
            on(header("A", "prefix", "x")),
            header("a", "exact", "xy"),
            json!([header("A", "exact", "xy")]),
        ),
        ("a header is no path", on(header("a", "prefix", "/")), header("a", "exact", "x"), json!(null)),
    ];
    for (name, own, step, matches) in cases {
        let mut router = router(json!({"http": [merged(primary(0), &own)]}));
        router.ask(inheriting(json!([mirror_step(step)])));
        let routes: Vec<Value> = parsed(http(&router));
        let shadow = routes.iter().find(|route| route["name"] == "shadow");
        assert_eq!(json!(shadow.map(|route| &route["match"])), matches, "{name}");
        assert_eq!(router.report["applied"], shadow.is_some(), "{name}");
    }
}

#[test]
fn an_inheriting_route_has_the_primarys_policies_but_one_mirror() {
    let policies = json!({"timeout": "3s", "mirror": {"host": "audit"}, "mirrorPercentage": {"value": 1}});
    let mut router = router(json!({"http": [merged(primary(0), &policies)]}));
    router.ask(inheriting(json!([header_step("beta"), mirror_step(json!({"path": {"prefix": "/"}}))])));
    let shadow = json!({
        "name": "shadow",
        "match": [{"uri": {"prefix": "/"}}],
        "route": split(20),
        "timeout": "3s",
        "mirror": {"host": "web", "subset": "canary"},
        "mirrorPercentage": {"value": 100},
    });
    assert_eq!(
        http(&router),
        json!([merged(header_route("beta"), &policies), shadow, merged(primary(20), &policies)])
    );
    assert_eq!(router.report["seen"]["live"]["canary"]["weight"], 20, "a header route is no weight");
}

#[test]
fn a_route_that_cannot_be_built_holds_its_step_and_says_why() {
    let elsewhere = merged(primary(0), &json!({"match": [{"headers": {"beta": {"exact": "0"}}}]}));
    let cases = [
        (
            json!({"tcp": [{"route": split(0)}]}),
            mid_update(),
            "no HTTP route is split; add one, or remove the step",
        ),
        (
            json!({"http": [elsewhere]}),
            inheriting(json!([header_step("beta")])),
            "its match cannot be combined with that of an HTTP route that is split; \
             change the step, or remove sluice.dev/inherit-route",
        ),
    ];
    for (spec, intent, cause) in cases {
        let mut router = router(spec);
        router.ask(intent);
        assert_eq!(router.report["applied"], false);
        assert_eq!(
            router.report["blocked"],
            format!("route \"beta\" cannot be added to VirtualService web, as {cause}")
        );
        router.ask(weight(0));
        assert_eq!((&router.report["applied"], &router.report["blocked"]), (&json!(true), &json!(null)));
    }
}
