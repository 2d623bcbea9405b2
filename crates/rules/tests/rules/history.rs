//! Short histories, written as merge patches to a settled Rollout of 10 replicas.

use std::{collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_resources::{Key, Kind, Object, keys};
use sluice_rules::{
    Breach, Change, Checker, Limits, Part, Rule,
    Writer::{self, Orchestrator, Other, Replicas, Router},
};

pub struct History {
    checker: Checker,
    objects: BTreeMap<(Kind, String), Value>,
    seconds: i64,
    breach: Option<Breach>,
}

/// Plays two versions of a history. The `good` one must pass, and the `bad` one must break `rule`.
#[track_caller]
pub fn twins<T>(rule: Rule, good: T, bad: T, play: impl Fn(T) -> History) -> Breach {
    play(good).passes();
    let breach = play(bad).breach.unwrap_or_else(|| panic!("the bad twin did not break {rule}"));
    assert_eq!(breach.rule, rule, "{breach}");
    breach
}

pub fn primary(stable: i32, canary: i32) -> Value {
    json!({"name": "primary", "route": [to("stable", stable), to("canary", canary)]})
}

pub fn header_route() -> Value {
    json!({"name": "beta", "match": [{"headers": {"beta": {"exact": "yes"}}}], "route": [to("canary", 100)]})
}

pub fn to(subset: &str, weight: i32) -> Value {
    json!({"destination": {"host": "web", "subset": subset}, "weight": weight})
}

impl History {
    /// Drain is 15 s and lag 2 s.
    pub fn empty() -> Self {
        let [drain, lag, slack] = [15, 2, 0].map(SignedDuration::from_secs);
        let checker = Checker::new(Limits { drain, lag, slack });
        Self { checker, objects: BTreeMap::new(), seconds: 0, breach: None }
    }

    /// Revision `v1` is stable, with all its pods.
    pub fn install(self, strategy: Value) -> Self {
        let rollout = json!({
            "metadata": {"generation": 1},
            "spec": {
                "replicas": 10,
                "selector": {"matchLabels": {"app": "web"}},
                "template": {
                    "metadata": {"labels": {"app": "web"}},
                    "spec": {"containers": [{"name": "web", "image": "web"}]},
                },
                "strategy": strategy,
            },
            "status": {"observedGeneration": "1", "phase": "Healthy", "currentPodHash": "v1", "stableRS": "v1"},
        });
        self.patch(Other, Kind::Rollout, "web", rollout).size("v1", 10).available("v1", 10)
    }

    /// Revision `v1` serves everything.
    pub fn settled(options: Value) -> Self {
        let mut canary = json!({
            "trafficRouting": {"managedRoutes": [{"name": "beta"}], "istio": {
                "virtualService": {"name": "web", "routes": ["primary"]},
                "destinationRule": {"name": "web", "canarySubsetName": "canary", "stableSubsetName": "stable"},
            }},
            "steps": [
                {"setWeight": 30},
                {"setHeaderRoute": {"name": "beta", "match": [{"headerName": "beta", "headerValue": {"exact": "yes"}}]}},
                {"pause": {"duration": 60}},
            ],
        });
        json_patch::merge(&mut canary, &options);
        let subsets = [json!({"name": "stable"}), json!({"name": "canary"})];
        Self::empty()
            .patch(
                Other,
                Kind::VirtualService,
                "web",
                json!({"spec": {"hosts": ["web"], "http": [primary(100, 0)]}}),
            )
            .patch(Other, Kind::DestinationRule, "web", json!({"spec": {"host": "web", "subsets": subsets}}))
            .install(json!({"canary": canary}))
            .point(Some(("v1", "v1")))
            .wait(20)
    }

    /// Revision `v2` is at step 0, with three pods and no traffic.
    pub fn updating(options: Value) -> Self {
        Self::settled(options)
            .status(json!({"phase": "Progressing", "currentPodHash": "v2", "currentStepIndex": 0}))
            .waiting(true)
            .size("v2", 3)
            .available("v2", 3)
            .point(Some(("v1", "v2")))
            .wait(20)
    }

    /// Revision `v2` has 30% and the header route, and is at the pause.
    pub fn paused() -> Self {
        let history =
            Self::updating(json!({})).weight(30).step(1).routes([header_route(), primary(70, 30)]).step(2);
        let pause = json!({"reason": "CanaryPauseStep", "startTime": history.time(0)});
        history
            .status(json!({"phase": "Paused", "controllerPause": true, "pauseConditions": [pause]}))
            .waiting(false)
    }

    /// Revision `v2` has just become stable, and `v1` has drained.
    pub fn promoted() -> Self {
        let history =
            Self::updating(json!({})).size("v2", 10).available("v2", 10).point(Some(("v2", "v2"))).wait(20);
        let history = history.user(json!({"status": {"currentStepIndex": 3}}));
        history.status(json!({"phase": "Healthy", "stableRS": "v2"})).waiting(false)
    }

    pub fn time(&self, ahead: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_secs(self.seconds + ahead)
    }

    fn judge(mut self, judge: impl FnOnce(&mut Checker) -> Result<(), Breach>) -> Self {
        self.breach = self.breach.or_else(|| judge(&mut self.checker).err());
        self
    }

    /// A null patch deletes the object.
    pub fn patch(mut self, by: Writer, kind: Kind, name: &str, patch: Value) -> Self {
        let fresh = json!({"metadata": {"namespace": "shop", "name": name, "uid": format!("{kind}-{name}")}});
        let json = self.objects.entry((kind, name.to_owned())).or_insert(fresh);
        json_patch::merge(json, &patch);
        let decode = || Arc::new(Object::decode(kind, json).expect("the test's object decodes"));
        let object = (!patch.is_null()).then(decode);
        let change = Change { at: self.time(0), by, kind, key: Key::new("shop", name), object };
        self.judge(|checker| checker.observe(change))
    }

    pub fn wait(mut self, seconds: i64) -> Self {
        self.seconds += seconds;
        let now = self.time(0);
        self.judge(|checker| checker.tick(now))
    }

    pub fn disturb(mut self, seconds: i64) -> Self {
        self.checker.disturbed(self.time(0), self.time(seconds));
        self
    }

    pub fn disturb_in(mut self, part: Part, seconds: i64) -> Self {
        self.checker.disturbed_in(part, self.time(0), self.time(seconds));
        self
    }

    pub fn rest(self) -> Self {
        let now = self.time(0);
        self.judge(|checker| checker.at_rest(now))
    }

    #[track_caller]
    pub fn passes(self) {
        assert!(self.breach.is_none(), "{:?}", self.breach);
    }

    pub fn user(self, patch: Value) -> Self {
        self.patch(Other, Kind::Rollout, "web", patch)
    }

    pub fn status(self, status: Value) -> Self {
        self.patch(Orchestrator, Kind::Rollout, "web", json!({"status": status}))
    }

    pub fn step(self, index: u32) -> Self {
        self.status(json!({"currentStepIndex": index}))
    }

    pub fn abort(self) -> Self {
        let seen = json!({"abortedAt": self.time(0), "phase": "Degraded", "currentStepIndex": 0, "pauseConditions": null});
        self.user(json!({"status": {"abort": true}})).status(seen)
    }

    pub fn waiting(self, waiting: bool) -> Self {
        let condition = json!({
            "type": "Waiting", "status": if waiting { "True" } else { "False" }, "reason": "Pods",
            "message": "pods are starting", "lastUpdateTime": self.time(0), "lastTransitionTime": self.time(0),
        });
        self.status(json!({"message": "updating: pods are starting", "conditions": [condition]}))
    }

    pub fn size(self, hash: &str, size: u32) -> Self {
        let owner = json!({"kind": "Rollout", "name": "web", "uid": "Rollout-web", "controller": true});
        let metadata = json!({"labels": {keys::POD_HASH: hash}, "ownerReferences": [owner]});
        let spec = json!({"template": {"metadata": {"labels": {"app": "web"}}}});
        let history =
            self.patch(Replicas, Kind::ReplicaSet, hash, json!({"metadata": metadata, "spec": spec}));
        history.patch(Replicas, Kind::ReplicaSet, hash, json!({"spec": {"replicas": size}}))
    }

    pub fn available(self, hash: &str, pods: u32) -> Self {
        self.patch(Other, Kind::ReplicaSet, hash, json!({"status": {"availableReplicas": pods}}))
    }

    pub fn annotate(self, by: Writer, kind: Kind, name: &str, annotations: Value) -> Self {
        self.patch(by, kind, name, json!({"metadata": {"annotations": annotations}}))
    }

    pub fn stamp(self, hash: &str, deadline: Option<Timestamp>) -> Self {
        let annotations = json!({keys::SCALE_DOWN_DEADLINE: deadline, keys::RETIRE_AT: deadline});
        self.annotate(Replicas, Kind::ReplicaSet, hash, annotations)
    }

    pub fn routes_by(self, by: Writer, routes: impl Into<Vec<Value>>) -> Self {
        self.patch(by, Kind::VirtualService, "web", json!({"spec": {"http": routes.into()}}))
    }

    pub fn routes(self, routes: impl Into<Vec<Value>>) -> Self {
        self.routes_by(Router, routes)
    }

    pub fn weight(self, canary: i32) -> Self {
        self.routes([primary(100 - canary, canary)])
    }

    /// Points the stable and the canary subset, or takes their hashes off.
    pub fn point(self, hashes: Option<(&str, &str)>) -> Self {
        let subset = |name, hash: Option<&str>| match hash {
            Some(hash) => json!({"name": name, "labels": {keys::POD_HASH: hash}}),
            None => json!({"name": name}),
        };
        let (stable, canary) = hashes.unzip();
        let spec = json!({"subsets": [subset("stable", stable), subset("canary", canary)]});
        self.patch(Router, Kind::DestinationRule, "web", json!({"spec": spec}))
    }
}
