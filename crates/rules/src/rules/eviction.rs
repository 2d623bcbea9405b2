//! **capacity** and **budget** for an eviction, which takes a pod and leaves its ReplicaSet's size alone.

use std::collections::HashMap;

use jiff::Timestamp;
use sluice_resources::{Key, Object};

use super::{Verdict, require};
use crate::{Change, case::Case, release::Set};

/// The ready pods, counted one by one. A ReplicaSet's status lags behind an eviction.
#[derive(Default)]
pub struct ReadyPods {
    ready: HashMap<Key, u32>,
    /// Ready pods that someone else removed, which we may not have seen yet.
    lost: Vec<(Timestamp, Key)>,
}

impl ReadyPods {
    /// If we have evicted a ready pod, returns its ReplicaSet.
    pub fn observe(&mut self, change: &Change, old: Option<&Object>) -> Option<Key> {
        let ready_in = |object: Option<&Object>| match object? {
            Object::Pod(pod) if pod.ready_since.is_some() => {
                Some(change.key.sibling(&pod.metadata.controller()?.name))
            }
            _ => None,
        };
        match (ready_in(old), ready_in(change.object.as_deref())) {
            (None, Some(set)) => *self.ready.entry(set).or_default() += 1,
            (Some(set), None) => {
                self.ready.entry(set.clone()).and_modify(|ready| *ready -= 1);
                if change.by.is_ours() {
                    return Some(set);
                }
                self.lost.push((change.at, set));
            }
            _ => {}
        }
        None
    }

    fn most_ready(&self, set: &Set, horizon: Timestamp) -> u32 {
        let lost = self.lost.iter().filter(|(at, key)| *at >= horizon && *key == set.key);
        self.ready.get(&set.key).unwrap_or(&0) + lost.count() as u32
    }
}

pub fn capacity(case: &Case, set: &Set, pods: &ReadyPods) -> Verdict {
    let (left, share) = (pods.most_ready(set, case.horizon), case.share(&set.hash));
    let need = case.least(|state| state.need(&set.hash, share));
    require!(
        left >= need || !case.is_live(),
        "an eviction left ReplicaSet {} {left} ready pods, and its traffic needs {need}",
        set.key
    );
    Ok(())
}

pub fn budget(case: &Case, set: &Set, pods: &ReadyPods) -> Verdict {
    let floor = case.least(|state| {
        state.plain().map_or(0, |canary| state.replicas() - canary.unavailable(state.replicas()))
    });
    let left: u32 = case.release.sets.iter().map(|set| pods.most_ready(set, case.horizon)).sum();
    require!(
        left >= floor || !case.is_live(),
        "an eviction from ReplicaSet {} left {left} ready pods where maxUnavailable asks for {floor}",
        set.key
    );
    Ok(())
}
