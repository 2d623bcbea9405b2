//! What `sluice-passwords` does for the chart's NATS. `make test-install` runs it in pods.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result};
use serde_json::json;

use crate::{
    chart,
    cluster::{Nats, Process, SluiceOptions, built, nats_certificate, run_to_end},
    scene::{Manifest, Scene},
};

const HOST: &str = "127.0.0.1";

fn passwords(s: &Scene) -> Result<Command> {
    let mut command = Command::new(built("sluice-passwords")?);
    command.env_clear().env("KUBECONFIG", s.kubeconfig()?);
    Ok(command)
}

/// Runs the Job's part, and then the kubelet's. Returns the authority's certificate.
fn mount_authority(s: &Scene, folder: &Path) -> Result<Vec<u8>> {
    run_to_end(passwords(s)?.args(["authority", "authority"]))?;
    for key in ["ca.key", "ca.crt"] {
        fs::write(folder.join(key), s.all("Secret").secret("authority", key)?)?;
    }
    Ok(fs::read(folder.join("ca.crt"))?)
}

pub fn certificates_renew_in_mid_canary(s: &Scene) -> Result<()> {
    let run = &s.cluster.plane.run;
    let [secret, out] = ["secret", "out"].map(|name| run.path(&format!("{}.{name}", s.namespace())));
    [&secret, &out].into_iter().try_for_each(fs::create_dir)?;
    let (trusted, node, pid_file) = (secret.join("ca.crt"), out.join("node.pem"), out.join("pid"));
    let certificate = |arguments: &[&str]| {
        let mut command = passwords(s)?;
        command.arg("certificate").arg("--secret").arg(&secret).arg("--out").arg(&out).args(arguments);
        anyhow::Ok(command)
    };
    let sidecar = |name: &str, arguments: &[&str]| {
        let mut command = certificate(arguments)?;
        command.arg("--pid-file").arg(&pid_file);
        let process = Process::new(run, &format!("{}.{name}", s.namespace()), command, Box::new(|| true))?;
        process.start().map(|()| process)
    };

    let authority = mount_authority(s, &secret)?;
    assert_eq!(mount_authority(s, &secret)?, authority, "an upgrade must keep the authority");
    run_to_end(&mut certificate(&["--host", HOST])?)?;
    let environment = vec![("SLUICE_NATS_TLS_CA", trusted.display().to_string())];
    let sluice = s.own_sluice(SluiceOptions { environment, ..SluiceOptions::default() })?;
    let users = Nats::users(Some(s.namespace()))?;
    let tls = format!("pid_file: {pid_file:?}\ntls {{cert_file: {node:?}, key_file: {node:?}}}\n");
    sluice.nats.admit(&(tls + &users))?;
    sluice.start()?;
    s.start(&Manifest::subsets())?;
    let served = |authority: &[u8]| nats_certificate(sluice.nats.nodes[0].address, HOST, authority);

    let (first, by_age) = (served(&authority)?, sidecar("by-age", &["--host", HOST, "--renew-every=1s"])?);
    s.deploy_to_pause("v2")?;
    s.find("a renewal by age", || Ok((served(&authority)? != first).then_some(())))?;
    drop(by_age);

    let by_authority = sidecar("by-authority", &["--host", HOST])?;
    s.all("Secret").delete("authority")?;
    let authority = mount_authority(s, &secret)?;
    s.find("a certificate of the new authority", || Ok(served(&authority).ok()))?;
    drop(by_authority);

    // As cert-manager renews one.
    let _copying = sidecar("copying", &[])?;
    let made = rcgen::generate_simple_self_signed([HOST.to_owned()])?;
    let (pem, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    for (name, text) in [("tls.key", &key), ("tls.crt", &pem), ("ca.crt", &pem)] {
        fs::write(secret.join(name), text)?;
    }
    s.find("the user's own certificate", || Ok(served(pem.as_bytes()).ok()))?;

    s.promote_to_end("v2")?;
    sluice.nats.nodes[0].process.ensure_no_crash()
}

pub fn a_secret_of_the_users_is_not_made_an_authority(s: &Scene) -> Result<()> {
    let metadata = json!({"namespace": s.namespace(), "name": "mine"});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"ca.crt": "a"}});
    s.cluster.plane.api.apply(&secret)?;
    let error = run_to_end(passwords(s)?.args(["authority", "mine"])).err().context("it was accepted")?;
    assert!(error.to_string().contains("Secret mine lacks ca.crt or ca.key; delete it"), "{error}");
    assert_eq!(s.all("Secret").secret("mine", "ca.crt")?, b"a");
    Ok(())
}

pub fn a_number_of_nodes_that_loses_the_streams_is_refused(s: &Scene) -> Result<()> {
    let accepted = |name: &str, flags: &[&str]| {
        let mut accepted = Vec::new();
        for nodes in ["1", "3", "5"] {
            let output = passwords(s)?.args(["nodes", name, nodes]).args(flags).output()?;
            let said = String::from_utf8(output.stderr)?;
            if output.status.success() {
                accepted.push(nodes);
            } else {
                assert!(output.status.code() == Some(3) && said.contains("Set nats.nodes to"), "{said}");
            }
        }
        anyhow::Ok(accepted.join(" "))
    };
    assert_eq!(accepted("new", &["--persistent"])?, "1 3 5");

    for (present, want) in [(1, "1"), (3, "3 5"), (5, "5")] {
        let text =
            chart::render(&[&format!("--set=nats.nodes={present}"), "--show-only=templates/nats.yaml"])?;
        let set = chart::objects_in(&text)?.into_iter().find(|object| object["kind"] == "StatefulSet");
        let mut set = set.context("the chart has no StatefulSet")?;
        let (scaled, left) = (format!("scaled-{present}"), format!("left-{present}"));
        set["metadata"] = json!({"namespace": s.namespace(), "name": scaled});
        set["spec"]["replicas"] = 0.into();
        s.cluster.plane.api.apply(&set)?;
        assert_eq!(accepted(&scaled, &["--persistent"])?, want);

        // An uninstall leaves the claims.
        let mut claim = set["spec"]["volumeClaimTemplates"][0].take();
        for index in 0..present {
            claim["metadata"] = json!({"namespace": s.namespace(), "name": format!("data-{left}-{index}")});
            s.cluster.plane.api.apply(&claim)?;
        }
        assert_eq!(accepted(&left, &["--persistent"])?, want);
        assert_eq!(accepted(&left, &[])?, "1 3 5");
    }
    Ok(())
}
