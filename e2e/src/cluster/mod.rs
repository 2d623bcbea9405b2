//! A control plane, a simulated node, NATS and Sluice, as real processes on loopback.

mod api;
mod control_plane;
mod credentials;
pub mod istio;
mod nats;
mod process;
mod run;
mod services;

use std::{env, fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use serde_json::Value;

pub use self::{
    api::{Api, Collection},
    control_plane::ControlPlane,
    credentials::Certificate,
    nats::{Nats, NatsNode},
    process::{Process, Readiness, answers_ok, run_to_end},
    run::{Run, free_address},
    services::{Replica, SYSTEM_NAMESPACE, Service, Sluice, SluiceOptions, built},
};
use crate::{
    background::Task,
    history::Recorder,
    node::{self, NodeOptions},
};

const RBAC: &str = include_str!("../../../deploy/rbac.yaml");

#[derive(Clone)]
pub struct Options {
    /// A folder of Argo's and Istio's own CRDs to use in place of ours. Default: `SLUICE_STOCK_CRDS`.
    pub stock_crds: Option<PathBuf>,
    pub istio: Istio,
    /// Controllers of kube-controller-manager beyond those that every run needs.
    pub more_controllers: Vec<&'static str>,
    pub node: NodeOptions,
    pub sluice: SluiceOptions,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Istio {
    /// CRDs, and our webhook.
    Simulated,
    /// CRDs alone, for a real istiod to join.
    External,
    /// No CRDs until [`Cluster::install_istio_crds`].
    Late,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            stock_crds: env::var_os("SLUICE_STOCK_CRDS").map(PathBuf::from),
            istio: Istio::Simulated,
            more_controllers: Vec::new(),
            node: NodeOptions::default(),
            sluice: SluiceOptions::default(),
        }
    }
}

/// Dropping it ends every process, in the order of these fields.
pub struct Cluster {
    pub sluice: Sluice,
    pub recorder: Recorder,
    _node: Task,
    _webhook: Option<Task>,
    pub plane: ControlPlane,
    pub options: Options,
}

impl Cluster {
    pub fn start(options: Options) -> Result<Arc<Self>> {
        let cluster = Self::start_without_sluice(options)?;
        cluster.sluice.start().map_err(|error| cluster.plane.run.blame(error))?;
        Ok(cluster)
    }

    pub fn start_without_sluice(options: Options) -> Result<Arc<Self>> {
        let run = Arc::new(Run::start()?);
        Self::assemble(&run, options).map(Arc::new).map_err(|error| run.blame(error))
    }

    fn assemble(run: &Arc<Run>, options: Options) -> Result<Self> {
        let plane = ControlPlane::start(run, &options.more_controllers)?;
        for object in rbac()? {
            plane.api.apply(&object)?;
        }
        let webhook = (options.istio != Istio::External).then(|| istio::serve_webhook(&plane)).transpose()?;
        let cluster = Self {
            sluice: Sluice::new(&plane, options.sluice.clone())?,
            recorder: Recorder::follow(run)?,
            _node: node::start(&plane.api, options.node.clone())?,
            _webhook: webhook,
            plane,
            options,
        };
        cluster.install_crds("argo", &sluice_resources::crds())?;
        if cluster.options.istio != Istio::Late {
            cluster.install_istio_crds()?;
        }
        // Last, as its garbage collector looks for new kinds only every 30 s.
        cluster.plane.controller_manager.start()?;
        Ok(cluster)
    }

    pub fn install_istio_crds(&self) -> Result<()> {
        self.install_crds("istio", &istio::crds())?;
        match self.options.istio {
            Istio::External => Ok(()),
            Istio::Simulated | Istio::Late => istio::wait_for_webhook(&self.plane),
        }
    }

    /// Installs the stock files whose names start with `project`, or else `ours`.
    fn install_crds(&self, project: &str, ours: &[Value]) -> Result<()> {
        let Some(folder) = &self.options.stock_crds else { return self.plane.install_crds(ours) };
        let entries =
            fs::read_dir(folder).with_context(|| format!("reading CRDs in {}", folder.display()))?;
        let files =
            entries.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(project));
        let files: Vec<_> = files.map(|entry| entry.path()).collect();
        anyhow::ensure!(!files.is_empty(), "{} holds no {project}*.yaml", folder.display());
        self.plane.install_crd_files(&files)
    }

    /// Gives the services the rights in `namespace` that they have in their own, so Leases can live there.
    pub fn allow_leases_in(&self, namespace: &str) -> Result<()> {
        for mut object in rbac()? {
            if object["kind"] == "Role" || object["kind"] == "RoleBinding" {
                object["metadata"]["namespace"] = namespace.into();
                self.plane.api.apply(&object)?;
            }
        }
        Ok(())
    }
}

fn rbac() -> Result<Vec<Value>> {
    serde_saphyr::from_multiple(RBAC).context("parsing deploy/rbac.yaml")
}
