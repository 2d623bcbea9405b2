//! Feeds the fleet page: every Rollout's summary once, and then those that change.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    time::Duration,
};

use sluice_client::{Change, Cluster, Error, Fleet, Resource, Summary};
use sluice_resources::Key;
use tokio::time::{Instant, sleep, timeout_at};

use crate::live::{News, Page};

/// Changes within this time go out as one message.
const GATHER: Duration = Duration::from_millis(250);

/// An open watch goes on after its user's rights are revoked, and is silent while the API server hangs.
const CHECK_EVERY: Duration = Duration::from_secs(10);

pub async fn follow(cluster: Cluster, namespace: Option<String>, page: Page) -> Error {
    let namespace = namespace.as_deref();
    tokio::select! {
        error = relay(cluster.fleet(namespace, None, None), &page) => error,
        error = check(&cluster, namespace) => error,
    }
}

async fn check(cluster: &Cluster, namespace: Option<&str>) -> Error {
    loop {
        sleep(CHECK_EVERY).await;
        if let Err(error) = cluster.try_listing(Resource::ROLLOUT, namespace).await {
            return error;
        }
    }
}

async fn relay(mut fleet: Fleet, page: &Page) -> Error {
    let mut outbox = Outbox::default();
    loop {
        let mut change = Some(fleet.next().await);
        let due = Instant::now() + GATHER;
        while let Some(next) = change {
            if let Err(error) = outbox.note(next) {
                return error;
            }
            change = if Instant::now() < due { timeout_at(due, fleet.next()).await.ok() } else { None };
        }
        if let Some(news) = outbox.news() {
            page.tell(news).await;
        }
    }
}

/// What has been sent to one page, and what is still to send.
#[derive(Default)]
struct Outbox {
    known: HashMap<Key, Summary>,
    /// `None` for a Rollout that is gone.
    unsent: BTreeMap<Key, Option<Summary>>,
    is_complete: bool,
    was_complete: bool,
}

impl Outbox {
    fn note(&mut self, change: Change) -> Result<(), Error> {
        match change {
            // Most writes to a Rollout change nothing in its summary.
            Change::Put(summary) if self.known.get(&summary.key) == Some(&*summary) => {}
            Change::Put(summary) => {
                self.known.insert(summary.key.clone(), (*summary).clone());
                self.unsent.insert(summary.key.clone(), Some(*summary));
            }
            Change::Deleted(key) => {
                self.known.remove(&key);
                self.unsent.insert(key, None);
            }
            Change::Listed => self.is_complete = true,
            // The watch would recover, but would not report the Rollouts that were deleted meanwhile.
            Change::Trouble(error) => return Err(error),
        }
        Ok(())
    }

    fn news(&mut self) -> Option<News> {
        let has_completed = mem::replace(&mut self.was_complete, self.is_complete) != self.is_complete;
        let (mut put, mut deleted) = (Vec::new(), Vec::new());
        for (key, summary) in mem::take(&mut self.unsent) {
            match summary {
                Some(summary) => put.push(summary),
                None => deleted.push(key),
            }
        }
        let is_news = has_completed || !put.is_empty() || !deleted.is_empty();
        is_news.then_some(News::Rollouts { put, deleted, complete: self.is_complete })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sluice_resources::Rollout;

    use super::*;

    fn put(name: &str, replicas: u32) -> Change {
        let json = json!({"metadata": {"namespace": "shop", "name": name}, "status": {"replicas": replicas}});
        Change::Put(Box::new(Summary::of(&Rollout::from_json(&json).unwrap())))
    }

    #[test]
    fn a_page_is_told_only_what_has_changed() {
        let gone = |name| Change::Deleted(Key::new("shop", name));
        let rounds = [
            (vec![put("a", 1), put("b", 1)], Some((2, 0, false))),
            (vec![Change::Listed], Some((0, 0, true))),
            (vec![put("a", 1)], None),
            (vec![put("a", 2), put("a", 3)], Some((1, 0, true))),
            (vec![put("b", 2), gone("b")], Some((0, 1, true))),
            (vec![gone("a"), put("a", 3)], Some((1, 0, true))),
        ];
        let mut outbox = Outbox::default();
        for (round, (changes, want)) in rounds.into_iter().enumerate() {
            changes.into_iter().for_each(|change| outbox.note(change).unwrap());
            let told = match outbox.news() {
                Some(News::Rollouts { put, deleted, complete }) => Some((put.len(), deleted.len(), complete)),
                _ => None,
            };
            assert_eq!(told, want, "round {round}");
        }
    }
}
