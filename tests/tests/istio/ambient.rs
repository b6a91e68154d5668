//! Which Services an ambient mesh's east-west gateway serves, with the controller writing labels.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use exportgate_core::Code;
use exportgate_tests::istio::Member::Primary;
use exportgate_tests::istio::{Proxy, Resource, istiod_chart};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::manifests::{
    export_mesh, guardrail, mesh_config, namespace, policy, service, text, with,
};
use crate::stage::{Stage, agree};

pub(crate) const AMBIENT: &[(&str, &str)] =
    &[("PILOT_ENABLE_AMBIENT", "true"), ("AMBIENT_ENABLE_MULTI_NETWORK", "true")];
const NAMESPACES: &[&str] = &["pay", "shop"];
const GLOBAL: &str = "istio.io/global";

#[test]
fn the_gateway_serves_what_is_exported() -> Result<()> {
    let mut stage = Stage::start(&[Primary("local")], AMBIENT)?;
    let _controller = stage.controller()?;

    // The label alone does nothing, and we say so.
    let cart = with(service("shop/cart"), "labels", &json!({GLOBAL: "true"}));
    let mesh = export_mesh(&json!({"profile": "IstioAmbient"}));
    let objects = vec![mesh_config(&json!({})), namespace("shop", &json!({})), mesh, cart];
    stage.set(&[], |_| objects.clone())?;
    stage.settle()?;
    assert_eq!(served(&stage)?, BTreeSet::new());
    assert!(!stage.decide(NAMESPACES)?[0].exported);
    assert!(stage.check()?.iter().any(|it| it.code == Code::OutOfScope));

    // With the MeshConfig of Istio's ambient profile, it does.
    let of_profile = istiod_chart(&["configmap.yaml"], &["profile=ambient"])?;
    stage.clusters[0].server.admin().apply(&of_profile)?.ok()?;
    agree(&["cart.shop".to_owned()].into(), || served(&stage))?;
    assert!(stage.decide(NAMESPACES)?[0].exported);

    let mut warned = BTreeSet::new();
    for (seed, mut dice) in Dice::cases("ISTIO_CASES", 20) {
        stage.set(&[], |_| random_mesh(&mut dice))?;
        stage.await_controller()?;
        let exported = stage.decide(NAMESPACES)?.into_iter().filter(|it| it.exported);
        let mut ours: BTreeSet<_> =
            exported.map(|it| format!("{}.{}", it.name, it.namespace)).collect();
        let has_scopes = stage.objects[0][0].to_string().contains("serviceScopeConfigs");
        for finding in stage.check()? {
            let host = [finding.name, finding.namespace].map(Option::unwrap_or_default).join(".");
            let is_news = match finding.code {
                Code::OutOfScope => ours.remove(&host),
                // A label that does nothing yet is forbidden all the same.
                Code::ExportForbidden if has_scopes => ours.insert(host),
                _ => false,
            };
            warned.extend(is_news.then_some(finding.code));
        }
        ours.retain(|host| NAMESPACES.iter().any(|it| host.ends_with(it)));
        agree(&ours, || served(&stage)).with_context(|| stage.describe(seed))?;
    }
    assert_eq!(warned, [Code::ExportForbidden, Code::OutOfScope].into());
    Ok(())
}

pub(crate) fn by_label() -> Value {
    json!({"scope": "GLOBAL", "servicesSelector": {"matchLabels": {GLOBAL: "true"}}})
}

fn random_mesh(dice: &mut Dice) -> Vec<Value> {
    let team = json!({"matchLabels": {"team": "a"}});
    let unlabelled = json!({"matchExpressions": [{"key": GLOBAL, "operator": "DoesNotExist"}]});
    let scopes = dice.some(&json!([
        by_label(),
        by_label(),
        {"scope": "GLOBAL", "namespaceSelector": team, "servicesSelector": {"matchLabels": {"tier": "edge"}}},
        {"scope": "GLOBAL", "namespaceSelector": team, "servicesSelector": unlabelled},
        {"scope": "LOCAL", "namespaceSelector": team},
        {"servicesSelector": {}},
    ]));
    let local =
        json!([[{"settings": {"clusterLocal": true}, "hosts": ["*.pay.svc.cluster.local"]}]]);
    let config = json!({"serviceScopeConfigs": dice.maybe(85, &json!([scopes])), "serviceSettings": dice.maybe(20, &local)});
    let mut objects = vec![mesh_config(&config), export_mesh(&json!({"profile": "IstioAmbient"}))];
    let modes = json!(["Auto", "Auto", "Manual", "Never"]);
    for home in NAMESPACES {
        objects.push(namespace(home, &json!({"team": dice.maybe(70, &json!(["a", "b"]))})));
        objects
            .push(policy(&format!("{home}/default"), &json!({"export": dice.maybe(60, &modes)})));
        for name in ["api", "db", "web"] {
            let labels = json!({
                GLOBAL: dice.maybe(35, &json!(["true", "true", "false", "True"])),
                "tier": dice.maybe(40, &json!(["edge"])),
                "exportgate.io/export": dice.maybe(15, &modes),
            });
            objects.push(with(service(&format!("{home}/{name}")), "labels", &labels));
        }
    }
    let limit = json!({"serviceSelector": {"names": ["db"]}, "limits": {"export": dice.maybe(100, &modes)}});
    objects.push(guardrail("databases", &limit));
    objects
}

/// `NAME.NAMESPACE` of each Service for which istiod gives the east-west gateway an upstream.
pub(crate) fn served(stage: &Stage) -> Result<BTreeSet<String>> {
    let cluster = stage.clusters[0].name;
    let labels = json!({"gateway.istio.io/managed": "istio.io-eastwest-controller"});
    let gateway = Proxy::new("waypoint", cluster, "istio-system/gateway", "192.0.2.2", &labels);
    let upstreams = stage.istiod(cluster)?.ask(&gateway, Resource::Clusters, &[])?;
    let names = upstreams.iter().filter_map(|it| text(&it["name"]).strip_prefix("inbound-vip|"));
    let hosts =
        names.filter_map(|name| name.rsplit('|').next()?.strip_suffix(".svc.cluster.local"));
    Ok(hosts
        .filter(|host| NAMESPACES.iter().any(|it| host.ends_with(it)))
        .map(String::from)
        .collect())
}
