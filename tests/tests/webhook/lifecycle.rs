//! One cluster's life with the webhook, step by step. Starting another for each step would be slow.

use anyhow::{Context, Result, ensure};
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::{ApiServer, Authority, Client, Outcome};
use exportgate_tests::webhook::{Connection, RELEASE, Webhook};
use serde_json::json;

use crate::{
    MCS, PATIENT, dry_run, export, export_to, manifest, namespace, refuses, review, says, service,
    until_allowed, until_refused, warns,
};

const ROLE: &str = "clusterrole/exportgate-webhook";

#[test]
fn from_an_empty_cluster_to_enforcement_and_through_outages() -> Result<()> {
    let mut cluster = ApiServer::start()?;
    audit(&cluster).context("in audit mode")?;
    let values =
        [&PATIENT[..], &["webhook.mode=enforce", "logLevel=debug", "followRevisions=false"]]
            .concat();
    let mut webhook = Webhook::install(&cluster, &values)?.ready()?;
    let admin = &cluster.admin().clone();
    until_refused(admin, &service("pci", "new", &export_to("*")), "guardrail `pci`")?;
    refuses(admin.apply(&export("broken", "api"))?, "no matches for kind").context("no CRD yet")?;

    late_crds(&cluster).context("with CRDs that come late")?;
    invalid_policy(admin).context("with an invalid policy")?;
    mesh_config(admin).context("with a MeshConfig")?;
    outage(&mut cluster, &webhook).context("without watches")?;
    rotation(admin, &mut webhook).context("with a new certificate")?;
    way_out(admin, &mut webhook).context("without the webhook")
}

#[test]
fn it_starts_without_a_mesh_config_that_it_may_not_read_so_that_this_can_be_mended() -> Result<()> {
    let cluster = ApiServer::start()?;
    cluster.install_crds()?;
    let (admin, mesh) = (cluster.admin(), |spec| manifest("ExportMesh default", "", spec));
    admin.apply(&mesh("meshConfig: default/beyond-its-rights"))?.ok()?;
    let values = [&PATIENT[..], &["webhook.mode=enforce", "followRevisions=false"]].concat();
    let _webhook = Webhook::install(&cluster, &values)?.ready()?;
    let widened = service("default", "api", &export_to("shop"));
    until_refused(admin, &widened, "cannot read the MeshConfig")?;
    admin.apply(&service("default", "plain", ""))?.ok()?;
    admin.apply(&mesh("profile: MCS"))?.ok()?;
    until_allowed(admin, &widened)
}

/// It waits for our CRDs, and refuses nothing.
fn audit(cluster: &ApiServer) -> Result<()> {
    let (admin, mut webhook) = (cluster.admin(), Webhook::install(cluster, &PATIENT)?);
    let unready = webhook.process.wait_until("it listens", || {
        Connection::open(&webhook.port, webhook.authority.as_deref())?.get("/readyz")
    })?;
    assert_eq!((unready.status, webhook.connect()?.get("/healthz")?.status), (503, 200));
    says(&unready.body, "exportguardrails.exportgate.io")?;
    says(
        &webhook.connect()?.review(&review("pci", "api"))?["warnings"].to_string(),
        "still waiting",
    )?;

    cluster.install_crds()?;
    let webhook = webhook.ready()?;
    admin.apply(&include_str!("cluster.yaml").replace("{name: east}", "{name: local}"))?.ok()?;
    let wide = service("pci", "old", &export_to("*"));
    eventually("it warns", || {
        warns(dry_run(admin, &wide)?, "Warning: would be refused: [export-to-forbidden]")
    })?;
    says(&webhook.process.log(), r#""verdict":"would-refuse""#)?;

    drop(webhook);
    let invalid =
        manifest("ServiceExportPolicy broken/bad", "", "namespaceSelector: {names: [web]}");
    let held =
        service("pci", "held", &format!("finalizers: [example.com/hold], {}", export_to("*")));
    admin.apply(&[wide, held, namespace("broken", ""), invalid].concat())?.ok().map(drop)
}

fn late_crds(cluster: &ApiServer) -> Result<()> {
    for (group, version) in
        [(MCS, "v1alpha1"), ("net.gke.io", "v1"), ("networking.fleet.azure.com", "v1beta1")]
    {
        cluster.install_foreign_crd("ServiceExport", group, &[version])?;
        let name = group.replace('.', "-");
        let export = export("shop", &name)
            .replace(&format!("{MCS}/v1alpha1"), &format!("{group}/{version}"));
        cluster.admin().apply(&export)?.ok()?;
    }
    for name in ["multicluster-x-k8s-io", "net-gke-io", "networking-fleet-azure-com"] {
        until_refused(
            cluster.admin(),
            &service("shop", name, "labels: {tier: db}"),
            "[export-forbidden]",
        )?;
    }
    Ok(())
}

/// It got in while the webhook was auditing.
fn invalid_policy(admin: &Client) -> Result<()> {
    refuses(admin.apply(&export("broken", "api"))?, "ServiceExportPolicy `broken/bad` is invalid")?;
    refuses(admin.apply(&service("broken", "api", &export_to("shop")))?, "[rules-in-doubt]")?;
    admin.apply(&service("broken", "api", ""))?.ok()?;
    admin.apply(&manifest("ServiceExportPolicy broken/bad", "", "exportTo: [web]"))?.ok()?;
    until_allowed(admin, &export("broken", "api"))
}

fn mesh_config(admin: &Client) -> Result<()> {
    let local =
        "--from-literal=mesh={serviceSettings: [{settings: {clusterLocal: true}, hosts: ['*']}]}";
    let create = |namespace, name| {
        admin.kubectl(&["create", "configmap", name, "-n", namespace, local])?.ok()
    };
    let name_it = |place: Option<&str>| {
        let patch = json!({"spec": {"meshConfig": place}}).to_string();
        admin.kubectl(&["patch", "exportmesh/default", "--type=merge", "--patch", &patch])?.ok()
    };
    let request = export("broken", "api");
    admin.apply(&namespace("istio-system", ""))?.ok()?;
    create("istio-system", "istio")?;
    until_refused(admin, &request, "the MeshConfig's `serviceSettings`")?;
    name_it(Some("shop/istio"))?;
    until_refused(admin, &request, "there is no ConfigMap `shop/istio`")?;
    create("shop", "istio")?;
    until_refused(admin, &request, "the MeshConfig's `serviceSettings`")?;
    name_it(Some("shop/beyond-its-rights"))?;
    until_refused(admin, &request, "cannot read the MeshConfig")?;
    admin.kubectl(&["delete", "configmap/istio", "-n", "istio-system"])?.ok()?;
    name_it(None)?;
    until_allowed(admin, &request)
}

/// The webhook loses the right to watch across a restart, so its cache misses every new object.
fn outage(cluster: &mut ApiServer, webhook: &Webhook) -> Result<()> {
    let admin = cluster.admin().clone();
    let set_rules = |rules| {
        admin.kubectl(&["patch", ROLE, "--patch", &json!({"rules": rules}).to_string()])?.ok()
    };
    let rules = admin.get(&[ROLE])?["rules"].take();
    let may = |group, verb| json!({"apiGroups": [group], "resources": ["*"], "verbs": [verb]});
    set_rules(json!([may("*", "get"), may("exportgate.io", "list")]))?;
    cluster.stop();
    let mut direct = webhook.connect()?;
    assert_eq!(direct.get("/readyz")?.status, 200);
    assert_eq!(direct.review(&review("broken", "api"))?["allowed"], false);
    let unanswerable = direct.review(&review("unseen", "api"))?;
    says(&unanswerable["status"]["message"].to_string(), "[not-judged]")?;
    cluster.resume()?;
    eventually("the API server calls again", || {
        refuses(dry_run(&admin, &export("pci", "new"))?, "`pci`")
    })?;

    let together = |name, labels, metadata| {
        admin.apply(
            &[namespace(name, labels), service(name, "api", metadata), export(name, "api")]
                .concat(),
        )
    };
    let open = together("open", "", "")?;
    ensure!((open.code, &*open.stderr) == (Some(0), ""), "{open:?}");
    refuses(together("closed", "pci: 'true'", "")?, "guardrail `pci`")?;
    refuses(together("stored", "", "labels: {tier: db}")?, "guardrail `databases`")?;
    refuses(
        admin.kubectl(&["label", "service/api", "-n", "open", "tier=db"])?,
        "ServiceExport `open/api`",
    )?;
    assert!(webhook.metric(r#"lookups_total{result="found"}"#)? >= 4);
    assert!(webhook.metric(r#"watch_failures_total{resource="services"}"#)? > 0);

    admin.kubectl(&["delete", "exportguardrail/databases"])?.ok()?;
    until_allowed(&admin, &export("stored", "api"))?;
    set_rules(json!([may("*", "get")]))?;
    until_refused(
        &admin,
        &export("stored", "api"),
        "cannot confirm that it has the current guardrails",
    )?;
    set_rules(rules)?;

    // While it is paused the API server restarts, and forgets the version that its watches are at.
    eventually("all watches are back", || {
        let before = webhook.metric(r#"lookups_total{result="found"}"#)?;
        dry_run(&admin, &export("stored", "api"))?.ok()?;
        ensure!(webhook.metric(r#"lookups_total{result="found"}"#)? == before, "it still asks");
        Ok(())
    })?;
    webhook.process.signal("STOP")?;
    // A watch at etcd's last revision would simply resume, so this makes a later one.
    admin.kubectl(&["create", "secret", "generic", "unwatched"])?.ok()?;
    cluster.stop();
    cluster.resume()?;
    admin.kubectl(&["delete", "service/api", "-n", "stored"])?.ok()?;
    webhook.process.signal("CONT")?;
    eventually("it misses the Service", || {
        warns(dry_run(&admin, &export("stored", "api"))?, "[no-service]")
    })?;
    eventually("it tells why", || says(&webhook.process.log(), "the watch has expired"))
}

fn rotation(admin: &Client, webhook: &mut Webhook) -> Result<()> {
    let authority = Authority::new()?;
    let certificate = authority.issue(&["127.0.0.1"])?;
    std::fs::write(webhook.file("tls.crt"), &certificate.chain)?;
    eventually("it finds that the key does not fit", || {
        ensure!(webhook.metric(r#"certificate_reloads_total{result="failed"}"#)? > 0);
        Ok(())
    })?;
    std::fs::write(webhook.file("tls.key"), &certificate.key)?;
    webhook.authority = Some(authority.pem());
    eventually("it has the new certificate", || webhook.connect()?.get("/healthz"))?;

    let bundle = Outcome::of(&mut std::process::Command::new("base64"), &authority.pem())?.ok()?;
    let client = json!({"name": "objects.exportgate.io", "clientConfig": {"caBundle": bundle.replace('\n', "")}});
    let patch = json!({"webhooks": [client]}).to_string();
    admin
        .kubectl(&["patch", "validatingwebhookconfiguration", RELEASE, "--patch", &patch])?
        .ok()?;
    until_refused(admin, &export("pci", "new"), "guardrail `pci`")
}

/// It drains, and then holds back no more than it must.
fn way_out(admin: &Client, webhook: &mut Webhook) -> Result<()> {
    webhook.process.signal("TERM")?;
    assert_eq!(webhook.process.wait()?.code(), Some(0));
    refuses(admin.apply(&service("shop", "blocked", ""))?, "failed calling webhook")?;

    let guardrail = manifest("ExportGuardrail urgent", "", "limits: {export: Never}");
    admin
        .apply(
            &[service(RELEASE, "own", ""), service("kube-system", "dns", ""), guardrail].concat(),
        )?
        .ok()?;
    let status = r#"--patch={"status": {"conditions": []}}"#;
    admin.kubectl(&["patch", "service/old", "-n", "pci", "--subresource=status", status])?.ok()?;
    admin.kubectl(&["delete", "service/held", "-n", "pci", "--wait=false"])?.ok()?;
    let release = r#"--patch={"metadata": {"finalizers": null}}"#;
    admin.kubectl(&["patch", "service/held", "-n", "pci", release])?.ok()?;

    admin.kubectl(&["delete", "validatingwebhookconfiguration", RELEASE])?.ok()?;
    until_allowed(admin, &service("shop", "blocked", ""))
}
