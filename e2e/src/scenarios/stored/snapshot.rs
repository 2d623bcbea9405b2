//! A recording of Kubernetes objects and NATS streams, with one entry on each line.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use async_nats::jetstream::{self, consumer::pull, message::PublishMessage, stream};
use futures::StreamExt;
use jiff::Timestamp;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{background::block_on, scene::Scene};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    /// The first line. `uid` is that of the Rollout `web`.
    Recorded {
        at: Timestamp,
        uid: String,
    },
    Object(Value),
    Stream(Box<stream::Config>),
    Message {
        subject: String,
        headers: BTreeMap<String, String>,
        payload: Value,
    },
    /// It has acknowledged its first `read` messages.
    Consumer {
        stream: String,
        config: Box<pull::Config>,
        read: usize,
    },
}

pub struct Snapshot {
    text: String,
    uid: String,
}

impl Snapshot {
    /// Moves every time in it, so that it was recorded just now.
    pub fn read(text: &str) -> Result<Self> {
        let Some(Entry::Recorded { at, uid }) = entries(text)?.into_iter().next() else {
            return Err(anyhow!("the first line should say when it was recorded"));
        };
        let age = at.duration_until(Timestamp::now());
        // The terms in fences are times too, in milliseconds.
        let times = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b(?<term>1\d{12})\.")?;
        let text = times.replace_all(text, |found: &Captures<'_>| match found.name("term") {
            Some(term) => format!("{}.", term.as_str().parse::<i128>().unwrap_or(0) + age.as_millis()),
            None => format!("{:.0}", found[0].parse::<Timestamp>().unwrap_or_default() + age),
        });
        Ok(Self { text: text.into_owned(), uid })
    }

    /// Into a scene whose own NATS runs, and whose services do not yet. It waits for the pods.
    pub fn restore(&self, s: &Scene) -> Result<()> {
        let api = &s.cluster.plane.api;
        // Nobody can choose a UID, so the Rollout comes first, and the recording takes on its UID.
        let rollout = entries(&self.text)?.into_iter().find_map(|entry| match entry {
            Entry::Object(object) if object["kind"] == "Rollout" => Some(object),
            _ => None,
        });
        let created = api.apply(&rollout.context("the recording has no Rollout")?)?;
        let text = self.text.replace(&self.uid, created["metadata"]["uid"].as_str().context("no UID")?);

        let nats = s.sluice().nats.jetstream()?;
        for entry in entries(&text)? {
            match entry {
                Entry::Recorded { .. } => {}
                Entry::Object(mut object) => {
                    api.apply(&object)?;
                    if object["kind"] == "Rollout" {
                        // A new object's generations start again.
                        object["status"]["observedGeneration"] = "1".into();
                        s.all("Rollout").patch_status("web", &json!({"status": object["status"]}))?;
                    }
                }
                Entry::Stream(config) => drop(block_on(nats.create_stream(*config))?),
                Entry::Message { subject, headers, payload } => {
                    let message = headers.iter().fold(PublishMessage::build(), |message, (name, value)| {
                        message.header(name.as_str(), value.as_str())
                    });
                    let message = message.payload(payload.to_string().into());
                    block_on(async { nats.send_publish(subject, message).await?.await })?;
                }
                Entry::Consumer { stream, config, read } => block_on(consume(&nats, stream, *config, read))?,
            }
        }
        let all_run = |tag| s.until("the pods to start", |now| now.available(tag) == now.size(tag).max(1));
        ["v1", "v2"].into_iter().try_for_each(|tag| all_run(tag).map(drop))
    }
}

fn entries(text: &str) -> Result<Vec<Entry>> {
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

async fn consume(nats: &jetstream::Context, stream: String, config: pull::Config, read: usize) -> Result<()> {
    let consumer = nats.create_consumer_on_stream(config, stream).await?;
    for _ in 0..read {
        let message = consumer.fetch().max_messages(1).messages().await?.next().await;
        let message = message.context("the stream ends before the consumer's place")?;
        message.map_err(|error| anyhow!(error))?.double_ack().await.map_err(|error| anyhow!(error))?;
    }
    Ok(())
}
