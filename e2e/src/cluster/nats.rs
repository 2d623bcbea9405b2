//! NATS with JetStream, as one node or as a cluster.

use std::{fs, net::SocketAddr, path::PathBuf, process::Command, sync::Arc};

use anyhow::Result;

use super::{Process, Run, answers_ok, free_address};
use crate::tools;

pub struct Nats {
    pub nodes: Vec<NatsNode>,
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
            let mut command = Command::new(&program);
            command.args([
                "--name",
                &node_name,
                "--addr",
                "127.0.0.1",
                "--port",
                &address.port().to_string(),
            ]);
            command
                .args(["--http_port", &monitor.port().to_string(), "--jetstream", "--store_dir"])
                .arg(&store);
            if size > 1 {
                command.args(["--cluster_name", "sluice", "--cluster", peer, "--routes", &peers.join(",")]);
            }
            let process = Process::new(run, &node_name, command, answers_ok(monitor, "/healthz"))?;
            Ok(NatsNode { process, address, monitor, store })
        };
        Ok(Self { nodes: peers.iter().enumerate().map(node).collect::<Result<_>>()? })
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
}

impl NatsNode {
    pub fn kill_and_delete_store(&self) -> Result<()> {
        self.process.kill()?;
        Ok(fs::remove_dir_all(&self.store)?)
    }
}
