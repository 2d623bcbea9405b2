//! The running mesh, as a test sees it.

use std::sync::Arc;

use anyhow::Result;

use super::callers::Callers;
use crate::{cluster::Cluster, scene::Scene, suite::Stage};

/// What a test plays on.
pub struct Mesh {
    pub callers: Arc<Callers>,
    pub cluster: Arc<Cluster>,
}

impl Mesh {
    pub fn stage(&self) -> Stage {
        Stage { cluster: self.cluster.clone(), traffic: Some(self.callers.clone()) }
    }

    pub fn scene(&self, namespace: &str) -> Result<Scene> {
        Scene::new(&self.cluster, namespace, Some(self.callers.clone()))
    }
}
