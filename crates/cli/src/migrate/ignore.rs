//! The entries of an Argo CD Application's `ignoreDifferences`, for the fields that Sluice writes.

use serde::Serialize;
use sluice_client::Resource;
use sluice_resources::{Key, Rollout, ScaleDown, keys};

use crate::routers;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ignored {
    group: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    key: Key,
    jq_path_expressions: Vec<String>,
}

pub fn of(rollout: &Rollout) -> Vec<Ignored> {
    let is_scaled = rollout.spec.workload_ref.as_ref().is_some_and(|it| it.scale_down() != ScaleDown::Never);
    let workload =
        Some(Resource::of_template(rollout)).filter(|(it, _)| is_scaled && *it == Resource::DEPLOYMENT);
    let objects = Resource::of_routing(rollout).into_iter().chain(workload);
    let entry = |(resource, key): (Resource, Key)| {
        let (group, kind) = (resource.group, resource.kind);
        Ignored { group, kind, jq_path_expressions: paths(resource, &key, rollout), key }
    };
    objects.map(entry).collect()
}

fn paths(resource: Resource, key: &Key, rollout: &Rollout) -> Vec<String> {
    let hash = keys::POD_HASH;
    match resource.kind {
        "Service" => vec![format!(".spec.selector[\"{hash}\"]")],
        "Deployment" => vec![".spec.replicas".to_owned()],
        kind => routers::written_paths(kind, key, rollout),
    }
}
