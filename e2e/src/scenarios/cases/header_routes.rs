//! Cases 1 and 2: header routes come and go with their steps, and never upset the weights.

use anyhow::Result;
use jiff::Timestamp;

use crate::{
    history::View,
    scene::{Example, Manifest, Scene, yaml},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::serving(third_revision_resets_header_routes),
        Scenario::serving(return_to_superseded_revision),
        Scenario::serving(renamed_route_leaves_nothing_behind),
        Scenario::serving(unnamed_user_routes_survive),
        Scenario::serving(header_route_at_weight_zero),
    ]
}

const FIRST_PAUSE: i64 = 2;
const SECOND_PAUSE: i64 = 5;

/// Both routes go, and each returns once.
const ROUTES_START_OVER: [&str; 4] =
    ["by-agent by-beta primary", "primary", "by-agent primary", "by-agent by-beta primary"];

fn example() -> Manifest {
    Example::SupersededHeaderRoutes.manifest().canary("scaleDownDelaySeconds: 1")
}

fn deploy_to_second_pause(s: &Scene, tag: &str) -> Result<Timestamp> {
    let deployed = s.deploy(tag)?;
    assert_eq!(s.paused(tag, FIRST_PAUSE)?.weights(), [74, 26]);
    s.promote()?;
    let now = s.paused(tag, SECOND_PAUSE)?;
    assert_eq!((now.weights(), now.targets()), (vec![50, 50], [Some("v1"), Some(tag)]));
    Ok(deployed)
}

fn finish_with_routes_of(s: &Scene, tag: &str, manifest: &Manifest) -> Result<()> {
    assert_eq!(*s.promote_to_end(tag)?.http(), manifest.spec_of("VirtualService")["http"]);
    Ok(())
}

fn third_revision_resets_header_routes(s: &Scene) -> Result<()> {
    s.start(&example())?;
    deploy_to_second_pause(s, "v2")?;
    let interrupted = deploy_to_second_pause(s, "v3")?;

    let history = s.since(interrupted)?;
    assert_eq!(history.trace(View::routes), ROUTES_START_OVER);
    let moved = history.first("the canary Service moves to v3", |now| now.targets()[1] == Some("v3"))?;
    assert_eq!(moved.view.routes(), "primary");
    finish_with_routes_of(s, "v3", &example())
}

fn return_to_superseded_revision(s: &Scene) -> Result<()> {
    s.start(&example())?;
    deploy_to_second_pause(s, "v2")?;
    deploy_to_second_pause(s, "v3")?;
    let returned = deploy_to_second_pause(s, "v2")?;

    assert_eq!(s.since(returned)?.trace(View::routes), ROUTES_START_OVER);
    assert_eq!(s.view()?.revisions(), ["v1", "v2", "v3"]);
    finish_with_routes_of(s, "v2", &example())
}

fn renamed_route_leaves_nothing_behind(s: &Scene) -> Result<()> {
    s.start(&example())?;
    deploy_to_second_pause(s, "v2")?;
    let rename = "
        - {op: replace, path: /spec/strategy/canary/trafficRouting/managedRoutes/0/name, value: by-probe}
        - {op: replace, path: /spec/strategy/canary/steps/1/setHeaderRoute/name, value: by-probe}";
    s.patch("Rollout", "web", rename)?;

    assert_eq!(s.paused("v2", FIRST_PAUSE)?.routes(), "by-probe primary");
    s.promote()?;
    assert_eq!(s.paused("v2", SECOND_PAUSE)?.routes(), "by-probe by-beta primary");
    finish_with_routes_of(s, "v2", &example())?;
    s.peak_is_as_planned(&example())
}

fn unnamed_user_routes_survive(s: &Scene) -> Result<()> {
    let routes = "
        spec:
          http:
            - {match: [{uri: {prefix: /admin}}], route: [{destination: {host: web-stable}}], timeout: 5s}
            - {match: [{uri: {prefix: /old}}], redirect: {uri: /new}}
            - name: primary
              route: [{destination: {host: web-stable}, weight: 100}, {destination: {host: web-canary}, weight: 0}]";
    let manifest = example().edit("VirtualService", routes);
    s.start(&manifest)?;
    deploy_to_second_pause(s, "v2")?;
    let interrupted = deploy_to_second_pause(s, "v3")?;

    let expected = ROUTES_START_OVER.map(|routes| format!("(unnamed) (unnamed) {routes}"));
    assert_eq!(s.since(interrupted)?.trace(View::routes), expected);
    finish_with_routes_of(s, "v3", &manifest)
}

fn header_route_at_weight_zero(s: &Scene) -> Result<()> {
    let manifest = Example::HeaderRouteAtWeightZero.manifest();
    s.start(&manifest)?;
    s.deploy("v2")?;

    let now = s.paused("v2", 2)?;
    assert_eq!((now.routes().as_str(), now.weights()), ("to-canary primary", vec![100, 0]));
    assert_eq!(now.route("to-canary")["match"], yaml("[{headers: {subset: {prefix: canary}}}]"));
    assert_eq!(
        now.route("to-canary")["route"],
        yaml("[{destination: {host: web, subset: canary}, weight: 100}]")
    );
    assert_eq!((now.targets()[1], now.available("v2")), (Some("v2"), 1));

    finish_with_routes_of(s, "v2", &manifest)?;
    s.peak_is_as_planned(&manifest)?;
    assert_eq!(s.history()?.trace(View::weights)[1..4], [[100, 0], [75, 25], [25, 75]]);
    Ok(())
}
