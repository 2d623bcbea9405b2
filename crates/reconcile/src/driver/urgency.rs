//! Which passes go ahead of routine work.

use jiff::Timestamp;
use sluice_protocol::Store;
use sluice_resources::{AnalysisPhase, Key, Kind, Object};

/// An abort has settled once it is on record and the canary has no pods left.
pub fn is_aborting(parent: &Key, store: &Store) -> bool {
    let status = store.rollout(parent).map(|rollout| &rollout.status);
    status.is_some_and(|it| it.abort && (it.aborted_at.is_none() || it.updated_replicas > 0))
}

pub fn may_cause_an_abort(object: &Object) -> bool {
    let Object::AnalysisRun(run) = object else { return false };
    matches!(run.status.phase, AnalysisPhase::Failed | AnalysisPhase::Error)
}

pub fn has_overdue_pods(parent: &Key, store: &Store, now: Timestamp) -> bool {
    store.dependents(Kind::Rollout, parent).any(|object| {
        let Object::ReplicaSet(set) = &**object else { return false };
        set.spec.replicas > 0 && set.deadline().is_some_and(|at| at <= now)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sluice_resources::keys;

    use super::*;

    #[test]
    fn only_a_run_that_has_gone_wrong_may_cause_an_abort() {
        let causes = AnalysisPhase::ALL.into_iter().filter(|phase| {
            may_cause_an_abort(
                &Object::decode(Kind::AnalysisRun, &json!({"status": {"phase": phase}})).unwrap(),
            )
        });
        assert_eq!(
            causes.map(|it| it.to_string()).collect::<std::collections::BTreeSet<_>>(),
            ["Error", "Failed"].map(String::from).into()
        );
    }

    #[test]
    fn pods_are_overdue_from_their_deadline_until_they_are_gone() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (size, now, want) in [(2, 9, false), (2, 10, true), (0, 10, false)] {
            let metadata = json!({
                "namespace": "shop",
                "name": "web-a",
                "annotations": {keys::SCALE_DOWN_DEADLINE: at(10)},
                "ownerReferences": [{"kind": "Rollout", "name": "web", "controller": true}],
            });
            let set = json!({"metadata": metadata, "spec": {"replicas": size}});
            let mut store = Store::default();
            store.watched(Object::decode(Kind::ReplicaSet, &set).unwrap().into());
            assert_eq!(has_overdue_pods(&Key::new("shop", "web"), &store, at(now)), want, "{size} at {now}");
        }
    }
}
