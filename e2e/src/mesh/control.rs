//! The control: with the capacity gate defeated, requests must fail.
//!
//! The services have no switch for that. Here `replicas` gets a NATS of its own, and a relay between the two
//! tells the orchestrator that every pod it asked for is available.

use std::process::Command;

use anyhow::{Result, ensure};
use futures::{StreamExt, future::try_join};
use sluice_protocol::{Body, Message, Role};

use super::Mesh;
use crate::{
    background::{Task, block_on},
    cluster::{Nats, Process, Service, answers_ok, built, free_address},
    scene::{Manifest, Scene},
};

/// The same story through the same relay, so that only the forgery can explain the other's failures.
pub fn true_reports_drop_nothing(mesh: &Mesh) -> Result<()> {
    let scene = mesh.scene("true-reports")?;
    let _relay = Relay::start(&scene, |_| {})?;
    scene.conclude(release_slow_pods(&scene))
}

pub fn forged_reports_drop_requests(mesh: &Mesh) -> Result<()> {
    let scene = mesh.scene("forged-reports")?;
    let _relay = Relay::start(&scene, call_every_pod_available)?;
    let outcome = release_slow_pods(&scene);
    let exchanges = mesh.callers.finish(&scene, true);
    let verdict = outcome.and(exchanges).and_then(|exchanges| {
        let mut causes = exchanges.iter().filter_map(|exchange| exchange.answer.as_ref().err());
        ensure!(
            causes.any(|cause| cause == "503 no healthy upstream"),
            "with no capacity gate, none of {} requests met a subset without pods: this test is blind",
            exchanges.len()
        );
        Ok(())
    });
    verdict.map_err(|error| mesh.cluster.plane.run.blame(error))
}

/// The new pods take several drains to get ready, so only the gate keeps traffic off them.
fn release_slow_pods(s: &Scene) -> Result<()> {
    s.start(&Manifest::subsets())?;
    let probe = "readinessProbe: {initialDelaySeconds: 15, tcpSocket: {port: 8080}}";
    s.apply(&Manifest::subsets().tag("v2").container(probe).only("Rollout"))?;
    s.paused("v2", 1)?;
    s.until("v2 to have a pod", |now| now.available("v2") > 0)?;
    s.promote_to_end("v2").map(drop)
}

fn call_every_pod_available(message: &mut Message) {
    let Body::SizingReport(report) = &mut message.body else { return };
    for (_, set) in report.seen.iter_mut().flat_map(|seen| &mut seen.sets) {
        (set.pods, set.ready, set.available) = (set.size, set.size, set.size);
    }
}

struct Relay {
    _replicas: Process,
    _task: Task,
    _nats: Nats,
}

impl Relay {
    /// Starts a Sluice of the scene's own, whose reports from `replicas` pass through `edit`.
    fn start(scene: &Scene, edit: fn(&mut Message)) -> Result<Self> {
        let (plane, instance) = (&scene.cluster.plane, scene.namespace());
        let sluice = scene.own_sluice(scene.cluster.options.sluice.clone())?;
        let nats = Nats::new(&plane.run, &format!("{instance}-far-nats"), 1)?;
        sluice.nats.start()?;
        nats.start()?;

        let (near, far) =
            block_on(try_join(async_nats::connect(sluice.nats.url()), async_nats::connect(nats.url())))?;
        let task = Task::spawn(async move {
            let intents = forward(&near, &far, Role::Replicas, |_| {});
            if let Err(error) = try_join(intents, forward(&far, &near, Role::Orchestrator, edit)).await {
                eprintln!("The relay stopped: {error:#}");
            }
        });

        let (binary, address) = (Service::Replicas.binary(), free_address()?);
        let mut command = Command::new(built(binary)?);
        command.env_clear().env("KUBECONFIG", plane.kubeconfig_of(Service::Replicas));
        command.args(["--instance-id", instance, "--lease-namespace", instance]);
        command.args(["--nats-url", &nats.url(), "--listen", &address.to_string()]);
        let name = format!("{instance}.far-{binary}");
        let replicas = Process::new(&plane.run, &name, command, answers_ok(address, "/readyz"))?;
        replicas.start()?;
        sluice.process(Service::Router)?.start()?;
        sluice.process(Service::Orchestrator)?.start()?;
        Ok(Self { _replicas: replicas, _task: task, _nats: nats })
    }
}

async fn forward(
    from: &async_nats::Client,
    to: &async_nats::Client,
    recipient: Role,
    edit: fn(&mut Message),
) -> Result<()> {
    let sender = if recipient == Role::Orchestrator { ".*" } else { "" };
    let mut deliveries = from.subscribe(format!("sluice.handoff.*.{recipient}{sender}")).await?;
    while let Some(delivery) = deliveries.next().await {
        let mut message = Message::decode(&delivery.payload)?;
        edit(&mut message);
        to.publish(delivery.subject, message.encode()?.into()).await?;
    }
    Ok(())
}
