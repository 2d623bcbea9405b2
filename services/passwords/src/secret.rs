//! Fills the chart's Secrets. Existing keys are kept.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, Client, api::PostParams};

use crate::{authority, password};

type Data = BTreeMap<String, ByteString>;

pub async fn add_passwords(client: Client, name: &str, users: Vec<String>) -> Result<()> {
    let missing = |data: &Data| {
        let users = users.into_iter().filter(|user| !data.contains_key(user));
        users.map(|user| Ok((user, password()?))).collect()
    };
    println!("Added {} passwords to Secret {name}.", add(client, name, missing).await?);
    Ok(())
}

pub async fn add_authority(client: Client, name: &str) -> Result<()> {
    let missing = |data: &Data| {
        if data.contains_key(authority::CERTIFICATE) && data.contains_key(authority::KEY) {
            return Ok(Vec::new());
        }
        ensure!(
            data.is_empty(),
            "Secret {name} lacks ca.crt or ca.key; delete it to get a new authority, or name it in \
             nats.tls.secretName if it is your own certificate"
        );
        let (certificate, key) = authority::create().context("making a certificate authority")?;
        Ok(vec![(authority::CERTIFICATE.to_owned(), certificate), (authority::KEY.to_owned(), key)])
    };
    let verb = if add(client, name, missing).await? == 0 { "Kept the" } else { "Made a" };
    println!("{verb} certificate authority in Secret {name}.");
    Ok(())
}

/// Creates the Secret if need be, and returns how many keys were added.
async fn add(
    client: Client,
    name: &str,
    missing: impl FnOnce(&Data) -> Result<Vec<(String, String)>>,
) -> Result<usize> {
    let secrets = Api::<Secret>::default_namespaced(client);
    let entry = secrets.entry(name).await.with_context(|| format!("reading Secret {name}"))?;
    let mut entry = entry.or_insert(Secret::default);
    let missing = missing(entry.get().data.as_ref().unwrap_or(&Data::new()))?;
    let count = missing.len();
    for (key, value) in missing {
        entry.get_mut().data.get_or_insert_default().insert(key, ByteString(value.into_bytes()));
    }
    entry.commit(&PostParams::default()).await.with_context(|| format!("writing Secret {name}"))?;
    Ok(count)
}
