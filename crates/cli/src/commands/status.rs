//! `status`, for pipelines.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use jiff::Timestamp;
use sluice_client::{Cluster, Summary};
use sluice_resources::{Key, Phase};

use super::{
    Names,
    follow::{Follower, within},
    look::with_leases,
};
use crate::{
    kubectl::{Kubectl, duration},
    show,
    terminal::{Line, Output, Terminal, Tone, unless_closed},
};

const DEGRADED: u8 = 3;
pub const TIMED_OUT: u8 = 4;

/// An explanation must not keep a pipeline far past its time-out.
pub const EXPLAIN_WITHIN: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if it is Healthy, 3 if it is Degraded, 4 at the time-out and 1 on any other failure. With --watch=false, Progressing and Paused give 0 too."
)]
pub struct Status {
    #[command(flatten)]
    names: Names,

    /// With --watch=false, print the present state and exit
    #[arg(short, long, value_name = "BOOL", action = clap::ArgAction::Set, default_value = "true")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    watch: bool,

    /// Give up after this long [default: never]
    #[arg(short, long, value_name = "DURATION", value_parser = duration, default_value = "0", hide_default_value = true)]
    timeout: Duration,

    #[command(flatten)]
    output: Output,
}

impl Status {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<ExitCode> {
        let (name, session) = (self.names.one()?, kubectl.connect().await?);
        let (cluster, key) = (&session.cluster, session.key(name));
        let (code, verdict) =
            match within(self.timeout, self.follow(cluster, &key, terminal)).await.transpose()? {
                Some(Phase::Degraded) => (DEGRADED, format!("Rollout {key} is Degraded")),
                Some(_) => return Ok(ExitCode::SUCCESS),
                None => (
                    TIMED_OUT,
                    format!("Rollout {key} did not end within {}", humantime::format_duration(self.timeout)),
                ),
            };
        terminal.complain([Line::toned(Tone::Bad, "error: ").plain(verdict)]);
        if let Some(Ok(snapshot)) = within(EXPLAIN_WITHIN, with_leases(cluster, &key)).await {
            terminal.complain(show::causes(&snapshot.why(Timestamp::now())));
        }
        Ok(code.into())
    }

    async fn follow(&self, cluster: &Cluster, key: &Key, terminal: &Terminal) -> Result<Phase> {
        let (mut follower, mut shown) = (Follower::new(cluster, key, terminal), None::<Summary>);
        loop {
            let snapshot = follower.next(async || cluster.glance(key).await).await?;
            if let Some(gap) = snapshot.gaps.first() {
                bail!("without its workload, the last release could pass for this one: {gap}");
            }
            let summary = snapshot.summary();
            let line = |summary: &Summary| show::status(summary, self.watch);
            if shown.as_ref().is_none_or(|shown| line(shown) != line(&summary)) {
                terminal.show(self.output, &summary, |summary| vec![line(summary)]).or_else(unless_closed)?;
            }
            if !self.watch || matches!(summary.phase, Phase::Healthy | Phase::Degraded) {
                return Ok(summary.phase);
            }
            shown = Some(summary);
        }
    }
}
