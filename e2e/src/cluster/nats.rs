//! NATS with JetStream, as one node or as a cluster, with the chart's users and permissions.

use std::{fs, net::SocketAddr, path::PathBuf, process::Command, sync::Arc};

use anyhow::{Result, ensure};
use async_nats::jetstream;

use super::{Process, Run, answers_ok, free_address};
use crate::{background::block_on, chart, tools};

pub struct Nats {
    pub nodes: Vec<NatsNode>,
    name: String,
    run: Arc<Run>,
}

pub struct NatsNode {
    pub process: Process,
    pub address: SocketAddr,
    /// Serves `/healthz` and `/varz`.
    pub monitor: SocketAddr,
    store: PathBuf,
}

impl Nats {
    /// Starts nothing yet. `name` tells its logs from those of another NATS in the same run.
    pub fn new(run: &Arc<Run>, name: &str, size: usize) -> Result<Self> {
        let program = tools::NATS.path()?;
        let peers =
            (0..size).map(|_| Ok(format!("nats://{}", free_address()?))).collect::<Result<Vec<_>>>()?;
        let node = |(index, peer): (usize, &String)| {
            let (address, monitor) = (free_address()?, free_address()?);
            let node_name = format!("{name}-{index}");
            let store = run.path(&node_name);
            let mut config = format!(
                "server_name: {node_name:?}\nlisten: \"{address}\"\nhttp: \"{monitor}\"\n\
                 jetstream {{store_dir: {store:?}}}\ninclude \"{name}.access.conf\"\n"
            );
            if size > 1 {
                let listen = peer.trim_start_matches("nats://");
                config += &format!("cluster {{name: sluice, listen: {listen:?}, routes: {peers:?}}}\n");
            }
            let mut command = Command::new(&program);
            command.arg("--config").arg(run.write(&format!("{node_name}.conf"), config)?);
            let process = Process::new(run, &node_name, command, answers_ok(monitor, "/healthz"))?;
            Ok(NatsNode { process, address, monitor, store })
        };
        let nodes = peers.iter().enumerate().map(node).collect::<Result<_>>()?;
        let nats = Self { nodes, name: name.to_owned(), run: run.clone() };
        nats.serve(None)?;
        Ok(nats)
    }

    /// The chart's users for an instance. Each one's password is its name.
    pub fn users(instance: Option<&str>) -> Result<String> {
        let users = chart::read("nats-users.conf")?.replace("_default", instance.unwrap_or("_default"));
        let variables = users.lines().filter_map(|line| line.trim().strip_prefix("password: $"));
        let passwords = variables.map(|variable| {
            format!(
                "{variable}: {:?}\n",
                variable.trim_end_matches("_PASSWORD").to_lowercase().replace('_', "-")
            )
        });
        Ok(passwords.collect::<String>() + &users)
    }

    /// Admits the chart's users for an instance. A client with no login is the test itself, and may do anything.
    pub(super) fn serve(&self, instance: Option<&str>) -> Result<()> {
        let users = Self::users(instance)?.replace("users = [", "users = [\n{user: test, password: test}");
        self.admit(&format!("no_auth_user: test\n{users}"))
    }

    /// Replaces the part of the configuration that says who may connect, from the next start.
    pub fn admit(&self, config: &str) -> Result<()> {
        self.run.write(&format!("{}.access.conf", self.name), config).map(drop)
    }

    /// Gives a service its user and password, and no other flag.
    pub fn log_in(&self, command: &mut Command, binary: &str) -> Result<()> {
        let password = self.password_file(binary);
        if !password.exists() {
            fs::write(&password, binary)?;
        }
        command.env("SLUICE_NATS_USER", binary).env("SLUICE_NATS_PASSWORD_FILE", password);
        Ok(())
    }

    pub fn password_file(&self, user: &str) -> PathBuf {
        self.run.path(&format!("{}.{user}.password", self.name))
    }

    /// All nodes start before any is awaited, as JetStream is ready only with a majority.
    pub fn start(&self) -> Result<()> {
        self.nodes.iter().try_for_each(|node| node.process.spawn())?;
        self.nodes.iter().try_for_each(|node| node.process.wait_until_ready())
    }

    /// Every node's address, as `--nats-url` takes them.
    pub fn url(&self) -> String {
        self.nodes.iter().map(|node| format!("nats://{}", node.address)).collect::<Vec<_>>().join(",")
    }

    /// Through the first node.
    pub fn jetstream(&self) -> Result<jetstream::Context> {
        Ok(block_on(async {
            async_nats::connect(self.nodes[0].address.to_string()).await.map(jetstream::new)
        })?)
    }

    /// Fails if a service, which names itself on connecting, has used a subject that is not its own.
    pub fn ensure_no_service_was_refused(&self) -> Result<()> {
        for node in &self.nodes {
            let log = node.process.log()?;
            let refusal = log.lines().find(|line| line.contains(" Violation") && line.contains(":sluice-"));
            ensure!(refusal.is_none(), "NATS refused a service: {}", refusal.unwrap_or_default());
        }
        Ok(())
    }
}

impl NatsNode {
    pub fn kill_and_delete_store(&self) -> Result<()> {
        self.process.kill()?;
        Ok(fs::remove_dir_all(&self.store)?)
    }
}
