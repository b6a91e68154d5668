//! The steps of `docs/tasks/upgrade.md`, on a cluster in which the chart and the daemons of 0.1.0 run.

use std::path::Path;

use anyhow::{Result, ensure};
use exportgate_tests::controller::Controller;
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::{ApiServer, Outcome};
use exportgate_tests::webhook::{RELEASE, Webhook};
use exportgate_tests::{Release, binary};
use serde_json::{Value, json};

use crate::given;

const VALUES: &[&str] = &[
    "cluster=east",
    "controller.dryRun=false",
    "webhook.mode=enforce",
    "webhook.timeoutSeconds=30",
    "webhook.extraArgs={--deadline=9}",
];
const STORED: &str = "exportgate,services,serviceexports";
const MANIFESTS: &str = r#"
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {team: web}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: pay, labels: {pci: "true"}}}
---
{apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {name: default},
 spec: {profile: MCS, clusters: [{name: east, labels: {region: us}}, {name: west}]}}
---
{apiVersion: exportgate.io/v1alpha1, kind: ExportGuardrail, metadata: {name: pci},
 spec: {namespaceSelector: {matchLabels: {pci: "true"}}, except: [{serviceSelector: {names: [status]}}],
        limits: {export: Never, exportTo: ["."], publishing: [ClusterIP]}}}
---
{apiVersion: exportgate.io/v1alpha1, kind: ServiceExportPolicy, metadata: {name: default, namespace: shop},
 spec: {export: Auto, exportTo: ["."], exportToSelectors: [{matchLabels: {team: web}}],
        consumers: [{namespaceSelector: {names: [web]}, ports: [80, 9000-9100]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: ledger, namespace: pay}, spec: {ports: [{port: 80}]}}
"#;
const FORBIDDEN: &str = "{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceExport, \
    metadata: {name: ledger, namespace: pay}}";
const LATER: &str = "{apiVersion: v1, kind: Service, metadata: {name: search, namespace: shop}, spec: {ports: [{port: 80}]}}";

fn install_crds(cluster: &ApiServer, release: &Release) -> Result<()> {
    cluster.install(&Outcome::of(release.command().arg("crds"), "")?.ok()?)
}

/// The chart, and the two daemons as its pods would run them.
fn install(cluster: &ApiServer, release: &Release) -> Result<(Webhook, Controller)> {
    let webhook = Webhook::install_from(release, None, cluster, VALUES)?.ready()?;
    let account = cluster.service_account(RELEASE, "exportgate-controller")?;
    let flags = ["--cluster=east", "--lease-namespace=exportgate"];
    Ok((webhook, Controller::start_as(&mut release.command(), &account, &flags)?))
}

fn await_refusal(cluster: &ApiServer) -> Result<()> {
    eventually("the webhook refuses", || {
        let create = ["create", "--dry-run=server", "--filename=-"];
        let refusal = cluster.admin().kubectl_with(&create, FORBIDDEN)?.refused()?;
        ensure!(refusal.contains("[export-forbidden]"), "{refusal}");
        Ok(())
    })
}

/// Waits until the controller has exported the Service, and has nothing left to do.
fn await_export(cluster: &ApiServer, controller: &Controller, name: &str) -> Result<()> {
    eventually("the Service is exported", || {
        cluster.admin().get(&["serviceexport", name, "-n", "shop"])
    })?;
    let wait = ["wait", "--for=condition=InEffect", "--timeout=3m", "-n", "shop", "sep/default"];
    cluster.admin().kubectl(&wait)?.ok()?;
    controller.await_metric("pending_services", &[], 0)
}

/// Every object that users or the controller have stored. The status of a rule is the controller's to say again.
fn stored(cluster: &ApiServer) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for arguments in [
        &[STORED, "--all-namespaces"][..],
        &["secrets", "-n", RELEASE, "--field-selector=type=kubernetes.io/tls"],
    ] {
        let list = cluster.admin().get(arguments)?;
        all.extend(list.get("items").and_then(Value::as_array).into_iter().flatten().map(
            |object| {
                let part = |pointer| object.pointer(pointer).cloned();
                match object.get("kind").and_then(Value::as_str) {
                    Some("Service" | "ServiceExport") => object.clone(),
                    Some("Secret") => json!([part("/metadata/uid"), part("/data")]),
                    _ => json!(
                        ["/metadata/uid", "/metadata/generation", "/metadata/annotations", "/spec"]
                            .map(part)
                    ),
                }
            },
        ));
    }
    Ok(all)
}

#[test]
fn a_running_release_is_upgraded_and_its_objects_stay_as_they_are() -> Result<()> {
    let folder = given("RELEASED")?;
    let old =
        Release { binary: Path::new(&folder).join("exportgate"), chart: folder + "/host/chart" };
    let new = Release { binary: binary(), chart: given("CHART")? };
    assert_eq!(Outcome::of(old.command().arg("--version"), "")?.ok()?, "exportgate 0.1.0\n");

    let cluster = ApiServer::start()?;
    cluster.install_foreign_crd("ServiceExport", "multicluster.x-k8s.io", &["v1alpha1"])?;
    install_crds(&cluster, &old)?;
    let (old_webhook, mut old_controller) = install(&cluster, &old)?;
    eventually("the objects are admitted", || cluster.admin().apply(MANIFESTS)?.ok())?;
    await_export(&cluster, &old_controller, "cart")?;
    await_refusal(&cluster)?;
    let before = stored(&cluster)?;
    assert_eq!(before.len(), 8, "3 rules, 3 Services, an export and the certificate: {before:#?}");

    install_crds(&cluster, &new)?;
    await_refusal(&cluster)?;
    let (_webhook, controller) = install(&cluster, &new)?;
    drop(old_webhook);
    old_controller.signal("TERM")?;
    old_controller.wait()?;
    controller.await_metric("leader", &[], 1)?;
    await_refusal(&cluster)?;

    // Once it has acted on a later write, it has looked at all that was there before.
    cluster.admin().apply(LATER)?.ok()?;
    await_export(&cluster, &controller, "search")?;
    let mut after = stored(&cluster)?;
    after.retain(|object| object.pointer("/metadata/name") != Some(&json!("search")));
    assert_eq!(after, before);
    let installed = cluster.admin().helm(&["list", "--namespace", RELEASE])?.ok()?;
    assert!(installed.contains(concat!("exportgate-", env!("CARGO_PKG_VERSION"))), "{installed}");
    Ok(())
}
