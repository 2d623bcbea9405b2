//! The stored form of ownership records, which other releases must be able to read.

use crate::*;

const BY_SUBSET: &str = r#"{"rollout":{"namespace":"shop","name":"web"},"splits":[{"sides":{"namespace":"shop","subsets":{"host":"web","stable":"stable","canary":"canary"}},"http":["primary"]}],"routes":["beta","shadow"]}"#;
const SUBSETS: &str =
    r#"{"rollout":{"namespace":"shop","name":"web"},"subsets":{"canary":"canary","stable":"stable"}}"#;
const SELECTOR: &str = r#"{"rollout":{"namespace":"shop","name":"web"},"selector":"canary"}"#;

pub fn record(router: &Router, kind: Kind, name: &str) -> Value {
    router.annotations(kind, name)[format!("{}web", keys::OWNER_PREFIX)].take()
}

#[test]
fn records_keep_their_text() {
    let mut by_subset = plain_router();
    by_subset.ask(mid_update());
    assert_eq!(record(&by_subset, VIRTUAL_SERVICE, "web"), BY_SUBSET);
    assert_eq!(record(&by_subset, DESTINATION_RULE, "web"), SUBSETS);

    let mut by_service = router(json!({"http": [{"route": [to("stable", 100), to("canary", 0)]}]}));
    by_service.ask(intent(by_host(), 20, json!([])));
    assert_eq!(record(&by_service, Service, "canary"), SELECTOR);
}

#[test]
fn a_topology_keeps_its_fields_and_their_order() {
    let topology = serde_json::to_string(&weight(0).topology).expect("it should serialize");
    let expected = concat!(
        r#"{"stable_service":null,"canary_service":null,"#,
        r#""destination_rule":{"name":"web","canarySubsetName":"canary","stableSubsetName":"stable","additionalSubsetNames":[]},"#,
        r#""virtual_services":[{"name":"web","routes":[],"tlsRoutes":[],"tcpRoutes":[]}],"#,
        r#""managed_routes":["beta","shadow"],"inherit_route":false,"pod_labels":{"app":"web"}}"#,
    );
    assert_eq!(topology, expected);
}
