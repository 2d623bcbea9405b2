//! `trafficRouting.istio`: which of Istio's objects a Rollout steers.

use serde::{Deserialize, Serialize};

use crate::Key;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Istio {
    pub virtual_service: Option<VirtualServiceRef>,
    pub virtual_services: Vec<VirtualServiceRef>,
    pub destination_rule: Option<DestinationRuleRef>,
}

impl Istio {
    /// Whichever of the two forms is written.
    pub fn virtual_services(&self) -> &[VirtualServiceRef] {
        self.virtual_service.as_ref().map_or(&self.virtual_services, std::slice::from_ref)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct VirtualServiceRef {
    pub name: String,
    pub routes: Vec<String>,
    pub tls_routes: Vec<TlsRouteRef>,
    pub tcp_routes: Vec<TcpRouteRef>,
}

impl VirtualServiceRef {
    /// `name.namespace` reaches out of the Rollout's namespace.
    pub fn key(&self, rollout: &Key) -> Key {
        let name = self.name.strip_suffix(".cluster.local").unwrap_or(&self.name);
        match name.rsplit_once('.') {
            Some((name, namespace)) => Key::new(namespace, name),
            None => rollout.sibling(name),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct TlsRouteRef {
    pub port: Option<i64>,
    pub sni_hosts: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct TcpRouteRef {
    pub port: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct DestinationRuleRef {
    pub name: String,
    pub canary_subset_name: String,
    pub stable_subset_name: String,
    pub additional_subset_names: Vec<String>,
}
