//! Changes to Rollouts, as they happen.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use sluice_resources::{Key, Rollout};

use crate::{Cluster, Resource};

/// It connects again by itself, and then tells of every Rollout once more.
pub struct Watch(BoxStream<'static, watcher::Result<watcher::Event<DynamicObject>>>);

pub enum Change {
    Put(Box<Rollout>),
    Deleted(Key),
    /// Why the watch has broken, for now.
    Trouble(String),
}

impl Cluster {
    /// With no namespace, in all of them.
    pub fn watch(&self, namespace: Option<&str>, name: Option<&str>, labels: Option<&str>) -> Watch {
        let Resource { kind, group, versions, plural } = Resource::ROLLOUT;
        let kind =
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, versions[0], kind), plural);
        let api: Api<DynamicObject> = match namespace {
            Some(namespace) => {
                Api::namespaced_with(self.client.clone(), &crate::resource::segment(namespace), &kind)
            }
            None => Api::all_with(self.client.clone(), &kind),
        };
        let config = watcher::Config {
            field_selector: name.map(|name| format!("metadata.name={name}")),
            label_selector: labels.map(String::from),
            ..watcher::Config::default()
        };
        Watch(watcher(api, config).default_backoff().boxed())
    }
}

impl Watch {
    pub async fn next(&mut self) -> Change {
        while let Some(event) = self.0.next().await {
            let (object, is_gone) = match event {
                Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => (object, false),
                Ok(watcher::Event::Delete(object)) => (object, true),
                Ok(watcher::Event::Init | watcher::Event::InitDone) => continue,
                Err(error) => return Change::Trouble(error.to_string()),
            };
            return match serde_json::to_value(object).and_then(|json| Rollout::from_json(&json)) {
                Ok(rollout) if is_gone => Change::Deleted(rollout.metadata.key),
                Ok(rollout) => Change::Put(Box::new(rollout)),
                Err(error) => Change::Trouble(error.to_string()),
            };
        }
        std::future::pending().await
    }

    /// For a reader that then looks for itself, and so needs no right to watch. Takes a burst as one change.
    pub async fn until_changed(&mut self, at_most: Duration) {
        const BURST: Duration = Duration::from_millis(100);
        if tokio::time::timeout(at_most, self.next()).await.is_ok() {
            tokio::time::timeout(BURST, self.0.by_ref().count()).await.ok();
        }
    }
}
