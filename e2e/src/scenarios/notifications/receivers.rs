//! Notifiers for one scene, with their configuration and the endpoints that they send to.

use std::{fs, net::SocketAddr, ops::RangeInclusive, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use async_nats::jetstream;
use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_protocol::events::{self, Event, EventData, EventKind, RolloutRef};

use super::endpoints::{Call, Endpoints, TOKEN};
use crate::{
    background::block_on,
    cluster::{Nats, Process, SYSTEM_NAMESPACE, answers_ok, built, free_address, run_to_end},
    requests,
    scene::{Manifest, Scene},
    wait,
};

const BINARY: &str = "sluice-notifier";

pub struct Receivers<'a> {
    scene: &'a Scene,
    pub endpoints: Endpoints,
}

pub struct Notifier {
    pub process: Process,
    address: SocketAddr,
}

impl<'a> Receivers<'a> {
    /// Starts a Rollout with these annotations, named without Argo's prefix.
    pub fn new(scene: &'a Scene, manifest: Manifest, annotations: &[(&str, &str)]) -> Result<Self> {
        let annotations =
            annotations.iter().map(|(key, value)| (format!("notifications.argoproj.io/{key}"), *value));
        let patch = json!({"metadata": {"annotations": Value::from_iter(annotations)}});
        scene.start(&manifest.edit("Rollout", &patch.to_string()))?;
        Self::without_a_rollout(scene)
    }

    pub fn without_a_rollout(scene: &'a Scene) -> Result<Self> {
        let receivers = Self { scene, endpoints: Endpoints::start()? };
        receivers.configure(scene.namespace(), json!({}))?;
        Ok(receivers)
    }

    /// Writes the ConfigMap and the Secret. Slack and the webhooks `first` and `second` are always there, and
    /// every value of the Secret holds `hush`.
    pub fn configure(&self, namespace: &str, more: Value) -> Result<()> {
        let url = &self.endpoints.url;
        let mut data = json!({
            "service.slack": format!("token: $slack-token\napiURL: {url}/api/"),
            "service.webhook.first": "url: $hooks/first\nheaders:\n- name: X-Key\n  value: $slack-token",
            "service.webhook.second": "url: $hooks/second\nbasicAuth: {username: ann, password: pw}\nretryWaitMax: 1s",
            "defaultTriggers": "[on-rollout-aborted, on-rollout-deleted]",
        });
        json_patch::merge(&mut data, &more);
        let secret = json!({"slack-token": format!("{TOKEN}\n"), "hooks": format!("{url}/hooks/hush")});
        self.scene.cluster.allow_leases_in(namespace)?;
        for (kind, field, content) in [("Secret", "stringData", secret), ("ConfigMap", "data", data)] {
            let name = format!("argo-rollouts-notification-{}", kind.to_lowercase());
            let metadata = json!({"namespace": namespace, "name": name});
            let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: content});
            self.scene.cluster.plane.api.apply(&object)?;
        }
        Ok(())
    }

    /// Starts a notifier for the scene's namespace, under its own Kubernetes account and NATS user.
    pub fn notifier(&self, nats: &Nats, arguments: &[&str]) -> Result<Notifier> {
        let (namespace, address) = (self.scene.namespace(), free_address()?);
        let name = format!("{namespace}.{BINARY}-{}", address.port());
        let mut command = Command::new(built(BINARY)?);
        command
            .env_clear()
            .env("KUBECONFIG", self.kubeconfig(&name)?)
            .env("SLUICE_CONFIG_NAMESPACE", namespace);
        command.args(["--nats-url", &nats.url(), "--listen", &address.to_string(), "--namespace", namespace]);
        nats.log_in(command.args(arguments), BINARY)?;
        let process =
            Process::new(&self.scene.cluster.plane.run, &name, command, answers_ok(address, "/readyz"))?;
        process.start()?;
        Ok(Notifier { process, address })
    }

    fn kubeconfig(&self, name: &str) -> Result<PathBuf> {
        let plane = &self.scene.cluster.plane;
        let token = run_to_end(plane.kubectl()?.args(["create", "token", BINARY, "-n", SYSTEM_NAMESPACE]))?;
        let mut kubeconfig: Value = serde_json::from_slice(&fs::read(plane.kubeconfig())?)?;
        kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
        plane.run.write(&format!("{name}.kubeconfig"), kubeconfig.to_string())
    }

    /// Waits until a channel or webhook has been called `count` times, whatever it answered.
    pub fn called(&self, place: &str, count: usize) -> Result<Vec<Call>> {
        self.scene.find(&format!("{count} calls of {place}"), || {
            Ok(Some(self.endpoints.calls(place)).filter(|calls| calls.len() >= count))
        })
    }

    /// Waits until a place has accepted the abort of revision `last`, and returns the revisions of all it has.
    pub fn accepted_up_to(&self, place: &str, last: u64) -> Result<Vec<u64>> {
        let revision = |call: Call| {
            let headline = call.body["text"].as_str()?.lines().next()?;
            headline.rsplit(' ').next()?.parse().ok().filter(|_| call.was_accepted)
        };
        self.scene.find(&format!("{place} to accept revision {last}"), || {
            let revisions: Vec<_> = self.endpoints.calls(place).into_iter().filter_map(revision).collect();
            Ok(revisions.contains(&last).then_some(revisions))
        })
    }
}

impl Notifier {
    pub fn metrics(&self) -> Result<String> {
        let request = requests::client()?.get(format!("http://{}/metrics", self.address));
        Ok(block_on(async { request.send().await?.text().await })?)
    }

    pub fn shows(&self, scene: &Scene, series: &str) -> Result<()> {
        scene.find(series, || Ok(self.metrics()?.lines().any(|line| line == series).then_some(())))
    }
}

/// A NATS on which the scenario plays the orchestrator, for events in any number and of any age.
pub struct Feed {
    pub nats: Nats,
    rollout: RolloutRef,
}

impl Feed {
    /// There is no stream until the first event.
    pub fn start(scene: &Scene) -> Result<Self> {
        Self::on_nodes(scene, 1)
    }

    pub fn on_nodes(scene: &Scene, nodes: usize) -> Result<Self> {
        let nats = Nats::new(&scene.cluster.plane.run, &format!("{}-feed", scene.namespace()), nodes)?;
        nats.start()?;
        let metadata = &scene.all("Rollout").get(&scene.rollout.name)?["metadata"];
        let rollout = RolloutRef {
            namespace: scene.namespace().to_owned(),
            name: scene.rollout.name.to_string(),
            uid: metadata["uid"].as_str().context("no UID")?.to_owned(),
            labels: [("team".to_owned(), "shop".to_owned())].into(),
            subscriptions: None,
        };
        Ok(Self { nats, rollout })
    }

    pub fn event(&self, kind: EventKind, revision: u64) -> Event {
        let (rollout, cause) = (self.rollout.clone(), "Requested".to_owned());
        let cluster = "default".to_owned();
        let data =
            EventData { cluster, rollout, sequence: revision, revision, cause, ..EventData::default() };
        Event::new(kind, Timestamp::now(), None, data)
    }

    pub fn abort(&self, revisions: RangeInclusive<u64>) -> Result<()> {
        self.publish(revisions.map(|revision| json!(self.event(EventKind::Aborted, revision))))
    }

    pub fn publish(&self, bodies: impl IntoIterator<Item = Value>) -> Result<()> {
        let subject = self.event(EventKind::Aborted, 0).subject();
        let jetstream = self.nats.jetstream()?;
        let stream = jetstream::stream::Config {
            name: events::STREAM.to_owned(),
            subjects: vec![events::ALL_SUBJECTS.to_owned()],
            num_replicas: self.nats.nodes.len(),
            ..Default::default()
        };
        // A cluster takes nothing while it elects a leader.
        wait::until("the stream", || Ok(block_on(jetstream.get_or_create_stream(stream.clone())).is_ok()))?;
        for body in bodies {
            let publish =
                || async { jetstream.publish(subject.clone(), body.to_string().into()).await?.await };
            wait::until("the stream to take an event", || Ok(block_on(publish()).is_ok()))?;
        }
        Ok(())
    }
}
