//! Cilium's and Linkerd's markers, forbidden routes, and exceptions that lapse.

use anyhow::Result;
use exportgate_tests::etcd::Etcd;
use exportgate_tests::lapse::sees_it_lapse;
use serde_json::json;

use crate::registry::{ROOT, shop};
use crate::rig::{Rig, guardrail_on, mesh, namespace, object, policy, service, with};

#[test]
fn the_profiles_markers_come_and_go() -> Result<()> {
    let rig = Rig::enforcing()?;
    let (global, exported) = ("service.cilium.io/global", "mirror.linkerd.io/exported");
    let markers = |rig: &Rig| {
        Ok(json!([rig.marked("annotations", global)?, rig.marked("labels", exported)?]))
    };
    rig.apply(&[
        mesh(&json!({"profile": "Cilium", "clusters": [{"name": "east"}]})),
        namespace("shop"),
        policy("shop/default", &json!({"export": "Auto"})),
        service("shop/cart"),
        with(service("shop/local"), "annotations", global, "false"),
    ])?;
    let _controller = rig.controller(&[])?;
    rig.until(&json!([{"shop/cart": "true", "shop/local": "false"}, {}]), markers)?;

    rig.apply(&[mesh(
        &json!({"profile": "Cilium", "clusters": [{"name": "east", "profile": "Linkerd"}]}),
    )])?;
    rig.until(
        &json!([{"shop/local": "false"}, {"shop/cart": "true", "shop/local": "true"}]),
        markers,
    )?;
    assert_eq!(rig.exports()?, json!([]));

    let backend = json!({"service": {"name": "cart", "port": {"number": 80}}});
    let spec = json!({"ingressClassName": "public", "defaultBackend": backend});
    rig.apply(&[object("networking.k8s.io/v1", "Ingress", "shop/front", &spec)])?;
    rig.apply(&[guardrail_on("shop", &json!({"export": "Never", "routes": []}))])?;
    rig.until(&json!([{"shop/local": "false"}, {}]), markers)?;
    rig.until(&json!([1, "front", "route-forbidden"]), |rig| {
        let status = rig.status("shop")?;
        let first = &status["violations"][0];
        Ok(json!([status["violationCount"], first["name"], first["code"]]))
    })?;
    rig.until_nothing_is_left_to_apply()
}

#[test]
fn a_lapse_withdraws_the_export_the_visibility_and_the_registry_entry() -> Result<()> {
    let (rig, etcd) = (Rig::enforcing()?, Etcd::start(None)?);
    let mut guardrail = guardrail_on("shop", &json!({"export": "Never", "exportTo": ["."]}));
    rig.apply(&[guardrail.clone()])?;
    shop(&rig, &json!({"etcd": {"endpoints": [etcd.url()]}}))?;
    let controller = rig.controller(&[])?;
    let state =
        |rig: &Rig| Ok(json!([rig.exports()?, rig.export_to()?, etcd.entries(ROOT)?.len()]));
    let closed = json!([[], {"shop/cart": "shop"}, 0]);
    rig.until(&closed, state)?;

    sees_it_lapse(
        |until| {
            let limits = json!({"export": "Auto", "exportTo": [".", "web"]});
            let cart = json!({"names": ["cart"]});
            guardrail["spec"]["except"] =
                json!([{"serviceSelector": cart, "limits": limits, "until": until}]);
            rig.apply(&[guardrail.clone()])
        },
        |()| Ok(state(&rig)? == json!([["shop/cart"], {"shop/cart": "shop,web"}, 3])),
    )?;
    rig.until(&closed, state)?;
    controller.await_log("an exception to a guardrail has lapsed")
}
