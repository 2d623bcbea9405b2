//! The cluster's one certificate, and a token for each user.

use std::{
    collections::BTreeMap,
    iter,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde_json::json;

use super::{Run, SERVICE_ADDRESS, SYSTEM_NAMESPACE, Service};

/// The binary's name, and its account's.
pub const NOTIFIER: &str = "sluice-notifier";

/// The user of a controller that is measured beside Sluice. It may do anything.
pub const PEER: &str = "peer";

/// Self-signed, for loopback and the Service `kubernetes`. The API server and the webhook both serve it.
pub struct Certificate {
    pub file: PathBuf,
    pub key_file: PathBuf,
    pub public_key_file: PathBuf,
}

impl Certificate {
    pub(super) fn create(run: &Run) -> Result<Self> {
        let names = ["127.0.0.1".to_owned(), "localhost".to_owned(), SERVICE_ADDRESS.to_string()];
        let made = rcgen::generate_simple_self_signed(names)?;
        Ok(Self {
            file: run.write("tls.crt", made.cert.pem())?,
            key_file: run.write("tls.key", made.signing_key.serialize_pem())?,
            public_key_file: run.write("tls.pub", made.signing_key.public_key_pem())?,
        })
    }
}

pub(super) struct Users {
    pub token_file: PathBuf,
    pub admin: PathBuf,
    pub services: BTreeMap<Service, PathBuf>,
}

impl Users {
    /// Writes a kubeconfig for an administrator, one for a peer, and one for each service's account.
    pub fn create(run: &Run, server: SocketAddr, authority: &Path) -> Result<Self> {
        let mut tokens = String::new();
        let mut add = |file: &str, user: &str, group: &str| {
            let token: String = iter::repeat_with(fastrand::alphanumeric).take(32).collect();
            tokens += &format!("{token},{user},{user},{group}\n");
            let cluster = json!({"server": format!("https://{server}"), "certificate-authority": authority});
            let kubeconfig = json!({
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": "sluice", "cluster": cluster}],
                "users": [{"name": user, "user": {"token": token}}],
                "contexts": [{"name": "sluice", "context": {"cluster": "sluice", "user": user}}],
                "current-context": "sluice",
            });
            run.write(&format!("{file}.kubeconfig"), kubeconfig.to_string())
        };

        let admin = add("admin", "admin", "system:masters")?;
        add(PEER, PEER, "system:masters")?;
        add(
            NOTIFIER,
            &format!("system:serviceaccount:{SYSTEM_NAMESPACE}:{NOTIFIER}"),
            "system:serviceaccounts",
        )?;
        let mut services = BTreeMap::new();
        for service in Service::ALL {
            services.insert(service, add(service.binary(), &service.user(), "system:serviceaccounts")?);
        }
        Ok(Self { token_file: run.write("tokens.csv", tokens)?, admin, services })
    }
}
