//! The objects of one release, as they were at one time.

use std::fmt;

use futures::future::{join, join_all};
use kube::api::ListParams;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluice_resources::{Key, Meta, Rollout, keys};

use crate::{Cluster, Error, Resource, Result};

/// The services that a release may wait for. Each has a Lease of its own name.
pub(crate) const SERVICES: [&str; 4] =
    ["sluice-orchestrator", "sluice-router", "sluice-replicas", "sluice-analysis"];

/// Where to look for Leases without the right to look everywhere.
const USUAL_NAMESPACE: &str = "sluice-system";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ObjectRef {
    pub kind: String,
    #[serde(flatten)]
    pub key: Key,
}

impl ObjectRef {
    pub fn new(resource: Resource, key: &Key) -> Self {
        Self { kind: resource.kind.to_owned(), key: key.clone() }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)
    }
}

/// The services' Leases, by which [`Snapshot::why`] tells that one is down.
#[derive(Clone, Debug, Default)]
pub struct Leases(Vec<Value>);

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub rollout: Rollout,
    /// It may hold strangers' objects too.
    objects: Vec<(Meta, Value)>,
    /// Why parts of the release could not be read.
    pub gaps: Vec<String>,
    /// They end every advised command.
    pub(crate) flags: String,
}

impl Snapshot {
    pub fn new(rollout: Rollout, objects: impl IntoIterator<Item = Value>) -> Self {
        let mut snapshot = Self { rollout, objects: Vec::new(), gaps: Vec::new(), flags: String::new() };
        snapshot.add(Ok(objects.into_iter().collect()));
        snapshot
    }

    pub fn with_leases(mut self, leases: Leases) -> Self {
        self.add(Ok(leases.0));
        self
    }

    fn add(&mut self, answer: Result<Vec<Value>>) {
        let with_meta = |json: Value| Some((Meta::deserialize(&json["metadata"]).ok()?, json));
        match answer {
            Ok(objects) => self.objects.extend(objects.into_iter().filter_map(with_meta)),
            Err(Error::NotServed(_)) => {}
            Err(error) => self.gaps.push(error.to_string()),
        }
    }

    pub(crate) fn all(&self, resource: Resource) -> impl Iterator<Item = (&Meta, &Value)> {
        self.objects
            .iter()
            .filter(move |(_, json)| json["kind"] == resource.kind)
            .map(|(meta, json)| (meta, json))
    }

    pub(crate) fn get(&self, resource: Resource, key: &Key) -> Option<(&Meta, &Value)> {
        self.all(resource).find(|(meta, _)| meta.key == *key)
    }

    pub(crate) fn owned<'a>(
        &'a self,
        resource: Resource,
        owner: &'a Meta,
    ) -> impl Iterator<Item = (&'a Meta, &'a Value)> {
        self.all(resource).filter(|(meta, _)| is_controlled_by(meta, owner))
    }

    /// Of the referenced workload, if there is one.
    pub(crate) fn workload_generation(&self) -> Option<i64> {
        let (resource, key) = Resource::of_template(&self.rollout);
        self.get(resource, &key).filter(|_| resource != Resource::ROLLOUT).map(|(meta, _)| meta.generation)
    }
}

fn is_controlled_by(meta: &Meta, owner: &Meta) -> bool {
    meta.controller().is_some_and(|controller| controller.uid == owner.uid)
}

impl Cluster {
    pub async fn rollout(&self, key: &Key) -> Result<Rollout> {
        let json = self.get(Resource::ROLLOUT, key).await?;
        Rollout::from_json(&json).map_err(|cause| Error::Unreadable {
            kind: "Rollout",
            key: key.clone(),
            cause,
        })
    }

    /// The Rollout and its workload: enough for [`Snapshot::summary`].
    pub async fn glance(&self, key: &Key) -> Result<Snapshot> {
        let mut snapshot = Snapshot::new(self.rollout(key).await?, []);
        snapshot.flags.clone_from(&self.flags);
        let (resource, workload) = Resource::of_template(&snapshot.rollout);
        if resource != Resource::ROLLOUT {
            match self.find(resource, &workload).await {
                // Without the workload, a release that has not begun could pass for one that has ended.
                Err(error) if error.is_passing() => return Err(error),
                answer => snapshot.add(answer.map(Vec::from_iter)),
            }
        }
        Ok(snapshot)
    }

    /// Only the Rollout itself must be readable.
    pub async fn snapshot(&self, key: &Key) -> Result<Snapshot> {
        let mut snapshot = self.glance(key).await?;
        let (rollout, namespace) = (&snapshot.rollout, Some(&*key.namespace));
        let own = labels_of(rollout);
        let lists = [
            (Resource::REPLICA_SET, keys::POD_HASH),
            (Resource::POD, &own),
            (Resource::ANALYSIS_RUN, keys::POD_HASH),
        ];
        let lists = lists.map(|(resource, labels)| self.list(resource, namespace, Some(labels)));
        let routing = Resource::of_routing(rollout);
        let gets = routing.iter().map(|(resource, key)| self.find(*resource, key));
        let (lists, gets) = join(join_all(lists), join_all(gets)).await;
        lists.into_iter().for_each(|answer| snapshot.add(answer));
        gets.into_iter().for_each(|answer| snapshot.add(answer.map(Vec::from_iter)));
        Ok(snapshot)
    }

    /// Those that the caller may read, which for most users is none.
    pub async fn leases(&self, rollout: &Rollout) -> Leases {
        let instance = rollout.metadata.instance();
        let mut names = SERVICES.map(|service| keys::lease_name(service, instance)).to_vec();
        names.push(keys::argo_lease_name(instance));
        let leases = names.into_iter().map(|name| async move {
            let named = ListParams::default().fields(&format!("metadata.name={name}"));
            match self.list_by(Resource::LEASE, None, named.clone()).await {
                Err(Error::Refused { code: 403, .. }) => {
                    self.list_by(Resource::LEASE, Some(USUAL_NAMESPACE), named).await
                }
                answer => answer,
            }
        });
        Leases(join_all(leases).await.into_iter().flatten().flatten().collect())
    }

    /// Lowest revision first.
    pub(crate) async fn replica_sets(&self, rollout: &Rollout) -> Result<Vec<(Meta, Value)>> {
        let namespace = &rollout.metadata.key.namespace;
        let all = self.list(Resource::REPLICA_SET, Some(namespace), Some(keys::POD_HASH)).await?;
        let mut sets = Snapshot::new(rollout.clone(), all).objects;
        sets.retain(|(meta, _)| is_controlled_by(meta, &rollout.metadata));
        sets.sort_by_key(|(meta, _)| meta.revision());
        Ok(sets)
    }
}

/// A selector that holds at least the Rollout's pods.
fn labels_of(rollout: &Rollout) -> String {
    match rollout.status.selector.as_str() {
        "" => keys::POD_HASH.to_owned(),
        // Blue-green narrows it to the active revision.
        selector => {
            let terms = selector.split(',').filter(|term| !term.starts_with(keys::POD_HASH));
            terms.chain([keys::POD_HASH]).collect::<Vec<_>>().join(",")
        }
    }
}
