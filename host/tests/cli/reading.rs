//! Snapshots of what people read.

use insta::assert_snapshot;

use crate::{EXAMPLE, Folder, run, service};

#[test]
fn decide() {
    assert_snapshot!(run(&format!("decide {EXAMPLE}")).stdout);
}

#[test]
fn decide_narrowed() {
    assert_snapshot!(
        run(&format!("decide {EXAMPLE} --cluster us-east --in-namespace payments --exported"))
            .stdout
    );
}

#[test]
fn a_long_table_repeats_its_headings_and_shortens_its_lists() {
    let everywhere = "apiVersion: exportgate.io/v1alpha1\nkind: ServiceExportPolicy\n\
                      metadata: {name: p, namespace: istio-system}\nspec: {exportTo: [team-*]}\n";
    let services = (0..1000)
        .map(|n| format!("---\n{}  namespace: team-{}\n", service(&format!("s{n}")), n % 100));
    let folder = Folder::with(&[(
        "a.yaml",
        &(everywhere.to_owned() + &services.collect::<Vec<_>>().concat()),
    )]);
    let table = folder.run("decide -f .").stdout;
    assert_eq!(table.matches("CLUSTER").count(), 20);
    assert!(table.lines().all(|line| line.len() <= 120), "{table}");
    assert!(table.contains("team-0,team-1,team-10,team-11,+96"), "{table}");
    assert!(folder.run("decide -f . --wide").stdout.contains("team-98,team-99"));
}

#[test]
fn explain_cuts() {
    assert_snapshot!(run(&format!("explain payments/ledger {EXAMPLE}")).stdout);
}

#[test]
fn explain_exception() {
    assert_snapshot!(run(&format!("explain payments/gateway {EXAMPLE}")).stdout);
}

#[test]
fn explain_request_and_consumers() {
    assert_snapshot!(run(&format!("explain accounts/profiles@eu-central {EXAMPLE}")).stdout);
}

#[test]
fn explain_precedence_in_each_cluster() {
    assert_snapshot!(run("explain blog/api -f tests/cases/precedence.yaml").stdout);
}

#[test]
fn explain_mesh_config() {
    assert_snapshot!(run("explain shop/cart -f tests/cases/istio-mesh-config.yaml").stdout);
}

#[test]
fn explain_unknown_labels() {
    assert_snapshot!(run("explain pay/ledger -f tests/cases/missing-knowledge.yaml").stdout);
}

#[test]
fn reach() {
    let calls = [
        "--from web/frontend@us-west --to shop/cart@us-east --port http",
        "--from web/frontend@us-west --to shop/cart@us-east --port 9090",
        "--from web@us-west --to shop/cart@us-east --port 81",
        "--from audit@us-west --to payments/ledger",
        "--from shop@us-east --to payments/ledger",
        "--from web --to accounts/profiles@eu-central",
        "--from web --to payments/ledger@us-west",
    ];
    let told = calls
        .map(|call| format!("$ reach {call}\n{}", run(&format!("reach {call} {EXAMPLE}")).stdout));
    assert_snapshot!(told.join("\n"));
}

#[test]
fn check() {
    assert_snapshot!(run("check -f tests/cases/guardrails.yaml").stdout);
}

#[test]
fn check_across_clusters() {
    assert_snapshot!(run("check -f tests/cases/clusters-disagree.yaml").stdout);
}

#[test]
fn faults_in_several_files() {
    let policy = "apiVersion: exportgate.io/v1alpha1\nkind: ServiceExportPolicy\nmetadata:\n  name: p\n\
                  spec:\n  exprot: Auto\n  exportTo: [~]\n";
    let minified = format!(
        r#"{{"pad": "{}", "apiVersion": "v1", "kind": "Service", "metadata": {{"name": 1}}}}"#,
        "é".repeat(500)
    );
    let folder = Folder::with(&[
        ("a.yaml", policy),
        ("b.yaml", &format!("{}  labels: {{pci: true}}\r\n", service("b"))),
        ("c.yaml", &service("{{ .Release.Name }}")),
        ("d.json", &minified),
    ]);
    assert_snapshot!(folder.run("decide -f .").stderr);
}

#[test]
fn a_failing_test() {
    let test = "apiVersion: exportgate.io/v1alpha1\nkind: ExportTest\nmetadata: {name: t}\nspec:\n  \
                files: [mesh]\n  services:\n  - {service: default/a, exported: true}\n";
    let folder = Folder::with(&[("mesh/a.yaml", &service("a")), ("test.yaml", test)]);
    assert_snapshot!(folder.run("test .").stdout);
}
