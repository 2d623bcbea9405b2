//! A VirtualService in another namespace is edited only where it routes to the Rollout's.

use sluice_resources::Kind::Rollout;

use crate::*;

const GATEWAY: &str = "edge/gateway";
const OURS: &str = "web.shop.svc.cluster.local";

fn route(name: &str, host: &str, canary: i32) -> Value {
    let sides = [to(&format!("{host}/stable"), 100 - canary), to(&format!("{host}/canary"), canary)];
    json!({"name": name, "route": sides})
}

fn with_gateway(rule_host: &str, routes: Value) -> Router {
    let mut router = plain_router();
    router.patch(DESTINATION_RULE, "web", json!({"spec": {"host": rule_host}}));
    router.put(VIRTUAL_SERVICE, GATEWAY, virtual_service(json!({"http": routes})));
    router
}

fn through_gateway(weight: u32, routes: Value) -> Routing {
    intent(naming(json!({"name": "gateway.edge", "routes": ["primary"]})), weight, routes)
}

#[test]
fn one_that_routes_elsewhere_is_refused_and_left_alone() {
    let theirs = "web.bank.svc.cluster.local";
    let cases = [
        ("web", json!([route("primary", "web", 0)]), "has no route to"),
        (theirs, json!([route("primary", theirs, 0)]), "has no route to"),
        ("*", json!([route("primary", "web.shop.example.com", 0)]), "has no route to"),
        (
            theirs,
            json!([route("other", OURS, 0), route("primary", theirs, 0)]),
            "its destination \"web.bank.svc.cluster.local\" is not in",
        ),
    ];
    for (rule_host, routes, cause) in cases {
        let mut router = with_gateway(rule_host, routes);
        assert_eq!(router.ask(through_gateway(20, json!([header_step("beta")]))), bench::NOTHING, "{cause}");
        let want = format!(
            "spec.strategy.canary.trafficRouting.istio.virtualService: VirtualService edge/gateway is in another \
             namespace, and {cause} this Rollout's; write the hosts of its stable and canary destinations as \
             <service>.shop.svc.cluster.local, or move it to shop"
        );
        assert_eq!(router.report["seen"]["problem"], want);
    }
}

#[test]
fn what_was_written_before_it_closed_is_still_cleaned_up() {
    for is_deleted in [false, true] {
        let mut router = with_gateway("web", json!([route("primary", OURS, 0)]));
        router.ask(through_gateway(20, json!([header_step("beta")])));
        let http = |router: &Router| router.get(VIRTUAL_SERVICE, GATEWAY)["spec"]["http"].take();
        assert_eq!(
            (&http(&router)[0]["name"], &http(&router)[1]),
            (&json!("beta"), &route("primary", OURS, 20))
        );

        let shortened: Value = serde_json::from_str(&http(&router).to_string().replace(OURS, "web")).unwrap();
        router.patch(VIRTUAL_SERVICE, GATEWAY, json!({"spec": {"http": shortened}}));
        if is_deleted {
            router.delete(Rollout, "web");
            router.settle();
            assert_eq!(router.annotations(VIRTUAL_SERVICE, GATEWAY), json!({}));
        } else {
            router.ask(through_gateway(0, json!([])));
            assert!(router.report["seen"]["problem"].is_string());
        }
        assert_eq!(http(&router), json!([route("primary", "web", 0)]), "deleted: {is_deleted}");
    }
}
