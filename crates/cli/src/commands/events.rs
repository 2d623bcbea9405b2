//! `events`: the one command that needs NATS, and the one that needs no cluster.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use futures::StreamExt;
use jiff::Timestamp;
use sluice_bus::{Connection, Security, Servers};
use sluice_protocol::events::{ALL_SUBJECTS, Event, STREAM, subject};
use sluice_resources::Key;
use tokio::time::timeout;

use crate::{
    kubectl::{Kubectl, duration},
    names, show,
    terminal::{Line, Output, Terminal, Tone},
};

const CONNECT_WITHIN: Duration = Duration::from_secs(5);
const NEXT_WITHIN: Duration = Duration::from_secs(30);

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

    #[command(flatten)]
    nats: Nats,
}

// No `Debug`, as the URL may hold a password.
#[derive(clap::Args)]
#[command(next_help_heading = "NATS")]
struct Nats {
    /// A server, or a cluster's nodes separated by commas
    #[arg(long, env = "SLUICE_NATS_URL", value_name = "URLS", hide_env_values = true)]
    #[arg(default_value = "nats://127.0.0.1:4222")]
    nats_url: String,

    /// A credentials file, with a user JWT and its seed
    #[arg(long, env = "SLUICE_NATS_CREDS", value_name = "FILE")]
    nats_creds: Option<PathBuf>,

    /// Require TLS, and trust the authorities in this PEM file
    #[arg(long, env = "SLUICE_NATS_TLS_CA", value_name = "FILE")]
    nats_tls_ca: Option<PathBuf>,

    /// Require TLS, and present this PEM certificate
    #[arg(long, env = "SLUICE_NATS_TLS_CERT", value_name = "FILE", requires = "nats_tls_key")]
    nats_tls_cert: Option<PathBuf>,

    /// The PEM key of --nats-tls-cert
    #[arg(long, env = "SLUICE_NATS_TLS_KEY", value_name = "FILE", requires = "nats_tls_cert")]
    nats_tls_key: Option<PathBuf>,
}

impl Events {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<()> {
        let filter_subject = self.subject(kubectl).await?;
        let since = self.since.map(|age| Timestamp::now().checked_sub(age)).transpose()?;
        let connection = self.nats.connect().await?;
        let config =
            pull::OrderedConfig { filter_subject, deliver_policy: DeliverPolicy::All, ..Default::default() };
        let consumer = connection.jetstream().create_consumer_on_stream(config, STREAM).await.with_context(|| {
            format!("cannot read the stream {STREAM}; check that the orchestrator publishes events, and that this NATS user may read them")
        })?;
        let mut left = consumer.cached_info().num_pending;
        let (mut messages, mut last_shown) = (consumer.messages().await?, HashMap::new());
        while self.follow || left > 0 {
            let patience = if self.follow { Duration::MAX } else { NEXT_WITHIN };
            let next = timeout(patience, messages.next())
                .await
                .ok()
                .flatten()
                .context("NATS has stopped answering")?;
            let message = match next {
                Err(trouble) if self.follow => {
                    terminal.complain([Line::toned(Tone::Warning, "warning: ").plain(trouble)]);
                    continue;
                }
                message => message?,
            };
            left = message
                .info()
                .map_or(left.saturating_sub(1), |info| info.pending.min(left.saturating_sub(1)));
            let Ok(event) = serde_json::from_slice::<Event>(&message.payload) else { continue };
            // Delivery is at least once.
            let last = last_shown.entry(event.data.rollout.uid.clone()).or_insert(None);
            if Some(event.data.sequence) > *last && since.is_none_or(|since| event.time >= since) {
                *last = Some(event.data.sequence);
                terminal.show(self.output, &event, show::event)?;
            }
        }
        Ok(())
    }

    async fn subject(&self, kubectl: &Kubectl) -> Result<String> {
        if self.all_namespaces {
            return Ok(ALL_SUBJECTS.to_owned());
        }
        let name = if self.words.is_empty() { "*" } else { names::one(&self.words)? };
        Ok(subject(&Key::new(names::checked(&kubectl.namespace_offline().await?)?, name), "*"))
    }
}

impl Nats {
    async fn connect(&self) -> Result<Connection> {
        let servers: Servers = self.nats_url.parse().context("--nats-url")?;
        let security = Security {
            credentials: self.nats_creds.clone(),
            ca: self.nats_tls_ca.clone(),
            identity: self.nats_tls_cert.clone().zip(self.nats_tls_key.clone()),
        };
        let connection = Connection::open("sluice", &servers, security, &prometheus::Registry::new()).await?;
        let is_up = timeout(CONNECT_WITHIN, connection.connected().wait_for(|is_up| *is_up)).await.is_ok();
        is_up.then_some(connection).with_context(|| {
            format!("cannot reach NATS at {servers}, or it refuses the login; give --nats-url, or forward its port to here")
        })
    }
}
