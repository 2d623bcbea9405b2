//! What a NATS node shows to a client that insists on TLS.

use std::{
    io::{BufRead, BufReader},
    net::{SocketAddr, TcpStream},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::wait;

/// Fails unless the node requires TLS, and its certificate is valid for `host` under the PEM `authority`.
pub fn nats_certificate(node: SocketAddr, host: &str, authority: &[u8]) -> Result<Vec<u8>> {
    let mut stream = TcpStream::connect(node)?;
    stream.set_read_timeout(Some(wait::patience()))?;
    let greeting = BufReader::new(&stream).lines().next().context("NATS said nothing")??;
    ensure!(greeting.contains(r#""tls_required":true"#), "NATS takes logins in the clear: {greeting}");

    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority)?)?;
    let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let mut client = ClientConnection::new(Arc::new(config), host.to_owned().try_into()?)?;
    client.complete_io(&mut stream)?;
    Ok(client.peer_certificates().and_then(<[_]>::first).context("NATS showed no certificate")?.to_vec())
}
