//! Admission of manifests, without an API server.

use exportgate_core::api::Session;
use serde_json::{Value, json};

const GUARDRAIL: &str = "
apiVersion: exportgate.io/v1alpha1
kind: ExportGuardrail
metadata: {name: local}
spec: {limits: {export: Never}}
";
const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: cart}}";
const EXPORT: &str =
    "{apiVersion: multicluster.x-k8s.io/v1alpha1, kind: ServiceExport, metadata: {name: cart}}";

fn send(session: &mut Session, request: &Value) -> Value {
    serde_json::from_slice(&session.handle(request.to_string().as_bytes())).unwrap()
}

fn source(manifests: &[&str]) -> Value {
    json!({"name": "a.yaml", "text": manifests.join("\n---\n")})
}

fn loaded(manifests: &[&str]) -> Session {
    let mut session = Session::default();
    let answer = send(&mut session, &json!({"load": {"sources": [source(manifests)]}}));
    assert_eq!(answer, json!({"ok": null}));
    session
}

/// Each write's operation and verdict.
fn outcomes(session: &mut Session, manifests: &[&str]) -> Value {
    let answer = send(session, &json!({"rehearse": {"source": source(manifests)}}));
    let writes = answer["ok"]["writes"].as_array().unwrap().iter();
    writes.map(|write| json!([write["operation"], write["response"]["allowed"]])).collect()
}

#[test]
fn a_write_sees_the_admitted_ones_before_it_and_leaves_the_input_alone() {
    let mut session = loaded(&[SERVICE]);
    assert_eq!(
        outcomes(&mut session, &[GUARDRAIL, GUARDRAIL, EXPORT, EXPORT]),
        json!([["CREATE", true], ["UPDATE", true], ["CREATE", false], ["CREATE", false]])
    );
    assert_eq!(outcomes(&mut session, &[EXPORT]), json!([["CREATE", true]]));
}

#[test]
fn an_object_of_the_input_is_updated_and_its_old_violation_passes() {
    let all = [
        GUARDRAIL,
        SERVICE,
        EXPORT,
        "{apiVersion: v1, kind: Namespace, metadata: {name: default}}",
        "{apiVersion: v1, kind: Node, metadata: {name: a}}",
        "{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: a}}",
    ];
    assert_eq!(outcomes(&mut loaded(&all), &all), json!(vec![json!(["UPDATE", true]); 6]));
}

#[test]
fn what_cannot_be_judged_is_an_error() {
    let mut session = loaded(&[SERVICE]);
    for (manifests, message) in [
        (&[SERVICE, "["][..], "the input cannot be read"),
        (&["{kind: Pod, apiVersion: v1}"], "there is no manifest of a kind that admission judges"),
        (&[SERVICE; 101], "there are 101 manifests; the most is 100"),
    ] {
        let answer = send(&mut session, &json!({"rehearse": {"source": source(manifests)}}));
        assert_eq!(answer["error"]["message"], message);
    }
}

#[test]
fn each_manifest_is_accounted_for_and_an_assumed_guardrail_is_told() {
    let pci = GUARDRAIL.replace("spec: {", "spec: {namespaceSelector: {matchLabels: {pci: a}}, ");
    let others = [
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}}",
        "{apiVersion: v1, kind: Servce, metadata: {name: a}}",
        "{apiVersion: v1, kind: Service, metadata: {name: a, lables: {}}}",
    ];
    let request = json!({"rehearse": {"source": source(&[&[EXPORT], &others[..]].concat())}});
    let answer = send(&mut loaded(&[&pci, SERVICE]), &request);
    let told = |list: &Value| -> Vec<_> {
        list.as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{}: {}", it["line"], it["message"]))
            .collect()
    };
    assert_eq!(
        told(&answer["ok"]["writes"][0]["guardrails"]),
        [
            "4: \"guardrail `local` is only assumed to cover `default`: the input lacks that Namespace, so its labels are unknown\""
        ]
    );
    assert_eq!(
        told(&answer["ok"]["notJudged"]),
        [
            "3: \"the webhook is not asked about the kind `Deployment`\"",
            "5: \"a manifest has the kind `Servce`, so it is not read; did you mean `Service`?\"",
        ]
    );
    assert_eq!(told(&answer["ok"]["nearMisses"]).len(), 1);
}

#[test]
fn an_invalid_request_names_its_field() {
    let mut session = loaded(&[SERVICE]);
    for (call, message) in [
        (json!({"from": "größe", "to": "a/b"}), "the request is invalid at `reach.from`: "),
        (
            json!({"from": "a", "to": "cart", "port": 80}),
            "the request is invalid at `reach.to`: `cart` is not",
        ),
        (
            json!({"from": "a", "to": "a/b", "toAddress": "1"}),
            "the request is invalid at `reach.toAddress`: invalid IP",
        ),
        (json!({"from": "a"}), "the request is invalid: missing field `to`"),
    ] {
        let told = send(&mut session, &json!({"reach": call}))["error"]["message"].to_string();
        assert!(told.starts_with(&format!("\"{message}")) && !told.contains("column"), "{told}");
    }
}

#[test]
fn a_guardrail_is_assumed_where_unknown_labels_might_match_an_exception() {
    let except = "spec: {except: [{namespaceSelector: {matchLabels: {open: a}}}], ";
    let guardrail = GUARDRAIL.replace("spec: {", except);
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default}}";
    for (stored, is_assumed) in [(&[SERVICE][..], true), (&[SERVICE, namespace], false)] {
        let request = json!({"rehearse": {"source": source(&[EXPORT])}});
        let answer = send(&mut loaded(&[&[&*guardrail], stored].concat()), &request);
        let told = answer["ok"]["writes"][0]["guardrails"][0]["message"].as_str().unwrap();
        assert_eq!(told.contains("only assumed"), is_assumed, "{told}");
    }
}
