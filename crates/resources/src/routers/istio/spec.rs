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

/// Istio's part of a routing intent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IstioRefs {
    pub destination_rule: Option<DestinationRuleRef>,
    pub virtual_services: Vec<VirtualServiceRef>,
}

impl IstioRefs {
    pub(crate) fn of(istio: &Istio) -> Self {
        Self {
            destination_rule: istio.destination_rule.clone(),
            virtual_services: istio.virtual_services().to_vec(),
        }
    }

    pub(crate) fn has_weights(&self) -> bool {
        !self.virtual_services.is_empty()
    }

    pub(crate) fn has_subsets(&self) -> bool {
        self.destination_rule.is_some()
    }

    pub(crate) fn title(&self) -> String {
        let names: Vec<_> = self.virtual_services.iter().map(|service| service.name.as_str()).collect();
        format!("VirtualService {}", names.join(", "))
    }
}
