//! The entries of an Argo CD Application's `ignoreDifferences`, for the fields that Sluice writes.

use serde::Serialize;
use serde_json::json;
use sluice_client::Resource;
use sluice_resources::{Key, Rollout, ScaleDown, keys};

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
        "VirtualService" => route_paths(key, rollout),
        "DestinationRule" => vec![format!(".spec.subsets[]?.labels[\"{hash}\"]")],
        "Service" => vec![format!(".spec.selector[\"{hash}\"]")],
        _ => vec![".spec.replicas".to_owned()],
    }
}

/// Where the Rollout lists its HTTP routes, the weights of the others stay Git's.
fn route_paths(service: &Key, rollout: &Rollout) -> Vec<String> {
    // A JSON string is a jq string, whatever it holds.
    let route = |name: &str| format!(".spec.http[]? | select(.name == {})", json!(name));
    let Some((canary, istio)) = rollout.spec.canary().and_then(|it| Some((it, it.istio()?))) else {
        return Vec::new();
    };
    let references = istio.virtual_services().iter().filter(|it| it.key(&rollout.metadata.key) == *service);
    let listed = references.flat_map(|it| &it.routes).map(|name| route(name) + " | .route[]?.weight");
    let mut paths: Vec<_> = listed.collect();
    let protocols = paths.is_empty().then_some("http").into_iter().chain(["tls", "tcp"]);
    paths.extend(protocols.map(|protocol| format!(".spec.{protocol}[]?.route[]?.weight")));
    paths.extend(canary.managed_routes().map(route));
    paths
}
