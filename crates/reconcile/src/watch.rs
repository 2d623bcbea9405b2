//! One list, and the watch that follows on from it.
//!
//! kube's watcher does not tell a list's `resourceVersion`. Without it, an object that we created after the
//! list was taken could not be told from one that the list shows to be gone.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use kube::{
    api::{ListParams, WatchEvent, WatchParams},
    core::Request as Collection,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use sluice_bus::retry_delay;
use sluice_resources::Outline;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    api::{Api, version_in, version_of, within},
    failure::Failure,
};

const PAGE: u32 = 250;
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_RETRY: Duration = Duration::from_secs(3);

/// The server ends each watch after this long, so one that stays silent for longer is a dead connection.
const WATCH_SECONDS: u32 = 60;
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);

/// Keeps a server that ends every watch at once from being asked in a tight loop.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// What to watch.
pub struct Query {
    pub collection: Collection,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub is_metadata_only: bool,
}

/// One version of one object.
pub trait Item: Clone + DeserializeOwned {
    fn version(&self) -> u64;
}

impl Item for Value {
    fn version(&self) -> u64 {
        version_of(self)
    }
}

impl Item for Outline {
    fn version(&self) -> u64 {
        self.version()
    }
}

pub enum Change<T> {
    Put(T),
    Deleted(T),
}

#[derive(Deserialize)]
struct Page<I> {
    items: Option<Vec<I>>,
    #[serde(default)]
    metadata: Value,
}

impl Query {
    /// Reduces each page with `read` before it fetches the next. Returns the list's version too.
    pub async fn list<I: Item, T>(&self, api: &Api, read: impl Fn(I) -> T) -> Result<(Vec<T>, u64), Failure> {
        let mut params = ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            limit: Some(PAGE),
            ..ListParams::default()
        };
        let list = if self.is_metadata_only { Collection::list_metadata } else { Collection::list };
        let mut items = Vec::new();
        loop {
            let call = list(&self.collection, &params).map_err(kube::Error::BuildRequest)?;
            let page: Page<I> = api.send_within(LIST_TIMEOUT, call).await?;
            items.extend(page.items.into_iter().flatten().map(&read));
            match page.metadata["continue"].as_str() {
                None | Some("") => return Ok((items, version_in(&page.metadata))),
                Some(token) => params.continue_token = Some(token.to_owned()),
            }
        }
    }

    /// Sends what `report` makes of each change after `version`. Returns `Ok` once nobody listens, and after
    /// a failure the caller must list again.
    pub async fn watch<I: Item, M>(
        &self,
        api: &Api,
        mut version: u64,
        listener: &mpsc::Sender<M>,
        report: impl Fn(Change<I>) -> M,
    ) -> Result<(), Failure> {
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            timeout: Some(WATCH_SECONDS),
            ..WatchParams::default()
        };
        let watch = if self.is_metadata_only { Collection::watch_metadata } else { Collection::watch };
        loop {
            let started = Instant::now();
            let call =
                watch(&self.collection, &params, &version.to_string()).map_err(kube::Error::BuildRequest)?;
            let mut events = pin!(within(SILENCE, api.client.request_events::<I>(call)).await?);
            while let Ok(Some(event)) = timeout(SILENCE, events.next()).await {
                let change;
                (version, change) = match event? {
                    WatchEvent::Added(item) | WatchEvent::Modified(item) => {
                        (item.version(), Change::Put(item))
                    }
                    WatchEvent::Deleted(item) => (item.version(), Change::Deleted(item)),
                    WatchEvent::Bookmark(mark) => {
                        version = mark.metadata.resource_version.parse().unwrap_or(version);
                        continue;
                    }
                    WatchEvent::Error(status) => return Err(Failure::from(&*status)),
                };
                if listener.send(report(change)).await.is_err() {
                    return Ok(());
                }
            }
            sleep_until(started + SHORTEST_WATCH).await;
        }
    }
}

/// Spaces out attempts to list and watch.
#[derive(Default)]
pub struct Pacer {
    failures: usize,
    /// When this attempt's list succeeded, if it did.
    listed: Option<Instant>,
}

impl Pacer {
    pub fn note_list(&mut self) {
        self.listed = Some(Instant::now());
    }

    pub async fn wait(&mut self) {
        let worked_for_a_while = self.listed.take().is_some_and(|at| at.elapsed() > LONGEST_RETRY);
        self.failures = if worked_for_a_while { 0 } else { self.failures.saturating_add(1) };
        sleep(retry_delay(self.failures, LONGEST_RETRY)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_watch_that_lasted_ends_the_back_off() {
        let mut pacer = Pacer { failures: 2, listed: Some(Instant::now() - 2 * LONGEST_RETRY) };
        pacer.wait().await;
        assert_eq!((pacer.failures, pacer.listed), (0, None), "no clock runs during the next list");
        pacer.wait().await;
        assert_eq!(pacer.failures, 1, "the list failed");
        pacer.note_list();
        pacer.wait().await;
        assert_eq!(pacer.failures, 2, "the watch failed at once");
    }
}
