//! `dashboard`.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use prometheus::Registry;
use sluice_client::TraceUrl;
use sluice_dashboard::{Access, LocalToken, PORT, Settings};
use tokio::net::TcpListener;

use crate::{
    kubectl::Kubectl,
    terminal::{Line, Terminal, Tone, unless_closed},
};

#[derive(clap::Args)]
pub struct Dashboard {
    /// The port on 127.0.0.1; 0 takes any that is free
    #[arg(short, long, default_value_t = PORT)]
    port: u16,

    /// Link releases to their traces, such as https://jaeger.example.com/trace/{traceId}
    #[arg(long, env = "SLUICE_TRACE_URL", value_name = "PATTERN")]
    trace_url: Option<TraceUrl>,
}

impl Dashboard {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<()> {
        let token = LocalToken::random().context("drawing a random token")?;
        let settings = Settings {
            access: Access::Own(kubectl.connect().await?.cluster, token.clone()),
            cluster_name: kubectl.cluster_name(),
            namespace: kubectl.namespace().map(String::from),
            trace_url: self.trace_url.unwrap_or_default(),
            most_streams: Settings::MOST_STREAMS,
        };
        let dashboard = sluice_dashboard::Dashboard::new(settings, &Registry::new())?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
            .await
            .with_context(|| format!("cannot listen on port {}; choose another with --port", self.port))?;
        let address = format!("http://{}/?token={token}", listener.local_addr()?);
        let line = Line::from("The dashboard is at ").and(Tone::Strong, address).plain(" until Ctrl-C.");
        terminal.print([line]).or_else(unless_closed)?;
        match dashboard.serve(listener).await {}
    }
}
