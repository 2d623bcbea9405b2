//! JetStream's stream of public events.

use std::collections::{BTreeMap, BTreeSet};

use sluice_protocol::events::Event;

#[derive(Default)]
pub struct Stream {
    ids: BTreeSet<String>,
    /// The last event of each Rollout, by UID.
    last: BTreeMap<String, Event>,
    /// The first violation of the order that consumers are promised.
    pub fault: Option<String>,
}

impl Stream {
    pub fn append(&mut self, event: &Event) {
        if !self.ids.insert(event.id.clone()) {
            return;
        }
        let (uid, sequence) = (event.data.rollout.uid.to_string(), event.data.sequence);
        let previous = self.last.insert(uid, event.clone()).map_or(0, |previous| previous.data.sequence);
        // A `deleted` event may skip numbers, because its Rollout's journal is gone.
        let may_skip = event.data.gap > 0 || event.event_type.ends_with("deleted");
        if sequence <= previous || (sequence > previous + 1 && !may_skip) {
            self.fault
                .get_or_insert(format!("event {sequence} ({}) follows event {previous}", event.event_type));
        }
    }

    pub fn last_events(&self) -> Vec<Event> {
        self.last.values().cloned().collect()
    }
}
