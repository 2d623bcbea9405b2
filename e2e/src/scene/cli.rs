//! The `sluice` command, in the scene's namespace.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Manifest, Scene};
use crate::cluster::{built, run_to_end};

impl Scene {
    /// Its arguments are split at spaces.
    pub fn command_line(&self, line: &str) -> Result<Command> {
        let mut command = Command::new(built("sluice")?);
        command.args(["-n", self.namespace()]).args(line.split(' '));
        command.env("KUBECONFIG", self.cluster.plane.kubeconfig());
        // As the chart's reader, who may do nothing else.
        command.env("SLUICE_NATS_URL", self.sluice().nats.url().replace("://", "://reader:reader@"));
        Ok(command)
    }

    /// Returns the output of a command that must succeed.
    pub fn cli(&self, line: &str) -> Result<String> {
        run_to_end(&mut self.command_line(line)?)
    }

    /// Returns the standard error of a command that must end with `code`.
    pub fn cli_fails(&self, line: &str, code: i32) -> Result<String> {
        let output = self.command_line(line)?.output()?;
        let errors = String::from_utf8(output.stderr)?;
        ensure!(output.status.code() == Some(code), "`sluice {line}` ended with {}: {errors}", output.status);
        Ok(errors)
    }

    /// Runs a command until its output holds all of `words`.
    pub fn cli_says(&self, line: &str, words: &[&str]) -> Result<String> {
        let mut last = String::new();
        let said = self.find(&format!("`sluice {line}` to say {words:?}"), || {
            last = self.cli(line)?;
            Ok(words.iter().all(|word| last.contains(word)).then(|| last.clone()))
        });
        said.with_context(|| format!("it last said:\n{last}"))
    }

    pub fn save(&self, manifest: &Manifest) -> Result<PathBuf> {
        self.cluster
            .plane
            .run
            .write(&format!("{}.json", self.namespace()), json!(manifest.objects).to_string())
    }

    /// For a scene that has had one whole update.
    pub fn peak_is_as_planned(&self, manifest: &Manifest) -> Result<()> {
        let drain = format!("plan -o json --drain {}ms", self.drain().as_millis());
        let plans: Value = serde_json::from_str(&run_to_end(
            self.command_line(&drain)?.arg("-f").arg(self.save(manifest)?),
        )?)?;
        let measured = self.history()?.0.iter().map(|moment| moment.view.requested()).max();
        let planned = plans[0]["peakPods"].as_i64();
        ensure!(
            planned == measured,
            "`sluice plan` gives a peak of {planned:?} pods, and it was {measured:?}"
        );
        Ok(())
    }
}
