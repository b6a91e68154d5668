//! Calls from one cluster to another.

use exportgate_core::{Fleet, Options, Source};

use crate::world::{WORLD, namespaced};
use crate::{ask, assert_answers, assert_says, try_ask};

const WEST: &str = "\
--- {apiVersion: v1, kind: Pod, metadata: {name: front, namespace: web, labels: {app: front}}, status: {podIP: 10.8.0.1}}
";
const EXPORT: &str = "\
--- {apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceExport, metadata: {name: db, namespace: shop}}
";
const FLAT: &str = "{name: east, networks: [10.0.0.0/13]}, {name: west, networks: [10.8.0.0/16]}";

fn mesh(clusters: &str, east: &str, west: &str) -> Fleet {
    let mesh = format!(
        "{{apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {{name: default}}, spec: {{clusters: [{clusters}]}}}}"
    );
    let sources = [
        Source::new("mesh.yaml", &mesh),
        Source::new("east.yaml", &[WORLD, EXPORT, east].concat()).in_cluster("east"),
        Source::new("west.yaml", &[WEST, west].concat()).in_cluster("west"),
    ];
    let mut options = Options::default();
    options.pods = true;
    Fleet::read(&sources, options).unwrap()
}

fn admits(peer: &str) -> String {
    namespaced("shop/only", &format!("ingress: [{{from: [{peer}]}}]"))
}

#[test]
fn a_remote_call_needs_the_export_and_a_pod_needs_its_cluster() {
    let fleet = mesh(FLAT, "", "");
    assert_answers(
        &fleet,
        "web/front@west svc:shop/db -> allowed\nweb/front@west svc:shop/cart 80 -> export",
    );
    assert_says(
        &try_ask(&fleet, "web/front shop/db").unwrap_err().message,
        "in each of `east` and `west`",
    );
    assert_eq!(ask(&fleet, "shop/db web/front 1").cluster.as_deref(), Some("east"));
}

#[test]
fn on_a_flat_network_another_clusters_pod_is_only_an_address() {
    assert_answers(
        &mesh(FLAT, &admits("{namespaceSelector: {}}"), ""),
        "web/front@east svc:shop/db -> allowed
         web/front@west svc:shop/db -> ingress
         web/front@west 10.2.1.3 5432 -> ingress",
    );
    assert_answers(
        &mesh(FLAT, &admits("{ipBlock: {cidr: 10.8.0.0/16}}"), ""),
        "web/front@west svc:shop/db -> allowed",
    );
    let sends = |peer| namespaced("web/only", &format!("egress: [{{to: [{peer}]}}]"));
    assert_answers(
        &mesh(FLAT, "", &sends("{namespaceSelector: {}}")),
        "web/front@west svc:shop/db -> egress",
    );
    assert_answers(
        &mesh(FLAT, "", &sends("{ipBlock: {cidr: 10.2.0.0/16}}")),
        "web/front@west svc:shop/db -> allowed",
    );
}

#[test]
fn through_a_gateway_the_call_comes_from_the_gateways_namespace() {
    let clusters = "{name: east, gateway: {namespace: ops}}, {name: west}";
    for (peer, answer) in [
        ("{namespaceSelector: {matchLabels: {team: ops}}}", "allowed"),
        ("{namespaceSelector: {matchLabels: {team: web}}}", "ingress"),
        ("{ipBlock: {cidr: 10.8.0.0/16}}", "ingress"),
    ] {
        assert_answers(
            &mesh(clusters, &admits(peer), ""),
            &format!("web/front@west svc:shop/db -> {answer}"),
        );
    }
}

#[test]
fn a_pod_without_an_address_is_somewhere_in_its_clusters_networks() {
    let unborn = "--- {apiVersion: v1, kind: Pod, metadata: {name: new, namespace: web}}\n";
    for (cidr, answer) in [("10.8.0.0/15", "allowed"), ("10.8.0.0/17", "ingress")] {
        let fleet = mesh(FLAT, &admits(&format!("{{ipBlock: {{cidr: {cidr}}}}}")), unborn);
        assert_answers(&fleet, &format!("web/new svc:shop/db -> {answer}"));
    }
}

#[test]
fn a_gateway_without_a_namespace_calls_from_the_default_one() {
    let from =
        "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: exportgate-gateway}}";
    let policy =
        namespaced("shop/db", &format!("podSelector: {{}}, ingress: [{{from: [{{{from}}}]}}]"));
    for (gateway, answer) in [("gateway: {replicas: 2}", "allowed"), ("", "ingress")] {
        let fleet = mesh(&format!("{{name: east, {gateway}}}, {{name: west}}"), &policy, "");
        assert_answers(&fleet, &format!("web/front@west svc:shop/db@east -> {answer}"));
    }
}
