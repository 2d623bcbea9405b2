//! Passwords in a Secret, for the chart.

use anyhow::{Context, Result};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, Client, api::PostParams};

use crate::password;

#[tokio::main(flavor = "current_thread")]
pub async fn fill(name: &str, users: Vec<String>) -> Result<()> {
    // This fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let client =
        Client::try_default().await.context("finding the cluster; set KUBECONFIG, or run in a pod")?;
    let secrets = Api::<Secret>::default_namespaced(client);

    let entry = secrets.entry(name).await.with_context(|| format!("reading Secret {name}"))?;
    let mut entry = entry.or_insert(Secret::default);
    let mut added = 0;
    for user in users {
        if !entry.get().data.as_ref().is_some_and(|data| data.contains_key(&user)) {
            entry.get_mut().data.get_or_insert_default().insert(user, ByteString(password()?.into_bytes()));
            added += 1;
        }
    }
    entry.commit(&PostParams::default()).await.with_context(|| format!("writing Secret {name}"))?;
    println!("Added {added} passwords to Secret {name}.");
    Ok(())
}
