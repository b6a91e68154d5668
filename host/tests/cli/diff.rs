//! `exportgate diff`: its formats, its exit status and its two inputs.

use std::fs;

use serde_json::json;

use crate::{Folder, Run, checkout, service};

/// The example mesh, and a change to it that gives and takes in several ways.
fn example(more: &str) -> Run {
    let read = |file| fs::read_to_string(checkout().join("policies/three-clusters").join(file));
    let shop = read("shop.yaml").unwrap().replace("[\".\", web]", "[\".\", web, audit, \"pr-*\"]");
    let rules =
        read("guardrails.yaml").unwrap().replace("  message", "  enforcement: Warn\n  message");
    let change =
        Folder::with(&[("a.yaml", &shop.replace("[http]", "[metrics]")), ("b.yaml", &rules)]);
    let arguments = format!("diff -f policies/three-clusters {more} --new");
    Run::of(crate::command(checkout(), &arguments).arg(change.0.path()))
}

fn policy(spec: &str) -> String {
    let head = "apiVersion: exportgate.io/v1alpha1\nkind: ServiceExportPolicy\nmetadata: {name: p}";
    format!("{head}\nspec: {spec}\n")
}

#[test]
fn text_tells_who_gains_and_who_loses_once_for_all_clusters() {
    insta::assert_snapshot!(example("").stdout);
}

#[test]
fn markdown_is_a_table() {
    insta::assert_snapshot!(example("-o markdown").stdout);
}

#[test]
fn json_has_each_cluster_with_names_and_both_decisions() {
    let diff = example("-o json").json();
    let changes = diff["changes"].as_array().unwrap();
    let carts: Vec<_> = changes.iter().filter(|change| change["name"] == "cart").collect();
    let clusters: Vec<_> = carts.iter().map(|change| &change["cluster"]).collect();
    assert_eq!(clusters, ["eu-central", "us-east", "us-west"]);
    let cart = carts[0];
    assert_eq!([&diff["widens"], &cart["widens"]], [true, true]);
    assert_eq!(cart["gains"][0]["names"], json!(["audit"]));
    assert_eq!(cart["losses"][0]["example"]["port"], 80);
    assert_eq!(cart["old"]["exportTo"], json!(["shop", "web"]));
    assert_eq!(cart["new"]["exportTo"], json!(["audit", "shop", "web"]));
    assert!(example("-o yaml").stdout.starts_with("widens: true\nchanges:\n"));
}

#[test]
fn the_exit_status_follows_fail_on() {
    let folder = Folder::with(&[
        ("cart.yaml", &service("cart")),
        ("narrow.yaml", &policy("{exportTo: [web]}")),
        ("wide.yaml", &policy("{exportTo: [web, audit]}")),
    ]);
    for (old, new, statuses) in
        [("wide", "wide", [0, 0, 0]), ("wide", "narrow", [1, 0, 0]), ("narrow", "wide", [1, 1, 0])]
    {
        let status = |flag| {
            folder
                .run(&format!("diff -f cart.yaml --old {old}.yaml --new {new}.yaml {flag}"))
                .status
        };
        assert_eq!(
            ["", "--fail-on widening", "--fail-on never"].map(status),
            statuses,
            "{old} {new}"
        );
    }
}

#[test]
fn a_side_that_cannot_be_decided_is_named_and_never_passes() {
    let folder =
        Folder::with(&[("ok.yaml", &service("a")), ("bad.yaml", &policy("{export: Yes!}"))]);
    for (sides, complaint) in [
        ("--old bad.yaml --new ok.yaml", "before the change: the input has invalid objects"),
        ("--old ok.yaml --new bad.yaml", "after the change: the input has invalid objects"),
        ("--old ok.yaml --new gone.yaml", "after the change: cannot read `gone.yaml`"),
        ("--old - --new -", "standard input can be read only once"),
        ("--new ok.yaml", "--old"),
    ] {
        let run = folder.run(&format!("diff --fail-on never {sides}"));
        assert_eq!((run.status, &*run.stdout), (2, ""), "{sides}");
        assert!(run.stderr.contains(complaint), "{}", run.stderr);
    }
}

#[test]
fn names_stay_text_in_markdown() {
    let odd = service(r#""a`|<b>\\|\n[x](y)""#);
    let folder = Folder::with(&[("old.yaml", &service("a")), ("odd.yaml", &odd)]);
    let printed = folder.run("diff -f old.yaml --new odd.yaml -o markdown").stdout;
    let row = printed.lines().last().unwrap();
    assert!(
        row.starts_with(r"| `default/a'\|<b>\ \|\n[x](y)` (added) **widens** | `local` |"),
        "{row}"
    );
}

#[test]
fn markdown_fits_a_comment_and_leads_with_what_widens() {
    let many: Vec<_> = (0..1000).map(|number| service(&format!("gone-{number}"))).collect();
    let folder = Folder::with(&[("old.yaml", &many.join("---\n")), ("new.yaml", &service("zoo"))]);
    let printed = folder.run("diff --old old.yaml --new new.yaml -o markdown").stdout;
    assert!(
        printed.len() < 65_536 && printed.starts_with("### exportgate: 1001 changes, 1 widening")
    );
    assert!(printed.lines().nth(4).unwrap().contains("`default/zoo`"));
    assert!(printed.lines().last().unwrap().starts_with("**Left out for length: "));
}
