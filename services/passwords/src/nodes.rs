//! Refuses a change in the number of nodes that would make the bundled NATS lose its streams.
//!
//! A cluster can grow. But a single server that joins a cluster deletes its streams, a single server cannot open a
//! cluster's streams, and nodes that leave may hold most or all copies of a stream.

use anyhow::{Context, Result};
use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::PersistentVolumeClaim};
use kube::{Api, Client};

/// The same limit as in the chart's schema.
const MOST_NODES: usize = 5;

#[derive(clap::Args)]
pub struct Options {
    /// The StatefulSet, in the pod's or the kubeconfig's namespace
    name: String,

    /// The number of nodes that it is to have
    nodes: usize,

    /// It is to use volume claims, which an earlier install may have left
    #[arg(long)]
    persistent: bool,
}

impl Options {
    pub async fn refusal(&self, client: Client) -> Result<Option<String>> {
        let Self { name, nodes, .. } = self;
        let (namespace, present) = (client.default_namespace().to_owned(), self.present(client).await?);
        Ok((!keeps_streams(present, *nodes)).then(|| {
            format!(
                "nats.nodes cannot go from {present} to {nodes}: NATS would lose the stored events, the readers' \
                 places and the queued notifications. Set nats.nodes to {present}. Or, to start with empty streams, \
                 first delete the StatefulSet {name} and its volume claims data-{name}-* in the namespace {namespace}."
            )
        }))
    }

    /// The number of nodes that the stored streams were written by, or 0.
    async fn present(&self, client: Client) -> Result<usize> {
        let name = &self.name;
        let set = Api::<StatefulSet>::default_namespaced(client.clone()).get_opt(name).await;
        if let Some(set) = set.with_context(|| format!("reading StatefulSet {name}"))? {
            return configured_nodes(set)
                .with_context(|| format!("StatefulSet {name} has no variable ROUTES"));
        }
        let claims = Api::<PersistentVolumeClaim>::default_namespaced(client);
        for index in (0..MOST_NODES).rev().filter(|_| self.persistent) {
            let name = format!("data-{name}-{index}");
            let claim = claims.get_opt(&name).await.with_context(|| format!("reading the claim {name}"))?;
            if claim.is_some_and(|claim| claim.metadata.deletion_timestamp.is_none()) {
                return Ok(index + 1);
            }
        }
        Ok(0)
    }
}

/// Counts the configured routes, because `spec.replicas` would be wrong after a `kubectl scale`.
fn configured_nodes(set: StatefulSet) -> Option<usize> {
    let containers = set.spec?.template.spec?.containers;
    let routes = containers.into_iter().filter_map(|it| it.env).flatten().find(|it| it.name == "ROUTES")?;
    Some(routes.value?.matches("nats://").count())
}

fn keeps_streams(present: usize, wanted: usize) -> bool {
    present == 0 || present == wanted || (1 < present && present < wanted)
}
