//! The pods that each side selects.

use sluice_protocol::BySide;
use sluice_resources::Kind::Pod;

use crate::*;

fn selected(owner: &mut Owner, stable: Value) -> Value {
    let selectors: BySide<_> =
        serde_json::from_value(json!({"stable": stable, "canary": {"app": "web"}})).expect("two selectors");
    owner.ask(Sizing { selectors, ..want(Pods(3), Pods(0)) });
    owner.report["seen"]["sets"]["v1"]["selected"].clone()
}

#[test]
fn a_label_that_the_template_lacks_counts_on_the_pods_that_have_it() {
    let mut owner = with_sets(&[3, 0]);
    assert_eq!(selected(&mut owner, json!({"app": "web"})), Value::Null);
    assert_eq!(selected(&mut owner, json!({"tier": "front"})), json!({"stable": 0, "canary": 3}));

    for (name, ready) in [("a", "True"), ("b", "False")] {
        let metadata =
            merged(controller("ReplicaSet", "web-v1", "web-v1"), &json!({"labels": {"tier": "front"}}));
        let ready = json!({"type": "Ready", "status": ready, "lastTransitionTime": at(1)});
        owner.put(Pod, name, json!({"metadata": metadata, "status": {"conditions": [ready]}}));
    }
    assert_eq!(selected(&mut owner, json!({"tier": "front"})), json!({"stable": 1, "canary": 3}));
}
