//! A durable pull consumer that delivers one message at a time, across all replicas.

use std::time::Duration;

use anyhow::{Result, anyhow};
use async_nats::jetstream::{
    AckKind, Message,
    consumer::{PullConsumer, pull},
};
use futures::StreamExt;
use sluice_bus::retry_delay;
use tracing::warn;

/// A pull from a deleted consumer may get no answer, so this is also how long it takes to notice the deletion.
const PULL_FOR: Duration = Duration::from_secs(3);

const ACK_TRIES: usize = 3;

pub struct Inbox(pub PullConsumer);

/// A message that is not settled within `ack_wait` goes to the next replica that asks.
pub fn one_at_a_time(name: &str, subject: &str, ack_wait: Duration) -> pull::Config {
    pull::Config {
        durable_name: Some(name.to_owned()),
        filter_subject: subject.to_owned(),
        max_ack_pending: 1,
        ack_wait,
        ..pull::Config::default()
    }
}

impl Inbox {
    /// `None` if nothing came for a while.
    pub async fn next(&self) -> Result<Option<Message>> {
        let mut batch = self.0.batch().max_messages(1).expires(PULL_FOR).messages().await?;
        batch.next().await.transpose().map_err(|error| anyhow!(error))
    }
}

/// Acknowledges a message, or asks for redelivery after a wait. No later message is delivered during that wait.
pub async fn settle(message: &Message, again_after: Option<Duration>) {
    let verdict = again_after.map_or(AckKind::Ack, |wait| AckKind::Nak(Some(wait)));
    for tries in 1..=ACK_TRIES {
        match message.double_ack_with(verdict).await {
            Ok(()) => return,
            Err(cause) if tries == ACK_TRIES => {
                warn!(%cause, "NATS took no acknowledgement; a message may repeat")
            }
            Err(_) => tokio::time::sleep(retry_delay(tries, PULL_FOR)).await,
        }
    }
}

/// How many times the message has been delivered, including this time.
pub fn tries(message: &Message) -> u32 {
    message.info().ok().and_then(|info| info.delivered.try_into().ok()).unwrap_or(1)
}
