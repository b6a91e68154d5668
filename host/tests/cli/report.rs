//! `exportgate report`, as a security team reads it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Folder, run};

const REPORT: &str = "report -f policies/exposure";

/// `NAME VIA` of each row.
fn rows(flags: &str) -> Vec<String> {
    let report = run(&format!("{REPORT} -o json {flags}")).json();
    let row = |it: &Value| ["name", "via"].map(|key| it[key].as_str().unwrap()).join(" ");
    report["exposures"].as_array().unwrap().iter().map(row).collect()
}

fn balancer(namespace: &str, name: &str, annotations: &Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": "LoadBalancer"}})
}

fn report_of(services: &[Value], flags: &str) -> String {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": services});
    Folder::with(&[("all.json", &list.to_string())])
        .run(&format!("report -f all.json {flags}"))
        .stdout
}

fn records(text: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn one_report_says_what_is_open_and_who_approved_it() {
    let report = run(&format!("{REPORT} -o json")).json();
    let gist = |it: &Value| {
        let (approval, exception) = (&it["approval"]["by"], &it["exception"]["approvedBy"]);
        json!([
            it["name"],
            it["via"],
            it["to"],
            it["intended"],
            it["inEffect"],
            approval,
            exception
        ])
    };
    assert_eq!(
        report["exposures"].as_array().unwrap().iter().map(gist).collect::<Value>(),
        json!([
            ["ledger", "Visibility", ["audit"], true, true, null, "security"],
            ["ledger", "Ingress", ["public"], false, true, null, null],
            ["cart", "Export", ["west"], true, true, "sre", null],
            ["storefront", "ExternalLoadBalancer", ["*"], true, true, "web-platform", null],
        ])
    );
    assert_eq!(report["notChecked"], json!([]));
    insta::assert_snapshot!(run(&format!("{REPORT} -o markdown")).stdout);
    insta::assert_snapshot!(run(&format!("{REPORT} -o csv")).stdout);
}

#[test]
fn each_filter_keeps_its_rows() {
    for (flags, kept) in [
        ("--unintended", &["ledger Ingress"][..]),
        ("--public", &["ledger Ingress", "storefront ExternalLoadBalancer"]),
        ("--public --in-namespace shop", &["storefront ExternalLoadBalancer"]),
        ("--via Export,Visibility", &["ledger Visibility", "cart Export"]),
        ("--cluster west", &[]),
        // The Service's own annotation outlasts the exception.
        ("--unintended --now 2099-01-31T00:00:00Z", &["ledger Visibility", "ledger Ingress"]),
    ] {
        assert_eq!(rows(flags), kept, "{flags}");
    }
    for (flags, words) in [("--cluster north", "north"), ("--now 2099-01-31", "RFC 3339")] {
        let refusal = run(&format!("{REPORT} {flags}"));
        assert!(refusal.status == 2 && refusal.stderr.contains(words), "{}", refusal.stderr);
    }
}

#[test]
fn no_cell_of_the_csv_is_a_formula() {
    for (reason, cell) in [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("a;=1+1", "a;'=1+1"),
        ("\"=1+1\"", "'\"=1+1\""),
        ("a, \"b\" = ü", "a, \"b\" = ü"),
        ("a\n=1+1", "a =1+1"),
        ("a\t=1+1", "a =1+1"),
    ] {
        let service = balancer("shop", "cart", &json!({"exportgate.io/reason": reason}));
        assert_eq!(records(&report_of(&[service], "-o csv --public"))[0]["reason"], cell);
    }
}

#[test]
fn an_approval_stays_text_in_markdown_and_on_a_terminal() {
    let hostile = "a|b`\n<img src=x>[c](d)\u{1b}[2J";
    let claim = json!({"exportgate.io/approved-by": hostile, "exportgate.io/reason": hostile});
    let services = [balancer("shop", "cart", &claim)];
    assert!(!report_of(&services, "--public").contains('\u{1b}'));
    let markdown = report_of(&services, "--public -o markdown");
    let row = markdown.lines().last().unwrap().replace("\\|", "");
    assert_eq!(row.matches('|').count(), 8, "{row}");
    let outside_code: String = row.split('`').step_by(2).collect();
    assert!(!outside_code.contains("<img") && !outside_code.contains("]("), "{row}");
}

#[test]
fn a_thousand_rows_that_inherit_the_same_fit_on_a_page_and_none_is_lost() {
    let service = |number: usize| {
        let mut service =
            balancer(&format!("team-{}", number / 50), &format!("s{number}"), &json!({}));
        service["spec"]["type"] = if number == 777 { "LoadBalancer" } else { "ClusterIP" }.into();
        service
    };
    let services: Vec<_> = (0..1000).map(service).collect();
    let text = report_of(&services, "");
    assert!(text.lines().count() < 40, "{text}");
    assert!(text.lines().nth(2).unwrap().contains("team-15/s777"), "{text}");
    assert!(text.contains("team-19/ (50 Services)") && text.contains("1001 exposures"), "{text}");
    let wide = report_of(&services, "--wide");
    assert_eq!(wide.lines().filter(|line| line.starts_with("  team-")).count(), 1001);
    assert_eq!(records(&report_of(&services, "-o csv")).len(), 1001);
}
