//! An administrator's access for programs that a scenario runs.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;
use serde_json::Value;

use super::Scene;

impl Scene {
    /// Its context has the scene's namespace.
    pub fn kubeconfig(&self) -> Result<PathBuf> {
        let plane = &self.cluster.plane;
        let file = plane.run.path(&format!("{}.admin.kubeconfig", self.namespace()));
        if !file.exists() {
            let mut config: Value = serde_json::from_slice(&fs::read(plane.kubeconfig())?)?;
            config["contexts"][0]["context"]["namespace"] = self.namespace().into();
            fs::write(&file, config.to_string())?;
        }
        Ok(file)
    }

    /// Points Helm, kubectl or `sluice` at the scene.
    pub fn aim<'a>(&self, command: &'a mut Command) -> Result<&'a mut Command> {
        let cache = self.cluster.plane.run.path("kubectl");
        Ok(command.env("KUBECONFIG", self.kubeconfig()?).env("KUBECACHEDIR", cache))
    }
}
