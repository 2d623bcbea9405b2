//! What has happened to a Rollout, from its Kubernetes Events.

use jiff::Timestamp;
use kube::api::ListParams;
use serde::Serialize;
use serde_json::Value;
use sluice_resources::Meta;

use crate::{Cluster, Resource, Result};

const MOST_EVENTS: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct EventView {
    pub name: String,
    /// When it last happened.
    pub at: Timestamp,
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Cluster {
    /// The latest Events, newest first.
    pub async fn timeline(&self, rollout: &Meta) -> Result<Vec<EventView>> {
        let own = ListParams::default().fields(&format!("involvedObject.uid={}", rollout.uid));
        let found = self.list_by(Resource::EVENT, Some(&rollout.key.namespace), own).await?;
        let mut events: Vec<_> = found.iter().filter_map(EventView::of).collect();
        // Times are whole seconds. Names break the tie, as they end in a time in nanoseconds.
        events.sort_by(|a, b| (b.at, &b.name).cmp(&(a.at, &a.name)));
        events.truncate(MOST_EVENTS);
        Ok(events)
    }
}

impl EventView {
    fn of(json: &Value) -> Option<Self> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let times = [&json["lastTimestamp"], &json["eventTime"], &json["metadata"]["creationTimestamp"]];
        Some(Self {
            name: text(&json["metadata"]["name"]),
            at: times.into_iter().find_map(|time| time.as_str()?.parse().ok())?,
            warning: json["type"] == "Warning",
            reason: text(&json["reason"]),
            message: text(&json["message"]),
        })
    }
}
