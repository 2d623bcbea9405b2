//! `get` and `why`.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use sluice_client::{Cluster, Snapshot};
use sluice_resources::Key;

use super::follow::{Follower, within};
use crate::{
    kubectl::Kubectl,
    names::Names,
    show,
    terminal::{Output, Terminal},
};

#[derive(clap::Args)]
pub struct Get {
    #[command(flatten)]
    names: Names,

    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,

    /// Stop watching after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 0, hide_default_value = true)]
    timeout_seconds: u32,

    #[command(flatten)]
    output: Output,
}

impl Get {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<()> {
        let (name, session) = (self.names.one()?, kubectl.connect().await?);
        let (cluster, key) = (&session.cluster, session.key(name));
        if self.watch {
            let limit = Duration::from_secs(self.timeout_seconds.into());
            return within(limit, self.follow(cluster, &key, terminal)).await.unwrap_or(Ok(()));
        }
        let view = with_leases(cluster, &key).await?.view();
        terminal.show(self.output, &view, |view| show::release(view, Timestamp::now()))
    }

    async fn follow(&self, cluster: &Cluster, key: &Key, terminal: &Terminal) -> Result<()> {
        let (mut follower, mut shown) = (Follower::new(cluster, key, terminal), None);
        loop {
            let view = follower.next(async || with_leases(cluster, key).await).await?.view();
            let data = Some(serde_json::to_value(&view)?);
            let is_new = data != shown;
            match self.output.format {
                Some(format) if is_new => terminal.data(format, &view)?,
                // On a screen, ages and countdowns move on too.
                None if is_new || terminal.is_screen() => {
                    terminal.redraw(show::release(&view, Timestamp::now()))?
                }
                _ => {}
            }
            shown = data;
        }
    }
}

#[derive(clap::Args)]
pub struct Why {
    #[command(flatten)]
    names: Names,

    #[command(flatten)]
    output: Output,
}

impl Why {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<()> {
        let (name, session) = (self.names.one()?, kubectl.connect().await?);
        let snapshot = with_leases(&session.cluster, &session.key(name)).await?;
        terminal.show(self.output, &snapshot.why(Timestamp::now()), show::why)
    }
}

pub async fn with_leases(cluster: &Cluster, key: &Key) -> sluice_client::Result<Snapshot> {
    let snapshot = cluster.snapshot(key).await?;
    let leases = cluster.leases(&snapshot.rollout).await;
    Ok(snapshot.with_leases(leases))
}
