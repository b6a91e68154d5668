//! An ExportTest fails whenever it does not prove what it says.

use exportgate_core::{ExportTest, Source};

use crate::{read, yaml};

fn failures(spec: &str) -> Vec<String> {
    let text = yaml(&format!(
        "Service a/b\nService a/c | labels: {{exportgate.io/export: x}}\nExportTest t | | spec: {{{spec}}}"
    ));
    let tests = ExportTest::find(&Source::new("in.yaml", &text)).unwrap();
    let report = tests.first().unwrap().run(&read(&text).unwrap());
    assert_eq!(report.passed, report.failures.is_empty());
    report.failures.into_iter().map(|failure| failure.message).collect()
}

#[test]
fn true_expectations_pass() {
    let spec = "services: [{service: a/b, export: Manual, exported: false, exportTo: ['*']}], \
                reach: [{from: web, to: a/x, reason: NoService}], \
                errors: [{code: invalid-marker, object: Service/a/c@local}]";
    assert_eq!(failures(spec), [""; 0]);
}

#[test]
fn each_false_or_empty_expectation_fails() {
    for (spec, words) in [
        ("", "the test expects nothing"),
        ("services: [], warnings: []", "the test expects nothing"),
        ("services: [{service: a/b}]", "nothing is expected of `a/b`"),
        ("services: [{service: a/b, exprted: true}]", "did you mean `exported`?"),
        ("services: [{service: a/x, exported: false}]", "there is no Service `a/x`"),
        ("services: [{service: a/b@mars, exported: false}]", "there is no cluster `mars`"),
        ("services: [{service: a/b, export: Auto}]", "`export` is `Manual`, not `Auto`"),
        ("services: [{service: a/b, exported: true}]", "`exported` is `false`, not `true`"),
        ("services: [{service: a/b, reason: Never}]", "`reason` is `NotRequested`, not `Never`"),
        ("services: [{service: a/b, exportTo: ['.']}]", "`exportTo` is `[*]`, not `[a]`"),
        ("reach: [{from: web, to: a/b}]", "nothing is expected of this call"),
        ("reach: [{from: web, to: a/b, allowed: false}]", "`allowed` is `true`, not `false`"),
        ("reach: [{from: web, to: a/b, reason: NoPort}]", "`reason` is `Allowed`, not `NoPort`"),
        ("reach: [{from: web, to: a/x, allowed: false}]", "there is no Service `a/x`"),
        ("errors: []", "error `invalid-marker`"),
        ("errors: [{code: invalid-marker, object: Service/a/b}]", "expected the error"),
        ("warnings: [no-service]", "expected the warning `no-service`"),
        ("warnings: [invalid-marker]", "expected the warning `invalid-marker`"),
    ] {
        let failures = failures(spec);
        assert!(failures.first().is_some_and(|it| it.contains(words)), "{spec}: {failures:?}");
    }
}

#[test]
fn a_refusal_of_a_misspelt_cluster_proves_nothing() {
    let failures = |cluster: &str| {
        let text = yaml(&format!(
            "ExportMesh default | | spec: {{clusters: [{{name: east}}, {{name: west}}]}}
             Service a/b
             ExportTest t | | spec: {{reach: [{{from: web@{cluster}, to: a/b@east, allowed: false}}]}}"
        ));
        let tests = ExportTest::find(&Source::new("in.yaml", &text)).unwrap();
        let failures = tests[0].run(&read(&text).unwrap()).failures;
        failures.into_iter().map(|failure| failure.message).collect::<Vec<_>>()
    };
    assert_eq!(failures("eats"), ["there is no cluster `eats`; did you mean `east`?"]);
    assert_eq!([failures("west"), failures("elsewhere")].concat(), [""; 0]);
}
