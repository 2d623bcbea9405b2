//! Why a topology cannot be used.

use sluice_resources::Kind::Rollout;

use crate::{
    bench::{NOTHING, key, rollout},
    *,
};

fn problem(mut router: Router, topology: Value) -> String {
    assert_eq!(router.ask(intent(topology, 20, json!([]))), NOTHING);
    let problem = router.report["seen"]["problem"].as_str().unwrap_or_default();
    problem.replace("spec.strategy.canary.", "").replace("trafficRouting.istio.", "")
}

#[test]
fn a_virtual_service_that_cannot_be_split_says_why() {
    let sole = |route: Value| json!({"http": [{"route": route}]});
    let beta = json!({"name": "beta", "route": [to("other", 100)]});
    let cases = [
        (
            json!({"http": [primary(0)]}),
            json!({"routes": ["primry"]}),
            "has invalid HTTP routes. Error: HTTP Route 'primry' is not found in the defined Virtual Service. \
             It has [\"primary\"]; add the route, or correct routes",
        ),
        (
            json!({"tcp": [{"route": split(0)}]}),
            json!({"tcpRoutes": [{}, {"port": 1}]}),
            "has invalid TCP routes. Error: No matching TCP routes found in the defined Virtual Service; \
             correct tcpRoutes[1]",
        ),
        (
            json!({"http": [primary(0), {}]}),
            json!({}),
            "has several HTTP routes; list those to split under routes",
        ),
        (
            sole(json!([to("web/stable", 100), to("api/canary", 0)])),
            json!({}),
            "has invalid HTTP routes. Error: Canary DestinationRule subset 'canary' not found in route #0; \
             add that destination, with the host 'web'",
        ),
        (
            sole(json!([to("web/stable", 50), to("web/stable", 50), to("web/canary", 0)])),
            json!({}),
            "has Stable DestinationRule subset 'stable' more than once in route #0; keep one destination for each side",
        ),
        (
            sole(json!([to("web/stable", 1), to("web/canary", 0), to("a", i32::MAX), to("b", i32::MAX)])),
            json!({}),
            "has weights in route #0 that total 4294967295, too much to split by percent; make them total 100",
        ),
        (
            json!({"http": [{"name": "root", "delegate": {"name": "inner"}}]}),
            json!({}),
            "delegates route 'root'; name the delegate VirtualService instead",
        ),
        (json!({}), json!({}), "has no route to split; add one with the stable and the canary destination"),
        (
            json!({"http": [beta, primary(0)]}),
            json!({"routes": ["primary"]}),
            "has a route \"beta\" of its own, which a managed route would replace; rename it in managedRoutes",
        ),
    ];
    for (spec, named, fault) in cases {
        assert_eq!(
            problem(router(spec), naming(named)),
            format!("virtualService: VirtualService shop/web {fault}")
        );
    }
}

#[test]
fn a_bad_reference_names_its_field() {
    let cases = [
        (
            naming(json!({"name": "x.edge"})),
            "virtualService: VirtualService edge/x not found; create it, or correct the name",
        ),
        (
            json!({"destination_rule": {"name": "x"}}),
            "destinationRule: DestinationRule shop/x not found; create it, or correct the name",
        ),
        (
            json!({"destination_rule": {"canarySubsetName": "x"}}),
            "destinationRule: DestinationRule shop/web has no subset \"x\"; add it, or correct the name",
        ),
        (
            json!({"stable_service": "stable", "pod_labels": {"app": "api"}}),
            "stableService: Service \"stable\" has unmatch label \"app\" in rollout; \
             make its selector match the pod template",
        ),
        (
            by_host(),
            "virtualService: VirtualService shop/web has invalid HTTP routes. Error: Canary Service 'canary' \
             not found in route 'primary'; add that destination",
        ),
    ];
    for (topology, want) in cases {
        assert_eq!(problem(plain_router(), topology), want);
    }
}

#[test]
fn a_missing_service_is_named_by_the_rollouts_field() {
    let mut router = plain_router();
    router.put(Rollout, "web", rollout(json!({"spec": {"strategy": {"canary": {"canaryService": "x"}}}})));
    assert_eq!(
        problem(router, json!({"canary_service": "x"})),
        "canaryService: Service shop/x not found; create it, or correct the name"
    );
}

#[test]
fn missing_crds_are_named() {
    let mut router = plain_router();
    for kind in [VIRTUAL_SERVICE, DESTINATION_RULE] {
        router.delete(kind, "web");
        router.store.set_served(kind, false);
    }
    assert_eq!(
        problem(router, json!({})),
        "virtualService: VirtualService shop/web not found, as the cluster serves no such kind; install Istio's CRDs"
    );
}

#[test]
fn a_subset_that_would_lose_its_pods_is_refused() {
    let roles = json!({"canaryMetadata": {"labels": {"role": "canary", "team": "a"}}, "stableMetadata": {"labels": {"team": "a"}}});
    for (label, value, is_refused) in [
        ("app", "api", true),
        ("role", "canary", true),
        ("team", "a", false),
        ("topology.istio.io/cluster", "eu", false),
    ] {
        let mut router = plain_router();
        router.patch(Rollout, "web", json!({"spec": {"strategy": {"canary": roles}}}));
        router.put(
            DESTINATION_RULE,
            "web",
            rule(json!([{"name": "stable"}, {"name": "canary", "labels": {label: value}}])),
        );
        router.ask(weight(0));
        let refusal = format!(
            "spec.strategy.canary.trafficRouting.istio.destinationRule: subset \"canary\" of DestinationRule shop/web \
             needs the label {label}={value}, which the pods do not always have; remove it from the subset, \
             as Sluice adds the label that tells revisions apart"
        );
        assert_eq!(router.report["seen"]["problem"], json!(is_refused.then_some(refusal)));
    }
}

#[test]
fn what_one_rollout_has_is_refused_to_another() {
    let cases = [
        (
            json!({"stable_service": "stable"}),
            "stableService: Service \"stable\" is managed by another Rollout, shop/web; give each its own Service",
        ),
        (
            json!({}),
            "destinationRule: subset \"stable\" of DestinationRule shop/web is managed by Rollout shop/web; \
             give each its own subsets",
        ),
        (
            json!({"destination_rule": null}),
            "virtualService: route \"beta\" of VirtualService shop/web is managed by Rollout shop/web; \
             rename it in managedRoutes",
        ),
    ];
    for (topology, want) in cases {
        let mut router = plain_router();
        router.ask(intent(json!({"stable_service": "stable"}), 0, json!([])));
        router.put(Rollout, "api", rollout(json!({})));
        router.parent = key("api");
        assert_eq!(problem(router, topology), want);
    }
}
