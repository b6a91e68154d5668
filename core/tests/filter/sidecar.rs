//! Several Services in front of one port of one pod.

use exportgate_core::filter::{Filter, Role};

use crate::proxy::{Fake, config, fleet};

const MESH: &str = "ExportMesh default {clusters: [{name: east, trustDomains: [east]}, \
                    {name: west, trustDomains: [west]}]}";
const OPEN: &str = "ServiceExportPolicy shop/open {serviceSelector: {names: [open]}, export: Auto}";

fn service(name: &str, ports: &str) -> String {
    format!("Service shop/{name} {{selector: {{app: cart}}, ports: [{ports}]}}")
}

fn guardrail(limits: &str) -> String {
    format!("ExportGuardrail g {{serviceSelector: {{names: [closed]}}, limits: {limits}}}")
}

/// A call from `west` to the port 8080 of a pod of `cart`.
fn call() -> Fake {
    Fake::default()
        .with("xds.node.metadata.NAMESPACE", "shop")
        .with_pair("xds.node.metadata.LABELS", "app", "cart")
        .with("destination.address", "10.1.0.9:8080")
        .certified("west", "web")
}

fn reason(call: &Fake, closed_ports: &str, more: &[&str]) -> String {
    let services = [service("open", "{port: 8080}"), service("closed", closed_ports)];
    let objects = [&[MESH, OPEN, &services[0], &services[1]], more].concat();
    call.reason(&config(&fleet(&objects), Role::Sidecar, |_| {}))
}

#[test]
fn one_service_that_allows_is_enough() {
    assert_eq!(reason(&call(), "{port: 80, targetPort: 8080}", &[]), "Allowed");
    let elsewhere = call().with("destination.address", "10.1.0.9:80");
    assert_eq!(reason(&elsewhere, "{port: 80, targetPort: 0}", &[]), "NotExported");
    assert_eq!(reason(&elsewhere, "{port: 80, protocol: UDP}", &[]), "NoPort");
    assert_eq!(reason(&elsewhere, "", &[]), "NotExported");
}

/// `closed` is refused for not being exported in any case, before a guardrail has its turn.
#[test]
fn a_second_service_is_no_way_around_a_guardrail() {
    for (limits, expected) in [
        ("{export: Never}", "NotExported"),
        ("{export: Manual}", "NotExported"),
        ("{export: Auto}", "Allowed"),
        ("{exportTo: [.]}", "NotVisible"),
        ("{exportTo: [web]}", "Allowed"),
        ("{consumers: []}", "Guardrail"),
    ] {
        let guardrail = guardrail(limits);
        assert_eq!(
            reason(&call(), "{port: 80, targetPort: 8080}", &[&guardrail]),
            expected,
            "{limits}"
        );
        assert_eq!(reason(&call(), "{port: 80}", &[&guardrail]), "Allowed", "{limits}");
    }
}

#[test]
fn a_guardrail_that_leaves_one_way_to_the_port_holds_nothing_back() {
    let ports = "{port: 80, targetPort: 8080}, {port: 81, targetPort: 8080}";
    assert_eq!(reason(&call(), ports, &[&guardrail("{consumers: [{ports: [81]}]}")]), "Allowed");
}

#[test]
fn a_port_name_that_cannot_be_resolved_grants_nothing_and_lifts_no_guardrail() {
    let (named, never) = ("{port: 80, targetPort: web}", guardrail("{export: Never}"));
    let with_ports = |number: u16| {
        let ports = format!(r#"[{{"name": "web", "containerPort": {number}}}]"#);
        call().with("xds.node.metadata.POD_PORTS", ports)
    };
    assert_eq!(reason(&call(), named, &[&never]), "NotExported");
    assert_eq!(reason(&with_ports(8080), named, &[&never]), "NotExported");
    assert_eq!(reason(&with_ports(8081), named, &[&never]), "Allowed");

    let alone = config(&fleet(&[MESH, OPEN, &service("open", named)]), Role::Sidecar, |_| {});
    assert_eq!(call().reason(&alone), "NoPort");
    assert_eq!(with_ports(8080).reason(&alone), "Allowed");
}

#[test]
fn only_services_of_its_own_namespace_select_a_pod() {
    let others = [
        "Service web/cart {selector: {app: cart}, ports: [{port: 8080}]}",
        "Service shop/manual {ports: [{port: 8080}]}",
        "Service shop/alias {type: ExternalName, selector: {app: cart}}",
        "Service shop/canary {selector: {app: cart, track: canary}, ports: [{port: 8080}]}",
    ];
    let config = config(&fleet(&others), Role::Sidecar, |_| {});
    assert_eq!(call().reason(&config), "NoService");
    let error = Filter::new(config.to_string().as_bytes(), &Fake::default()).unwrap_err();
    assert!(error.message.contains("`--service`"), "{error}");
}
