//! States that no history of our own leads to: a Rollout that another controller or a person has left so.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sluice_controller::{Controller, Outcome, Purpose, Store, Term, Verb};
use sluice_plan_release::Orchestrator;
use sluice_protocol::{
    Body, Fence, Handoff, Intent, Message, Report, Routing, RoutingSeen, SetSeen, Sizing, SizingSeen, Traffic,
};
use sluice_resources::{Key, Kind, Object, RolloutStatus};

/// An orchestrator whose owners report a fixed state.
struct Bench {
    orchestrator: Orchestrator,
    store: Store,
    now: Timestamp,
    versions: u64,
    routing: RoutingSeen,
    sizing: SizingSeen,
    asked: Routing,
    refused: Option<Purpose>,
}

fn key() -> Key {
    Key::new("shop", "web")
}

impl Bench {
    /// `old` is stable, and `new` has half of the traffic.
    fn at_half(step: Value, abort: bool) -> serde_json::Result<Self> {
        let labels = json!({"app": "web"});
        let istio = json!({"virtualService": {"name": "web"}});
        let canary = json!({"stableService": "a", "canaryService": "b", "trafficRouting": {"istio": istio}, "steps": [step]});
        let json = json!({
            "metadata": {"namespace": "shop", "name": "web", "uid": "u", "resourceVersion": "1", "generation": 1},
            "spec": {
                "replicas": 2,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:2"}]}},
                "strategy": {"canary": canary},
            },
        });
        let Object::Rollout(mut rollout) = Object::decode(Kind::Rollout, &json)? else { unreachable!() };
        rollout.status = RolloutStatus {
            stable_rs: Some("old".into()),
            current_pod_hash: Some("new".into()),
            current_step_hash: rollout.step_hash.clone(),
            current_step_index: Some(0),
            abort,
            ..RolloutStatus::default()
        };
        let set =
            |revision, size| SetSeen { revision, size, pods: size, available: size, ..SetSeen::default() };
        let fingerprint = rollout.template.as_ref().map(|template| template.fingerprint).unwrap_or_default();
        let sets = [("old".into(), set(1, 2)), ("new".into(), SetSeen { fingerprint, ..set(2, 1) })]
            .into_iter()
            .collect();
        let live = Traffic {
            stable: Some("old".into()),
            canary: Some("new".into()),
            weight: 50,
            ..Traffic::default()
        }
        .bounds();

        let mut store = Store::default();
        store.watched(Arc::new(Object::Rollout(rollout)));
        Ok(Self {
            orchestrator: Orchestrator::new(Term { epoch: 1, instance: None }),
            store,
            now: Timestamp::UNIX_EPOCH,
            versions: 1,
            routing: RoutingSeen { held: live.clone(), live, ..RoutingSeen::default() },
            sizing: SizingSeen { sets, ..SizingSeen::default() },
            asked: Routing::default(),
            refused: None,
        })
    }

    /// Runs for twenty seconds, and returns the status.
    fn run(&mut self) -> RolloutStatus {
        for _ in 0..200 {
            self.now += SignedDuration::from_millis(100);
            let pass = self.orchestrator.pass(&(Kind::Rollout, key()), &self.store, self.now);
            pass.messages.into_iter().for_each(|message| self.answer(message));
            let Some(request) = pass.request else { continue };
            let mut outcome = Outcome::Refused("denied by a policy".to_owned());
            if let Verb::Update { after, .. } | Verb::UpdateStatus { after, .. } = &request.verb
                && self.refused != Some(request.purpose)
            {
                let mut after = (**after).clone();
                self.versions += 1;
                after.meta_mut().resource_version = self.versions;
                self.store.watched(Arc::new(after));
                outcome = Outcome::Done;
            }
            self.orchestrator.finished(&(Kind::Rollout, key()), &request, &outcome, self.now);
        }
        self.store.rollout(&key()).map(|rollout| rollout.status.clone()).unwrap_or_default()
    }

    fn answer(&mut self, message: Message) {
        fn report<W: Handoff>(intent: &Intent<W>, seen: W::Seen) -> Body {
            let (id, answers) = (Fence { epoch: 1, counter: intent.fence.counter }, Some(intent.fence));
            let highest = intent.fence;
            W::report_body(Report {
                features: W::FEATURES.into(),
                id,
                answers,
                highest,
                sealed: true,
                applied: true,
                blocked: None,
                seen: Some(seen),
            })
        }
        let body = match &message.body {
            Body::RoutingIntent(intent) => {
                self.asked = intent.want.clone();
                // With no marks of its own, the router sees only what a topology names.
                report::<Routing>(
                    intent,
                    intent.want.topology.as_ref().map(|_| self.routing.clone()).unwrap_or_default(),
                )
            }
            Body::SizingIntent(intent) => report::<Sizing>(intent, self.sizing.clone()),
            _ => return,
        };
        self.orchestrator.receive(Message { body, ..message });
    }
}

fn unbuilt_step() -> Value {
    json!({"plugin": {"name": "example/gate"}})
}

#[test]
fn a_spec_that_was_never_valid_moves_no_traffic() {
    let mut bench = Bench::at_half(unbuilt_step(), false).unwrap();
    assert!(bench.run().message.starts_with("InvalidSpec"));
    assert_eq!((bench.asked.topology, bench.asked.traffic), (None, None));
}

#[test]
fn a_spec_that_was_never_valid_can_be_aborted() {
    let mut bench = Bench::at_half(unbuilt_step(), true).unwrap();
    assert!(bench.run().aborted_at.is_some());
    assert_eq!(bench.asked.traffic.map(|traffic| traffic.weight), Some(0));
}

#[test]
fn a_refused_annotation_holds_back_no_status_and_is_named() {
    let mut bench = Bench {
        refused: Some(Purpose::AnnotateRollout),
        ..Bench::at_half(json!({"pause": {}}), false).unwrap()
    };
    bench.routing.held =
        Traffic { stable: Some("old".into()), canary: Some("old".into()), ..Traffic::default() }.bounds();
    bench.routing.live = bench.routing.held.clone();
    bench.sizing.sets.entry("new".into()).and_modify(|set| set.size = 0);
    assert_eq!(bench.run().message, "CanaryPauseStep: cannot annotate Rollout shop/web: denied by a policy");
}

#[test]
fn an_abort_to_a_deleted_stable_keeps_the_canary_and_says_what_to_do() {
    let mut bench = Bench::at_half(json!({"setWeight": 50}), true).unwrap();
    bench.sizing.sets.remove("old");
    let message = bench.run().message;
    assert!(
        message.contains("web-old no longer exists") && message.contains("retry the update"),
        "{message}"
    );
    assert_eq!(bench.asked.traffic.map(|traffic| traffic.weight), Some(100));
}

#[test]
fn a_replica_set_that_cannot_be_created_is_named_until_it_exists() {
    let mut bench = Bench::at_half(json!({"setWeight": 50}), false).unwrap();
    let set = bench.sizing.sets.remove("new").unwrap();
    let hash = bench.run().current_pod_hash.unwrap();
    bench.sizing.refused_creation = Some((hash.clone(), "exceeded quota".to_owned()));
    let refused = bench.run().condition("Progressing").cloned().unwrap();
    assert_eq!((&*refused.status, &*refused.reason), ("False", "ReplicaSetCreateError"));
    assert_eq!(refused.message, format!("Failed to create new replica set \"web-{hash}\": exceeded quota"));

    bench.sizing.refused_creation = None;
    bench.sizing.sets.insert(hash, set);
    assert_eq!(bench.run().condition("Progressing").unwrap().status, "True");
}
