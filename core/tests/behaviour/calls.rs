//! The conditions of calls that random meshes do not have, and calls to several copies.

use exportgate_core::{Fleet, Verdict};
use serde_json::{Value, json};

use crate::fleet;

fn reach(fleet: &Fleet, call: &Value) -> Verdict {
    fleet.reach(&serde_json::from_value(call.clone()).unwrap()).unwrap()
}

fn allows(consumer: &str, mut call: Value) -> bool {
    let fleet = fleet(&format!(
        "Service a/b | | spec: {{ports: [{{name: dns, port: 53, protocol: UDP}}, {{name: dns-tcp, port: 53}}, {{name: web, port: 80}}]}}
         Node edge | labels: {{pool: edge}} | status: {{addresses: [{{type: InternalIP, address: 10.0.0.1}}]}}
         Node core | | status: {{addresses: [{{type: InternalIP, address: 10.0.0.2}}]}}
         Policy a/p | | spec: {{consumers: [{consumer}]}}"
    ));
    let ends = [("from".to_owned(), json!("web")), ("to".to_owned(), json!("a/b"))];
    call.as_object_mut().unwrap().extend(ends);
    reach(&fleet, &call).allowed
}

#[test]
fn a_node_selector_matches_the_addresses_of_its_nodes() {
    let consumer = "{nodeSelector: {matchLabels: {pool: edge}}}";
    assert!(allows(consumer, json!({"fromAddress": "::ffff:10.0.0.1"})));
    assert!(!allows(consumer, json!({"fromAddress": "10.0.0.2"})));
    assert!(!allows(consumer, json!({})));
}

#[test]
fn a_destination_address_is_not_a_source_address() {
    let consumer = "{destinationAddresses: [{value: 10.0.0.0/24}]}";
    assert!(allows(consumer, json!({"toAddress": "10.0.0.9"})));
    assert!(!allows(consumer, json!({"fromAddress": "10.0.0.9"})));
}

#[test]
fn ports_match_by_number_and_by_name_on_both_sides() {
    assert!(allows("{ports: [dns-tcp]}", json!({"port": 53})));
    assert!(allows("{ports: ['80']}", json!({"port": "web"})));
    assert!(allows("{ports: [53-80]}", json!({"port": 80})));
    assert!(!allows("{ports: [53-79]}", json!({"port": 80})));
    assert!(!allows("{}", json!({"port": "nameless"})));
}

#[test]
fn a_requirement_on_unknown_labels_is_not_met_even_if_it_is_negative() {
    let consumer = "{podSelector: {matchExpressions: [{key: banned, operator: DoesNotExist}]}}";
    assert!(allows(consumer, json!({"fromLabels": {}})));
    assert!(!allows(consumer, json!({})));
}

#[test]
fn without_a_cluster_any_copy_may_answer() {
    let fleet = fleet(
        "Service a/b | annotations: {exportgate.io/clusters: east}
         Service a/b | annotations: {exportgate.io/clusters: west}, labels: {exportgate.io/export: auto}",
    );
    let answered = |from| reach(&fleet, &json!({"from": from, "to": "a/b"})).cluster.unwrap();
    assert_eq!([answered("web"), answered("web@east")], ["west".into(), "east".into()]);
    let missing = reach(&fleet, &json!({"from": "web", "to": "a/bb"}));
    assert_eq!(missing.message, "there is no Service `a/bb`; did you mean `a/b`?");
}

#[test]
fn a_service_without_ports_refuses_none() {
    let fleet = fleet("Service a/b");
    for port in [json!(80), json!("http")] {
        assert!(reach(&fleet, &json!({"from": "web", "to": "a/b", "port": port})).allowed);
    }
}
