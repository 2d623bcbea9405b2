//! Measurements from a real Prometheus, from endpoints and from Jobs.

mod app;
mod evidence;
mod jobs;
mod prometheus;
mod releases;
mod runs;

use anyhow::Result;
use serde_json::Value;

use crate::{scene::Scene, suite::Scenario};

pub fn all() -> Vec<Scenario> {
    [releases::all(), runs::all(), evidence::all(), jobs::all()].concat()
}

/// Waits for an AnalysisRun that is as wanted.
fn run_that(s: &Scene, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    s.find(&format!("a run that {what}"), || Ok(s.all("AnalysisRun").list()?.into_iter().find(&holds)))
}

fn result(run: &Value, metric: usize) -> &Value {
    &run["status"]["metricResults"][metric]
}

fn measurements(run: &Value, metric: usize) -> &[Value] {
    result(run, metric)["measurements"].as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
