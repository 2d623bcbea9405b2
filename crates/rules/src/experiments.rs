//! What the checker remembers of Experiments, their pods, and the weights that routes give them.
//!
//! Stable must be able to take an Experiment's share back at any moment. So the other rules are shown routing objects in
//! which that share is stable's, and `rules::experiments` judges the share itself.

use std::{collections::BTreeMap, sync::Arc};

use sluice_resources::{Experiment, Id, Key, Object, Uid, keys};

use crate::{Change, Writer, references::References, routers, timeline::Timeline};

#[derive(Default)]
pub struct Experiments {
    pub all: Vec<Trial>,
    pub backends: Vec<Backend>,
    /// The latest version, as it was written, of each routing object that has a backend.
    unfolded: BTreeMap<Id, Arc<Object>>,
}

/// One Experiment.
pub struct Trial {
    pub key: Key,
    uid: Uid,
    /// Its Rollout, and the position of that Rollout's state when it was created.
    pub parent: Option<(Uid, usize)>,
    /// `None` once it is deleted.
    pub versions: Timeline<Option<Experiment>>,
    /// Its pods, by their hashes.
    pub sets: BTreeMap<String, Timeline<TrialPods>>,
    /// The same now, for each ReplicaSet. A creation that lands late makes a second one with the same hash.
    pods_by_set: BTreeMap<String, BTreeMap<Uid, TrialPods>>,
}

/// All zero once the ReplicaSet is deleted.
#[derive(Clone, Copy, Default)]
pub struct TrialPods {
    pub size: u32,
    pub available: u32,
}

/// One of an Experiment's Services.
pub struct Backend {
    pub key: Key,
    uid: Uid,
    /// The position of its Experiment.
    pub trial: usize,
    pub hash: String,
    pub exists: Timeline<bool>,
    /// Whether each routing object gives it a weight.
    pub weighted: BTreeMap<Id, Timeline<bool>>,
}

impl Trial {
    pub fn is_of(&self, rollout: &Uid) -> bool {
        self.parent.as_ref().is_some_and(|(uid, _)| uid == rollout)
    }

    pub fn was_ever(&self, holds: impl Fn(&Experiment) -> bool) -> bool {
        self.versions.iter().any(|version| version.as_ref().is_some_and(&holds))
    }
}

impl Experiments {
    /// Records a change to an Experiment or to one of its children. `state_of` gives the position of a Rollout's state.
    pub fn record(
        &mut self,
        change: &Change,
        previous: Option<&Object>,
        state_of: impl Fn(&Uid) -> Option<usize>,
    ) {
        let Change { at, by, .. } = *change;
        let (Some(object), exists) = (change.object.as_deref().or(previous), change.object.is_some()) else {
            return;
        };
        let meta = object.meta();
        let uid = match object {
            Object::Experiment(_) => &meta.uid,
            _ => match meta.controller().filter(|_| meta.experiment().is_some()) {
                Some(owner) => &owner.uid,
                None => return,
            },
        };
        let known = self.all.iter().rposition(|trial| trial.uid == *uid);
        match (object, known) {
            (Object::Experiment(experiment), None) => self.all.push(Trial {
                key: meta.key.clone(),
                uid: uid.clone(),
                parent: experiment
                    .rollout()
                    .and_then(|owner| Some((owner.uid.clone(), state_of(&owner.uid)?))),
                versions: Timeline::new(at, by, Some((**experiment).clone())),
                sets: BTreeMap::new(),
                pods_by_set: BTreeMap::new(),
            }),
            (Object::Experiment(experiment), Some(trial)) => {
                self.all[trial].versions.push(at, by, exists.then(|| (**experiment).clone()));
            }
            (Object::ReplicaSet(set), Some(trial)) => {
                let pods = TrialPods { size: set.spec.replicas, available: set.status.available_replicas };
                let (trial, hash) = (&mut self.all[trial], set.hash().unwrap_or_default());
                let by_set = trial.pods_by_set.entry(hash.to_owned()).or_default();
                by_set.insert(meta.uid.clone(), if exists { pods } else { TrialPods::default() });
                let total = TrialPods {
                    size: by_set.values().map(|it| it.size).sum(),
                    available: by_set.values().map(|it| it.available).sum(),
                };
                let timeline = trial.sets.entry(hash.to_owned());
                timeline.or_insert_with(|| Timeline::new(at, by, TrialPods::default())).push(at, by, total);
            }
            (Object::Service(service), Some(trial)) => {
                let hash = service.spec.selector.get(keys::POD_HASH).cloned().unwrap_or_default();
                match self.backends.iter_mut().rfind(|backend| backend.uid == meta.uid) {
                    Some(backend) => backend.exists.push(at, by, exists),
                    None => {
                        let (key, uid, exists) =
                            (meta.key.clone(), meta.uid.clone(), Timeline::new(at, by, exists));
                        // A route names its Service, so a weight that it still gives to a deleted one now leads here.
                        let deleted = self.backends.iter_mut().rfind(|backend| backend.key == key);
                        let mut weighted =
                            deleted.map(|it| std::mem::take(&mut it.weighted)).unwrap_or_default();
                        weighted.retain(|_, has_weight| has_weight.current().value);
                        self.backends.push(Backend { key, uid, trial, hash, exists, weighted });
                    }
                }
            }
            _ => {}
        }
    }

    /// Records the weights that a routing object gives to backends, and moves them to stable in `change`. Returns the
    /// object's previous version as it was written, if that had a backend.
    ///
    /// `references_of` gives a Rollout's latest references that name the object.
    pub fn fold(
        &mut self,
        change: &mut Change,
        references_of: impl Fn(&Uid) -> Option<Arc<References>>,
    ) -> Option<Arc<Object>> {
        let (id, written) = ((change.kind, change.key.clone()), change.object.clone());
        let previous = self.unfolded.remove(&id);
        // A name may have had several Services, and a route leads to the latest.
        for backend in self.backends.iter_mut().rev() {
            let Some(references) =
                self.all[backend.trial].parent.as_ref().and_then(|(uid, _)| references_of(uid))
            else {
                continue;
            };
            let folded = change
                .object
                .as_deref()
                .and_then(|it| routers::without_backend(&references, it, &backend.key.name));
            let has_weight = folded.as_ref().is_some_and(|(_, has_weight)| *has_weight);
            if has_weight || backend.weighted.contains_key(&id) {
                let timeline = backend.weighted.entry(id.clone());
                timeline
                    .or_insert_with(|| Timeline::new(change.at, Writer::Other, false))
                    .push(change.at, change.by, has_weight);
            }
            if let Some((object, _)) = folded {
                change.object = Some(object.into());
                self.unfolded.extend(written.clone().map(|written| (id.clone(), written)));
            }
        }
        previous
    }
}
