//! A network namespace with nothing but loopback, so that a proxy or Argo can reach only this run.
//! Kubernetes refuses loopback addresses for endpoints, so the pods' own range is put on loopback there.

use std::{
    env, fs,
    os::unix::fs::symlink,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};

use crate::{
    cluster::{NOTIFIER, Run, Service, built, run_to_end},
    node::NodeOptions,
    tools, wait,
};

const ALL_SERVICES: &str = "sluice-services";
const ENTERED: &str = "SLUICE_MESH_ISOLATED";

pub fn is_entered() -> bool {
    env::var_os(ENTERED).is_some()
}

pub fn ensure_possible() -> Result<()> {
    let tried = run_to_end(unshare().args(["ip", "link", "set", "lo", "up"]));
    tried.map(drop).context("this needs `unshare`, `ip` from iproute2, and user namespaces")
}

/// Runs this same command in a new namespace, from copies that a build in the meantime cannot replace.
pub fn run_again_inside() -> Result<ExitCode> {
    // Nothing can be fetched from inside.
    for tool in [tools::ETCD, tools::API_SERVER, tools::CONTROLLER_MANAGER, tools::KUBECTL, tools::NATS] {
        tool.path()?;
    }
    ensure_possible()?;

    let copies = Run::start()?;
    let program = copies.path("sluice-e2e");
    fs::copy(env::current_exe()?, &program)?;
    // As in the image, the services are links to one program.
    fs::copy(built(ALL_SERVICES)?, copies.path(ALL_SERVICES))?;
    for binary in Service::ALL.map(Service::binary).into_iter().chain([NOTIFIER]) {
        symlink(ALL_SERVICES, copies.path(binary))?;
    }
    // The benchmark does without the CLI.
    if let Ok(cli) = built("sluice") {
        fs::copy(cli, copies.path("sluice"))?;
    }
    let mut command = unshare();
    command.arg(program).args(env::args_os().skip(1)).env(ENTERED, "true");
    // The programs are beside the copy, wherever they came from.
    command.env_remove("SLUICE_BINARIES");
    // Each shift takes longer here, by the longer drain and the pods' `preStop`.
    command.env("SLUICE_E2E_PATIENCE", (wait::patience() * 3).as_secs().to_string());
    Ok(if command.status()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--"]);
    command
}

/// Proof that this process is cut off from every other network.
pub struct Network(());

impl Network {
    /// Brings loopback up, with the pods' addresses on it.
    pub fn set_up() -> Result<Self> {
        Self::with_addresses(&format!("{}/16", NodeOptions::default().first_address))
            .with_context(|| format!("setting up the network; if you set {ENTERED}, unset it"))
    }

    /// Brings loopback up, with a range such as `10.0.0.0/16` on it.
    pub fn with_addresses(range: &str) -> Result<Self> {
        let ip = |arguments: &[&str]| {
            run_to_end(Command::new("ip").args(arguments)).context("this test needs `ip`, from iproute2")
        };
        // In a new namespace even loopback is down.
        ensure!(ip(&["-oneline", "link", "show", "up"])?.is_empty(), "this network namespace is in use");
        ip(&["link", "set", "lo", "up"])?;
        ip(&["address", "add", range, "dev", "lo"])?;
        Ok(Self(()))
    }
}
