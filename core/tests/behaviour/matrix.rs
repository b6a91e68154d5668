//! The matrix of who reaches what, and the rest of what a page needs of the API.

use exportgate_core::Source;
use exportgate_core::api::{self, Session};
use exportgate_core::repository::NotRendered;
use serde_json::{Value, json};

const MESH: &str = "
apiVersion: exportgate.io/v1alpha1
kind: ExportMesh
metadata: {name: default}
spec: {clusters: [{name: east}, {name: west}]}
---
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: east-only}
spec:
  serviceSelector: {names: [vault]}
  limits: {consumers: [{clusterSelector: {names: [east]}}]}
---
apiVersion: exportgate.io/v1alpha1
kind: ServiceExportPolicy
metadata: {name: shared, namespace: shop}
spec:
  serviceSelector: {names: [cart, vault]}
  export: Auto
  consumers:
  - {namespaceSelector: {names: [web]}, serviceAccounts: [frontend]}
  - {namespaceSelector: {names: [shop]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: web}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: audit}}
---
{apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}}
---
{apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}}
---
{apiVersion: v1, kind: Service, metadata: {name: vault, namespace: shop}}
";

fn ask(text: &str, request: &Value) -> Value {
    let mut session = Session::default();
    let mut send = |request: &Value| -> Value {
        serde_json::from_slice(&session.handle(request.to_string().as_bytes())).unwrap()
    };
    let load = json!({"load": {"sources": [{"name": "mesh.yaml", "text": text}]}});
    assert_eq!(send(&load), json!({"ok": null}));
    send(request)
}

fn site(cluster: &str, namespace: &str) -> Value {
    json!({"cluster": cluster, "namespace": namespace})
}

#[test]
fn a_cell_counts_open_conditional_and_closed_services() {
    let matrix = &ask(MESH, &json!({"matrix": {"to": {"search": "east"}}}))["ok"];
    assert_eq!(matrix["to"], json!({"sites": [site("east", "shop")], "total": 1}));
    let expected = [
        ("east", "audit", [1, 0, 2]),
        ("east", "shop", [3, 0, 0]),
        ("east", "web", [1, 2, 0]),
        ("west", "audit", [0, 0, 3]),
        ("west", "shop", [1, 0, 2]),
        // The guardrail closes `vault` to the west, whatever the account.
        ("west", "web", [0, 1, 2]),
    ];
    assert_eq!(matrix["from"]["total"], expected.len());
    for (row, (cluster, namespace, [open, conditional, closed])) in expected.iter().enumerate() {
        assert_eq!(matrix["from"]["sites"][row], site(cluster, namespace));
        let tally = json!([{"open": open, "conditional": conditional, "closed": closed}]);
        assert_eq!(matrix["cells"][row], tally, "from {namespace}@{cluster}");
    }
}

#[test]
fn a_cell_tells_why_for_each_service() {
    let cell = json!({"matrixCell": {"from": site("west", "web"), "to": site("east", "shop")}});
    let answer = ask(MESH, &cell);
    let [cart, db, vault] = answer["ok"]["services"].as_array().unwrap().as_slice() else {
        panic!("{answer}");
    };
    assert_eq!(cart["access"], "Conditional");
    assert_eq!(cart["conditions"], json!([["namespace {web}, account frontend"]]));
    assert_eq!(cart["call"]["from"], "web/frontend@west");
    assert_eq!([&db["access"], &db["verdict"]["reason"]], ["Closed", "NotExported"]);
    assert_eq!([&vault["access"], &vault["conditions"]], [&json!("Closed"), &json!([])]);
}

#[test]
fn a_window_is_a_run_of_what_the_search_finds() {
    let window = json!({"matrix": {"from": {"search": " WEST @", "skip": 1, "take": 1}}});
    let matrix = &ask(MESH, &window)["ok"];
    assert_eq!(matrix["from"], json!({"sites": [site("west", "shop")], "total": 3}));
    let too_wide = ask(MESH, &json!({"matrix": {"to": {"take": 1001}}}));
    assert_eq!(too_wide["error"]["message"], "`take` is 1001; the most is 1000");
}

#[test]
fn there_is_no_matrix_while_a_guardrail_is_invalid() {
    let broken = MESH.replace("limits:", "limit:");
    let cell = json!({"from": site("west", "web"), "to": site("east", "shop")});
    for request in [json!({"matrix": {}}), json!({"matrixCell": cell})] {
        assert_eq!(ask(&broken, &request)["error"]["message"], "the input has invalid objects");
    }
}

#[test]
fn paths_are_located_in_the_order_of_a_walk() {
    let paths =
        ["a.YAML", "clusters/east/x/clusters/b/c.json", "clusters/n.yml", "a/Kustomization", "._a"];
    let expected = json!([
        {"path": "._a", "role": "Other"},
        {"path": "a/Kustomization", "role": "Kustomization"},
        {"path": "a.YAML", "role": "Manifest"},
        {"path": "clusters/east/x/clusters/b/c.json", "role": "Manifest", "cluster": "east"},
        {"path": "clusters/n.yml", "role": "Manifest"},
    ]);
    assert_eq!(ask(MESH, &json!({"locate": paths}))["ok"]["files"], expected);
}

#[test]
fn bytes_are_decoded_or_refused_with_their_place() {
    let decode = |bytes| serde_json::from_slice::<Value>(&api::decode("f", bytes)).unwrap();
    assert_eq!(decode(b"\xff\xfea\0\xe9\0"), json!({"ok": {"name": "f", "text": "a\u{e9}"}}));
    assert_eq!(decode(b"a\nb\xff")["error"]["findings"][0]["line"], 2);
}

#[test]
fn byte_order_marks_in_a_request_are_no_part_of_the_text() {
    let service = |name| {
        let object = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}});
        format!("\u{feff}{object}\n")
    };
    let answer = ask(&(service("a") + &service("b")), &json!({"decide": {}}));
    assert_eq!(answer["ok"]["services"].as_array().unwrap().len(), 2);
}

#[test]
fn a_column_is_found_by_the_name_of_a_service() {
    let found =
        |search| ask(MESH, &json!({"matrix": {"to": {"search": search}}}))["ok"]["to"].take();
    assert_eq!(found("shop/vault@west")["sites"], json!([site("west", "shop")]));
    assert_eq!(found("ledger")["total"], 0);
}

#[test]
fn the_call_of_a_conditional_cell_meets_the_policy_and_the_guardrail() {
    let text = crate::yaml(
        "Service shop/cart | | spec: {ports: [{name: a, port: 80}, {name: b, port: 81}]}
         Guardrail g | | spec: {limits: {consumers: [{serviceAccounts: [x]}, {serviceAccounts: [c, b], sourceAddresses: [{value: 10.0.0.0/8}]}]}}
         Policy shop/p | | spec: {consumers: [{serviceAccounts: [a, b], ports: [b], podSelector: {matchLabels: {k: v}}}]}",
    );
    let cell = json!({"matrixCell": {"from": site("local", "web"), "to": site("local", "shop")}});
    let sample = &ask(&text, &cell)["ok"]["services"][0]["call"];
    assert_eq!(
        json!([sample["from"], sample["port"], sample["fromAddress"], sample["fromLabels"]]),
        json!(["web/b@local", 81, "10.0.0.0", {"k": "v"}])
    );
}

#[test]
fn the_templates_of_a_chart_are_told_from_manifests() {
    let paths = ["a/Chart.yaml", "a/templates/x/b.yaml", "a/values.yaml", "b/templates/c.yaml"];
    let files = ask(MESH, &json!({"locate": paths}))["ok"]["files"].take();
    let roles: Vec<_> = files.as_array().unwrap().iter().map(|file| &file["role"]).collect();
    assert_eq!(roles, ["Chart", "Template", "Manifest", "Manifest"]);
}

#[test]
fn what_deploys_others_is_named_on_request_unless_it_comes_from_a_cluster() {
    let deployers = "
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: vat, namespace: shop}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: running, uid: a}}
";
    let sources = json!([{"name": "mesh", "text": MESH}, {"name": "apps", "text": deployers}]);
    let named = |unrendered: bool| -> Vec<Value> {
        let mut session = Session::default();
        let load = json!({"load": {"sources": sources, "unrendered": unrendered}});
        session.handle(load.to_string().as_bytes());
        let answer: Value = serde_json::from_slice(&session.handle(br#"{"check": {}}"#)).unwrap();
        let findings = answer["ok"]["findings"].as_array().unwrap().iter();
        let parts = findings.filter(|it| it["code"] == "not-rendered");
        parts.map(|it| json!([it["kind"], it["name"], it["line"]])).collect()
    };
    assert_eq!(
        named(true),
        [json!(["Application", "shop", 2]), json!(["HelmRelease", "shop/vat", 4])]
    );
    assert!(named(false).is_empty());
}

#[test]
fn a_null_among_helm_values_changes_a_release_and_the_order_of_keys_does_not() {
    let fingerprint = |values: &str| {
        let kind = "apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease";
        let text = format!("{{{kind}, metadata: {{name: vat}}, spec: {{values: {{{values}}}}}}}");
        NotRendered::deployers_in(&Source::new("vat.yaml", &text), "")[0].fingerprint
    };
    assert_eq!(fingerprint("a: 1, b: 2"), fingerprint("b: 2, a: 1"));
    assert_ne!(fingerprint("a: 1"), fingerprint("a: 1, b: null"));
}
