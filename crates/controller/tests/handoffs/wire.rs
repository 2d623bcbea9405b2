//! The wire format. Running services send what is in `version-1.json`, so it may only gain optional fields.

use serde_json::{Value, json};
use sluice_protocol::{Fence, MAX_MESSAGE_BYTES, Message, Role};
use sluice_resources::Kind;

use crate::bench::merged;

fn version_1() -> Vec<Value> {
    serde_json::from_str(include_str!("version-1.json")).expect("it should be JSON")
}

fn decode(json: &Value) -> Result<Message, String> {
    Message::decode(json.to_string().as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn version_1_is_read_and_written_as_it_always_was() {
    let recipients = [Role::Router, Role::Orchestrator, Role::Replicas, Role::Orchestrator, Role::Router];
    for (json, recipient) in version_1().into_iter().zip(recipients) {
        let message = decode(&json).unwrap();
        let written: Value = serde_json::from_slice(&message.encode().unwrap()).unwrap();
        // Merging drops the nulls, and with them any optional field that has been added since.
        assert_eq!(merged(json!({}), &written), merged(json!({}), &json));
        assert_eq!(message.recipient(), recipient);
    }
}

#[test]
fn a_message_from_a_neighbouring_protocol_version_is_understood() {
    let additions = [
        json!({"routing_intent": {"urgent": true, "want": {"gateway": {}, "traffic": {"experiments": [1]}}}}),
        json!({"routing_report": {"load": 0.5, "seen": {"live": {"canary": {"verified": true}}}}}),
        json!({"sizing_intent": {"want": {"restart_at": "soon", "sets": {"v2": {"evict": 1}}}}}),
        json!({"sizing_report": {"id": {"shard": 2}, "seen": {"sets": {"v1": {"restarted": 3}}}}}),
        json!({"ack": {"window": 4}}),
    ];
    for (old, body) in version_1().into_iter().zip(additions) {
        let new = json!({"version": 2, "baggage": "a=b", "parent": {"kind": "Rollout"}, "body": body});
        assert_eq!(decode(&merged(old.clone(), &new)).unwrap(), decode(&old).unwrap());
    }
}

#[test]
fn a_parents_kind_is_written_unless_it_is_rollout() {
    let mut message = decode(&version_1()[0]).unwrap();
    assert_eq!((message.parent.kind, json!(message.parent).get("kind")), (Kind::Rollout, None));
    message.parent.kind = Kind::Deployment;
    assert_eq!(Message::decode(&message.encode().unwrap()).unwrap(), message);
}

#[test]
fn what_no_service_sends_is_refused() {
    let want = |want| json!({"body": {"routing_intent": {"want": want}}});
    let report = |report| json!({"body": {"routing_report": report}});
    let cases = [
        (
            0,
            json!({"version": 3}),
            "has protocol version 3, and this is version 1; upgrade one release at a time",
        ),
        (0, json!({"version": null}), "does not parse"),
        (0, json!({"parent": {"kind": "Unheard"}}), "does not parse"),
        (0, json!({"body": {"routing_intent": null, "command": {}}}), "does not parse"),
        (0, want(json!({"traffic": {"weight": -1}})), "does not parse"),
        (0, want(json!({"traffic": {"weight": 101}})), "holds a weight above 100"),
        (0, want(json!({"drain": "-PT1S"})), "holds an impossible drain time"),
        (0, want(json!({"stable_drain": "PT99999999H"})), "holds an impossible drain time"),
        (1, report(json!({"seen": {"held": {"canary": {"weight": 101}}}})), "holds a weight above 100"),
        (1, report(json!({"highest": {"epoch": Fence::MAX_EPOCH}})), "holds an impossible epoch"),
        (4, json!({"body": {"ack": {"report": {"epoch": u64::MAX}}}}), "holds an impossible epoch"),
    ];
    for (sample, patch, fault) in cases {
        assert_eq!(decode(&merged(version_1().remove(sample), &patch)), Err(format!("the message {fault}")));
    }
}

#[test]
fn the_size_limit_is_exact() {
    let mut bytes = version_1()[4].to_string().into_bytes();
    bytes.resize(MAX_MESSAGE_BYTES, b' ');
    assert!(Message::decode(&bytes).is_ok());
    bytes.push(b' ');
    let error = Message::decode(&bytes).unwrap_err();
    assert_eq!(error.to_string(), "the message has 524289 bytes, and the limit is 524288");
}
