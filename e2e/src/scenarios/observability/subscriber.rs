//! A durable consumer of the public events, with the means to make their stream fail.

use anyhow::{Result, anyhow, ensure};
use async_nats::jetstream::{self, consumer::pull, stream::Config};
use futures::StreamExt;
use sluice_protocol::events::{CONTENT_TYPE, Event, EventKind, STREAM};

use crate::{background::block_on, scene::Scene};

pub struct Subscriber<'a> {
    scene: &'a Scene,
    context: jetstream::Context,
    consumer: jetstream::consumer::PullConsumer,
    pub events: Vec<Event>,
}

impl<'a> Subscriber<'a> {
    /// Waits for the orchestrator to create the stream.
    pub fn join(scene: &'a Scene) -> Result<Self> {
        let context = scene.sluice().nats.jetstream()?;
        let stream = scene.find("the stream", || Ok(block_on(context.get_stream(STREAM)).ok()))?;
        let config = pull::Config { durable_name: Some("test".to_owned()), ..pull::Config::default() };
        let consumer = block_on(stream.create_consumer(config))?;
        Ok(Self { scene, context, consumer, events: Vec::new() })
    }

    /// Has the stream refuse every event, while handoffs go on.
    pub fn set_stream_broken(&self, is_broken: bool) -> Result<()> {
        block_on(async {
            let config = self.context.get_stream(STREAM).await?.cached_info().config.clone();
            self.context
                .update_stream(Config { max_message_size: if is_broken { 1 } else { -1 }, ..config })
                .await?;
            Ok(())
        })
    }

    pub fn read(&mut self) -> Result<()> {
        block_on(async {
            let mut batch = self.consumer.fetch().max_messages(200).messages().await?;
            while let Some(message) = batch.next().await {
                let message = message.map_err(|error| anyhow!(error))?;
                let event: Event = serde_json::from_slice(&message.payload)?;
                let header = |name| Some(message.headers.as_ref()?.get(name)?.as_str());
                ensure!(message.subject.as_str() == event.subject(), "{} holds {event:?}", message.subject);
                ensure!(
                    [header("Nats-Msg-Id"), header("Content-Type")] == [Some(&*event.id), Some(CONTENT_TYPE)]
                );
                self.events.push(event);
                message.double_ack().await.map_err(|error| anyhow!(error))?;
            }
            Ok(())
        })
    }

    /// Reads until there is such an event, and returns the first.
    pub fn until(&mut self, revision: u64, kind: EventKind) -> Result<Event> {
        self.scene.find(&format!("the event {kind} of revision {revision}"), || {
            self.read()?;
            Ok(self.events.iter().find(|it| (it.data.revision, it.kind()) == (revision, Some(kind))).cloned())
        })
    }

    /// `<revision> <type> <cause>` of each. A slow machine can make any release wait, so waits are left out.
    pub fn told(&self) -> Vec<String> {
        let told = self.events.iter().filter_map(|event| {
            let kind = event.kind().filter(|kind| *kind != EventKind::Waiting)?;
            Some(format!("{} {kind} {}", event.data.revision, event.data.cause))
        });
        told.collect()
    }
}
