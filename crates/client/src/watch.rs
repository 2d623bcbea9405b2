//! Changes to Rollouts, as they happen.

use std::time::Duration;

use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::Value;
use sluice_resources::{Key, Rollout};

use crate::{Cluster, Error, Resource, Summary};

/// A page is in memory whole, and the dashboard may be listing for many users at once.
const PAGE: u32 = 100;

/// Reconnects by itself, and then reports every Rollout again.
pub struct Watch(BoxStream<'static, watcher::Result<watcher::Event<DynamicObject>>>);

pub enum Change {
    Put(Box<Summary>),
    Deleted(Key),
    /// Every Rollout has been reported.
    Listed,
    /// Why the watch has failed. It keeps retrying.
    Trouble(Error),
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
            page_size: Some(PAGE),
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
                Ok(watcher::Event::Init) => continue,
                Ok(watcher::Event::InitDone) => return Change::Listed,
                Err(error) => return Change::Trouble(trouble(error)),
            };
            let key = Key::new(&object.namespace().unwrap_or_default(), &object.name_any());
            return match summary(object) {
                _ if is_gone => Change::Deleted(key),
                Ok(summary) => Change::Put(Box::new(summary)),
                Err(cause) => Change::Trouble(Error::Unreadable { kind: Resource::ROLLOUT.kind, key, cause }),
            };
        }
        std::future::pending().await
    }

    /// Returns after a burst of changes, or after `at_most`. So a caller who may not watch still polls.
    pub async fn until_changed(&mut self, at_most: Duration) {
        const BURST: Duration = Duration::from_millis(100);
        if tokio::time::timeout(at_most, self.next()).await.is_ok() {
            tokio::time::timeout(BURST, self.0.by_ref().count()).await.ok();
        }
    }
}

fn summary(object: DynamicObject) -> serde_json::Result<Summary> {
    let DynamicObject { mut metadata, data: mut json, .. } = object;
    // No summary shows these, so they need not be converted or validated.
    metadata.managed_fields = None;
    if let Some(Value::Object(spec)) = json.get_mut("spec") {
        spec.remove("template");
    }
    json["metadata"] = serde_json::to_value(metadata)?;
    Ok(Summary::of(&Rollout::from_json(&json)?))
}

fn trouble(error: watcher::Error) -> Error {
    use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(cause) | WatchStartFailed(cause) | WatchFailed(cause) => {
            Error::of_call(Resource::ROLLOUT, &cause)
        }
        other => Error::Unanswered(other.to_string()),
    }
}
