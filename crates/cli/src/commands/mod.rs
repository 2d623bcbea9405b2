//! The commands.

use std::process::ExitCode;

use clap::CommandFactory;

use crate::{
    kubectl::Kubectl,
    terminal::{Format, Terminal},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the CustomResourceDefinitions as YAML, for `kubectl apply -f -`
    Crds,
    /// Print a script that completes commands and flags in a shell
    Completion { shell: clap_complete::Shell },
}

impl Command {
    pub async fn run(self, _kubectl: &Kubectl, terminal: &Terminal) -> anyhow::Result<ExitCode> {
        match self {
            Self::Crds => {
                sluice_resources::crds().iter().try_for_each(|crd| terminal.data(Format::Yaml, crd))?;
            }
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Args::command(), "sluice", &mut script);
                terminal.verbatim(&String::from_utf8_lossy(&script))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
