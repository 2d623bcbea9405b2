//! Feeds a release's page: what `sluice get` and `sluice why` say, whenever that changes.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use sluice_client::{Cluster, Error, EventView, Leases, Snapshot, TraceUrl};
use sluice_resources::{Key, Rollout};
use tokio::time::Instant;

use crate::live::{News, Page};

/// Pods and measurements change without a write to the Rollout.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Well within the time after which a Lease that was read would pass for one that has lapsed.
const SURROUNDINGS_LAST: Duration = Duration::from_secs(10);

pub async fn follow(cluster: Cluster, key: Key, traces: TraceUrl, page: Page) -> Error {
    let mut watch = cluster.watch(Some(&key.namespace), Some(&key.name), None);
    let (mut surroundings, mut told) = (Surroundings::default(), Value::Null);
    loop {
        let snapshot = match cluster.snapshot(&key).await {
            Ok(snapshot) => snapshot,
            Err(error) => return error,
        };
        surroundings.refresh(&cluster, &snapshot.rollout).await;
        let release = describe(snapshot, &surroundings, &traces);
        if release != told {
            told = release.clone();
            page.tell(News::Release { release }).await;
        }
        watch.until_changed(LOOK_EVERY).await;
    }
}

fn describe(snapshot: Snapshot, surroundings: &Surroundings, traces: &TraceUrl) -> Value {
    let snapshot = snapshot.with_leases(surroundings.leases.clone());
    let mut view = snapshot.view();
    view.gaps.extend(surroundings.gap.clone());
    json!({
        "causes": snapshot.why(Timestamp::now()).causes,
        "offers": snapshot.offers(&view),
        "events": surroundings.gap.is_none().then_some(&surroundings.events),
        "traceUrl": view.trace_id.as_deref().and_then(|id| traces.to(id)),
        "view": view,
    })
}

/// What costs the API server most to find, and so is read less often while the Rollout is still.
#[derive(Default)]
struct Surroundings {
    leases: Leases,
    leases_read: Option<Instant>,
    events: Vec<EventView>,
    /// Why there are no Events.
    gap: Option<String>,
    /// The Rollout's versions at the last two looks, since an Event comes a little after the write that it tells of.
    versions: [u64; 2],
}

impl Surroundings {
    async fn refresh(&mut self, cluster: &Cluster, rollout: &Rollout) {
        let (version, [earlier, latest]) = (rollout.metadata.resource_version, self.versions);
        self.versions = [latest, version];
        let is_old = self.leases_read.is_none_or(|at| at.elapsed() >= SURROUNDINGS_LAST);
        if is_old {
            (self.leases, self.leases_read) = (cluster.leases(rollout).await, Some(Instant::now()));
        }
        if is_old || earlier != version {
            (self.events, self.gap) = match cluster.timeline(&rollout.metadata).await {
                Ok(events) => (events, None),
                Err(error) => (Vec::new(), Some(error.to_string())),
            };
        }
    }
}
