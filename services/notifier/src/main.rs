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
use jiff::SignedDuration;
use sluice_client::TraceUrl;
use sluice_service::{ClusterFlag, Flags, Service, Threads, cluster_id};
use tokio::sync::mpsc;

use crate::{cluster::Cluster, http::Http, metrics::Metrics, scope::Scope, store::Store, warnings::Warnings};

const NAME: &str = "sluice-notifier";

#[derive(Parser)]
#[command(version, about)]
struct Command {
    #[command(flatten)]
    flags: Flags,

    #[command(flatten)]
    options: Options,
}

#[derive(Clone, clap::Args)]
struct Options {
    #[command(flatten)]
    cluster: ClusterFlag,

    /// Where Argo's notification ConfigMap and Secret are [default: the pod's or the kubeconfig's namespace]
    #[arg(long, env = "SLUICE_CONFIG_NAMESPACE", value_name = "NAMESPACE", value_parser = namespace)]
    config_namespace: Option<String>,

    /// Also apply the ConfigMap and Secret in each Rollout's own namespace
    #[arg(long = "self-service-notification-enabled", env = "SLUICE_SELF_SERVICE_NOTIFICATION_ENABLED")]
    self_service: bool,

    /// Link messages to their release's trace, such as https://jaeger.example.com/trace/{traceId}
    #[arg(
        long,
        env = "SLUICE_TRACE_URL",
        value_name = "PATTERN",
        default_value = "",
        hide_default_value = true
    )]
    trace_url: TraceUrl,

    /// Drop a message that is still undelivered this long after its event
    #[arg(long, env = "SLUICE_GIVE_UP_AFTER", value_name = "DURATION", default_value = "1h", value_parser = time_limit)]
    give_up_after: SignedDuration,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = text.is_empty() || (text::is_object_name(text) && !text.contains('.'));
    is_valid.then(|| text.to_owned()).ok_or("give one namespace, in a-z, 0-9 and '-'")
}

fn time_limit(text: &str) -> Result<SignedDuration, &'static str> {
    let allowed = SignedDuration::from_secs(1)..=SignedDuration::from_hours(24);
    let time_limit = text.parse().ok().filter(|time_limit| allowed.contains(time_limit));
    time_limit.ok_or("give a duration from 1s to 24h, with its unit, such as 15m")
}

/// What the two loops share.
struct Notifier {
    options: Options,
    scope: Scope,
    store: Store,
    cluster: Cluster,
    warnings: Warnings,
    http: Http,
    metrics: Metrics,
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
