//! ServiceExports and `exportTo` annotations follow the decisions.

use anyhow::Result;
use exportgate_tests::exportgate;
use exportgate_tests::kubernetes::Outcome;
use serde_json::{Value, json};

use crate::rig::{
    EXPORT_TO, Rig, export, guardrail, mesh, name_of, namespace, object, policy, service, with,
};

#[test]
fn exports_come_and_go_with_policies_guardrails_and_namespaces() -> Result<()> {
    let rig = Rig::enforcing()?;
    let friends = json!([{"matchLabels": {"friend": "true"}}]);
    rig.apply(&[
        namespace("shop"),
        namespace("web"),
        service("shop/cart"),
        service("web/front"),
        with(service("shop/own"), "annotations", EXPORT_TO, "audit"),
        export("shop/own"),
    ])?;
    let is_owners = |it: &Value| ["shop/own", "web/front"].contains(&&*name_of(it));
    let untouched = rig.versions(is_owners)?;
    let controller = rig.controller(&[])?;

    let spec = json!({"export": "Auto", "exportTo": ["."], "exportToSelectors": friends});
    rig.apply(&[policy("shop/default", &spec)])?;
    rig.until(&json!(["shop/cart"]), Rig::exports)?;
    assert_eq!(rig.export_to()?, json!({"shop/cart": "shop", "shop/own": "audit"}));
    let made = rig.get("serviceexport cart -n shop --show-managed-fields")?["metadata"].take();
    assert_eq!(
        made["ownerReferences"][0]["uid"],
        rig.get("service cart -n shop")?["metadata"]["uid"]
    );
    let manager = &made["managedFields"][0];
    assert_eq!([&manager["manager"], &manager["operation"]], ["exportgate", "Apply"]);

    rig.kubectl("label namespace web friend=true")?;
    rig.until(&json!({"shop/cart": "shop,web", "shop/own": "audit"}), Rig::export_to)?;

    // What is managed is put back.
    rig.kubectl("delete serviceexport cart -n shop")?;
    rig.until(&json!(["shop/cart"]), Rig::exports)?;

    let pci = json!({"namespaceSelector": {"names": ["shop"]}, "limits": {"export": "Never"}});
    rig.apply(&[guardrail("pci", &pci)])?;
    rig.until(&json!([]), Rig::exports)?;
    rig.until(
        &json!([
            "Exported: exported, since ServiceExportPolicy `shop/default` sets `export` to `Auto`; \
         visible to `shop`, by ServiceExportPolicy `shop/default`",
            "VisibilityChanged: visible to `shop` and `web`, by ServiceExportPolicy `shop/default`",
            "Exported: exported, since ServiceExportPolicy `shop/default` sets `export` to `Auto`",
            "Withdrawn: withdrawn, since guardrail `pci` limits `export` to `Never`",
        ]),
        |rig| rig.events("cart"),
    )?;

    // The owner's export stays, and is reported.
    let violation = json!({
        "kind": "ServiceExport", "namespace": "shop", "name": "own", "code": "export-forbidden",
        "message": "ServiceExport `shop/own` asks for an export, which is forbidden by guardrail `pci`",
    });
    rig.until(&json!([violation]), |rig| Ok(rig.status("pci")?["violations"].take()))?;
    let table = rig.kubectl("get egr pci")?;
    let words: Vec<_> = table.split_whitespace().collect();
    assert!(words.windows(5).any(|it| it == ["True", "True", "Followed", "2", "1"]), "{table}");
    assert_eq!(rig.status("shop/default")?["services"], 2);

    // The webhook has refused none of its writes.
    assert_eq!(
        controller.metric("writes_total", &["result=\"error\""])?,
        0,
        "{}",
        controller.log()
    );

    rig.kubectl("delete egr pci")?;
    rig.until(&json!(["shop/cart"]), Rig::exports)?;
    rig.kubectl("delete sep default -n shop")?;
    rig.until(&json!({"shop/own": "audit"}), Rig::export_to)?;
    assert_eq!(rig.exports()?, json!([]));
    assert_eq!(rig.marked("annotations", "exportgate.io/managed")?, json!({}));
    assert_eq!(rig.versions(is_owners)?, untouched);
    Ok(())
}

#[test]
fn one_service_costs_a_few_writes_and_rest_costs_none() -> Result<()> {
    let rig = Rig::unguarded()?;
    let spec = json!({"export": "Auto", "exportTo": [".", "web"]});
    rig.apply(&[namespace("shop"), policy("shop/default", &spec)])?;
    rig.apply(&(0..20).map(|n| service(&format!("shop/s{n}"))).collect::<Vec<_>>())?;
    let mut first = rig.controller(&[])?;
    rig.until_nothing_is_left_to_apply()?;
    rig.until(&json!(20), |rig| Ok(rig.status("shop/default")?["services"].take()))?;
    first.signal("TERM")?;
    assert!(first.wait()?.success());

    let at_rest = rig.versions(|_| true)?;
    let second = rig.controller(&[])?;
    second.await_metric("exported_services", &[], 20)?;
    rig.apply(&[service("shop/new")])?;
    rig.until(&json!(21), |rig| Ok(rig.status("shop/default")?["services"].take()))?;
    for kind in ["Service", "ServiceExport", "Event", "ServiceExportPolicy"] {
        second.await_metric("writes_total", &[&format!("kind=\"{kind}\"")], 1)?;
    }
    second.await_metric("pending_services", &[], 0)?;
    assert_eq!(second.metric("writes_total", &[])?, 4, "{}", second.log());
    let now = rig.versions(|_| true)?;
    let changed: Vec<_> = at_rest.iter().filter(|(key, version)| now[*key] != **version).collect();
    assert!(
        matches!(changed[..], [(key, _)] if key.contains("ServiceExportPolicy")),
        "{changed:?}"
    );
    Ok(())
}

#[test]
fn owners_take_over_and_other_groups_are_written() -> Result<()> {
    let mut rig = Rig::enforcing()?;
    let auto = policy("shop/default", &json!({"export": "Auto", "exportTo": [".", "web"]}));
    let external = json!({"type": "ExternalName", "externalName": "example.com"});
    rig.apply(&[namespace("shop"), auto.clone(), service("shop/cart"), service("shop/gone")])?;
    rig.apply(&[object("v1", "Service", "shop/external", &external)])?;
    // What `render` has written belongs to another field manager, and is ours all the same.
    let mut render = exportgate();
    render.args(["render", "--target=kubernetes", "-f", "-"]);
    let rendered =
        Outcome::of(&mut render, &json!([auto, service("shop/gitops")]).to_string())?.ok()?;
    rig.admin.kubectl_with(&["apply", "--server-side", "-f", "-"], &rendered)?.ok()?;
    let controller = rig.controller(&[])?;
    rig.until(&json!(["shop/cart", "shop/gitops", "shop/gone"]), Rig::exports)?;

    // No garbage collector runs here.
    rig.kubectl("delete service gone -n shop")?;
    rig.until(&json!(["shop/cart", "shop/gitops"]), Rig::exports)?;

    // The old exports stay for as long as the new ones cannot be made.
    rig.apply(&[mesh(&json!({"serviceExportAPIVersion": "net.gke.io/v1"}))])?;
    controller.await_log("the cluster has no CRD for ServiceExport")?;
    assert_eq!(rig.exports()?, json!(["shop/cart", "shop/gitops"]));
    rig.serve_exports("net.gke.io", "v1")?;
    rig.until(&json!(["shop/cart@net.gke.io", "shop/gitops@net.gke.io"]), Rig::exports)?;
    rig.serve_exports("networking.fleet.azure.com", "v1alpha1")?;
    rig.apply(&[mesh(&json!({"serviceExportAPIVersion": "networking.fleet.azure.com/v1alpha1"}))])?;
    let azure = ["cart", "gitops"].map(|name| format!("shop/{name}@networking.fleet.azure.com"));
    rig.until(&json!(azure), Rig::exports)?;

    rig.kubectl(&format!("annotate service cart -n shop --overwrite {EXPORT_TO}=audit"))?;
    rig.kubectl("label serviceexports.networking.fleet.azure.com cart -n shop app.kubernetes.io/managed-by-")?;
    rig.kubectl("delete sep default -n shop")?;
    rig.until(&json!({}), |rig| rig.marked("annotations", "exportgate.io/managed"))?;
    rig.until(&json!([]), Rig::exports)?;
    assert_eq!(rig.export_to()?, json!({"shop/cart": "audit"}));
    rig.get("serviceexports.networking.fleet.azure.com cart -n shop").map(drop)
}
