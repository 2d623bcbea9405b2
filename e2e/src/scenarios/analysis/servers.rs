//! `make test-providers`: measurements from a real Graphite and a real InfluxDB.

use std::{
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::providers::{assert_measured, create_secret, start_analysis};
use crate::{
    background::block_on,
    cluster::{self, Cluster, Process, answers_ok, free_address},
    requests,
    scene::Scene,
    suite::{Scenario, Stage, play_on},
    tools,
};

#[derive(clap::Args)]
pub struct Options {
    /// The server of InfluxDB 1.8, which has Flux and the query API of version 2.
    #[arg(long)]
    influxd: PathBuf,
}

pub fn run(Options { influxd }: Options) -> Result<ExitCode> {
    let stage = Stage { cluster: Cluster::start(cluster::Options::default())?, traffic: None };
    let scenarios =
        [("graphite", Scenario::new(graphite)), ("influxdb", Scenario::new(move |s| influxdb(s, &influxd)))];
    for (number, (name, mut scenario)) in scenarios.into_iter().enumerate() {
        name.clone_into(&mut scenario.name);
        play_on(Some(stage.clone()), &scenario, number)?;
        println!("{name}: ok");
    }
    Ok(ExitCode::SUCCESS)
}

fn graphite(s: &Scene) -> Result<()> {
    let (run, address) = (&s.cluster.plane.run, free_address()?);
    let mut command = tools::python_with(include_str!("../../tools/graphite.txt"))?;
    command
        .args(["-c", include_str!("graphite.py")])
        .arg(run.path("graphite"))
        .arg(address.port().to_string());
    let server = Process::new(run, "graphite", command, answers_ok(address, "/render?format=json"))?;
    server.start()?;
    start_analysis(s, Vec::new())?;

    let provider = |target: &str| json!({"graphite": {"address": format!("http://{address}"), "query": format!("target={target}\n&from=-1h")}});
    let low = "all(result, # < 50)";
    assert_measured(
        s,
        &[
            (provider("scale(\n  good,\n  10\n)"), low, "Successful", "[10.0,20.0]"),
            (provider("worse"), low, "Failed", "[70.0]"),
            (provider("{good,worse}"), low, "Inconclusive", "series 2 would not pass"),
            (provider("silent"), low, "Error", "stale"),
            (provider("unknown"), low, "Error", "no data"),
            (provider("nope(good)"), low, "Error", "unknown function: nope"),
        ],
    )
}

fn influxdb(s: &Scene, influxd: &Path) -> Result<()> {
    let (run, address) = (&s.cluster.plane.run, free_address()?);
    let [meta, data, wal] = ["meta", "data", "wal"].map(|name| run.path(&format!("influxdb-{name}")));
    let config = format!(
        "reporting-disabled = true\nbind-address = \"{}\"\n[meta]\ndir = {meta:?}\n[data]\ndir = {data:?}\nwal-dir = {wal:?}\n\
         [http]\nbind-address = \"{address}\"\nflux-enabled = true\nauth-enabled = true\n",
        free_address()?
    );
    let mut command = Command::new(influxd);
    command
        .env_clear()
        .env("HOME", run.path(""))
        .args(["run", "-config"])
        .arg(run.write("influxdb.toml", config)?);
    let server = Process::new(run, "influxdb", command, answers_ok(address, "/health"))?;
    server.start()?;

    let (url, client) = (format!("http://{address}"), requests::client()?);
    let post = |path: &str, body: String| {
        let request =
            client.post(format!("{url}/{path}")).basic_auth("sluice", Some("open-sesame")).body(body);
        block_on(async { request.send().await?.error_for_status().map(drop) })
    };
    post("query?q=CREATE USER sluice WITH PASSWORD 'open-sesame' WITH ALL PRIVILEGES", String::new())?;
    post("query?q=CREATE DATABASE app", String::new())?;
    let points =
        [("good", 2, 1), ("good", 1, 2), ("worse", 1, 70), ("silent", 40, 1)].map(|(pod, minutes, value)| {
            format!("errors,pod={pod} rate={value} {}", Timestamp::now().as_second() - 60 * minutes)
        });
    post("write?db=app&precision=s", points.join("\n"))?;

    for (name, token) in [("influxdb", "sluice:open-sesame"), ("wrong", "sluice:closed")] {
        create_secret(s, s.namespace(), name, json!({"address": url, "authToken": token, "org": "shop"}))?;
    }
    start_analysis(s, vec![("SLUICE_PROVIDER_SECRETS_NAMESPACE", s.namespace().to_owned())])?;
    let provider = |pods: &str, more: &str| {
        let query = format!(
            "from(bucket: \"app\") |> range(start: -1h) |> filter(fn: (r) => r.pod =~ /{pods}/) {more}"
        );
        json!({"influxdb": {"query": query}})
    };
    let (low, windows) = ("result[0] < 50", "|> aggregateWindow(every: 1m, fn: mean)");
    assert_measured(
        s,
        &[
            (provider("good", ""), low, "Successful", "[1,2]"),
            (provider("good", windows), "all(result, (# ?? 0) < 50)", "Successful", "null,1.0,2.0"),
            (provider("worse", "|> mean()"), low, "Failed", "[70]"),
            (provider("good|worse", ""), low, "Inconclusive", "pod=\"worse\""),
            (provider("silent", "|> last()"), low, "Error", "stale"),
            (provider("silent", "|> max()"), low, "Successful", "[1]"),
            (provider("unknown", ""), low, "Error", "no data"),
            (provider("good", "|> nope()"), low, "Error", "nope"),
            (
                json!({"influxdb": {"profile": "wrong", "query": "q"}}),
                low,
                "Error",
                "401 Unauthorized; check its",
            ),
        ],
    )
}
