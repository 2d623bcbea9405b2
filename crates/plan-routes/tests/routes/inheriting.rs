//! Header and mirror routes that take on the matches and policies of the routes that are split.

use crate::{bench::NOTHING, managed::mirror_step, *};

fn inheriting(sources: &[&str], steps: Value) -> Routing {
    intent(merged(naming(json!({"routes": sources})), &json!({"inherit_route": true})), 20, steps)
}

fn uri(kind: &str, path: &str) -> Value {
    json!({"uri": {kind: path}})
}

fn path(kind: &str, path: &str) -> Value {
    json!({"path": {kind: path}})
}

fn on(entry: Value) -> Value {
    json!({"match": [entry]})
}

fn source(name: &str, entry: Value) -> Value {
    json!({"name": name, "match": [entry], "route": split(0)})
}

fn names(router: &Router) -> String {
    let routes: Vec<Value> = parsed(http(router));
    routes.iter().filter_map(|route| route["name"].as_str()).collect::<Vec<_>>().join(" ")
}

/// The match and the rewrite of each route `shadow` that a step makes from a source.
fn shadows(source: &Value, step: Value) -> Value {
    let mut router = router(json!({"http": [merged(primary(0), source)]}));
    router.ask(inheriting(&["primary"], json!([mirror_step(step)])));
    let routes: Vec<Value> = parsed(http(&router));
    let shadows: Vec<_> = routes.iter().filter(|route| route["name"] == "shadow").collect();
    assert_eq!(router.report["applied"], !shadows.is_empty());
    shadows
        .iter()
        .map(|it| merged(json!({}), &json!({"match": it["match"], "rewrite": it["rewrite"]})))
        .collect()
}

#[test]
fn a_route_takes_only_what_both_matches_take() {
    let header = |name: &str, kind: &str, value| json!({"headers": {name: {kind: value}}});
    let only = |entry| json!([on(entry)]);
    let cases = [
        ("no match", json!({}), path("prefix", "/a"), only(uri("prefix", "/a"))),
        (
            "each of two",
            json!({"match": [{"port": 1}, {"port": 2}]}),
            path("exact", "/a"),
            json!([{"match": [{"port": 1, "uri": {"exact": "/a"}}, {"port": 2, "uri": {"exact": "/a"}}]}]),
        ),
        ("narrower", on(uri("prefix", "/api")), path("exact", "/api/a"), only(uri("exact", "/api/a"))),
        ("wider", on(uri("regex", ".*a+")), path("prefix", "/"), only(uri("regex", ".*a+"))),
        ("apart", on(uri("prefix", "/api")), path("prefix", "/web"), json!([])),
        ("unknowable", on(uri("prefix", "/api")), path("regex", "/a.*"), json!([])),
        (
            "a narrower regex",
            on(uri("prefix", "/api")),
            path("regex", "/api/v[12].*"),
            only(uri("regex", "/api/v[12].*")),
        ),
        ("within a regex", on(uri("regex", "/a+")), path("exact", "/aa"), only(uri("exact", "/aa"))),
        ("a regex matches the whole", on(uri("regex", "/a+")), path("exact", "/aab"), json!([])),
        (
            "the step's path keeps its case",
            on(json!({"uri": {"regex": "/a+"}, "ignoreUriCase": true})),
            path("exact", "/aa"),
            only(uri("exact", "/aa")),
        ),
        (
            "one header",
            on(header("A", "prefix", "x")),
            header("a", "exact", "xy"),
            only(header("A", "exact", "xy")),
        ),
        ("a header is no path", on(header("a", "prefix", "/")), header("a", "exact", "x"), json!([])),
        (
            "a header that is ruled out",
            on(json!({"withoutHeaders": {"A": {}}})),
            header("a", "exact", "x"),
            json!([]),
        ),
    ];
    for (name, source, step, want) in cases {
        assert_eq!(shadows(&source, step), want, "{name}");
    }
}

#[test]
fn a_narrower_path_is_rewritten_to_what_the_source_makes_of_it() {
    let rewriting = |entry, field: &str, to: &str| merged(on(entry), &json!({"rewrite": {field: to}}));
    let api = rewriting(uri("prefix", "/api"), "uri", "/v2");
    let cases = [
        (api.clone(), path("prefix", "/"), json!([api])),
        (api.clone(), path("prefix", "/api/a"), json!([rewriting(uri("prefix", "/api/a"), "uri", "/v2/a")])),
        (api.clone(), path("regex", "/api/a+"), json!([])),
        (
            json!({"rewrite": {"uri": "/v2/"}}),
            path("exact", "/a"),
            json!([rewriting(uri("exact", "/a"), "uri", "/v2/a")]),
        ),
        (
            rewriting(uri("prefix", "/api"), "authority", "v2"),
            path("exact", "/api/a"),
            json!([rewriting(uri("exact", "/api/a"), "authority", "v2")]),
        ),
    ];
    for (source, step, want) in cases {
        assert_eq!(shadows(&source, step), want, "{source}");
    }
}

#[test]
fn a_route_has_its_sources_policies_but_one_mirror() {
    let policies = json!({"timeout": "3s", "mirror": {"host": "audit"}, "mirrorPercentage": {"value": 1}});
    let mut router = router(json!({"http": [merged(primary(0), &policies)]}));
    router.ask(inheriting(&["primary"], json!([header_step("beta"), mirror_step(path("prefix", "/"))])));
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
fn each_source_gets_its_own_copy_just_ahead_of_it() {
    let admin = json!({"name": "admin", "match": [uri("prefix", "/api/admin")], "route": [to("admin", 100)]});
    let routes = json!([admin, source("api", uri("prefix", "/api")), source("web", uri("prefix", "/web"))]);
    let mut router = router(json!({"http": routes}));
    let steps = json!([header_step("beta"), mirror_step(path("prefix", "/web/cart"))]);
    router.ask(inheriting(&["web", "api"], steps.clone()));
    assert_eq!(names(&router), "admin beta api beta shadow web");
    assert_eq!(router.ask(inheriting(&["web", "api"], steps)), NOTHING);
    router.ask(inheriting(&["web", "api"], json!([])));
    assert_eq!(names(&router), "admin api web");
}

#[test]
fn a_route_that_would_miss_its_requests_holds_its_step_and_says_why() {
    let billing =
        json!({"name": "billing", "match": [uri("prefix", "/billing")], "route": [to("billing", 100)]});
    let nothing = "no request with its match reaches an HTTP route that is split";
    let cases = [
        (
            json!([source("a", uri("prefix", "/a")), source("b", uri("prefix", "/b"))]),
            path("prefix", "/c"),
            nothing,
        ),
        (
            json!([billing, source("a", uri("prefix", "/a")), source("b", json!({}))]),
            path("prefix", "/billing/x"),
            nothing,
        ),
        (
            json!([source("a", uri("prefix", "/a")), source("b", uri("regex", ".*[.]js"))]),
            path("prefix", "/a/x"),
            "Istio has no single match for both its condition on uri and that of route 'b'",
        ),
    ];
    for (routes, step, cause) in cases {
        let mut router = router(json!({"http": routes}));
        router.ask(inheriting(&["a", "b"], json!([mirror_step(step)])));
        assert_eq!(router.report["applied"], false);
        assert_eq!(
            router.report["blocked"],
            format!(
                "route \"shadow\" cannot be added to VirtualService web, as {cause}; \
                 change the step, or annotate the Rollout sluice.dev/inherit-route: \"false\""
            )
        );
    }
}

#[test]
fn two_rollouts_that_split_one_route_agree_on_the_order_of_their_copies() {
    let shares = json!([to("web/stable", 50), to("web/canary", 0), to("web/old", 50), to("web/new", 0)]);
    let mut router = ownership::shared(json!([{"name": "primary", "route": shares}]));
    router.ask(inheriting(&["primary"], json!([header_step("beta")])));
    let topology = merged(naming(json!({"routes": ["primary"]})), &json!({"inherit_route": true}));
    ownership::join_with(&mut router, topology, 0, json!([header_step("alpha")]));
    assert_eq!(names(&router), "alpha beta primary");
}
