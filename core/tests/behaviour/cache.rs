//! A live cluster keeps the fields that the readers use, and no others.

use exportgate_core::kinds::used_fields;
use exportgate_core::{LiveCluster, LiveObject, Options};
use serde_json::{Value, json};

fn object(kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "annotations": {}}, "spec": spec})
}

/// Whether a cluster that has `before` takes `after` for a change.
fn is_change(before: &Value, after: &Value) -> bool {
    let read = |object: &Value| LiveObject::read(&object.to_string()).unwrap().unwrap();
    let mut cluster = LiveCluster::new("east", Options::default()).unwrap();
    cluster.insert(read(before));
    cluster.insert(read(after))
}

#[test]
fn only_a_field_that_is_read_changes_the_cluster() {
    let (export_to, applied) =
        ("networking.istio.io/exportTo", "kubectl.kubernetes.io/last-applied-configuration");
    let plain = object("Service", &json!({}));
    let balancer = object("Service", &json!({"type": "LoadBalancer"}));
    for (before, parent, key, value, expected) in [
        (&plain, "/spec", "clusterIPs", json!(["None"]), true),
        (&plain, "/spec", "allocateLoadBalancerNodePorts", json!(false), false),
        (&plain, "/metadata", "resourceVersion", json!("7"), false),
        (&plain, "/metadata/annotations", export_to, json!("web"), true),
        (&plain, "/metadata/annotations", export_to, json!("{{ .x }}"), true),
        (&plain, "/metadata/annotations", "owner", json!("shop"), false),
        (&balancer, "/metadata/annotations", "owner", json!("shop"), true),
        (&balancer, "/metadata/annotations", applied, json!("{}"), false),
        (&balancer, "/spec", "loadBalancerSourceRanges", json!(["10.0.0.0/8"]), true),
        (&object("Node", &json!({})), "/spec", "podCIDRs", json!(["10.1.0.0/24"]), true),
        (&object("Node", &json!({})), "/spec", "unschedulable", json!(true), false),
    ] {
        let mut after = before.clone();
        after.pointer_mut(parent).unwrap()[key] = value;
        assert_eq!(is_change(before, &after), expected, "{after}");
    }
}

#[test]
fn a_pod_loses_what_may_be_secret() {
    let ports = json!([{"name": "http", "containerPort": 80}]);
    let env = json!([{"name": "TOKEN", "value": "secret"}]);
    let mut pod = object("Pod", &json!({"containers": [{"env": env, "ports": ports}]}));
    pod["metadata"]["annotations"]["note"] = json!("secret");
    let used = used_fields(&pod.to_string()).unwrap();
    assert_eq!(used["spec"], json!({"containers": [{"ports": ports}]}));
    assert_eq!(used["metadata"], json!({"name": "a", "annotations": {}}));
}
