//! The Dockerfile and the Compose file on a Docker engine of the test's own, as for a kind cluster.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command, sync::Arc};

use anyhow::{Context, Result, ensure};
use async_nats::{
    ConnectOptions,
    jetstream::{self, consumer::pull},
};
use futures::StreamExt;
use serde_json::{Value, json};
use sluice_protocol::events::STREAM;

use super::{HOST, SERVICES, act, dashboard_signs_in, images, sandbox::Sandbox};
use crate::{
    background::block_on,
    chart,
    cluster::{Process, Run, run_to_end},
    scene::{Manifest, Scene},
    tools, wait,
};

// Where `docker-compose.yml` publishes them.
const NATS: &str = "127.0.0.1:4222";
const DASHBOARD: &str = "127.0.0.1:3100";

pub fn start_engine(run: &Arc<Run>, _: &Sandbox) -> Result<Process> {
    // In place of the machine's own settings. An engine before version 23 would write its key to /etc.
    let is_old = run_to_end(Command::new("dockerd").arg("--version"))?.contains("version 20.");
    let config = if is_old { json!({"deprecated-key-path": "/run/docker-key.json"}) } else { json!({}) };
    let mut command = Command::new("dockerd");
    command.arg("--config-file").arg(run.write("dockerd.json", config.to_string())?);
    let folder = run.clone();
    let is_up = move || run_to_end(aimed(Command::new("docker"), &folder).arg("info")).is_ok();
    let engine = Process::new(run, "dockerd", command, Box::new(is_up))?;
    engine.start().map_err(|error| run.blame(error))?;
    Ok(engine)
}

/// Whatever the developer's settings, a client talks to the engine in the sandbox, from the repository's root.
fn aimed(mut command: Command, run: &Run) -> Command {
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    command.env("DOCKER_HOST", "unix:///run/docker.sock").env("DOCKER_CONFIG", run.path("docker"));
    command.env("DOCKER_BUILDKIT", "1").current_dir(chart::path(".."));
    command
}

pub fn play(s: &Scene) -> Result<()> {
    let run = &s.cluster.plane.run;
    let docker = |line: &str| run_to_end(aimed(Command::new("docker"), run).args(line.split(' ')));
    let kubeconfig = kubeconfig(s)?;
    let compose = |line: &str| {
        let mut command = aimed(Command::new(tools::COMPOSE.path()?), run);
        command.env("SLUICE_KUBECONFIG", &kubeconfig).env("SLUICE_DRAIN", "1s");
        run_to_end(
            command
                .args(["--file=docker-compose.yml", "--file=deploy/compose-kind.yml"])
                .args(line.split(' ')),
        )
    };
    // No image of the trace viewer can be assembled, so spans go nowhere.
    let up = format!("up --detach --no-build nats dashboard {}", SERVICES.join(" "));

    act("the Dockerfile builds, and its image runs with a read-only root", || {
        for image in [images::base()?, images::build_output()?, images::nats()?] {
            image.load(run, aimed(Command::new("docker"), run).args(["load", "--input"]))?;
        }
        let (base, programs, name) = (images::BASE, images::PROGRAMS, images::SLUICE);
        docker(&format!(
            "build --build-arg BASE_IMAGE={base} --build-arg PROGRAMS={programs} --tag {name} ."
        ))?;
        assert_eq!(docker(&format!("inspect --format {{{{.Config.User}}}} {name}"))?.trim(), "65532:65532");
        assert!(docker(&format!("run --rm --read-only {name}"))?.contains("crds"));
        Ok(())
    })?;
    act("Compose comes up and takes a canary to its pause", || {
        docker("network create kind")?;
        compose(&up)?;
        s.start(&Manifest::subsets())?;
        s.deploy_to_pause("v2").map(drop)
    })?;
    act("it goes down and up again, and the canary completes", || {
        s.disturbed(|| {
            compose("down")?;
            compose(&up)?;
            s.promote_to_end("v2")
        })?;
        let ids = compose("ps --quiet")?;
        let restarts =
            docker(&format!("inspect --format {{{{.RestartCount}}}} {}", ids.trim().replace('\n', " ")))?;
        ensure!(restarts == "0\n".repeat(SERVICES.len() + 2), "{}", compose("logs --tail=10")?);
        Ok(())
    })?;
    act("the dashboard asks for a token", || dashboard_signs_in(s, DASHBOARD.parse()?))?;
    act("the bus refuses a stranger, and gives the reader its events", || {
        assert!(block_on(async_nats::connect(NATS)).is_err());
        let file = run.path("reader");
        compose(&format!("cp nats:/passwords/reader {}", file.display()))?;
        let password = fs::read_to_string(file)?;
        block_on(async {
            tokio::time::timeout(wait::patience(), read_until_a_step_completes(password)).await?
        })
    })
}

/// An administrator's, with the API server's address as containers reach it.
fn kubeconfig(s: &Scene) -> Result<PathBuf> {
    let plane = &s.cluster.plane;
    let text = run_to_end(plane.kubectl()?.args(["config", "view", "--flatten", "--output=json"]))?;
    let mut config: Value = serde_json::from_str(&text)?;
    config["clusters"][0]["cluster"]["server"] = format!("https://{HOST}").into();
    let file = plane.run.write("compose.kubeconfig", config.to_string())?;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644))?;
    Ok(file)
}

async fn read_until_a_step_completes(password: String) -> Result<()> {
    let options = ConnectOptions::with_user_and_password("reader".to_owned(), password);
    let client = options.custom_inbox_prefix("_INBOX.reader").connect(NATS).await?;
    let config = pull::Config { durable_name: Some("reader".to_owned()), ..pull::Config::default() };
    let consumer = jetstream::new(client).get_stream(STREAM).await?.create_consumer(config).await?;
    let mut events = consumer.messages().await?;
    while !events.next().await.context("the events ended")??.subject.ends_with("shop.web.step-completed") {}
    Ok(())
}
