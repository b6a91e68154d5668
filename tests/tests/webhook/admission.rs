//! What a developer sees from `kubectl`, through the chart's own webhook rules.

use anyhow::{Context, Result};
use exportgate_tests::daemon::{Daemon, eventually};
use exportgate_tests::kubernetes::Outcome;
use serde_json::json;

use crate::{
    SHARED, admin, dry_run, export, export_to, kubectl, manifest, namespace, refuses, says,
    service, until_allowed, until_refused, warns,
};

/// Puts a namespace under the guardrail `pci`, with whatever it has.
fn tighten(name: &str) -> Result<Outcome> {
    let outcome = kubectl(&format!("label namespace {name} pci=true"))?;
    until_refused(admin(), &export(name, "probe"), "guardrail `pci`")?;
    Ok(outcome)
}

#[test]
fn a_forbidden_export_is_refused_with_the_rule_and_the_remedy() -> Result<()> {
    let outcome = admin().apply(&(service("pci", "ledger", "") + &export("pci", "ledger")))?;
    says(&outcome.stdout, "service/ledger created")?;
    says(&outcome.stderr, "Error from server (Forbidden)")?;
    refuses(
        outcome,
        "denied the request: [export-forbidden] ServiceExport `pci/ledger` asks for an export, \
         which is forbidden by guardrail `pci`: Card data stays in its cluster. (help: remove the",
    )?;
    refuses(admin().apply(&export("pci", "ledger").replace("v1alpha1", "v1beta1"))?, "`pci`")?;
    refuses(kubectl("get serviceexport ledger -n pci")?, "NotFound")?;

    let fine = admin().apply(&(service("shop", "cart", "") + &export("shop", "cart")))?;
    assert_eq!((fine.code, &*fine.stderr), (Some(0), ""));
    Ok(())
}

#[test]
fn a_too_wide_export_to_is_refused_however_it_is_written() -> Result<()> {
    refuses(
        admin().apply(&service("pci", "wide", &export_to("*")))?,
        "keep its `exportTo` within `., audit`",
    )?;
    admin().apply(&service("pci", "wide", &export_to(".,audit")))?.ok()?;
    let patch = json!({"metadata": {"annotations": {"networking.istio.io/exportTo": "shop"}}});
    refuses(kubectl(&format!("patch service wide -n pci -p {patch}"))?, "visible to `shop`")?;
    refuses(
        kubectl(&format!("patch service wide -n pci -p {patch} --subresource=status"))?,
        "visible to `shop`",
    )?;
    let generated = service("pci", "null", &format!("generateName: wide-, {}", export_to("*")));
    refuses(admin().kubectl_with(&["create", "--filename=-"], &generated)?, "Service `pci/wide-")?;
    refuses(
        admin().apply(&manifest("VirtualService pci/wide", "", "hosts: [a]"))?,
        "the mesh's default, `*`",
    )
}

#[test]
fn a_dry_run_is_judged_and_leaves_nothing_behind() -> Result<()> {
    refuses(dry_run(admin(), &service("pci", "dry", &export_to("*")))?, "[export-to-forbidden]")?;
    dry_run(admin(), &service("shop", "dry", "labels: {tier: db}"))?.ok()?;
    warns(admin().apply(&export("shop", "dry"))?, "Warning: [no-service]")
}

#[test]
fn a_service_answers_for_its_export() -> Result<()> {
    admin().apply(&(service("shop", "till", "") + &export("shop", "till")))?.ok()?;
    refuses(
        kubectl("label service till -n shop tier=db")?,
        "ServiceExport `shop/till` asks for an export",
    )?;
    kubectl("delete serviceexport till -n shop")?.ok()?;
    until_allowed(admin(), &service("shop", "till", "labels: {tier: db}"))
}

#[test]
fn an_old_violation_can_be_kept_lessened_and_deleted_but_not_widened() -> Result<()> {
    let held = manifest("ServiceExport old/api", "finalizers: [example.com/hold]", "");
    admin()
        .apply(&[namespace("old", ""), service("old", "api", &export_to("a,b")), held].concat())?
        .ok()?;
    eventually("the webhook has both objects", || {
        warns(
            kubectl("label namespace old pci=true --dry-run=server")?,
            "2 other objects in violation: `Service/old/api` and",
        )
    })?;
    tighten("old")?.ok()?;

    let annotate = |value| {
        kubectl(&format!(
            "annotate --overwrite service api -n old networking.istio.io/exportTo={value}"
        ))
    };
    refuses(annotate("a,b,c")?, "[export-to-forbidden]")?;
    warns(annotate("a")?, "Warning: not refused, but still wrong: [export-to-forbidden]")?;
    warns(kubectl("label serviceexport api -n old note=x")?, "still wrong: [export-forbidden]")?;
    kubectl("delete serviceexport api -n old --wait=false")?.ok()?;
    kubectl(r#"patch serviceexport api -n old --type=merge -p {"metadata":{"finalizers":null}}"#)?
        .ok()?;
    refuses(kubectl("get serviceexport api -n old")?, "NotFound")
}

#[test]
fn a_namespace_full_of_violations_can_be_deleted() -> Result<()> {
    let objects = [
        namespace("doomed", ""),
        service("doomed", "api", &export_to("*")),
        export("doomed", "api"),
    ];
    admin().apply(&objects.concat())?.ok()?;
    tighten("doomed")?.ok()?;
    let mut manager = admin().command("kube-controller-manager")?;
    manager.args([
        "--controllers=namespace",
        "--leader-elect=false",
        "--secure-port=0",
        "--kubeconfig",
    ]);
    let log = SHARED.1.folder().join("kube-controller-manager.log");
    let mut manager = Daemon::start(manager.arg(&admin().kubeconfig), &log)?;
    kubectl("delete namespace doomed --wait=false")?.ok()?;
    manager.wait_until("the namespace is gone", || {
        refuses(kubectl("get namespace doomed")?, "NotFound")
    })
}

#[test]
fn a_managed_mark_excuses_only_a_value_that_stays_as_it_was() -> Result<()> {
    let marked = |value| {
        let record = json!({"networking.istio.io/exportTo": value});
        format!(
            "annotations: {{networking.istio.io/exportTo: '{value}', exportgate.io/managed: '{record}'}}"
        )
    };
    refuses(admin().apply(&service("pci", "forged", &marked("*")))?, "[export-to-forbidden]")?;
    let forged = manifest(
        "ServiceExport pci/forged",
        "labels: {app.kubernetes.io/managed-by: exportgate}",
        "",
    );
    refuses(admin().apply(&forged)?, "[export-forbidden]")?;

    admin().apply(&service("shop", "managed", &marked("pci")))?.ok()?;
    warns(kubectl("label service managed -n shop tier=db")?, "still wrong: [export-to-forbidden]")
}

#[test]
fn a_rule_that_puts_others_in_violation_passes_and_names_them() -> Result<()> {
    admin()
        .apply(&[namespace("hit", ""), service("hit", "api", ""), export("hit", "api")].concat())?
        .ok()?;
    for rule in [
        manifest("ServiceExportPolicy hit/closed", "", "export: Never"),
        manifest(
            "ExportGuardrail hit",
            "",
            "namespaceSelector: {names: [hit]}, limits: {export: Never}",
        ),
    ] {
        let words = "Warning: [affects-others] this puts 1 other object in violation: `ServiceExport/hit/api`";
        eventually("the webhook has the export", || warns(dry_run(admin(), &rule)?, words))?;
    }
    Ok(())
}

#[test]
fn only_admins_may_label_an_object_out_of_a_guardrail() -> Result<()> {
    admin()
        .apply(
            &(namespace("fenced", "pci: 'true'") + &service("fenced", "db", "labels: {tier: db}")),
        )?
        .ok()?;
    let developer = SHARED.1.user("dev", &["developers"])?;
    refuses(
        developer.kubectl(&["label", "namespace", "fenced", "pci-"])?,
        "only the ExportMesh's `admins`",
    )?;
    refuses(
        developer.kubectl(&["label", "service", "db", "-n", "fenced", "tier-"])?,
        "out of guardrail `databases`",
    )?;

    let mut relabelled = admin().get(&["namespace", "fenced"])?;
    relabelled["metadata"]["labels"].as_object_mut().context("no labels")?.remove("pci");
    for subresource in ["status", "finalize"] {
        let replace =
            ["replace", &format!("--raw=/api/v1/namespaces/fenced/{subresource}"), "--filename=-"];
        refuses(developer.kubectl_with(&replace, &relabelled.to_string())?, "[leaves-guardrail]")?;
    }
    warns(
        kubectl("label namespace fenced pci-")?,
        "takes Namespace `fenced` out of guardrail `pci`",
    )
}

#[test]
fn an_invalid_policy_is_refused_and_the_exempt_namespaces_are_not_asked_about() -> Result<()> {
    let policy = |namespace| {
        manifest(
            &format!("ServiceExportPolicy {namespace}/bad"),
            "",
            "consumers: [{ports: ['9-1']}]",
        )
    };
    refuses(
        admin().apply(&policy("shop"))?,
        "at `spec.consumers[0].ports[0]`: `9-1` is not a range",
    )?;
    let guardrail = manifest(
        "ExportGuardrail bad",
        "",
        "limits: {consumers: [{sourceAddresses: [{value: 10.0.0.256}]}]}",
    );
    refuses(admin().apply(&guardrail)?, "`10.0.0.256` is not an IP address")?;
    for exempt in ["kube-system", "exportgate"] {
        dry_run(admin(), &policy(exempt))?.ok()?;
    }
    Ok(())
}

#[test]
fn hiding_a_storefront_from_its_gateway_warns_until_it_is_mended() -> Result<()> {
    let backend = "defaultBackend: {service: {name: store, port: {number: 80}}}";
    let ingress = format!(
        "---\n{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: store, namespace: front}}, \
         spec: {{ingressClassName: istio, {backend}}}}}\n"
    );
    admin().apply(&(namespace("front", "") + &ingress))?.ok()?;
    let store = |seen_by| dry_run(admin(), &service("front", "store", &export_to(seen_by)));
    eventually("the webhook knows the Ingress", || {
        warns(store(".")?, "Warning: [route-broken] Ingress `front/store` is broken")
    })?;
    let mended = store(".,istio-system")?;
    assert!(mended.code == Some(0) && !mended.stderr.contains("route-broken"), "{mended:?}");
    Ok(())
}
