//! `restartAt`: every older pod goes, and no eviction takes a pod that traffic or the budget needs.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sluice_protocol::Role;
use sluice_resources::{Key, Kind, Object, Phase};
use sluice_rules::Change;
use sluice_sim::{Act, Fault, Hooks, Image, Shape, play, time};

use crate::script::{Script, Trace, assert_took, release};

/// Every script asks for its restart then.
const ASKED: f64 = 200.0;

#[derive(Default)]
struct Restart {
    trace: Trace,
    /// Each pod's ReplicaSet, whether it is ready, and whether it is older than the restart.
    pods: BTreeMap<Key, (String, bool, bool)>,
    /// When each ready pod was evicted, and how many ready ones its ReplicaSet had left.
    evictions: Vec<(f64, usize)>,
}

impl Hooks for Restart {
    fn change(&mut self, change: &Change) {
        self.trace.change(change);
        if let Some(Object::Pod(pod)) = change.object.as_deref() {
            let set = pod.metadata.owner_references[0].name.to_string();
            let is_old = pod.metadata.creation_timestamp < time(ASKED as i64 * 1000);
            self.pods.insert(change.key.clone(), (set, pod.ready_since.is_some(), is_old));
        } else if change.kind == Kind::Pod
            && let Some((set, true, _)) = self.pods.remove(&change.key)
            && change.by.is_ours()
        {
            let left = self.pods.values().filter(|(other, is_ready, _)| *other == set && *is_ready).count();
            self.evictions.push((change.at.duration_since(time(0)).as_secs_f64(), left));
        }
    }
}

impl Restart {
    fn of(script: Script) -> Self {
        Self::due_in(0, script)
    }

    fn due_in(seconds: i64, script: Script) -> Self {
        let mut restart = Self::default();
        let run = play(&script.at(ASKED, Act::Restart(seconds)).0, &mut restart, true);
        if let Err(failure) = run.result {
            panic!("{failure}\n{}", run.history.join("\n"));
        }
        assert!(restart.pods.values().all(|(.., is_old)| !is_old), "an older pod is left");
        restart
    }

    fn done(&self) -> f64 {
        self.trace.first(ASKED, |it| it.status.restarted_at.is_some())
    }

    fn fewest_left(&self) -> Option<usize> {
        self.evictions.iter().map(|(_, left)| *left).min()
    }

    /// Until the script's last promotion, which comes 100 s after all else.
    fn sizes(&self) -> Vec<[u32; 2]> {
        let until = self.done() + 50.0;
        let sizes = self.trace.course(ASKED, |it| (it.at < until).then_some([it.sizes[0], it.sizes[1]]));
        sizes.into_iter().flatten().collect()
    }
}

fn at_rest(replicas: u32, strategy: Value) -> Script {
    release(replicas, strategy, json!([]))
}

fn paused_at(weight: u32, replicas: u32, strategy: Value) -> Script {
    release(replicas, strategy, json!([{"setWeight": weight}, {"pause": {}}]))
}

#[test]
fn a_replicaset_with_traffic_first_grows_and_then_shrinks_back() {
    let cases = [(1, json!({}), 2), (8, json!({}), 10), (8, json!({"maxUnavailable": 0}), 9)];
    for (replicas, strategy, peak) in cases {
        let restart = Restart::of(at_rest(replicas, strategy));
        assert_eq!(restart.sizes(), [[0, replicas], [0, peak], [0, replicas]]);
        assert_eq!(
            (restart.evictions.len(), restart.fewest_left()),
            (replicas as usize, Some(replicas as usize))
        );
        let trace = &restart.trace;
        assert_eq!(trace.at(ASKED + 0.2).status.message, "rollout is restarting");
        assert_eq!(trace.at(restart.done() + 2.0).status.phase, Some(Phase::Healthy));
        assert_eq!(trace.course(ASKED, |it| it.revision), [2]);
    }
}

#[test]
fn a_paused_canary_restarts_stable_first_and_keeps_its_step() {
    let restart = Restart::of(paused_at(50, 4, json!({})));
    assert_eq!(restart.sizes(), [[4, 2], [5, 2], [4, 2], [4, 3], [4, 2]]);
    let after = restart.trace.at(restart.done() + 5.0);
    assert_eq!((after.weight, after.status.current_step_index), (50, Some(1)));
}

#[test]
fn under_a_full_cap_only_the_pods_that_traffic_can_spare_go() {
    let restart = Restart::of(paused_at(35, 10, json!({"dynamicStableScale": true, "maxSurge": 1})));
    assert_eq!(restart.sizes(), [[7, 4]]);
    let left: Vec<_> = restart.evictions.iter().map(|(_, left)| *left).collect();
    assert_eq!(left, [6, 6, 6, 6, 6, 6, 6, 3, 3, 3, 3]);
}

#[test]
fn a_restart_that_fits_neither_capacity_nor_the_cap_says_so_and_holds_up_no_step() {
    let script = paused_at(50, 1, json!({"dynamicStableScale": true, "maxSurge": 1}));
    let restart = Restart::of(script.at(260.0, Act::Promote));
    assert_took(ASKED, restart.trace.first(ASKED, |it| it.waiting() == Some("SurgeCap")), 10.0);
    assert!(restart.evictions.iter().all(|(at, left)| *at > 260.0 && *left >= 1));
}

#[test]
fn a_disruption_budget_is_a_named_wait_that_neither_times_out_nor_holds_up_a_step() {
    let steps = json!([{"setWeight": 25}, {"pause": {}}, {"setWeight": 50}, {"pause": {}}]);
    let script = release(4, json!({}), steps)
        .option("progressDeadlineSeconds", json!(30))
        .option("progressDeadlineAbort", json!(true))
        .at(190.0, Act::DisruptionBudget { min_available: 9, lasts: 110 })
        .at(250.0, Act::Promote);
    let restart = Restart::of(script);
    let trace = &restart.trace;
    let shown = trace.first(ASKED, |it| it.waiting() == Some("EvictionRefused"));
    assert_took(ASKED, shown, 10.0);
    assert!(trace.at(shown).status.message.ends_with("the disruption budget web needs 9 healthy pods"));
    assert!(trace.first(250.0, |it| it.status.current_step_index == Some(3)) < 252.0);
    assert!((300.0..306.0).contains(&restart.evictions[0].0));
    assert_eq!(trace.course(ASKED, |it| it.status.abort), [false]);
}

#[test]
fn a_scheduled_restart_waits_for_its_time() {
    let restart = Restart::due_in(60, at_rest(2, json!({})));
    assert_took(ASKED, restart.trace.first(ASKED, |it| it.sizes[1] == 3), 60.0);
    assert_eq!(restart.trace.at(ASKED + 30.0).waiting(), Some("RestartScheduled"));
}

#[test]
fn no_pod_goes_before_its_spare_is_up_and_a_new_revision_ends_the_restart() {
    let script = at_rest(2, json!({}));
    let restart = Restart::of(script.image(1, Image::Starts(90)).at(215.0, Act::Deploy(2)));
    assert_took(ASKED, restart.trace.first(ASKED, |it| it.waiting() == Some("Restarting")), 10.0);
    assert_took(215.0, restart.done(), 0.0);
    assert_eq!(restart.evictions, []);
}

#[test]
fn crashes_and_lost_answers_take_no_pod_too_many() {
    for seed in 0..20_u8 {
        let at = ASKED + f64::from(seed) / 10.0;
        let role = Role::ALL[usize::from(seed) % 3];
        let mut script =
            at_rest(6, json!({})).fault(at, Fault::BadApi(8)).fault(at + 1.0, Fault::Crash { role, down: 2 });
        script.0.seed = seed.into();
        assert_eq!(Restart::of(script).fewest_left(), Some(6), "seed {seed}");
    }
}

/// The freeze comes at each point of the first eviction: before it is announced, between that and the eviction, and after.
#[test]
fn a_former_leader_evicts_no_pod_once_the_weight_has_returned_to_stable() {
    for delay in 0..20_u8 {
        let frozen = Fault::TwoLeaders { role: Role::Replicas, frozen: 90, overlap: 3 };
        let script = paused_at(35, 10, json!({"dynamicStableScale": true, "maxSurge": 1}))
            .at(ASKED, Act::Restart(0))
            .fault(ASKED + f64::from(delay) / 100.0, frozen)
            .at(ASKED + 1.0, Act::Deploy(2));
        let mut restart = Restart::default();
        assert!(play(&script.0, &mut restart, false).result.is_ok(), "delay {delay}");
        assert!(restart.evictions.iter().all(|(at, _)| *at < ASKED + 1.0), "delay {delay}");
    }
}

#[test]
fn blue_green_keeps_all_of_its_active_pods() {
    for (replicas, peak) in [(1, 2), (8, 10)] {
        let restart = Restart::of(at_rest(replicas, json!({})).shape(Shape::BlueGreen));
        assert_eq!(restart.sizes(), [[0, replicas], [0, peak], [0, replicas]]);
        assert_eq!(restart.fewest_left(), Some(replicas as usize));
    }
}

#[test]
fn without_a_router_it_grows_only_if_no_pod_may_be_unavailable() {
    let cases = [
        (8, json!({}), vec![[0, 8]], 6),
        (8, json!({"maxUnavailable": 0}), vec![[0, 8], [0, 9], [0, 8]], 8),
        (1, json!({}), vec![[0, 1], [0, 2], [0, 1]], 1),
    ];
    for (replicas, strategy, sizes, left) in cases {
        let restart = Restart::of(at_rest(replicas, strategy).shape(Shape::Plain));
        assert_eq!((restart.sizes(), restart.fewest_left()), (sizes, Some(left)));
    }
}
