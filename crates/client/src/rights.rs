//! What the caller may do, so that a page offers only that. The API server still decides each call.

use futures::future::{join_all, join3};
use serde_json::json;
use sluice_resources::{Key, Rollout};

use crate::{Act, Cluster, Error, Resource};

/// Each namespace that is tried costs one call.
const MOST_NAMESPACES_TRIED: usize = 50;

/// The caller's rights on one Rollout.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rights {
    patch_status: bool,
    patch_spec: bool,
    update_template: bool,
}

impl Rights {
    pub fn allow(self, act: &Act, rollout: &Rollout) -> bool {
        match act {
            Act::Promote { full, .. } if rollout.spec.paused => {
                self.patch_spec && (self.patch_status || !full)
            }
            Act::Promote { .. } | Act::Abort | Act::Retry { .. } => self.patch_status,
            Act::Undo { .. } => self.update_template,
        }
    }
}

impl Cluster {
    pub async fn rights(&self, rollout: &Rollout) -> Rights {
        let (key, (holder, holder_key)) = (&rollout.metadata.key, Resource::of_template(rollout));
        let (patch_status, patch_spec, update_template) = join3(
            self.may("patch", Resource::ROLLOUT, "status", key),
            self.may("patch", Resource::ROLLOUT, "", key),
            self.may("update", holder, "", &holder_key),
        )
        .await;
        Rights { patch_status, patch_spec, update_template }
    }

    /// True if the API server does not say, so that a failed check never hides the button for an abort.
    async fn may(&self, verb: &str, resource: Resource, subresource: &str, key: &Key) -> bool {
        let attributes = json!({
            "verb": verb,
            "group": resource.group,
            "resource": resource.plural,
            "subresource": subresource,
            "namespace": key.namespace,
            "name": key.name,
        });
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let answer = self.review(Resource::ACCESS_REVIEW, review).await;
        answer.ok().is_none_or(|answer| answer["status"]["allowed"] == true)
    }

    /// The namespaces in which `user`, the caller, is found to have the right to list Rollouts. `None` if they
    /// may list them everywhere.
    ///
    /// Kubernetes has no call for this. So it tries a ServiceAccount's own namespace, the kubeconfig's, and those
    /// that the user may list.
    pub async fn own_namespaces(&self, user: &str) -> Option<Vec<String>> {
        let everywhere = self.try_listing(Resource::ROLLOUT, None).await;
        if !matches!(everywhere, Err(Error::Refused { code: 403, .. })) {
            return None;
        }
        let account = user.strip_prefix("system:serviceaccount:").and_then(|it| Some(it.split_once(':')?.0));
        let listed = self.list(Resource::NAMESPACE, None, None).await.unwrap_or_default();
        let names = listed.iter().filter_map(|it| it["metadata"]["name"].as_str());
        let mut candidates: Vec<String> = Vec::new();
        for name in account.into_iter().chain([self.client.default_namespace()]).chain(names) {
            if candidates.len() < MOST_NAMESPACES_TRIED && candidates.iter().all(|it| it != name) {
                candidates.push(name.to_owned());
            }
        }
        let tries = candidates.into_iter().map(|name| async move {
            self.try_listing(Resource::ROLLOUT, Some(&name)).await.is_ok().then_some(name)
        });
        Some(join_all(tries).await.into_iter().flatten().collect())
    }
}
