//! What an installation leaves alone: bad messages, and Rollouts that are not its own.

use std::process::Command;

use anyhow::Result;
use async_nats::Client;
use futures::StreamExt;
use serde_json::{Value, json};
use sluice_protocol::{MAX_MESSAGE_BYTES, VERSION};
use sluice_resources::{Kind, keys};

use crate::{
    background::{Task, block_on},
    cluster::{Nats, Process, Service, SluiceOptions, answers_ok, built, free_address},
    scene::{Manifest, Scene},
    suite::Scenario,
};

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(bad_messages_hold_nothing_up),
        Scenario::new(neighbouring_versions_are_understood),
        Scenario::new(namespace_and_instance_id_keep_to_their_own),
    ]
}

/// The orchestrator has an inbox for each owner. This is the router's.
fn subject(s: &Scene, service: Service) -> String {
    let sender = if service == Service::Orchestrator { ".router" } else { "" };
    format!("sluice.handoff.{}.{}{sender}", s.namespace(), service.binary().trim_start_matches("sluice-"))
}

fn connect(nats: &Nats) -> Result<Client> {
    Ok(block_on(async_nats::connect(nats.url()))?)
}

fn bad_messages_hold_nothing_up(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    let client = connect(&sluice.nats)?;
    let messages = [
        ("undecodable", b"\xff not JSON".to_vec()),
        ("oversized", vec![b' '; MAX_MESSAGE_BYTES + 1]),
        ("version", json!({"version": VERSION + 2}).to_string().into_bytes()),
    ];

    s.deploy("v2")?;
    for replica in Service::LINKED.into_iter().flat_map(|service| sluice.replicas_of(service)) {
        for (cause, bytes) in &messages {
            block_on(client.publish(subject(s, replica.service), bytes.clone().into()))?;
            s.find(&format!("{} to count a message as {cause}", replica.process.name()), || {
                Ok((replica.metric("sluice_bus_messages_dropped_total", cause)? == 1).then_some(()))
            })?;
        }
    }
    assert_eq!(s.paused("v2", 1)?.weights(), [50, 50]);
    s.promote_to_end("v2").map(drop)
}

/// The orchestrator has a NATS of its own, so all that it hears and says is in another version's words.
fn neighbouring_versions_are_understood(s: &Scene) -> Result<()> {
    let owners = s.own_sluice(SluiceOptions::default())?;
    let plane = &s.cluster.plane;
    let apart = Nats::new(&plane.run, &format!("{}-apart", s.namespace()), 1)?;
    apart.start()?;
    owners.nats.start()?;
    let _relays = [
        relay(&owners.nats, &apart, format!("sluice.handoff.{}.orchestrator.*", s.namespace()))?,
        relay(&apart, &owners.nats, subject(s, Service::Router))?,
        relay(&apart, &owners.nats, subject(s, Service::Replicas))?,
    ];

    let (address, mut command) = (free_address()?, Command::new(built(Service::Orchestrator.binary())?));
    command.env_clear().env("KUBECONFIG", plane.kubeconfig_of(Service::Orchestrator));
    command.args(["--nats-url", &apart.url(), "--listen", &address.to_string()]);
    command.args(["--instance-id", s.namespace(), "--lease-namespace", s.namespace()]);
    let name = format!("{}.orchestrator-apart", s.namespace());
    let orchestrator = Process::new(&plane.run, &name, command, answers_ok(address, "/readyz"))?;
    for process in [&orchestrator, owners.process(Service::Router)?, owners.process(Service::Replicas)?] {
        process.start()?;
    }

    s.start(&Manifest::subsets())?;
    assert_eq!(s.deploy_to_pause("v2")?.weights(), [50, 50]);
    s.promote_to_end("v2")?;
    s.settle()
}

/// Passes messages on as the next version or the last, with fields that this one does not know.
fn relay(from: &Nats, to: &Nats, subject: String) -> Result<Task> {
    let (from, to) = (connect(from)?, connect(to)?);
    let mut deliveries = block_on(from.subscribe(subject))?;
    Ok(Task::spawn(async move {
        // A resend must not get through as the other version, so a message's version follows from its text.
        while let Some(delivery) = deliveries.next().await {
            let mut message: Value =
                serde_json::from_slice(&delivery.payload).expect("handoffs should be JSON");
            let is_odd = delivery.payload.iter().fold(0, |parity, byte| parity ^ byte) & 1 == 1;
            message["version"] = if is_odd { VERSION + 1 } else { VERSION - 1 }.into();
            message["novelty"] = true.into();
            for content in message["body"].as_object_mut().into_iter().flat_map(|body| body.values_mut()) {
                content["novelty"] = json!({"of": "a later release"});
            }
            to.publish(delivery.subject, message.to_string().into()).await.expect("NATS should take it");
        }
    }))
}

fn namespace_and_instance_id_keep_to_their_own(s: &Scene) -> Result<()> {
    let environment = vec![("SLUICE_NAMESPACE", s.namespace().to_owned())];
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    let elsewhere = Scene::new(&s.cluster, &format!("{}-far", s.namespace()), None)?;
    let strangers = [(elsewhere.clone(), s.namespace()), (s.about("other"), "another-instance")];
    for (stranger, instance) in &strangers {
        for mut object in Manifest::subsets().renamed(&stranger.rollout.name).objects {
            object["metadata"]["namespace"] = stranger.namespace().into();
            object["metadata"]["labels"][keys::INSTANCE_ID] = (*instance).into();
            s.cluster.plane.api.apply(&object)?;
        }
    }

    sluice.start()?;
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    s.promote_to_end("v2")?;
    s.settle()?;
    for (stranger, _) in &strangers {
        let (now, name) = (stranger.view()?, &stranger.rollout.name);
        assert!(now.rollout().is_object() && now.status().is_null() && now.revisions().is_empty(), "{now}");
        assert!(
            !now.is_marked(Kind::VirtualService, name) && !now.is_marked(Kind::DestinationRule, name),
            "{now}"
        );
    }
    assert_eq!(s.cluster.recorder.our_last_request(&[elsewhere.namespace().to_owned()])?, None);
    Ok(())
}
