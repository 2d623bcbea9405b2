//! The certificate authority of the bundled NATS. It does not expire, so clients never need a new `ca.crt`.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};

/// The keys of its Secret.
pub const CERTIFICATE: &str = "ca.crt";
pub const KEY: &str = "ca.key";

/// The lifetime of a node's certificate.
pub const LIFETIME: Duration = Duration::from_hours(90 * 24);

/// A client whose clock is this far behind still accepts a new certificate.
const CLOCK_SKEW: Duration = Duration::from_hours(24);

/// Returns the certificate and its key, in PEM.
pub fn create() -> Result<(String, String)> {
    let key = KeyPair::generate()?;
    Ok((parameters().self_signed(&key)?.pem(), key.serialize_pem()))
}

/// Returns a node's certificate and its key, in one PEM text. It allows client authentication too, because nodes
/// connect to each other.
pub fn issue(authority_key: &str, hosts: &[String]) -> Result<String> {
    let issuer = Issuer::new(parameters(), KeyPair::from_pem(authority_key).context("ca.key holds no key")?);
    let now = date_time_ymd(1970, 1, 1) + SystemTime::UNIX_EPOCH.elapsed()?;
    let mut node = CertificateParams::new(hosts)?;
    node.distinguished_name.push(DnType::CommonName, "Sluice NATS node");
    (node.not_before, node.not_after) = (now - CLOCK_SKEW, now + LIFETIME);
    node.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    node.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    // Strict clients, such as Python 3.13, insist on it.
    node.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok(node.signed_by(&key, &issuer)?.pem() + &key.serialize_pem())
}

/// Existing authorities were created with this name. Changing it would make their new certificates fail verification.
fn parameters() -> CertificateParams {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "Sluice NATS authority");
    authority.not_after = date_time_ymd(9999, 12, 31);
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    authority
}
