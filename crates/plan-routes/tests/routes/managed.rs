//! Header and mirror routes.

use crate::{bench::NOTHING, *};

pub fn mirror_step(matches: Value) -> Value {
    json!({"mirror": {"name": "shadow", "match": [matches]}})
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
fn a_route_that_cannot_be_built_holds_its_step_and_says_why() {
    let mut router = router(json!({"tcp": [{"route": split(0)}]}));
    router.ask(mid_update());
    assert_eq!(router.report["applied"], false);
    assert_eq!(
        router.report["blocked"],
        "route \"beta\" cannot be added to VirtualService web, as no HTTP route is split; add one, or remove the step"
    );
    router.ask(weight(0));
    assert_eq!((&router.report["applied"], &router.report["blocked"]), (&json!(true), &json!(null)));
}
