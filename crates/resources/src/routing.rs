//! Services, and what every router has in common. `routers` has the routers themselves.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Meta, Pairs};

/// Fields that Sluice passes through unread.
pub type Rest = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Service {
    pub metadata: Meta,
    pub spec: ServiceSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    pub selector: Pairs,
}

/// The namespace and name of the Service that a host stands for: `name`, `name.namespace`, or `name.namespace.svc`
/// with any cluster domain. Every other host, such as `web.example.com`, is outside the cluster.
pub fn service_named<'a>(host: &'a str, default_namespace: &'a str) -> Option<(&'a str, &'a str)> {
    let mut labels = host.split('.');
    let (name, namespace) = (labels.next()?, labels.next().unwrap_or(default_namespace));
    labels.next().is_none_or(|label| label == "svc").then_some((namespace, name))
}

/// What a router can do. Validation and the release planner know no more of it than this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RouterLimits {
    /// It can carry out `setHeaderRoute` steps.
    pub headers: bool,
    /// It can carry out `setMirrorRoute` steps.
    pub mirrors: bool,
    /// It can give a share of the traffic to Services other than the stable and the canary one.
    pub extra_backends: bool,
    /// The longest regular expression that it accepts in a match.
    pub max_regex_bytes: usize,
}

/// The facts about a router that do not depend on a Rollout.
#[derive(Debug)]
pub struct RouterInfo {
    /// As messages and metrics name it.
    pub name: &'static str,
    /// Its field under `trafficRouting`.
    pub field: &'static str,
    /// A field that only this router's settings have, by which they can be recognised.
    pub(crate) main_field: &'static str,
    /// The field of its settings that names subsets, if it can tell stable from canary without two Services.
    pub subsets_field: Option<&'static str>,
    pub limits: RouterLimits,
    /// The CRD's schema for its settings.
    pub(crate) schema: fn() -> Value,
}

impl RouterInfo {
    /// Its field as messages name it, from `trafficRouting` on.
    pub fn path(&self) -> String {
        format!("trafficRouting.{}", self.field)
    }
}

/// The facts about one of a router's kinds.
#[derive(Debug)]
pub struct KindInfo {
    /// The name of the router that the kind belongs to.
    pub router: &'static str,
    pub group: &'static str,
    /// In order of preference.
    pub versions: &'static [&'static str],
    pub plural: &'static str,
    /// Objects of this kind hold weights and routes. The other kinds only say which pods a side has.
    pub has_weights: bool,
}

/// The type of one of a router's kinds.
pub(crate) trait RoutingResource {
    const INFO: KindInfo;

    fn has_route(&self, _name: &str) -> bool {
        false
    }

    fn subset_labels(&self, _name: &str) -> Option<&Pairs> {
        None
    }
}
