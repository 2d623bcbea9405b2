//! Runs an [`Owner`] against a fake cluster that accepts every write. The planners' tests share this file.
#![allow(dead_code, reason = "each crate's tests use a part of it")]

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_controller::{Controller, Outcome, Owner, Pass, Probe, Reconciler, Request, Store, Term, Verb};
use sluice_protocol::{Body, Fence, Handoff, Intent, Message, Parent};
use sluice_resources::{Key, Kind, Object};

/// The owner's epoch, and the orchestrator's.
pub const OWNER: u64 = 50;
pub const SENDER: u64 = 70;

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(seconds)
}

/// `name` in the namespace `shop`, or `namespace/name`.
pub fn key(name: &str) -> Key {
    name.split_once('/').map_or(Key::new("shop", name), |(namespace, name)| Key::new(namespace, name))
}

/// Applies a JSON merge patch.
pub fn merged(mut value: Value, patch: &Value) -> Value {
    let (Some(fields), Some(changes)) = (value.as_object_mut(), patch.as_object()) else {
        return patch.clone();
    };
    for (name, change) in changes {
        let old = fields.remove(name).unwrap_or_else(|| json!({}));
        if !change.is_null() {
            fields.insert(name.clone(), merged(old, change));
        }
    }
    value
}

pub fn parsed<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).expect("the fixture should parse")
}

/// A valid Rollout, changed by a merge patch.
pub fn rollout(patch: Value) -> Value {
    let routing = json!({"istio": {"virtualService": {"name": "web"}}});
    let spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web", "role": "plain"}},
            "spec": {"containers": [{"name": "web", "image": "web:v2"}]},
        },
        "strategy": {"canary": {"stableService": "stable", "canaryService": "canary", "trafficRouting": routing}},
    });
    merged(json!({"spec": spec}), &patch)
}

pub struct Bench<D: Reconciler> {
    pub owner: Owner<D>,
    pub store: Store,
    pub now: Timestamp,
    /// The Rollout that intents and passes are for.
    pub parent: Key,
    /// The latest report, as JSON.
    pub report: Value,
    pub wake_at: Option<Timestamp>,
    /// Those that have been started and not cancelled.
    pub probes: Vec<Probe>,
    /// Validates each object that is written.
    pub admit: fn(&Object) -> Result<(), String>,
    /// The full manifests, including the parts that the cache drops.
    manifests: BTreeMap<(Kind, Key), Value>,
    version: u64,
    fence: Fence,
}

impl<D: Reconciler> Bench<D> {
    /// Starts with one Rollout, named `web`.
    pub fn new(reconciler: D) -> Self {
        let mut bench = Self {
            owner: Owner::new(reconciler, Term { epoch: OWNER, instance: None }),
            store: Store::default(),
            now: at(0),
            parent: key("web"),
            report: Value::Null,
            wake_at: None,
            probes: Vec::new(),
            admit: |_| Ok(()),
            manifests: BTreeMap::new(),
            version: 0,
            fence: Fence::first(SENDER),
        };
        bench.put(Kind::Rollout, "web", rollout(json!({})));
        bench
    }

    /// Creates or replaces an object. Unless it says otherwise, its UID is its name.
    pub fn put(&mut self, kind: Kind, name: &str, object: Value) {
        let key = key(name);
        let object = merged(json!({"metadata": {"uid": key.name}}), &object);
        let object = merged(object, &json!({"metadata": key}));
        self.keep(Object::decode(kind, &object).expect("the fixture should decode"));
        self.manifests.insert((kind, key), object);
    }

    /// Applies a merge patch, as another client would.
    pub fn patch(&mut self, kind: Kind, name: &str, patch: Value) {
        let manifest = self.manifests.get(&(kind, key(name))).cloned().unwrap_or_default();
        let object = if kind == Kind::Rollout { manifest } else { self.get(kind, name) };
        self.put(kind, name, merged(object, &patch));
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.version += 1;
        self.store.watched_deletion(kind, &key(name), self.version);
    }

    pub fn get(&self, kind: Kind, name: &str) -> Value {
        json!(self.store.get(kind, &key(name)).map(Arc::as_ref))
    }

    pub fn annotations(&self, kind: Kind, name: &str) -> Value {
        self.get(kind, name)["metadata"]["annotations"].take()
    }

    pub fn deliver(&mut self, body: Body) {
        let parent = Parent::of(self.store.rollout(&self.parent).expect("the parent should exist"));
        self.owner.receive(Message { parent, trace: None, body });
    }

    /// Sends the next intent. It runs a pass first, because an owner drops messages about parents that it has not seen.
    pub fn tell(&mut self, want: D::Want, seal: bool) {
        self.pass();
        let intent = Intent { fence: self.fence.advance(), to: Some(OWNER), seal, want };
        self.deliver(D::Want::intent_body(intent));
    }

    /// Sends an intent, and settles.
    pub fn ask(&mut self, want: D::Want) -> Vec<String> {
        self.tell(want, false);
        self.settle()
    }

    pub fn pass(&mut self) -> Pass {
        let pass = self.owner.pass(&(Kind::Rollout, self.parent.clone()), &self.store, self.now);
        for message in &pass.messages {
            let mut bodies = parsed::<BTreeMap<String, Value>>(json!(message.body)).into_values();
            self.report = bodies.next().unwrap_or_default();
        }
        self.wake_at = pass.wake_at;
        self.probes.retain(|probe| !pass.dropped_probes.contains(&probe.id));
        self.probes.extend(pass.probes.iter().cloned());
        pass
    }

    /// Makes the next request, and returns it as `purpose: name`.
    pub fn step(&mut self) -> Option<String> {
        let request = self.pass().request?;
        let outcome = self.carry_out(&request).map_or_else(Outcome::Refused, |()| Outcome::Done);
        self.owner.finished(&(Kind::Rollout, self.parent.clone()), &request, &outcome, self.now);
        Some(format!("{}: {}", request.purpose.name(), request.target().1.name))
    }

    /// Makes requests until there are none.
    pub fn settle(&mut self) -> Vec<String> {
        let mut made = Vec::new();
        while let Some(request) = self.step() {
            made.push(request);
            assert!(made.len() < 30, "a write loop: {made:?}");
        }
        made
    }

    pub fn settle_at(&mut self, seconds: i64) -> Vec<String> {
        self.now = at(seconds);
        self.settle()
    }

    /// Ends the next request without carrying it out.
    pub fn fail(&mut self, outcome: Outcome) {
        let request = self.pass().request.expect("there should be a request");
        self.owner.finished(&(Kind::Rollout, self.parent.clone()), &request, &outcome, self.now);
    }

    fn carry_out(&mut self, request: &Request) -> Result<(), String> {
        let (kind, key) = request.target();
        match &request.verb {
            Verb::Read(..) => {}
            Verb::Update { after, .. } | Verb::UpdateStatus { after, .. } => {
                assert_eq!((self.admit)(after), Ok(()));
                self.keep((**after).clone());
            }
            Verb::Delete(_) | Verb::Evict(_) => self.delete(kind, &key.to_string()),
            Verb::Create(_, _, manifest) => self.put(kind, &key.to_string(), (**manifest).clone()),
            Verb::CreateRun(_) | Verb::CreateExperiment(_) => {
                unreachable!("only the orchestrator creates these")
            }
            Verb::CreateCopy(draft) => {
                self.put(kind, &key.to_string(), draft.complete(&self.manifests[&draft.original()])?);
            }
            Verb::CreateReplicaSet(draft) => {
                self.put(kind, &key.to_string(), draft.complete(&self.manifests[&draft.source])?);
            }
        }
        Ok(())
    }

    fn keep(&mut self, mut object: Object) {
        self.version += 1;
        object.meta_mut().resource_version = self.version;
        self.store.watched(Arc::new(object));
    }
}

pub const NOTHING: [&str; 0] = [];
