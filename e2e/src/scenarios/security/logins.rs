//! Each kind of login works, and is replaced in mid-canary with no service restarted.

use std::{fs, path::PathBuf};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::{
    cluster::{Nats, Service, Sluice, SluiceOptions},
    scene::{Manifest, Scene},
};

/// `issue` writes a new generation of the clients' files, and returns a configuration that admits no other.
fn rotate(s: &Scene, sluice: &Sluice, issue: impl Fn(&str) -> Result<String>) -> Result<()> {
    sluice.nats.admit(&issue("first")?)?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    s.deploy_to_pause("v2")?;
    s.disturbed(|| {
        sluice.nats.admit(&issue("second")?)?;
        sluice.nats.nodes[0].process.kill()?;
        s.promote()?;
        sluice.nats.start()?;
        s.finished("v2").map(drop)
    })
}

/// A Sluice whose services all get each of these variables, with a file as its value.
fn reading<'a, const N: usize>(
    s: &'a Scene,
    variables: [&'static str; N],
) -> Result<(&'a Sluice, [PathBuf; N])> {
    let files = variables.map(|variable| s.cluster.plane.run.path(&format!("{}.{variable}", s.namespace())));
    let environment =
        variables.into_iter().zip(files.iter().map(|file| file.display().to_string())).collect();
    Ok((s.own_sluice(SluiceOptions { environment, logs_in: false, ..SluiceOptions::default() })?, files))
}

pub fn passwords_rotate_in_mid_canary(s: &Scene) -> Result<()> {
    let sluice = s.own_sluice(SluiceOptions::default())?;
    rotate(s, sluice, |generation| {
        for user in Service::ALL.map(Service::binary) {
            fs::write(sluice.nats.password_file(user), format!("{generation}-{user}\n"))?;
        }
        Ok(Nats::users(Some(s.namespace()))?.replace("_PASSWORD: \"", &format!("_PASSWORD: \"{generation}-")))
    })
}

pub fn nkeys_and_certificates_rotate_in_mid_canary(s: &Scene) -> Result<()> {
    let variables = ["SLUICE_NATS_NKEY", "SLUICE_NATS_TLS_CA", "SLUICE_NATS_TLS_CERT", "SLUICE_NATS_TLS_KEY"];
    let (sluice, [seed, authority, certificate, key]) = reading(s, variables)?;
    rotate(s, sluice, |_| {
        // Server and clients present the same certificate, and each insists on it.
        let (user, made) =
            (KeyPair::new_user(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?);
        fs::write(&seed, user.seed()?)?;
        fs::write(&authority, made.cert.pem())?;
        fs::write(&certificate, made.cert.pem())?;
        fs::write(&key, made.signing_key.serialize_pem())?;
        Ok(format!(
            "tls {{cert_file: {certificate:?}, key_file: {key:?}, ca_file: {authority:?}, verify: true}}\n\
             authorization {{users = [{{nkey: {}}}]}}\n",
            user.public_key()
        ))
    })
}

pub fn credentials_files_rotate_in_mid_canary(s: &Scene) -> Result<()> {
    let (sluice, [file]) = reading(s, ["SLUICE_NATS_CREDS"])?;
    let (operator, system) = (KeyPair::new_operator(), KeyPair::new_account());
    rotate(s, sluice, |_| {
        let (account, user) = (KeyPair::new_account(), KeyPair::new_user());
        let jwt = issue(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}))?;
        let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
        fs::write(&file, block("NATS USER JWT", jwt) + &block("USER NKEY SEED", user.seed()?))?;

        let limits =
            ["subs", "data", "payload", "conn", "mem_storage", "disk_storage", "streams", "consumer"];
        let limits = Value::from_iter(limits.map(|limit| (limit, -1)));
        let accounts = json!({
            system.public_key(): issue(&operator, &system, json!({"type": "account"}))?,
            account.public_key(): issue(&operator, &account, json!({"type": "account", "limits": limits}))?,
        });
        Ok(format!(
            "operator: {:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload: {accounts:#}\n",
            issue(&operator, &operator, json!({"type": "operator"}))?,
            system.public_key()
        ))
    })
}

/// A JWT in NATS's version 2.
fn issue(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> Result<String> {
    claims["version"] = 2.into();
    let header = json!({"typ": "JWT", "alg": "ed25519-nkey"});
    let body = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": claims});
    let signed = [header, body].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes())?)))
}
