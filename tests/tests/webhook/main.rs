//! The webhook, its CRDs and its chart, against a real API server.

#![cfg(feature = "e2e")]
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "helpers of tests may panic")]

mod admission;
mod chart;
mod crds;
mod crowds;
mod exposure;
mod lifecycle;
mod modules;
mod server;

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use exportgate_tests::daemon::eventually;
use exportgate_tests::kubernetes::{ApiServer, Client, Outcome};
use exportgate_tests::webhook::Webhook;
use serde_json::{Value, json};

const MCS: &str = "multicluster.x-k8s.io";
/// Limits that a loaded machine does not reach.
const PATIENT: [&str; 2] = ["webhook.timeoutSeconds=30", "webhook.extraArgs={--deadline=9}"];

/// An enforcing cluster that tests share, each in namespaces of its own.
static SHARED: LazyLock<(Webhook, ApiServer)> = LazyLock::new(|| {
    let cluster = ApiServer::start().unwrap();
    cluster.install_crds().unwrap();
    cluster.install_foreign_crd("ServiceExport", MCS, &["v1beta1", "v1alpha1"]).unwrap();
    cluster.install_foreign_crd("VirtualService", "networking.istio.io", &["v1"]).unwrap();
    for kind in ["HTTPRoute", "Gateway", "ReferenceGrant"] {
        cluster.install_foreign_crd(kind, "gateway.networking.k8s.io", &["v1"]).unwrap();
    }
    cluster.admin().apply(include_str!("cluster.yaml")).unwrap().ok().unwrap();
    let values = [&PATIENT[..], &["cluster=east", "webhook.mode=enforce"]].concat();
    let webhook = Webhook::install(&cluster, &values).unwrap().ready().unwrap();
    until_refused(cluster.admin(), &export("pci", "probe"), "guardrail `pci`").unwrap();
    (webhook, cluster)
});

fn admin() -> &'static Client {
    SHARED.1.admin()
}

fn kubectl(line: &str) -> Result<Outcome> {
    admin().kubectl(&line.split(' ').collect::<Vec<_>>())
}

/// A manifest from its `KIND [NAMESPACE/]NAME`, more of its metadata, and its spec, as flow YAML.
fn manifest(what: &str, metadata: &str, spec: &str) -> String {
    let (kind, path) = what.split_once(' ').unwrap();
    let api_version = match kind {
        "Namespace" | "Service" => "v1",
        "ServiceExport" => "multicluster.x-k8s.io/v1alpha1",
        "VirtualService" => "networking.istio.io/v1",
        "Ingress" => "networking.k8s.io/v1",
        "HTTPRoute" | "Gateway" | "ReferenceGrant" => "gateway.networking.k8s.io/v1",
        _ => "exportgate.io/v1alpha1",
    };
    let (namespace, name) = path.split_once('/').unwrap_or(("null", path));
    format!(
        "---\napiVersion: {api_version}\nkind: {kind}\n\
         metadata: {{name: {name}, namespace: {namespace}, {metadata}}}\nspec: {{{spec}}}\n"
    )
}

fn namespace(name: &str, labels: &str) -> String {
    manifest(&format!("Namespace {name}"), &format!("labels: {{{labels}}}"), "")
}

fn service(namespace: &str, name: &str, metadata: &str) -> String {
    manifest(&format!("Service {namespace}/{name}"), metadata, "ports: [{port: 80}]")
}

fn export(namespace: &str, name: &str) -> String {
    manifest(&format!("ServiceExport {namespace}/{name}"), "", "")
}

fn export_to(value: &str) -> String {
    format!("annotations: {{networking.istio.io/exportTo: '{value}'}}")
}

fn dry_run(client: &Client, manifests: &str) -> Result<Outcome> {
    client.kubectl_with(&["apply", "--dry-run=server", "--filename=-"], manifests)
}

/// Waits until the webhook has heard of a change, after which it refuses `manifests` with `words`.
fn until_refused(client: &Client, manifests: &str, words: &str) -> Result<()> {
    eventually("the write is refused", || says(&dry_run(client, manifests)?.refused()?, words))
}

fn until_allowed(client: &Client, manifests: &str) -> Result<()> {
    eventually("the write is allowed", || dry_run(client, manifests)?.ok().map(drop))
}

fn says(text: &str, words: &str) -> Result<()> {
    ensure!(text.contains(words), "{words:?} is not in:\n{text}");
    Ok(())
}

fn refuses(outcome: Outcome, words: &str) -> Result<()> {
    says(&outcome.refused()?, words)
}

fn warns(outcome: Outcome, words: &str) -> Result<()> {
    says(&outcome.stderr, words).and(outcome.ok().map(drop))
}

/// The creation of a ServiceExport.
fn review(namespace: &str, name: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1",
        "operation": "CREATE",
        "kind": {"group": MCS, "version": "v1alpha1", "kind": "ServiceExport"},
        "namespace": namespace,
        "name": name,
        "userInfo": {"username": "dev"},
        "object": {"metadata": metadata},
    }})
}
