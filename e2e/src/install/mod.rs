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
mod compose;
mod helm;
mod images;
mod migrating;
mod node;
mod pods;
mod released;
mod sandbox;
mod sizing;

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpStream};

use self::{node::Node, sandbox::Sandbox};
use crate::{
    background::{Task, block_on},
    cluster::{Cluster, ControlPlane, Options, SERVICE_ADDRESS},
    scene::Scene,
    suite::Scenario,
    tools, wait,
};

const SERVICES: [&str; 5] = ["orchestrator", "router", "replicas", "analysis", "notifier"];

/// The machine's one address, which containers can reach. It is also that of the Service `kubernetes`.
const HOST: Ipv4Addr = SERVICE_ADDRESS;

/// A dashboard turns a stranger away, and knows a user by their token.
fn dashboard_signs_in(s: &Scene, address: SocketAddr) -> Result<()> {
    let (token, http) = (s.token_of("visitor", &["get"])?, reqwest::Client::builder().no_proxy().build()?);
    let session = || http.get(format!("http://{address}/api/session")).timeout(wait::patience());
    let refused =
        s.find("the dashboard to answer", || Ok(block_on(async { session().send().await }).ok()))?;
    assert_eq!(refused.status(), 401);
    let answer = block_on(async { session().bearer_auth(token).send().await?.text().await })?;
    assert!(answer.contains(":visitor"), "{answer}");
    Ok(())
}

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

/// Runs one part of a story, and says so.
fn act<T>(name: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let result = body().with_context(|| name.to_owned())?;
    println!("ok {:>4} s  {name}", start.elapsed().as_secs());
    Ok(result)
}

fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}
