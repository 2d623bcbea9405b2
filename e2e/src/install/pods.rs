//! The pods of an installation.

use std::{fs, net::SocketAddr};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    cluster::{SYSTEM_NAMESPACE, Service, run_to_end},
    faults::fetch,
    scene::Scene,
};

pub struct Pod(Value);

/// Those of the services and NATS, terminating or not.
pub fn all(s: &Scene) -> Result<Vec<Pod>> {
    in_namespace(s, SYSTEM_NAMESPACE)
}

pub fn in_namespace(s: &Scene, namespace: &str) -> Result<Vec<Pod>> {
    let pods = s.cluster.plane.api.all("Pod", Some(namespace)).list()?.into_iter().map(Pod);
    Ok(pods.filter(|pod| pod.component() != "passwords").collect())
}

/// Waits until every workload has rolled out and exactly `count` pods are left, which hold the Leases.
/// None may have had trouble.
pub fn settled(s: &Scene, count: usize) -> Result<Vec<Pod>> {
    let mut status = s.cluster.plane.kubectl()?;
    status.args(["rollout", "status", "deployments,statefulsets", "--timeout=10m", "--namespace"]);
    run_to_end(status.arg(SYSTEM_NAMESPACE))?;
    let pods = s.find(&format!("{count} pods"), || Ok(Some(all(s)?).filter(|pods| pods.len() == count)))?;
    s.find("the new pods to hold every Lease", || {
        Ok((leases_held(s, &pods)? == Service::ALL.len()).then_some(()))
    })?;
    ensure_no_trouble(&pods).map(|()| pods)
}

pub fn leases_held(s: &Scene, pods: &[Pod]) -> Result<usize> {
    let leases = s.cluster.plane.api.all("Lease", Some(SYSTEM_NAMESPACE)).list()?;
    let holders = leases.iter().filter_map(|lease| lease["spec"]["holderIdentity"].as_str());
    Ok(holders.filter(|holder| pods.iter().any(|pod| holder.starts_with(pod.name()))).count())
}

/// No crash, and nothing refused by RBAC or by NATS's permissions.
pub fn ensure_no_trouble(pods: &[Pod]) -> Result<()> {
    for pod in pods {
        let containers = pod.0["status"]["containerStatuses"].as_array().context("the pod has no status")?;
        let has_restarted = containers.iter().any(|container| container["restartCount"] != 0);
        ensure!(!has_restarted, "{} has restarted: {}", pod.name(), pod.0["status"]);
        let log = pod.log()?;
        let is_refusal = |line: &&str| {
            let is_complaint = ["WARN", "ERR"].iter().any(|level| line.contains(level));
            // An installation in one namespace finds out in this way that it has no cluster role.
            let is_expected = line.to_lowercase().contains("clusteranalysistemplate");
            let refusals = ["forbidden", "Publish Violation", "Subscription Violation"];
            is_complaint && !is_expected && refusals.iter().any(|words| line.contains(words))
        };
        let refusal = log.lines().find(is_refusal);
        ensure!(refusal.is_none(), "{} logged {}", pod.name(), refusal.unwrap_or_default());
    }
    Ok(())
}

impl Pod {
    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.0["metadata"]["uid"].as_str().unwrap_or_default()
    }

    pub fn component(&self) -> &str {
        self.0["metadata"]["labels"]["app.kubernetes.io/component"].as_str().unwrap_or_default()
    }

    pub fn image(&self) -> &str {
        self.0["spec"]["containers"][0]["image"].as_str().unwrap_or_default()
    }

    pub fn address(&self, port: u16) -> Result<SocketAddr> {
        let address = self.0["status"]["podIP"].as_str().context("the pod has no address")?;
        Ok(SocketAddr::new(address.parse()?, port))
    }

    pub fn get(&self, port: u16, path: &str) -> Result<String> {
        fetch(self.address(port)?, path)
    }

    /// The folder of its container's cgroup for a controller.
    pub fn cgroup(&self, controller: &str) -> Result<String> {
        let mut containers = self.0["status"]["containerStatuses"].as_array().into_iter().flatten();
        let main = containers.find(|container| container["name"] == self.component());
        let id = main.and_then(|container| container["containerID"].as_str()).context("no container")?;
        Ok(format!("/sys/fs/cgroup/{controller}/k8s.io/{}", id.trim_start_matches("containerd://")))
    }

    fn log(&self) -> Result<String> {
        let (name, uid, container) = (self.name(), self.uid(), self.component());
        let file = format!("/var/log/pods/{SYSTEM_NAMESPACE}_{name}_{uid}/{container}/0.log");
        fs::read_to_string(&file).with_context(|| format!("reading {file}"))
    }
}
