//! One connection to a NATS cluster.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use async_nats::{Auth, AuthError, Client, ConnectOptions, Event};
use prometheus::{IntGauge, Registry, register_int_gauge_with_registry};
use tokio::sync::watch;
use tracing::{info, warn};

use crate::{LoginFile, Servers, Throttle, retry_delay};

/// The client drops the connection when a third ping is due and the earlier ones are unanswered.
const PING_EVERY: Duration = Duration::from_secs(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

/// How the connection is secured. Either `ca` or `identity` makes TLS compulsory.
#[derive(Debug, Default)]
pub struct Security {
    pub login: Option<LoginFile>,
    pub ca: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("reading {}", .0.display())]
    File(PathBuf, #[source] io::Error),
    #[error("{} does not hold {}", .0.display(), .1)]
    Content(PathBuf, &'static str),
    #[error(transparent)]
    Client(#[from] async_nats::ConnectError),
    #[error(transparent)]
    Subscribe(#[from] async_nats::SubscribeError),
    #[error(transparent)]
    Metrics(#[from] prometheus::Error),
}

#[derive(Clone)]
pub struct Connection {
    pub(crate) client: Client,
    connected: watch::Receiver<bool>,
}

impl Connection {
    /// Returns at once, and connects in the background.
    pub async fn open(
        name: &str,
        servers: &Servers,
        security: Security,
        registry: &Registry,
    ) -> Result<Self, ConnectError> {
        let (state, connected) = watch::channel(false);
        let gauge =
            register_int_gauge_with_registry!("sluice_bus_connected", "Whether NATS answers.", registry)?;
        let monitor = Monitor { servers: servers.to_string(), state, gauge, complaints: Throttle::default() };
        let options = security
            .options(servers.auth())
            .await?
            .name(name)
            // A prefix for each service lets NATS permissions hide its replies from the others.
            .custom_inbox_prefix(format!("_INBOX.{name}"))
            .retry_on_initial_connect()
            .max_reconnects(None)
            .ping_interval(PING_EVERY)
            .connection_timeout(CONNECT_TIMEOUT)
            .reconnect_delay_callback(|attempt| match attempt {
                0 | 1 => Duration::ZERO,
                _ => retry_delay(attempt - 2, LONGEST_RETRY),
            })
            .event_callback(move |event| {
                monitor.note(&event);
                std::future::ready(())
            });
        let client = options.connect(&servers.addresses).await?;
        Ok(Self { client, connected })
    }

    /// For the public events.
    pub fn jetstream(&self) -> async_nats::jetstream::Context {
        async_nats::jetstream::new(self.client.clone())
    }

    /// Whether NATS is connected. The receiver is notified of every reconnect, however short the outage.
    pub fn connected(&self) -> watch::Receiver<bool> {
        self.connected.clone()
    }
}

impl Security {
    async fn options(&self, from_url: Auth) -> Result<ConnectOptions, ConnectError> {
        let login = self.login.clone();
        let log_in = move |nonce: &[u8]| match &login {
            Some(file) => file.complete(from_url.clone(), nonce),
            None => Ok(from_url.clone()),
        };
        // Fail at start-up if the file is wrong. A later failure is only retried, because the file may be in the middle
        // of a rotation.
        log_in(&[])?;
        let mut options = ConnectOptions::with_auth_callback(move |nonce| {
            std::future::ready(log_in(&nonce).map_err(AuthError::new))
        });
        if let Some(ca) = &self.ca {
            options = options.add_root_certificates(readable(ca).await?).require_tls(true);
        }
        if let Some((certificate, key)) = &self.identity {
            let (certificate, key) = (readable(certificate).await?, readable(key).await?);
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        Ok(options)
    }
}

/// Checks a TLS file now. The client reads it only when it connects, where a wrong path would look like an outage.
async fn readable(path: &Path) -> Result<PathBuf, ConnectError> {
    tokio::fs::read(path).await.map_err(|error| ConnectError::File(path.into(), error))?;
    Ok(path.into())
}

struct Monitor {
    servers: String,
    state: watch::Sender<bool>,
    gauge: IntGauge,
    complaints: Throttle,
}

impl Monitor {
    fn note(&self, event: &Event) {
        let servers = &self.servers;
        match event {
            Event::Connected => {
                info!(servers, "connected to NATS");
                self.set(true);
            }
            Event::Disconnected => {
                warn!(servers, "lost the connection to NATS; reconnecting");
                self.set(false);
            }
            Event::Closed | Event::Draining => {}
            trouble if self.complaints.allows() => warn!(servers, cause = %trouble, "trouble with NATS"),
            _ => {}
        }
    }

    fn set(&self, connected: bool) {
        self.gauge.set(connected.into());
        self.state.send_replace(connected);
    }
}
