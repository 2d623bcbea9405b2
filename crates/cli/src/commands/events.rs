//! `events`: the one command that needs NATS.
//!
//! It asks the stream for one message after another. A consumer would be faster, but a reader may have only
//! the one of its own name, which its subscriber is using.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use async_nats::jetstream::{
    message::StreamMessage,
    stream::{RawMessageErrorKind, Stream},
};
use jiff::Timestamp;
use sluice_bus::{Connection, NatsFlags};
use sluice_protocol::events::{ALL_SUBJECTS, Event, STREAM, subject};
use sluice_resources::Key;
use tokio::time::timeout;

use crate::{
    kubectl::{Kubectl, duration},
    names, show,
    terminal::{Line, Output, Terminal, Tone},
};

const CONNECT_WITHIN: Duration = Duration::from_secs(5);
const FOLLOW_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Events {
    /// The Rollout [default: all in the namespace]
    #[arg(value_name = "NAME")]
    words: Vec<String>,

    /// In all namespaces
    #[arg(short = 'A', long, conflicts_with = "words")]
    all_namespaces: bool,

    /// Then print each new event
    #[arg(short, long, alias = "watch", short_alias = 'w')]
    follow: bool,

    /// Only events that are younger than this [default: all that the stream keeps]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<Duration>,

    #[command(flatten)]
    output: Output,

    #[command(flatten, next_help_heading = "NATS")]
    nats: NatsFlags,
}

impl Events {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<()> {
        let feed = Feed::open(&self.nats, self.subject(kubectl).await?).await?;
        let mut next = match self.since {
            Some(age) => feed.first_since(Timestamp::now().checked_sub(age)?).await?,
            None => 1,
        };
        let (mut last_shown, mut is_cut_off) = (HashMap::new(), false);
        loop {
            let answer = feed.from(next).await;
            let was_cut_off = std::mem::replace(&mut is_cut_off, answer.is_err());
            let message = match answer {
                Ok(Some(message)) => message,
                end if !self.follow => return end.map(drop),
                nothing => {
                    let trouble = nothing.err().filter(|_| !was_cut_off);
                    let warning = |it| {
                        Line::toned(Tone::Warning, "warning: ").plain(format_args!("{it:#}; trying again"))
                    };
                    terminal.complain(trouble.map(warning));
                    tokio::time::sleep(FOLLOW_EVERY).await;
                    continue;
                }
            };
            next = message.sequence + 1;
            let Ok(event) = serde_json::from_slice::<Event>(&message.payload) else { continue };
            // An event may have been published twice.
            let last = last_shown.entry(event.data.rollout.uid.clone()).or_insert(None);
            if Some(event.data.sequence) > *last {
                *last = Some(event.data.sequence);
                terminal.show(self.output, &event, show::event)?;
            }
        }
    }

    async fn subject(&self, kubectl: &Kubectl) -> Result<String> {
        if self.all_namespaces {
            return Ok(ALL_SUBJECTS.to_owned());
        }
        let name = if self.words.is_empty() { "*" } else { names::one(&self.words)? };
        Ok(subject(&Key::new(names::checked(&kubectl.namespace_offline().await?)?, name), "*"))
    }
}

/// The stream's messages on some subjects.
struct Feed {
    stream: Stream,
    subject: String,
}

impl Feed {
    async fn open(flags: &NatsFlags, subject: String) -> Result<Self> {
        let servers = flags.servers().context("--nats-url")?;
        // Replies come to an inbox with this prefix, and a reader may subscribe only to its own.
        let name = flags.user().unwrap_or_else(|| "sluice".to_owned());
        let connection =
            Connection::open(&name, &servers, flags.security(), &prometheus::Registry::new()).await?;
        timeout(CONNECT_WITHIN, connection.connected().wait_for(|is_up| *is_up)).await.map(drop).ok().with_context(|| {
            format!("cannot reach NATS at {servers}, or it refuses the login; give --nats-url, or forward its port to here")
        })?;
        let stream = connection.jetstream().get_stream(STREAM).await.with_context(unreadable)?;
        Ok(Self { stream, subject })
    }

    /// The first message at or after a sequence number.
    async fn from(&self, sequence: u64) -> Result<Option<StreamMessage>> {
        match self.stream.get_first_raw_message_by_subject(&self.subject, sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            answer => answer.map(Some).with_context(unreadable),
        }
    }

    /// The first sequence number that was stored at or after a time, found by binary search.
    async fn first_since(&self, time: Timestamp) -> Result<u64> {
        let (mut low, mut high) = (1, self.stream.cached_info().state.last_sequence + 1);
        while low < high {
            let middle = low.midpoint(high);
            match self.from(middle).await? {
                Some(older) if older.time.unix_timestamp() < time.as_second() => low = older.sequence + 1,
                _ => high = middle,
            }
        }
        Ok(low)
    }
}

fn unreadable() -> String {
    format!(
        "cannot read the stream {STREAM}; check that the orchestrator publishes events, and that this NATS user is a reader"
    )
}
