//! `migrate check`.

use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;

use crate::{
    kubectl::Kubectl,
    migrate::{self, Scope},
    show,
    terminal::{Output, Terminal, unless_closed},
};

#[derive(clap::Subcommand)]
pub enum Migrate {
    /// Say what taking over from Argo Rollouts would change, and exit with 1 if anything would stop working
    ///
    /// It only reads. It looks at the Rollouts of all namespaces, unless --namespace is given.
    Check(Check),
}

#[derive(clap::Args)]
pub struct Check {
    /// Only Rollouts with these labels, such as team=shop
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Option<String>,

    /// Where Argo's controller and its settings are
    #[arg(long, value_name = "NAMESPACE", default_value = "argo-rollouts")]
    argo_namespace: String,

    #[command(flatten)]
    output: Output,
}

impl Migrate {
    pub async fn run(self, kubectl: &Kubectl, terminal: &Terminal) -> Result<ExitCode> {
        let Self::Check(Check { selector, argo_namespace, output }) = self;
        let scope = Scope {
            namespace: kubectl.namespace(),
            labels: selector.as_deref(),
            argo_namespace: &argo_namespace,
        };
        let report = migrate::check(&kubectl.connect().await?.cluster, &scope, Timestamp::now()).await?;
        terminal.show(output, &report, show::migration).or_else(unless_closed)?;
        Ok(if report.ready { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
