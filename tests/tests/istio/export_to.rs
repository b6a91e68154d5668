//! Which namespaces' sidecars are sent each object, on random meshes that the controller keeps.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use exportgate_core::{Code, ExportReason};
use exportgate_tests::istio::Member::Primary;
use exportgate_tests::istio::{Proxy, Resource};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::manifests::{
    EXPORT_TO, guardrail, istio, list, mesh_config, namespace, policy, service, text, with,
};
use crate::stage::{Stage, agree};

/// The objects of the root namespace come last, and show that istiod has read all others.
const NAMESPACES: &[&str] = &["pay", "shop", "pr-1", "istio-system"];

#[test]
fn every_kind_is_seen_where_we_say() -> Result<()> {
    let mut stage = Stage::start(&[Primary("local")], &[])?;
    let _controller = stage.controller()?;
    let mut annotated = 0;
    for (seed, mut dice) in Dice::cases("ISTIO_CASES", 24) {
        stage.set(&[], |_| random_mesh(&mut dice, seed))?;
        stage.await_controller()?;
        agree(&predicted(&stage)?, || sent(&stage, seed)).with_context(|| stage.describe(seed))?;
        let services = stage.clusters[0].server.list("v1", "Service")?;
        annotated +=
            services.iter().filter(|it| it.to_string().contains("exportgate.io/managed")).count();
    }
    assert!(annotated > 0, "the controller wrote nothing");
    Ok(())
}

fn random_mesh(dice: &mut Dice, seed: u64) -> Vec<Value> {
    let mut objects = vec![random_mesh_config(dice)];
    for name in NAMESPACES {
        let labels = json!({"team": dice.maybe(60, &json!(["a", "b"]))});
        let annotations = json!({EXPORT_TO: dice.maybe(10, &json!([".", "pay,shop"]))});
        objects.push(with(namespace(name, &labels), "annotations", &annotations));
    }
    objects.extend(random_rules(dice));
    let annotations = json!([
        "*", "~", ".", "", " ", ",", "pay", ". , pr-1", "~,pay", "*,~", "Pay", "pr-*", ".,shop,"
    ]);
    for home in NAMESPACES {
        for name in ["api", "db"] {
            let annotations = json!({EXPORT_TO: dice.maybe(35, &annotations)});
            objects.push(with(service(&format!("{home}/{name}")), "annotations", &annotations));
        }
        objects.extend(random_istio_objects(dice, home, seed));
    }
    objects
}

fn random_mesh_config(dice: &mut Dice) -> Value {
    let defaults =
        json!([["."], ["*"], ["~"], ["pay"], [".", "shop"], ["*", "."], ["~", "pay"], ["Pay"], []]);
    let root = json!({"matchLabels": {"kubernetes.io/metadata.name": "istio-system"}});
    let selectors = json!([
        [root, {"matchLabels": {"team": "a"}}],
        [root, {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["b"]}]}],
        [root, {"matchExpressions": [{"key": "team", "operator": "Exists"}]}],
        [root, {}],
        [],
    ]);
    // Protobuf's JSON takes a field's name in either case.
    let services = dice.pick(&["defaultServiceExportTo", "default_service_export_to"]);
    mesh_config(&json!({
        services: dice.maybe(60, &defaults),
        "defaultVirtualServiceExportTo": dice.maybe(60, &defaults),
        "defaultDestinationRuleExportTo": dice.maybe(60, &defaults),
        "discoverySelectors": dice.maybe(45, &selectors),
    }))
}

fn random_rules(dice: &mut Dice) -> Vec<Value> {
    let values = json!([
        {"exportTo": ["."]},
        {"exportTo": ["*"]},
        {"exportTo": ["~"]},
        {"exportTo": ["pr-*", "pay"]},
        {"exportTo": ["."], "exportToSelectors": [{"matchLabels": {"team": "a"}}]},
    ]);
    let mut rules = Vec::new();
    for name in ["istio-system/default", "pay/default", "shop/default"] {
        rules.extend(dice.percent(45).then(|| policy(name, &dice.maybe(100, &values))));
    }
    let selectors = json!([{"names": ["pay"]}, {"matchLabels": {"team": "b"}}]);
    let spec = json!({"namespaceSelector": dice.maybe(100, &selectors), "limits": dice.maybe(100, &values)});
    rules.extend(dice.percent(60).then(|| guardrail("limit", &spec)));
    // What this one would forbid is all that we take each of Istio's objects to be exported to.
    let kinds = ["ServiceEntry", "VirtualService", "DestinationRule"];
    rules.push(guardrail(
        "probe",
        &json!({"kinds": kinds, "enforcement": "Warn", "limits": {"exportTo": ["~"]}}),
    ));
    rules
}

/// One of each kind. The route and the subset are for a Service that everyone sees.
fn random_istio_objects(dice: &mut Dice, home: &str, seed: u64) -> [Value; 4] {
    let valid = json!([["*"], ["."], ["pay"], ["shop", "pr-1"], [".", "web"], []]);
    let (name, host) = (format!("{home}/case-{seed}"), format!("target.{home}.svc.cluster.local"));
    let entry = json!({
        "hosts": [format!("case-{seed}.{home}.example")],
        "ports": [{"name": "tls", "number": 443, "protocol": "TLS"}],
        "exportTo": if dice.percent(10) { json!(["~"]) } else { dice.maybe(50, &valid) },
    });
    let route = json!({
        "hosts": [host],
        "http": [{"name": name, "route": [{"destination": {"host": host}}]}],
        "exportTo": dice.maybe(50, &valid),
    });
    let subsets = json!([{"name": format!("case-{seed}"), "labels": {"version": "1"}}]);
    let rule = json!({"host": host, "subsets": subsets, "exportTo": dice.maybe(50, &valid)});
    [
        with(service(&format!("{home}/target")), "annotations", &json!({EXPORT_TO: "*"})),
        istio("ServiceEntry", &name, &entry),
        istio("VirtualService", &name, &route),
        istio("DestinationRule", &name, &rule),
    ]
}

/// `CALLER sees OBJECT`, by the decisions and by the findings on what exceeds them.
fn predicted(stage: &Stage) -> Result<BTreeSet<String>> {
    let decisions = stage.decide(NAMESPACES)?;
    let is_discovered = |home: &str| {
        decisions
            .iter()
            .all(|it| *it.namespace != *home || it.reason != ExportReason::NotDiscovered)
    };
    let findings = stage.check()?.into_iter().filter(|it| it.code == Code::ExportToForbidden);
    let findings =
        findings.map(|it| (it.kind.unwrap(), it.namespace.unwrap(), it.name.unwrap(), it.entries));
    let services = decisions
        .iter()
        .map(|it| ("Service".into(), it.namespace.clone(), it.name.clone(), it.export_to.to_vec()));
    let mut lines = BTreeSet::new();
    for (kind, home, name, export_to) in services.chain(findings).filter(|it| is_discovered(&it.1))
    {
        let object = if *kind == *"Service" {
            format!("{name}.{home}")
        } else {
            format!("{kind} in {home}")
        };
        let sees =
            |caller: &&&str| export_to.iter().any(|entry| [**caller, "*"].contains(&&**entry));
        lines
            .extend(NAMESPACES.iter().filter(sees).map(|caller| format!("{caller} sees {object}")));
    }
    lines.retain(|line| !line.contains("marker-") && !line.contains("kubernetes.default"));
    Ok(lines)
}

/// The same, by the clusters and the routes that istiod sends.
fn sent(stage: &Stage, seed: u64) -> Result<BTreeSet<String>> {
    let requests = NAMESPACES.iter().flat_map(|caller| {
        let proxy = Proxy::sidecar("local", caller);
        [
            proxy.request(Resource::Clusters, &[]),
            proxy.request(Resource::Routes, &["80".to_owned()]),
        ]
    });
    let answers = stage.istiod("local")?.ask_all(&requests.collect::<Vec<_>>())?;
    let mut lines = BTreeSet::new();
    for (caller, [upstreams, routes]) in NAMESPACES.iter().zip(answers.as_chunks().0) {
        let routes =
            list(&routes[0]["virtual_hosts"]).iter().flat_map(|host| list(&host["routes"]));
        let names: BTreeSet<_> =
            upstreams.iter().chain(routes).map(|it| text(&it["name"])).collect();
        for home in NAMESPACES {
            let domain = format!("{home}.svc.cluster.local");
            let services = ["api", "db", "target"]
                .map(|it| (format!("{it}.{home}"), format!("outbound|80||{it}.{domain}")));
            let others = [
                ("ServiceEntry", format!("outbound|443||case-{seed}.{home}.example")),
                ("VirtualService", format!("{home}/case-{seed}")),
                ("DestinationRule", format!("outbound|80|case-{seed}|target.{domain}")),
            ];
            let all = others
                .map(|(kind, name)| (format!("{kind} in {home}"), name))
                .into_iter()
                .chain(services);
            lines.extend(
                all.filter(|it| names.contains(&*it.1)).map(|it| format!("{caller} sees {}", it.0)),
            );
        }
    }
    Ok(lines)
}
