//! The shapes that Istio routing can take, and what is left of ours when a Rollout lets go.

use anyhow::Result;
use sluice_resources::Kind;

use crate::{
    history::View,
    scene::{Manifest, Scene, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(mirror_route_follows_the_weights),
        Scenario::serving(header_route_inherits_unless_told_not_to),
        Scenario::serving(virtual_services_in_two_namespaces),
        Scenario::serving(tls_and_tcp_routes),
        Scenario::serving(delegate_holds_the_weights),
        Scenario::serving(two_rollouts_share_a_virtual_service),
        Scenario::serving(foreign_subset_survives),
        Scenario::new(deleted_rollout_leaves_subsets_clean),
        Scenario::new(deleted_rollout_leaves_services_clean),
        Scenario::serving(dropped_reference_is_cleaned_up),
    ]
}

/// The destinations of a route over the Services `<app>-stable` and `<app>-canary`.
fn split(app: &str, domain: &str) -> String {
    let side = |side, weight| format!("{{destination: {{host: {app}-{side}{domain}}}, weight: {weight}}}");
    format!("[{}, {}]", side("stable", 100), side("canary", 0))
}

fn virtual_service(metadata: &str, spec: &str) -> Manifest {
    let head = "apiVersion: networking.istio.io/v1beta1, kind: VirtualService";
    Manifest { objects: vec![yaml(&format!("{{{head}, metadata: {metadata}, spec: {spec}}}"))] }
}

fn mirror_route_follows_the_weights(s: &Scene) -> Result<()> {
    let steps = "
        - setCanaryScale: {replicas: 1}
        - setMirrorRoute: {name: shadow, percentage: 35, match: [{method: {exact: GET}, path: {prefix: /}}]}
        - pause: {}
        - setWeight: 40
        - pause: {}";
    s.start(&Manifest::hosts().canary("trafficRouting: {managedRoutes: [{name: shadow}]}").steps(steps))?;
    s.deploy("v2")?;

    let now = s.paused("v2", 2)?;
    let shadow = now.route("shadow");
    assert_eq!(now.routes(), "shadow primary");
    assert_eq!(shadow["match"], yaml("[{method: {exact: GET}, uri: {prefix: /}}]"));
    assert_eq!(shadow["mirror"]["host"], "web-canary");
    assert_eq!(shadow["mirrorPercentage"]["value"].as_f64(), Some(35.0));

    s.promote()?;
    assert_eq!(s.paused("v2", 4)?.weights_at("web", "/http/0"), [60, 40]);
    assert_eq!(s.promote_to_end("v2")?.routes(), "primary");
    Ok(())
}

fn header_route_inherits_unless_told_not_to(s: &Scene) -> Result<()> {
    let policies = "match: [{uri: {prefix: /}}], timeout: 7s, retries: {attempts: 4}";
    let manifest = Manifest::hosts().with_header_route().edit(
        "VirtualService",
        &format!("spec: {{http: [{{name: primary, {policies}, route: {}}}]}}", split("web", "")),
    );
    s.start(&manifest)?;
    let now = s.deploy_to_pause("v2")?;
    assert_eq!(now.route("beta")["match"], yaml("[{uri: {prefix: /}, headers: {beta: {exact: 'yes'}}}]"));
    assert_eq!(
        (&now.route("beta")["timeout"], &now.route("beta")["retries"]),
        (&yaml("7s"), &yaml("attempts: 4"))
    );

    s.annotate("Rollout", "web", "sluice.dev/inherit-route", Some("false"))?;
    let plain = s.until("the route to lose its policies", |now| now.route("beta")["timeout"].is_null())?;
    assert_eq!(plain.route("beta")["match"], yaml("[{headers: {beta: {exact: 'yes'}}}]"));
    Ok(())
}

fn virtual_services_in_two_namespaces(s: &Scene) -> Result<()> {
    let (namespace, domain) = (s.second_namespace()?, format!(".{}.svc.cluster.local", s.namespace()));
    let edge = format!("edge.{namespace}");
    s.apply(&virtual_service(
        &format!("{{name: edge, namespace: {namespace}}}"),
        &format!(
            "{{hosts: [edge.example.test], http: [{{name: public, route: {}}}]}}",
            split("web", &domain)
        ),
    ))?;
    let steps = "
        - setWeight: 30
        - setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: 'yes'}}]}
        - pause: {}";
    let both =
        format!("virtualServices: [{{name: web, routes: [primary]}}, {{name: {edge}, routes: [public]}}]");
    s.start(&Manifest::hosts().with_header_route().steps(steps).istio(&both))?;
    s.deploy("v2")?;

    let now = s.paused("v2", 2)?;
    assert_eq!([now.weights(), now.weights_at(&edge, "/http/1")], [[70, 30]; 2]);
    // A short name would mean a Service in the VirtualService's own namespace.
    let header_route = &now.object(Kind::VirtualService, &edge)["spec"]["http"][0];
    assert_eq!(header_route["route"][0]["destination"]["host"], format!("web-canary{domain}"));
    assert_eq!(s.promote_to_end("v2")?.weights_at(&edge, "/http/0"), [100, 0]);
    Ok(())
}

fn tls_and_tcp_routes(s: &Scene) -> Result<()> {
    let route = split("web", "");
    let routes = format!(
        "
        spec:
          tls: [{{match: [{{port: 443, sniHosts: [web.example.test]}}], route: {route}}}]
          tcp: [{{match: [{{port: 9000}}], route: {route}}}, {{match: [{{port: 9001}}], route: {route}}}]"
    );
    let chosen = "
        virtualServices:
          - {name: web, routes: [primary], tlsRoutes: [{port: 443, sniHosts: [web.example.test]}], tcpRoutes: [{port: 9001}]}";
    s.start(&Manifest::hosts().edit("VirtualService", &routes).istio(chosen))?;

    let weights =
        |now: View| ["/http/0", "/tls/0", "/tcp/0", "/tcp/1"].map(|route| now.weights_at("web", route));
    assert_eq!(weights(s.deploy_to_pause("v2")?), [[50, 50], [50, 50], [100, 0], [50, 50]]);
    assert_eq!(weights(s.promote_to_end("v2")?), [[100, 0]; 4]);
    Ok(())
}

fn delegate_holds_the_weights(s: &Scene) -> Result<()> {
    s.apply(&virtual_service(
        "{name: inner}",
        &format!("{{http: [{{name: primary, route: {}}}]}}", split("web", "")),
    ))?;
    let manifest = Manifest::hosts()
        .edit("VirtualService", "spec: {http: [{name: root, delegate: {name: inner}}]}")
        .istio("virtualServices: [{name: inner, routes: [primary]}]");
    s.start(&manifest)?;

    assert_eq!(s.deploy_to_pause("v2")?.weights_at("inner", "/http/0"), [50, 50]);
    let now = s.promote_to_end("v2")?;
    assert_eq!(now.weights_at("inner", "/http/0"), [100, 0]);
    assert_eq!(now.object(Kind::VirtualService, "web")["metadata"]["generation"], 1);
    Ok(())
}

fn two_rollouts_share_a_virtual_service(s: &Scene) -> Result<()> {
    let routes = format!(
        "spec: {{http: [{{name: api, match: [{{uri: {{prefix: /api}}}}], route: {}}}, {{name: primary, route: {}}}]}}",
        split("api", ""),
        split("web", ""),
    );
    let web = Manifest::hosts().with_header_route().edit("VirtualService", &routes);
    let second = Manifest::hosts().without("VirtualService").renamed("api");
    let api = s.about("api");
    s.apply(&web.clone().and(second.istio("virtualServices: [{name: web, routes: [api]}]")))?;
    api.finished("v1")?;
    s.finished("v1")?;
    s.start_traffic()?;

    s.deploy("v2")?;
    api.deploy_to_pause("v2")?;
    let now = s.paused("v2", 1)?;
    assert_eq!((now.routes().as_str(), now.weights_at("web", "/http/0")), ("api beta primary", vec![50, 50]));

    api.promote_to_end("v2")?;
    assert_eq!(s.view()?.routes(), "api beta primary");
    assert_eq!(*s.promote_to_end("v2")?.http(), web.spec_of("VirtualService")["http"]);
    Ok(())
}

fn foreign_subset_survives(s: &Scene) -> Result<()> {
    let subsets = "
        spec:
          subsets:
            - {name: debug, labels: {debug: 'on'}}
            - {name: canary, labels: {app: web}, trafficPolicy: {loadBalancer: {simple: RANDOM}}}
            - {name: stable, labels: {app: web}}";
    let manifest = Manifest::subsets().edit("DestinationRule", subsets);
    s.start(&manifest)?;
    let now = s.deploy_to_pause("v2")?;

    let written = &manifest.spec_of("DestinationRule")["subsets"];
    let found = &now.object(Kind::DestinationRule, "web")["spec"]["subsets"];
    assert_eq!((&found[0], &found[1]["trafficPolicy"]), (&written[0], &written[1]["trafficPolicy"]));
    Ok(())
}

fn delete_in_mid_update(s: &Scene, manifest: Manifest, marked: &[(Kind, &str)]) -> Result<()> {
    let steps = "
        - setWeight: 50
        - setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: 'yes'}}]}
        - pause: {}";
    let manifest = manifest.with_header_route().steps(steps);
    s.start(&manifest)?;
    s.deploy("v2")?;
    let now = s.paused("v2", 2)?;
    assert!(marked.iter().all(|(kind, name)| now.is_marked(*kind, name)));

    s.delete(Kind::Rollout, "web")?;
    let now = s.until("our marks and the ReplicaSets to go", |now| {
        now.revisions().is_empty() && !marked.iter().any(|(kind, name)| now.is_marked(*kind, name))
    })?;
    assert_eq!(*now.http(), manifest.spec_of("VirtualService")["http"]);
    assert_eq!([now.selector("stable"), now.selector("canary")], [&yaml("app: web"); 2]);
    Ok(())
}

fn deleted_rollout_leaves_subsets_clean(s: &Scene) -> Result<()> {
    delete_in_mid_update(
        s,
        Manifest::subsets(),
        &[(Kind::VirtualService, "web"), (Kind::DestinationRule, "web")],
    )
}

fn deleted_rollout_leaves_services_clean(s: &Scene) -> Result<()> {
    let marked =
        [(Kind::VirtualService, "web"), (Kind::Service, "web-stable"), (Kind::Service, "web-canary")];
    delete_in_mid_update(s, Manifest::hosts(), &marked)
}

fn dropped_reference_is_cleaned_up(s: &Scene) -> Result<()> {
    let spec =
        format!("{{hosts: [extra.example.test], http: [{{name: primary, route: {}}}]}}", split("web", ""));
    s.apply(&virtual_service("{name: extra}", &spec))?;
    s.start(&Manifest::hosts().istio("virtualServices: [{name: web}, {name: extra}]"))?;
    assert_eq!(s.deploy_to_pause("v2")?.weights_at("extra", "/http/0"), [50, 50]);

    s.edit_canary("trafficRouting: {istio: {virtualServices: [{name: web}]}}")?;
    let now = s.until("our marks to go", |now| !now.is_marked(Kind::VirtualService, "extra"))?;
    assert_eq!(now.object(Kind::VirtualService, "extra")["spec"], yaml(&spec));
    assert_eq!(now.weights(), [50, 50]);
    Ok(())
}
