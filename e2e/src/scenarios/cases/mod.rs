//! The five cases in `examples/`: faults that Argo Rollouts' users reported on Istio.

mod deadline;
mod header_routes;
mod surge;

use anyhow::Result;

use crate::{
    scene::{Example, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    let zero_delay = vec![Scenario::serving(zero_scale_down_delay), Scenario::new(blue_green_zero_delay)];
    [surge::all(), header_routes::all(), deadline::all(), zero_delay].concat()
}

fn zero_scale_down_delay(s: &Scene) -> Result<()> {
    s.start(&Example::ZeroScaleDownDelay.manifest())?;
    s.until("the Deployment to reach 0", |now| now.deployment_size() == 0)?;
    let deployed = s.deploy("v2")?;
    s.finished("v2")?;

    let history = s.since(deployed)?;
    let released = history.first("stable moves to v2", |now| now.targets()[0] == Some("v2"))?;
    let gone = history.first("v1 reaches 0", |now| now.size("v1") == 0)?;
    assert!(gone.at >= released.at + s.drain(), "v1 was released at {} and went at {}", released.at, gone.at);
    assert_eq!(history.trace(|now| now.weights()), [[100, 0], [80, 20], [40, 60], [0, 100], [100, 0]]);
    s.peak_is_as_planned(&Example::ZeroScaleDownDelay.manifest())?;
    history.always("the Deployment stays at 0", |now| now.deployment_size() == 0)
}

fn blue_green_zero_delay(s: &Scene) -> Result<()> {
    let manifest =
        Example::ZeroScaleDownDelay.manifest().without("VirtualService").without("DestinationRule");
    s.start(
        &manifest.spec("strategy: {canary: null, blueGreen: {activeService: web, scaleDownDelaySeconds: 0}}"),
    )?;
    s.until("the Deployment to reach 0", |now| now.deployment_size() == 0)?;
    let deployed = s.deploy("v2")?;
    s.finished("v2")?;

    let history = s.since(deployed)?;
    let released = history.first("the Service moves to v2", |now| now.selected("web") == Some("v2"))?;
    let gone = history.first("v1 reaches 0", |now| now.size("v1") == 0)?;
    assert!(gone.at >= released.at + s.drain(), "v1 was released at {} and went at {}", released.at, gone.at);
    history.always("the Deployment stays at 0", |now| now.deployment_size() == 0)
}
