//! `reach` against the endpoints that istiod sends, on random meshes of two clusters with Sidecars.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use exportgate_core::{Fleet, ReachReason, WorkloadReach};
use exportgate_tests::istio::Member::Primary;
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::manifests::{
    EXPORT_TO, export_mesh, istio, mesh_config, namespace, object, service, with,
};
use crate::stage::{Stage, agree};

const CLUSTERS: [&str; 2] = ["east", "west"];
const NAMESPACES: &[&str] = &["pay", "shop", "web"];
const SERVICES: [&str; 2] = ["api", "db"];
const WORKLOADS: [&str; 2] = ["front", "batch"];

#[test]
fn a_call_gets_through_exactly_where_istiod_sends_the_endpoint() -> Result<()> {
    let mut stage = Stage::start(&CLUSTERS.map(Primary), &[])?;
    let mut reasons = BTreeMap::<_, usize>::new();
    for (seed, mut dice) in Dice::cases("ISTIO_CASES", 10) {
        stage.set(NAMESPACES, |_| random_cluster(&mut dice))?;
        stage.settle()?;
        let ours = predicted(&stage.as_files(&workloads())?, &mut reasons);
        ours.and_then(|ours| agree(&ours, || sent(&stage)))
            .with_context(|| stage.describe(seed))?;
    }
    println!("{reasons:?}");
    for reason in [
        ReachReason::Allowed,
        ReachReason::NotVisible,
        ReachReason::NotDiscovered,
        ReachReason::NotImported,
    ] {
        assert!(reasons.contains_key(&reason), "no call was {reason}");
    }
    Ok(())
}

fn workloads() -> Vec<Value> {
    let deployment = |home: &str, name: &str| {
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": name}]}});
        object("apps/v1", "Deployment", &format!("{home}/{name}"), &json!({"template": template}))
    };
    NAMESPACES.iter().flat_map(|home| WORKLOADS.map(|name| deployment(home, name))).collect()
}

fn random_cluster(dice: &mut Dice) -> Vec<Value> {
    let clusters = CLUSTERS.map(|name| json!({"name": name}));
    let mut objects = vec![random_mesh_config(dice), export_mesh(&json!({"clusters": clusters}))];
    objects.push(namespace("istio-system", &json!({})));
    objects.extend(
        dice.percent(30).then(|| random_sidecar(dice, "istio-system/default", &Value::Null)),
    );
    for home in NAMESPACES {
        objects.push(namespace(home, &json!({"team": dice.pick(&["a", "a", "b"])})));
        for name in SERVICES {
            let export_to = dice.maybe(30, &json!(["*", ".", "~", "web", ".,shop"]));
            let mut service = with(
                service(&format!("{home}/{name}")),
                "annotations",
                &json!({EXPORT_TO: export_to}),
            );
            service["spec"]["internalTrafficPolicy"] =
                (if dice.percent(10) { "Local" } else { "Cluster" }).into();
            objects.extend(dice.percent(80).then_some(service));
        }
        let selector = json!({"labels": {"app": "front"}});
        for (name, selector) in [("default", Value::Null), ("front", selector)] {
            objects.extend(
                dice.percent(45)
                    .then(|| random_sidecar(dice, &format!("{home}/{name}"), &selector)),
            );
        }
        objects.extend(dice.percent(45).then(|| random_route(dice, home)));
    }
    objects
}

/// Under `REGISTRY_ONLY` a call fails where its sidecar lacks the endpoint.
fn random_mesh_config(dice: &mut Dice) -> Value {
    let root = json!({"matchLabels": {"kubernetes.io/metadata.name": "istio-system"}});
    let local = |hosts: &[&str]| json!([{"settings": {"clusterLocal": true}, "hosts": hosts}]);
    let settings =
        json!([local(&["*.pay.svc.cluster.local"]), local(&["db.shop.svc.cluster.local"])]);
    mesh_config(&json!({
        "outboundTrafficPolicy": {"mode": "REGISTRY_ONLY"},
        "defaultConfig": {"proxyMetadata": {"ISTIO_META_DNS_CAPTURE": "true"}},
        "defaultServiceExportTo": dice.maybe(20, &json!([["."], [".", "web"]])),
        "discoverySelectors": dice.maybe(25, &json!([[root, {"matchLabels": {"team": "a"}}]])),
        "serviceSettings": dice.maybe(30, &settings),
    }))
}

fn random_sidecar(dice: &mut Dice, name: &str, selector: &Value) -> Value {
    let choices = [
        "./*",
        "*/*",
        "~/*",
        "~pay/*",
        "pay/*",
        "shop/*",
        "istio-system/*",
        "*/api.pay.svc.cluster.local",
        "./db.shop.svc.cluster.local",
        "pay/db.pay.svc.cluster.local",
        "*/*.shop.svc.cluster.local",
        "web/*.cluster.local",
        "shop/api.pay.svc.cluster.local",
        "pay/api",
        "*/alias.example",
    ];
    let mut listener = |port: Value| {
        let hosts: BTreeSet<_> = (0..=dice.below(3)).map(|_| dice.pick(&choices)).collect();
        json!({"port": port, "hosts": hosts})
    };
    let port = |number| json!({"number": number, "name": "http", "protocol": "HTTP"});
    let [same, other, any] = [port(80), port(9000), Value::Null].map(&mut listener);
    let egress = json!([[any], [any], [any], [same], [same, any], [other, any]]);
    // `settle` waits until a sidecar in the root namespace is sent a Service from there.
    let mut egress = dice.maybe(90, &egress);
    if let Some(listeners) = egress.as_array_mut().filter(|_| name.starts_with("istio-system")) {
        listeners.retain(|listener| listener["port"].is_null());
        listeners.resize(1, json!({"hosts": []}));
        let hosts = listeners[0]["hosts"].as_array_mut().unwrap();
        hosts.retain(|host| host != "~/*");
        hosts.push("istio-system/*".into());
    }
    istio("Sidecar", name, &json!({"workloadSelector": selector, "egress": egress}))
}

/// A sidecar is also sent the destinations of the routes that it imports.
fn random_route(dice: &mut Dice, home: &str) -> Value {
    let host = |dice: &mut Dice| {
        format!("{}.{}.svc.cluster.local", dice.pick(&SERVICES), dice.pick(NAMESPACES))
    };
    let hosts = [if dice.percent(30) { "alias.example".to_owned() } else { host(dice) }];
    let destination = if dice.percent(30) { "db".to_owned() } else { host(dice) };
    let spec = json!({
        "hosts": hosts,
        "gateways": dice.maybe(20, &json!([["mesh"], ["public"]])),
        "exportTo": dice.maybe(30, &json!([["."], ["web"]])),
        "http": [{"route": [{"destination": {"host": destination}}]}],
    });
    istio("VirtualService", &format!("{home}/route"), &spec)
}

/// `WORKLOAD gets SERVICE` for each call that gets through as the objects stand.
fn predicted(
    fleet: &Fleet,
    reasons: &mut BTreeMap<ReachReason, usize>,
) -> Result<BTreeSet<String>> {
    let everywhere = |names: [&'static str; 2]| {
        let homes = CLUSTERS
            .into_iter()
            .flat_map(|cluster| NAMESPACES.iter().map(move |home| (cluster, home)));
        homes.flat_map(move |(cluster, home)| names.map(|name| format!("{home}/{name}@{cluster}")))
    };
    let mut lines = BTreeSet::new();
    for (from, to) in everywhere(WORKLOADS)
        .flat_map(|from| everywhere(SERVICES).map(move |to| (from.clone(), to)))
    {
        let mut call = WorkloadReach::new(from.parse()?);
        call.to = Some(to.parse()?);
        let meant = fleet.reach_from_workload(&call)?;
        call.as_is = true;
        let today = fleet.reach_from_workload(&call)?;
        // No policy is waiting to be applied, so only a decision can be stricter than istiod: it hides
        // a Service even where a route brings it to a sidecar.
        let is_ours =
            meant.reason < ReachReason::NoEndpoint || meant.message.contains("hides that");
        ensure!(meant.allowed == today.allowed || is_ours, "{meant:#?}, but as it is {today:#?}");
        *reasons.entry(today.reason).or_default() += 1;
        // The stage stores a Service before its endpoints, so istiod has none from before.
        let is_stale = today.conditions.iter().any(|it| it.contains("endpoints from before"));
        lines.extend((today.allowed && !is_stale).then(|| format!("{from} gets {to}")));
    }
    Ok(lines)
}

fn sent(stage: &Stage) -> Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    for name in WORKLOADS {
        for ((cluster, home), services) in stage.sent_to_pods(NAMESPACES, &json!({"app": name}))? {
            for (service, owners) in services {
                lines.extend(
                    owners
                        .iter()
                        .map(|owner| format!("{home}/{name}@{cluster} gets {service}@{owner}")),
                );
            }
        }
    }
    Ok(lines)
}
