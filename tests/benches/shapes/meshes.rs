//! Meshes on which a command could easily take quadratic time, each of any size.

use serde_json::{Value, json};

const OURS: &str = "exportgate.io/v1alpha1";

fn object(api_version: &str, kind: &str, (namespace, name): (&str, &str), spec: &Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// As JSON on one line.
fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)}).to_string()
}

fn service(namespace: &str, name: &str) -> Value {
    let spec = json!({"selector": {"app": "web"}, "ports": [{"name": "http", "port": 80}]});
    object("v1", "Service", (namespace, name), &spec)
}

fn policy(namespace: &str, spec: &Value) -> Value {
    object(OURS, "ServiceExportPolicy", (namespace, "default"), spec)
}

fn mesh(profile: &str) -> Value {
    let clusters = ["east", "west"].map(|it| json!({"name": it, "trustDomains": [it]}));
    let filter = json!({"url": "oci://registry.example/filter:1"});
    let spec = json!({"profile": profile, "clusters": clusters, "filter": filter});
    object(OURS, "ExportMesh", ("", "default"), &spec)
}

fn team(space: usize) -> String {
    format!("team-{}", space / 5)
}

/// Each has two Services. Five make a team, and every other one is for production.
fn namespaces(count: usize) -> impl Iterator<Item = Value> {
    (0..count).flat_map(|space| {
        let labels = json!({"team": team(space), "prod": (space % 2 == 0).to_string()});
        let name = format!("space-{space}");
        let metadata = json!({"name": name, "labels": labels});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        [namespace, service(&name, "api"), service(&name, "db")]
    })
}

/// Each namespace selects its own team.
pub(crate) fn selectors(size: usize) -> String {
    let policies = (0..size).map(|space| {
        let selectors = [json!({"matchLabels": {"team": team(space)}})];
        policy(
            &format!("space-{space}"),
            &json!({"export": "Auto", "exportToSelectors": selectors}),
        )
    });
    list(namespaces(size).chain(policies).chain([mesh("MCS")]))
}

/// One policy shows every Service to half of the namespaces.
pub(crate) fn broad(size: usize) -> String {
    let spec = json!({"exportToSelectors": [{"matchLabels": {"prod": "true"}}]});
    list(namespaces(size).chain([policy("istio-system", &spec), mesh("MCS")]))
}

/// One policy has that many globs, and any namespace might match each.
pub(crate) fn globs(size: usize) -> String {
    let globs: Vec<_> = (0..size).map(|number| format!("*-x{number}")).collect();
    let selectors: Vec<_> = globs.chunks(100).map(|names| json!({"names": names})).collect();
    list(namespaces(100).chain([policy("space-0", &json!({"exportToSelectors": selectors}))]))
}

/// One namespace of an ambient mesh has that many Services.
pub(crate) fn waypoints(size: usize) -> String {
    let services = (0..size).map(|number| service("space-0", &format!("api-{number}")));
    let rules = [policy("istio-system", &json!({"exportTo": ["."]})), mesh("IstioAmbient")];
    list(namespaces(2).chain(services).chain(rules))
}

/// One Service has that many pods, and a NetworkPolicy for every ten keeps the caller out.
pub(crate) fn pods(size: usize) -> String {
    let pods = (0..=size).map(|number| {
        let namespace = if number == 0 { "space-1" } else { "space-0" };
        let metadata = json!({"namespace": namespace, "name": format!("pod-{number}"), "labels": {"app": "web"}});
        let status = json!({"phase": "Running", "podIP": format!("10.1.{}.{}", number / 250, number % 250)});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": status})
    });
    let policies = (0..size / 10).map(|number| {
        let from = [json!({"podSelector": {"matchLabels": {"app": format!("other-{number}")}}})];
        let spec = json!({"podSelector": {}, "ingress": [{"from": from}]});
        object(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            ("space-0", &format!("from-{number}")),
            &spec,
        )
    });
    list(namespaces(2).chain(pods).chain(policies))
}

/// `check` has a finding to quote on each Service.
pub(crate) fn findings(size: usize) -> String {
    let faulty = |number| {
        let annotations = json!({"networking.istio.io/exportTo": "absent"});
        let metadata = json!({"namespace": "space-0", "name": format!("api-{number}"), "annotations": annotations});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata})
    };
    list(namespaces(1).chain((0..size).map(faulty)))
}

/// Every document has a quote or a bracket that is not closed.
pub(crate) fn unclosed(size: usize) -> String {
    ["---\nkind: \"Service\n", "---\nports: [80\n"].concat().repeat(size / 2)
}
