//! `make test-install` and `make test-compose`: what Sluice ships, in real containers. Both need root.
//!
//! | Module | Job |
//! |---|---|
//! | `sandbox` | Moves the run into namespaces and cgroups of its own, where it can reach nothing else. |
//! | `images` | Assembles images from local programs, as none can be pulled there. |
//! | `node` | containerd, the kubelet, the scheduler and CoreDNS. |
//! | `helm` | Installs, upgrades and uninstalls the chart under releases; `pods` looks at what it runs. |
//! | `released` | Builds the last release, to upgrade from. |
//! | `bus` | Checks the bundled NATS's streams and certificate, and installs that cannot reach it. |
//! | `migrating` | Runs the commands of `docs/migrating.md`. |
//! | `sizing` | Measures the services' memory and CPU. |
//! | `compose` | Builds the Dockerfile, and runs a canary on the Compose file. |

mod bus;
mod common;
mod compose;
mod helm;
mod helm_steps;
mod images;
mod migrating;
mod node;
mod pods;
mod released;
mod sandbox;
mod sizing;

use std::{net::SocketAddr, process::ExitCode};

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};

use self::{
    common::{HOST, SERVICES, act, dashboard_signs_in, on_path},
    node::Node,
    sandbox::Sandbox,
};
use crate::{
    background::{Task, block_on},
    cluster::{Cluster, ControlPlane, Options},
    scene::Scene,
    suite::Scenario,
    tools,
};

pub fn chart() -> Result<ExitCode> {
    let tools = [tools::HELM, tools::KUBELET, tools::SCHEDULER, tools::COREDNS];
    let programs = [("containerd", "containerd"), ("runc", "runc"), ("busybox", "busybox-static")];
    sandbox::run(&tools, &programs, released::prepare, |sandbox| {
        let options = Options { real_node: true, more_controllers: vec!["*"], ..Options::default() };
        let cluster = Cluster::start_without_sluice(options)?;
        let _door = open_api_server(&cluster.plane, sandbox)?;
        let _node = Node::start(&cluster.plane, sandbox).map_err(|error| cluster.plane.run.blame(error))?;
        Scenario::new(helm::play).play(&Scene::new(&cluster, "shop", None)?)
    })
}

pub fn compose() -> Result<ExitCode> {
    let programs = [("dockerd", "docker.io"), ("docker", "docker.io"), ("iptables", "iptables")];
    sandbox::run(
        &[tools::COMPOSE],
        &programs,
        || Ok(()),
        |sandbox| {
            let cluster = Cluster::start_without_sluice(Options::default())?;
            let _door = open_api_server(&cluster.plane, sandbox)?;
            let _engine = compose::start_engine(&cluster.plane.run, sandbox)?;
            Scenario::new(compose::play).play(&Scene::new(&cluster, "shop", None)?)
        },
    )
}

/// Relays [`HOST`]'s port 443 to the API server. The chart needs no other Service address, so there is no kube-proxy.
fn open_api_server(plane: &ControlPlane, _: &Sandbox) -> Result<Task> {
    let (door, server) = (block_on(TcpListener::bind(SocketAddr::from((HOST, 443))))?, plane.address);
    Ok(Task::spawn(async move {
        while let Ok((mut client, _)) = door.accept().await {
            tokio::spawn(async move {
                let mut server = TcpStream::connect(server).await?;
                client.set_nodelay(true).and(server.set_nodelay(true))?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    }))
}
