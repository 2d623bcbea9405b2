//! Reads an AnalysisRun's status.

use anyhow::Result;
use serde_json::Value;

use crate::scene::Scene;

/// Waits for an AnalysisRun that is as wanted.
pub fn run_that(s: &Scene, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
    s.find(&format!("a run that {what}"), || Ok(s.all("AnalysisRun").list()?.into_iter().find(&holds)))
}

pub fn result(run: &Value, metric: usize) -> &Value {
    &run["status"]["metricResults"][metric]
}

pub fn measurements(run: &Value, metric: usize) -> &[Value] {
    result(run, metric)["measurements"].as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
