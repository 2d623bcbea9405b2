//! Where each kind is served.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sluice_resources::{Key, Rollout};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
const ARGO: &str = "argoproj.io";
const ISTIO: &str = "networking.istio.io";
const ISTIO_VERSIONS: &[&str] = &["v1", "v1beta1", "v1alpha3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    pub kind: &'static str,
    /// Empty for the core group.
    pub group: &'static str,
    /// In order of preference.
    pub versions: &'static [&'static str],
    pub plural: &'static str,
}

impl Resource {
    pub const ROLLOUT: Self = Self::new("Rollout", ARGO, &["v1alpha1"], "rollouts");
    pub const ANALYSIS_RUN: Self = Self::new("AnalysisRun", ARGO, &["v1alpha1"], "analysisruns");
    pub const ANALYSIS_TEMPLATE: Self =
        Self::new("AnalysisTemplate", ARGO, &["v1alpha1"], "analysistemplates");
    pub const CLUSTER_ANALYSIS_TEMPLATE: Self =
        Self::new("ClusterAnalysisTemplate", ARGO, &["v1alpha1"], "clusteranalysistemplates");
    pub const REPLICA_SET: Self = Self::new("ReplicaSet", "apps", &["v1"], "replicasets");
    pub const DEPLOYMENT: Self = Self::new("Deployment", "apps", &["v1"], "deployments");
    pub const POD: Self = Self::new("Pod", "", &["v1"], "pods");
    pub const POD_TEMPLATE: Self = Self::new("PodTemplate", "", &["v1"], "podtemplates");
    pub const SERVICE: Self = Self::new("Service", "", &["v1"], "services");
    pub const EVENT: Self = Self::new("Event", "", &["v1"], "events");
    pub const SELF_REVIEW: Self =
        Self::new("SelfSubjectReview", "authentication.k8s.io", &["v1"], "selfsubjectreviews");
    pub const LEASE: Self = Self::new("Lease", "coordination.k8s.io", &["v1"], "leases");
    pub const VIRTUAL_SERVICE: Self = Self::new("VirtualService", ISTIO, ISTIO_VERSIONS, "virtualservices");
    pub const DESTINATION_RULE: Self =
        Self::new("DestinationRule", ISTIO, ISTIO_VERSIONS, "destinationrules");

    pub const fn new(
        kind: &'static str,
        group: &'static str,
        versions: &'static [&'static str],
        plural: &'static str,
    ) -> Self {
        Self { kind, group, versions, plural }
    }

    /// The object that holds a Rollout's pod template: its workload, or itself.
    pub fn of_template(rollout: &Rollout) -> (Self, Key) {
        let key = &rollout.metadata.key;
        let workload = rollout.spec.workload_ref.as_ref().and_then(|named| {
            let kinds = [Self::DEPLOYMENT, Self::REPLICA_SET, Self::POD_TEMPLATE];
            Some((kinds.into_iter().find(|it| it.kind == named.kind)?, key.sibling(&named.name)))
        });
        workload.unwrap_or((Self::ROLLOUT, key.clone()))
    }

    /// The routing objects that a Rollout's spec names.
    pub fn of_routing(rollout: &Rollout) -> Vec<(Self, Key)> {
        let key = &rollout.metadata.key;
        let istio = rollout.spec.canary().and_then(|canary| canary.istio());
        let routes = istio.iter().flat_map(|it| it.virtual_services());
        let rule = istio.and_then(|it| it.destination_rule.as_ref());
        let all = (routes.map(|named| (Self::VIRTUAL_SERVICE, named.key(key))))
            .chain(rule.map(|named| (Self::DESTINATION_RULE, key.sibling(&named.name))))
            .chain(rollout.spec.services().map(|(_, name)| (Self::SERVICE, key.sibling(name))));
        let mut named = Vec::new();
        for object in all {
            if !object.1.name.is_empty() && !named.contains(&object) {
                named.push(object);
            }
        }
        named
    }

    /// With no namespace, all of them.
    pub(crate) fn path(&self, version: &str, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "api".to_owned() } else { format!("apis/{}", self.group) };
        let scope = namespace.map(|name| format!("namespaces/{}/", segment(name))).unwrap_or_default();
        format!("/{root}/{version}/{scope}{}", self.plural)
    }
}

/// Whatever a user types as a name stays one segment of a path.
pub(crate) fn segment(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_stays_one_path_segment() {
        assert_eq!(Resource::POD.path("v1", None), "/api/v1/pods");
        assert_eq!(
            Resource::ROLLOUT.path("v1alpha1", Some("a-b/..?")),
            "/apis/argoproj.io/v1alpha1/namespaces/a-b%2F%2E%2E%3F/rollouts"
        );
    }
}
