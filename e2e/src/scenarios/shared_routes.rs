//! VirtualServices that also carry other traffic, which a release must leave as it is.

use anyhow::Result;
use serde_json::{Value, json};
use sluice_resources::Kind;

use crate::{
    scene::{Manifest, Scene, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(header_route_takes_only_what_its_sources_take),
        Scenario::new(foreign_host_with_our_name_is_foreign),
        Scenario::new(relative_weights_keep_the_foreign_share),
    ]
}

fn to(host: &str, weight: u32) -> Value {
    json!({"destination": {"host": host}, "weight": weight})
}

fn with_routes(manifest: Manifest, routes: &Value) -> Manifest {
    manifest.edit("VirtualService", &json!({"spec": {"http": routes}}).to_string())
}

fn header_route_takes_only_what_its_sources_take(s: &Scene) -> Result<()> {
    let under = |prefix: &str| json!([{"uri": {"prefix": prefix}}]);
    let split = json!([to("web-stable", 100), to("web-canary", 0)]);
    let routes = json!([
        {"name": "admin", "match": under("/api/admin"), "route": [to("admin", 100)]},
        {"name": "api", "match": under("/api"), "timeout": "3s", "route": split},
        {"name": "assets", "match": under("/assets"), "rewrite": {"uri": "/static"}, "route": split},
        {"name": "rest", "route": [to("billing", 100)]},
    ]);
    let manifest =
        Manifest::hosts().with_header_route().istio("virtualServices: [{name: web, routes: [api, assets]}]");
    s.start(&with_routes(manifest, &routes))?;

    let now = s.deploy_to_pause("v2")?;
    assert_eq!(now.routes(), "admin beta api beta assets rest");
    let beta = |prefix| json!([{"uri": {"prefix": prefix}, "headers": {"beta": {"exact": "yes"}}}]);
    let canary = json!([to("web-canary", 100)]);
    assert_eq!(
        now.http()[1],
        json!({"name": "beta", "match": beta("/api"), "timeout": "3s", "route": canary})
    );
    assert_eq!(
        now.http()[3],
        json!({"name": "beta", "match": beta("/assets"), "rewrite": {"uri": "/static"}, "route": canary})
    );

    s.annotate("Rollout", "web", "sluice.dev/inherit-route", Some("false"))?;
    let now = s.until("Argo's route", |now| now.routes() == "beta admin api assets rest")?;
    let everywhere = yaml("[{headers: {beta: {exact: 'yes'}}}]");
    assert_eq!(*now.route("beta"), json!({"name": "beta", "match": everywhere, "route": canary}));
    assert_eq!(*s.promote_to_end("v2")?.http(), routes);
    Ok(())
}

fn foreign_host_with_our_name_is_foreign(s: &Scene) -> Result<()> {
    let route = json!([to("web-stable", 90), to("web-canary", 0), to("web-stable.example.com", 10)]);
    s.start(&with_routes(Manifest::hosts(), &json!([{"name": "primary", "route": route}])))?;
    assert_eq!(s.deploy_to_pause("v2")?.weights(), [40, 50, 10]);
    assert_eq!(shown(s)?, json!([[40, 1], [50, 2], [10, null]]));
    assert_eq!(s.promote_to_end("v2")?.weights(), [90, 0, 10]);
    Ok(())
}

fn relative_weights_keep_the_foreign_share(s: &Scene) -> Result<()> {
    let route = json!([to("web-stable", 9), to("web-canary", 0), to("legacy", 1)]);
    s.start(&with_routes(Manifest::hosts(), &json!([{"name": "primary", "route": route}])))?;
    assert_eq!(s.view()?.weights(), [9, 0, 1]);
    assert_eq!(shown(s)?, json!([[90, 1], [0, 1], [10, null]]));
    assert_eq!(s.deploy_to_pause("v2")?.weights(), [40, 50, 10]);

    s.delete(Kind::Rollout, "web")?;
    let now = s.until("our marks to go", |now| !now.is_marked(Kind::VirtualService, "web"))?;
    assert_eq!(now.weights(), [90, 0, 10]);
    Ok(())
}

/// The percentage and the revision that `sluice get` shows for each destination of the first route.
fn shown(s: &Scene) -> Result<Value> {
    let view: Value = serde_json::from_str(&s.cli("get web -o json")?)?;
    let targets = view["routes"][0]["targets"].as_array().into_iter().flatten();
    Ok(targets.map(|target| json!([target["weight"], target["revision"]])).collect())
}
