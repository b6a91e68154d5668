//! `--baseline`, `--deny` and `--allow`, and what declaring clusters means to them.

use serde_json::Value;

use crate::Folder;

const GUARDRAIL: &str = "apiVersion: exportgate.io/v1alpha1\nkind: ExportGuardrail\nmetadata: {name: inside}\n\
                         spec: {limits: {exportTo: ['.']}}\n";

fn service(name: &str, metadata: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}, namespace: shop, {metadata}}}, spec: {{{spec}}}}}\n"
    )
}

fn seen_by(name: &str, namespaces: &str) -> String {
    service(name, &format!("annotations: {{networking.istio.io/exportTo: '{namespaces}'}}"), "")
}

fn policy(spec: &str) -> String {
    format!(
        "---\n{{apiVersion: exportgate.io/v1alpha1, kind: ServiceExportPolicy, metadata: {{name: p, namespace: shop}}, spec: {{{spec}}}}}\n"
    )
}

fn mesh(clusters: &str) -> String {
    let clusters: Vec<_> = clusters.split(' ').map(|name| format!("{{name: {name}}}")).collect();
    format!(
        "---\n{{apiVersion: exportgate.io/v1alpha1, kind: ExportMesh, metadata: {{name: default}}, spec: {{clusters: [{}]}}}}\n",
        clusters.join(", ")
    )
}

fn change(old: &str, new: &str) -> Folder {
    Folder::with(&[("old/a.yaml", old), ("new/b.yaml", new)])
}

#[test]
fn a_baseline_excuses_a_finding_wherever_it_moves_but_not_a_wider_or_a_further_one() {
    let old = GUARDRAIL.to_owned() + &seen_by("cart", "web,audit");
    for (new, status) in [
        (service("first", "", "") + &seen_by("cart", "audit,web"), 0),
        (seen_by("cart", "web"), 0),
        (seen_by("cart", "web,audit") + &mesh("east west"), 0),
        (seen_by("cart", "web,audit,pay"), 1),
        (seen_by("cart", "*"), 1),
        (seen_by("db", "web"), 1),
    ] {
        let folder = change(&old, &(GUARDRAIL.to_owned() + &new));
        assert_eq!(folder.run("check -f new").status, 1);
        assert_eq!(folder.run("check -f new --baseline old").status, status, "{new}");
    }
    let folder = change(&old, &old);
    let codes = |all: &Value| {
        all.as_array().unwrap().iter().map(|it| it["code"].clone()).collect::<Value>()
    };
    let answer = folder.run("check -f new --baseline old -o json").json();
    assert_eq!(
        codes(&answer["baseline"]),
        codes(&folder.run("check -f new -o json").json()["findings"])
    );
    assert_eq!(answer["findings"], Value::Array(Vec::new()));
    let sarif = folder.run("check -f new --baseline old -o sarif").json();
    assert_eq!(sarif["runs"][0]["results"][0]["baselineState"], "unchanged");
    assert_eq!(folder.run("check -f new --baseline gone").status, 2);
}

#[test]
fn no_baseline_excuses_an_invalid_rule() {
    let broken = GUARDRAIL.replace("limits", "limit") + &seen_by("cart", "*");
    assert_eq!(change(&broken, &broken).run("check -f new --baseline old").status, 1);
}

#[test]
fn deny_makes_one_warning_fail() {
    let folder = change(
        &service("cart", "", ""),
        &(service("cart", "", "") + &policy("serviceSelector: {names: [db]}, export: Never")),
    );
    assert_eq!(folder.run("check -f new --deny no-service").status, 0);
    let denied = folder.run("check -f new --baseline old --deny no-service,policy-unused");
    assert!(
        denied.status == 1 && denied.stdout.starts_with("error[policy-unused]"),
        "{}",
        denied.stdout
    );
    assert_eq!(folder.run("check -f new --baseline new --deny policy-unused").status, 0);
    assert_eq!(folder.run("check -f new --deny policy-unused --ignore policy-unused").status, 2);
}

#[test]
fn new_allows_only_what_unchanged_policy_gives() {
    let (private, export) = (
        policy("exportTo: ['.', web]"),
        "---\n{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceExport, metadata: {name: db, namespace: shop}}",
    );
    let old = private.clone() + &service("cart", "", "");
    for (new, status) in [
        (old.clone() + &service("db", "", ""), 0),
        (old.clone() + &seen_by("db", "."), 0),
        (old.clone() + &seen_by("db", ".,audit"), 1),
        (old.clone() + &service("db", "labels: {exportgate.io/export: auto}", ""), 1),
        (old.clone() + &service("db", "annotations: {service.cilium.io/global: 'true'}", ""), 1),
        (old.clone() + &service("db", "", "") + export, 1),
        (old.clone() + &service("db", "", "type: LoadBalancer"), 1),
        (policy("exportTo: ['*']") + &service("db", "", ""), 1),
        (private + &seen_by("cart", "*") + &service("db", "", ""), 1),
    ] {
        let run = change(&old, &new).run("diff --old old --new new --fail-on widening --allow new");
        assert_eq!(run.status, status, "{new}\n{}", run.stdout);
        assert!(run.stdout.contains("shop/db in local (added)  widens"), "{}", run.stdout);
    }
    let exporting = policy("export: Auto") + &mesh("east west");
    let folder = change(&exporting, &(exporting.clone() + &service("db", "", "")));
    assert_eq!(folder.run("diff --old old --new new --allow new").status, 0);
}

#[test]
fn an_allowed_aspect_is_listed_and_does_not_fail() {
    let folder = change(&seen_by("cart", "."), &service("cart", "", "type: NodePort"));
    let diff = |allowed| {
        folder
            .run(&format!("diff --old old --new new --fail-on widening --allow {allowed} -o json"))
    };
    assert_eq!(
        [diff("exportTo").status, diff("exportTo,publishing").status, diff("all").status],
        [1, 0, 2]
    );
    let answer = diff("exportTo,publishing").json();
    assert_eq!(
        (&answer["widens"], &answer["changes"][0]["gains"][0]["allowed"]),
        (&true.into(), &true.into())
    );
}

#[test]
fn to_declare_the_clusters_that_exist_is_no_widening_and_a_further_one_is() {
    let cart = service("cart", "labels: {exportgate.io/export: auto}", "");
    let status = |old: &str, new: &str| change(old, new).run("diff --old old --new new").status;
    assert_eq!(status(&cart, &(cart.clone() + &mesh("east west"))), 0);
    assert_eq!(status(&service("cart", "", ""), &(cart.clone() + &mesh("east west"))), 1);
    assert_eq!(status(&(cart.clone() + &mesh("east")), &(cart.clone() + &mesh("east west"))), 1);

    let folder = Folder::with(&[
        ("old/clusters/east/a.yaml", &cart),
        ("new/clusters/east/a.yaml", &cart),
        ("new/mesh.yaml", &mesh("east west")),
        ("more/clusters/west/a.yaml", &service("db", "", "")),
    ]);
    assert_eq!(folder.run("diff --old old --new new").status, 0);
    assert!(folder.run("diff --old old --new new --new more").stdout.contains("  cluster `west`"));
}
