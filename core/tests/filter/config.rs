//! The configuration as a stored format.

use exportgate_core::filter::{Filter, Options, Protocol, Role};
use serde_json::{Value, json};

use crate::proxy::{Fake, config, fleet};

/// What version 1 wrote. Every later module must read it, and answer the same.
fn version_1() -> Value {
    let by_team = json!({"matchExpressions": [{"key": "team", "operator": "In", "values": ["a"]}]});
    json!({
        "version": 1,
        "role": "gateway",
        "protocol": "http",
        "cluster": "east",
        "clusterDomain": "cluster.local",
        "unknownCluster": "remote",
        "clusters": [{"name": "east", "trustDomains": [], "networks": []}],
        "namedAddresses": {"office": ["203.0.113.0/24"]},
        "namespaces": [{"name": "web", "labels": {"team": "a"}}],
        "gates": [{
            "exported": {"rule": "default", "value": false},
            "exportTo": {
                "rule": "ServiceExportPolicy/shop/p",
                "value": {"own": true, "names": ["audit"], "globs": ["pr-*"], "selectors": [by_team]},
            },
            "consumers": {"rule": "default", "value": [{}]},
            "limits": {
                "export": "ExportGuardrail/g",
                "exportTo": [],
                "consumers": [{
                    "rule": "ExportGuardrail/g",
                    "value": [{"sourceAddresses": [{"type": "NamedAddress", "value": "office"}]}],
                }],
            },
        }],
        "services": [
            {"namespace": "shop", "name": "a", "gate": 0, "ports": [{"port": 80, "name": "http", "http": 1}]},
            {"namespace": "shop", "name": "b", "gate": 0, "ports": []},
        ],
    })
}

#[test]
fn it_holds_each_gate_once_and_only_what_its_gates_ask_about() {
    let mesh = fleet(&[
        "ExportMesh default {namedAddresses: {office: [203.0.113.0/24], lab: [192.0.2.0/24]}}",
        "ExportGuardrail g {limits: {export: Never, consumers: \
         [{sourceAddresses: [{type: NamedAddress, value: office}]}]}}",
        "ServiceExportPolicy shop/p {exportTo: [., audit, pr-*], exportToSelectors: [{matchLabels: {team: a}}]}",
        "Namespace web {team: a, budget: secret}",
        "Namespace pay {team: b}",
        "Service shop/a {ports: [{name: http, port: 80}]}",
        "Service shop/b {}",
    ]);
    assert_eq!(config(&mesh, Role::Gateway, |_| {}), version_1());
}

#[test]
fn version_1_is_enforced() {
    let call = Fake::default().with(":authority", "a.shop").with("source.address", "203.0.113.1:1");
    for (namespace, reason) in [("web", "Allowed"), ("pr-1", "Allowed"), ("pay", "NotVisible")] {
        assert_eq!(call.certified("any", namespace).reason(&version_1()), reason);
    }
    let elsewhere = call.with("source.address", "192.0.2.1:1").certified("any", "shop");
    assert_eq!(elsewhere.reason(&version_1()), "Guardrail");
}

#[test]
fn a_bad_one_is_rejected_with_its_cause() {
    let with = |pointer, value| {
        let mut config = version_1();
        *config.pointer_mut(pointer).unwrap() = value;
        config.to_string()
    };
    for (text, cause) in [
        (" ".to_owned(), "it is empty"),
        ("role: gateway".to_owned(), "expected value at line 1 column 1"),
        ("{}".to_owned(), "missing field `version`"),
        (r#"{"version": 2, "new": 1}"#.to_owned(), "its format is version 2"),
        (with("/role", json!("ingress")), "unknown variant `ingress`"),
        (with("/role", json!("egress")), "needs the field `egress`"),
        (with("/role", json!("passthrough")), "its protocol is `tcp`"),
        (with("/cluster", json!("west\n")), "`clusters` lacks `west\\n`"),
        (with("/services/1/gate", json!(1)), "`gates` has no entry 1, which `shop/b` needs"),
        (with("/services/1/name", json!("a")), "it has `shop/a` twice"),
        (with("/gates/0/limits", json!({})), "missing field `exportTo`"),
        (with("/gates/0/consumers/value/0", json!({"user": 1})), "unknown field `user`"),
        (with("/namedAddresses/office/0", json!("10/8")), "`10/8` is not an IP address"),
    ] {
        let error = Filter::new(text.as_bytes(), &Fake::default()).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[test]
fn choices_that_cannot_work_are_refused() {
    let mesh = fleet(&["Service shop/cart {}", "Service web/front {}"]);
    let refusal = |role, services: &[&str], protocol| {
        let mut options = Options::default();
        options.services = services.iter().map(|name| name.parse().unwrap()).collect();
        options.protocol = protocol;
        mesh.filter_config(None, role, &options).unwrap_err().message
    };
    assert_eq!(refusal(Role::Gateway, &["shop/card"], None), "there is no Service `shop/card`");
    assert_eq!(
        refusal(Role::Gateway, &["shop/cart@west"], None),
        "`shop/cart@west` is not in `east`"
    );
    assert!(refusal(Role::Sidecar, &["shop/cart", "web/front"], None).contains("own namespace"));
    assert!(refusal(Role::Passthrough, &[], Some(Protocol::Http)).contains("does not end TLS"));
}
