//! `sluice-notifier`: turns public events into Slack and webhook messages.
//!
//! ```text
//! SLUICE_EVENTS -> dispatch -> SLUICE_NOTIFICATIONS, one queue a destination -> deliver -> Slack, webhooks
//! ```
//!
//! JetStream hands out one message of a queue at a time, and keeps the rest. That alone gives order, survival
//! of a crash, and any number of replicas with no leader.
//!
//! - Pure: `config` reads Argo's ConfigMap and Secret, `scope` says which events are ours, `subscriptions` who is told of an event, `message`
//!   words it, `slack` and `webhook` build requests and judge answers, and `retry` says what follows a failure.
//! - With I/O: `dispatch` and `deliver` are the two loops. They use `store` and `inbox` (JetStream), `cluster`
//!   and `warnings` (Kubernetes), `http` and `metrics`.

mod cluster;
mod deliver;
mod dispatch;
#[cfg(test)]
mod fixtures;
mod http;
mod inbox;
mod message;
mod metrics;
mod notifier;
mod options;
mod retry;
mod scope;
mod slack;
mod store;
mod text;
mod warnings;
mod webhook;

use std::{process::ExitCode, sync::Arc};

use anyhow::{Context, bail};
use clap::Parser;
use sluice_service::{Flags, Service, Threads, cluster_id};
use tokio::sync::mpsc;

use crate::{
    cluster::Cluster,
    http::Http,
    metrics::Metrics,
    notifier::Notifier,
    options::{NAME, Options},
    scope::Scope,
    store::Store,
    warnings::Warnings,
};

#[derive(Parser)]
#[command(version, about)]
struct Command {
    #[command(flatten)]
    flags: Flags,

    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Command { flags, options } = Command::parse();
    sluice_service::run(NAME, &flags, Threads::One, async |service| serve(&flags, options, service).await)
}

async fn serve(flags: &Flags, options: Options, service: Service) -> anyhow::Result<()> {
    let Service { bus, registry, readiness, mut shutdown, .. } = service;
    let client = cluster::connect().await.context("finding the cluster; set KUBECONFIG, or run in a pod")?;
    let metrics = Metrics::new(&registry)?;
    let follow = Cluster::follow(client.clone(), &options, metrics.config_problems.clone());
    let (cluster, cluster_id) = tokio::select! {
        (cluster, id) = async { tokio::join!(follow, cluster_id(&client)) } => (cluster?, id),
        () = shutdown.requested() => return Ok(()),
    };
    let scope = Scope::new(&options.cluster.cluster_name, cluster_id, flags.instance(), flags.namespace());
    let notifier = Arc::new(Notifier {
        store: Store::new(bus.jetstream(), &scope),
        warnings: Warnings::start(client),
        http: Http::new().context("setting up HTTPS; the image needs CA certificates")?,
        options,
        scope,
        cluster,
        metrics,
    });
    readiness.await_bus(bus.connected());
    readiness.mark_ready();

    let (wake, woken) = mpsc::channel(1024);
    tokio::select! {
        () = deliver::run(notifier.clone(), woken, shutdown) => Ok(()),
        () = dispatch::run(&notifier, wake) => bail!("the dispatcher ended"),
        () = notifier.metrics.forget_deleted_rollouts(&notifier.cluster) => bail!("the metrics' sweep ended"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_flag_is_named_with_its_fix() {
        let cases = [
            ("--give-up-after=15", "with its unit"),
            ("--give-up-after=25h", "from 1s to 24h"),
            ("--cluster-name=a/b", "give 1 to 253"),
            ("--config-namespace=a/b", "give one namespace"),
            ("--trace-url=https://jaeger.example.com/trace/", "{traceId}"),
            ("--trace-url=jaeger/{traceId}", "http"),
        ];
        for (argument, fix) in cases {
            let error = Command::try_parse_from([NAME, argument]).err().unwrap().to_string();
            let (flag, _) = argument.split_once('=').unwrap();
            assert!(error.contains(flag) && error.contains(fix), "{argument}: {error}");
        }
        assert!(Command::try_parse_from([NAME, "--trace-url=", "--config-namespace="]).is_ok());
    }
}
