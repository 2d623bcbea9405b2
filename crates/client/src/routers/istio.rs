//! The routes of a Rollout's VirtualServices.

use serde::Deserialize;
use serde_json::Value;
use sluice_resources::{Destination, DestinationRule, Route, RoutingKind, VirtualService, keys};

use crate::{
    ObjectRef, Resource, RouteView, Target,
    view::routes::{Reader, local_service},
};

const VIRTUAL_SERVICE: Resource = Resource::routing(RoutingKind::VirtualService);
const DESTINATION_RULE: Resource = Resource::routing(RoutingKind::DestinationRule);

pub fn routes(reader: &Reader<'_>) -> Vec<RouteView> {
    let snapshot = reader.snapshot;
    let named = Resource::of_routing(&snapshot.rollout);
    let objects = |kind: Resource| {
        named
            .iter()
            .filter(move |(it, _)| *it == kind)
            .filter_map(move |(_, key)| Some(snapshot.get(kind, key)?.1))
    };
    let rule = objects(DESTINATION_RULE).find_map(|json| DestinationRule::deserialize(json).ok());
    let reader = IstioReader { reader, rule };
    let services = objects(VIRTUAL_SERVICE).filter_map(|json| VirtualService::deserialize(json).ok());
    services.flat_map(|service| reader.routes(&service)).collect()
}

struct IstioReader<'a> {
    reader: &'a Reader<'a>,
    rule: Option<DestinationRule>,
}

impl IstioReader<'_> {
    fn routes(&self, service: &VirtualService) -> Vec<RouteView> {
        let spec = &service.spec;
        let lists = [("http", &spec.http), ("tls", &spec.tls), ("tcp", &spec.tcp)];
        let all =
            lists.into_iter().flat_map(|(list, routes)| routes.iter().enumerate().map(move |it| (list, it)));
        let views = all.map(|(list, (index, route))| {
            let name = route.name.clone().unwrap_or_else(|| format!("{list}[{index}]"));
            let canary = self.reader.snapshot.rollout.spec.canary();
            RouteView {
                object: ObjectRef::new(VIRTUAL_SERVICE, &service.metadata.key),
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
        let (host, namespace) = (&destination.host, &*self.reader.snapshot.rollout.metadata.key.namespace);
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
            revision: hash
                .or_else(|| self.reader.selected_by(service?))
                .and_then(|hash| self.reader.revision(hash)),
            weight,
            mirror,
        }
    }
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
