//! Follows every Rollout's status through one watch, as lists of thousands would load the API server.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, Mutex},
};

use futures::StreamExt;
use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use sluice_resources::Key;

use super::manifests::REPLICAS;
use crate::{
    background::{Task, lock},
    cluster::Api,
};

pub struct Progress {
    states: Arc<Mutex<HashMap<Key, State>>>,
    _watch: Task,
}

#[derive(Clone, Default)]
pub struct State {
    pub stable: Option<String>,
    /// Healthy under its present spec.
    pub is_promoted: bool,
    pub is_paused: bool,
    /// It has no pods but those that its spec asks for.
    pub is_lean: bool,
}

impl Progress {
    pub fn follow(api: &Api) -> Self {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("argoproj.io", "v1alpha1", "Rollout"));
        let rollouts = kube::Api::<DynamicObject>::all_with(api.client(), &kind);
        let states = Arc::<Mutex<HashMap<_, _>>>::default();
        let shared = states.clone();
        let watch = Task::spawn(async move {
            let mut changes = pin!(watcher(rollouts, Default::default()).default_backoff().applied_objects());
            while let Some(change) = changes.next().await {
                let Ok(rollout) = change else { continue };
                let key = Key::new(&rollout.namespace().unwrap_or_default(), &rollout.name_any());
                lock(&shared).insert(key, State::of(&rollout));
            }
        });
        Self { states, _watch: watch }
    }

    pub fn of(&self, key: &Key) -> State {
        lock(&self.states).get(key).cloned().unwrap_or_default()
    }
}

impl State {
    fn of(rollout: &DynamicObject) -> Self {
        let status = &rollout.data["status"];
        let observed = status["observedGeneration"].as_str().and_then(|text| text.parse().ok());
        let is_current = observed == rollout.metadata.generation;
        Self {
            stable: status["stableRS"].as_str().map(String::from),
            is_promoted: is_current
                && status["phase"] == "Healthy"
                && status["stableRS"] == status["currentPodHash"],
            is_paused: is_current && status["phase"] == "Paused",
            is_lean: status["replicas"] == REPLICAS,
        }
    }
}
