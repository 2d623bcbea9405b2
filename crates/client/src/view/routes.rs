//! Where requests go, read from the routing objects themselves.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_resources::{Destination, DestinationRule, Route, VirtualService, keys, service_named};

use super::Revision;
use crate::{ObjectRef, Resource, Snapshot};

/// A VirtualService's route that leads to the Rollout's pods, or a Service that selects one revision.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RouteView {
    pub object: ObjectRef,
    /// A route's name or place. A Service's field in the spec, such as `activeService`.
    pub name: String,
    /// A header or mirror route that a step has set.
    pub managed: bool,
    /// Its conditions, such as `header beta exact yes`. Any one of them will do.
    pub matches: Vec<String>,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// A subset, or else a host.
    pub name: String,
    /// The one revision that it selects.
    pub revision: Option<u64>,
    /// Its percentage of the route's requests.
    pub weight: u32,
    /// It gets copies, and its answers are dropped.
    pub mirror: bool,
}

struct Reader<'a> {
    snapshot: &'a Snapshot,
    revisions: &'a [Revision],
    rule: Option<DestinationRule>,
}

pub(super) fn of(snapshot: &Snapshot, revisions: &[Revision]) -> Vec<RouteView> {
    let named = Resource::of_routing(&snapshot.rollout);
    let objects = |kind: Resource| {
        named
            .iter()
            .filter(move |(it, _)| *it == kind)
            .filter_map(move |(_, key)| Some(snapshot.get(kind, key)?.1))
    };
    let rule = objects(Resource::DESTINATION_RULE).find_map(|json| DestinationRule::deserialize(json).ok());
    let reader = Reader { snapshot, revisions, rule };
    let services =
        objects(Resource::VIRTUAL_SERVICE).filter_map(|json| VirtualService::deserialize(json).ok());
    let routes: Vec<_> = services.flat_map(|service| reader.routes(&service)).collect();
    if routes.is_empty() { reader.services() } else { routes }
}

impl Reader<'_> {
    fn routes(&self, service: &VirtualService) -> Vec<RouteView> {
        let spec = &service.spec;
        let lists = [("http", &spec.http), ("tls", &spec.tls), ("tcp", &spec.tcp)];
        let all =
            lists.into_iter().flat_map(|(list, routes)| routes.iter().enumerate().map(move |it| (list, it)));
        let views = all.map(|(list, (index, route))| {
            let name = route.name.clone().unwrap_or_else(|| format!("{list}[{index}]"));
            let canary = self.snapshot.rollout.spec.canary();
            RouteView {
                object: ObjectRef::new(Resource::VIRTUAL_SERVICE, &service.metadata.key),
                managed: canary.is_some_and(|it| it.managed_routes().any(|managed| managed == name)),
                matches: route.matches.iter().flatten().map(conditions).collect(),
                targets: self.targets(route),
                name,
            }
        });
        views.filter(|view| view.managed || view.targets.iter().any(|it| it.revision.is_some())).collect()
    }

    fn targets(&self, route: &Route) -> Vec<Target> {
        let is_alone = route.destinations().len() == 1;
        let total = route.total_weight().max(1);
        let weighted = route.destinations().iter().map(|it| {
            // A trickle must not read as no traffic.
            let percent = ((100 * it.weight() + total / 2) / total).max(it.weight().min(1));
            self.target(&it.destination, if is_alone { 100 } else { percent as u32 }, false)
        });
        let share = route.rest.get("mirrorPercentage").and_then(|it| it["value"].as_f64()).unwrap_or(100.0);
        weighted.chain(route.mirror.iter().map(|it| self.target(it, share as u32, true))).collect()
    }

    fn target(&self, destination: &Destination, weight: u32, mirror: bool) -> Target {
        let (host, namespace) = (&destination.host, &*self.snapshot.rollout.metadata.key.namespace);
        let service = local_service(host, namespace);
        let rule = self.rule.as_ref().filter(|rule| {
            rule.spec.host == *host
                || service.is_some() && local_service(&rule.spec.host, namespace) == service
        });
        let subset = rule
            .iter()
            .flat_map(|it| &it.spec.subsets)
            .find(|it| Some(&it.name) == destination.subset.as_ref());
        let hash = subset.and_then(|it| it.labels.get(keys::POD_HASH)).map(String::as_str);
        Target {
            name: destination.subset.as_ref().unwrap_or(&destination.host).clone(),
            revision: hash.or_else(|| self.selected_by(service?)).and_then(|hash| self.revision(hash)),
            weight,
            mirror,
        }
    }

    fn services(&self) -> Vec<RouteView> {
        let rollout = &self.snapshot.rollout;
        let views = rollout.spec.services().filter_map(|(path, name)| {
            let revision = self.revision(self.selected_by(name)?);
            Some(RouteView {
                object: ObjectRef::new(Resource::SERVICE, &rollout.metadata.key.sibling(name)),
                name: path.rsplit('.').next().unwrap_or(path).to_owned(),
                managed: false,
                matches: Vec::new(),
                targets: vec![Target { name: name.to_owned(), revision, weight: 100, mirror: false }],
            })
        });
        views.collect()
    }

    fn selected_by(&self, service: &str) -> Option<&str> {
        let (_, json) =
            self.snapshot.get(Resource::SERVICE, &self.snapshot.rollout.metadata.key.sibling(service))?;
        json["spec"]["selector"][keys::POD_HASH].as_str()
    }

    fn revision(&self, hash: &str) -> Option<u64> {
        self.revisions.iter().find(|it| it.hash == hash).map(|it| it.number)
    }
}

/// The Service in `namespace` that a host names.
pub(super) fn local_service<'a>(host: &'a str, namespace: &'a str) -> Option<&'a str> {
    service_named(host, namespace).filter(|(its, _)| *its == namespace).map(|(_, name)| name)
}

/// Istio's match as words: `{headers: {beta: {exact: yes}}}` is `header beta exact yes`.
fn conditions(rule: &serde_json::Map<String, Value>) -> String {
    fn words(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Object(fields) => fields
                .iter()
                .map(|(name, it)| format!("{name} {}", words(it)))
                .collect::<Vec<_>>()
                .join(" and "),
            other => other.to_string(),
        }
    }
    let fields = rule.iter().map(|(name, it)| format!("{} {}", name.replace("headers", "header"), words(it)));
    fields.collect::<Vec<_>>().join(" and ")
}
