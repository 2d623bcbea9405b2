//! Where requests go, read from the routing objects themselves.

use serde::Serialize;
use sluice_resources::{keys, service_named};

use super::Revision;
use crate::{ObjectRef, Resource, Snapshot, routers};

/// A router's route that leads to the Rollout's pods, or a Service that selects one revision.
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

/// What a router's view of its routes is made from.
pub(crate) struct Reader<'a> {
    pub snapshot: &'a Snapshot,
    revisions: &'a [Revision],
}

pub(super) fn of(snapshot: &Snapshot, revisions: &[Revision]) -> Vec<RouteView> {
    let reader = Reader { snapshot, revisions };
    let routes = routers::routes(&reader);
    if routes.is_empty() { reader.services() } else { routes }
}

impl Reader<'_> {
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

    /// The hash that a Service selects.
    pub fn selected_by(&self, service: &str) -> Option<&str> {
        let (_, json) =
            self.snapshot.get(Resource::SERVICE, &self.snapshot.rollout.metadata.key.sibling(service))?;
        json["spec"]["selector"][keys::POD_HASH].as_str()
    }

    pub fn revision(&self, hash: &str) -> Option<u64> {
        self.revisions.iter().find(|it| it.hash == hash).map(|it| it.number)
    }
}

/// The Service in `namespace` that a host names.
pub(crate) fn local_service<'a>(host: &'a str, namespace: &'a str) -> Option<&'a str> {
    service_named(host, namespace).filter(|(its, _)| *its == namespace).map(|(_, name)| name)
}
