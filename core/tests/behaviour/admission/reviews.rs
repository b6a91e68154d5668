//! The review itself, and what a host is to do around it.

use exportgate_core::{LiveObject, ObjectKey, Review};
use serde_json::{Value, json};

use super::{PCI, Verdict, ask_engine, judge, live, manifests, question, review, seen_by};

#[test]
fn a_malformed_review_is_an_error_that_names_the_cause() {
    let fault = |text: &str| Review::read(text.as_bytes()).unwrap_err().message;
    let with = |pointer: &str, value: Value| {
        let mut review = review(None, "Service pay/api");
        *review.pointer_mut(pointer).unwrap() = value;
        review.to_string()
    };
    for (text, words) in [
        (String::new(), "EOF"),
        ("7".into(), "expected an AdmissionReview"),
        (with("/apiVersion", json!("admission.k8s.io/v2")), "expected `admission.k8s.io/v1`"),
        (with("/request/uid", json!("")), "`request.uid` is empty"),
        (with("/request/operation", json!("PATCH")), "unknown variant `PATCH`"),
        (with("/request/object", Value::Null), "`CREATE` needs a `request.object`"),
        (with("/request/object/metadata", json!([])), "expected a map"),
        (" ".repeat(Review::MAX_BYTES + 1), "larger than 8 MiB"),
    ] {
        assert!(fault(&text).contains(words), "{words:?} in {}", fault(&text));
    }
}

#[test]
fn an_object_takes_its_type_and_namespace_from_the_request() {
    let mut review = review(None, "ServiceExport pay/api");
    let request = &mut review["request"];
    request["object"] = json!({"metadata": {"name": "api"}});
    request["kind"] = json!({"group": "net.gke.io", "version": "v1", "kind": "ServiceExport"});
    request["namespace"] = "pay".into();
    judge(PCI, &review).is_refused("ServiceExport `pay/api`");
    review["request"]["kind"]["group"] = "example.com".into();
    judge(PCI, &review).silently();
}

#[test]
fn what_cannot_be_read_is_refused_and_excuses_nothing() {
    let wide = seen_by("*");
    let mut nameless = review(None, &wide);
    nameless["request"]["object"]["metadata"]["name"] = Value::Null;
    judge(PCI, &nameless).is_refused("there is no name");
    judge(PCI, &review(Some(&wide.replace("api", "other")), &wide)).is_refused("`pci`");
    judge(PCI, &review(None, "Service pay/api | labels: []")).is_refused("[invalid-object]");
}

#[test]
fn an_escaped_key_is_the_same_key() {
    let service =
        manifests(&seen_by("*")).remove(0).to_string().replace("io/export", "io\\/export");
    let mut cluster = live("");
    cluster.insert(LiveObject::read(&service).unwrap().unwrap());
    let mut admit = question(&review(None, "Guardrail g | | spec: {limits: {exportTo: ['.']}}"));
    admit.prepare(&cluster);
    Verdict(ask_engine(&cluster, admit)["response"].take()).warns("`Service/pay/api`");
}

#[test]
fn an_audit_warns_of_what_it_would_refuse() {
    let mut admit = question(&review(None, "ServiceExport pay/api"));
    admit.audit = true;
    let verdict = Verdict(json!(crate::fleet(PCI).admit(&admit).unwrap().response));
    verdict.passes().warns("would be refused: [export-forbidden]");
    assert_eq!(verdict.0["auditAnnotations"]["verdict"], "would-refuse");
    Verdict(json!(admit.fail("no engine").response))
        .passes()
        .warns("cannot judge this write: no engine");
}

#[test]
fn a_failure_refuses_all_but_a_deletion() {
    let mut review = review(None, "Service shop/cart");
    assert!(!question(&review).fail("no engine").response.allowed);
    review["request"]["operation"] = "DELETE".into();
    assert!(question(&review).fail("no engine").response.allowed);
}

#[test]
fn files_must_be_valid_and_say_which_cluster() {
    let admit = question(&review(None, "Service shop/cart"));
    let refusal = |cluster| crate::fleet(cluster).admit(&admit).unwrap_err().message;
    assert_eq!(refusal("Guardrail g"), "the input has invalid objects");
    let two = "ExportMesh default | | spec: {clusters: [{name: east}, {name: west}]}";
    assert!(refusal(two).contains("the input has the clusters"));
}

#[test]
fn a_host_is_told_what_its_cache_may_be_missing() {
    let missing = |old: Option<&str>, new: &str| -> Vec<_> {
        question(&review(old, new)).prepare(&live(PCI)).iter().map(ObjectKey::to_string).collect()
    };
    assert_eq!(missing(None, "ServiceExport new/api"), ["Namespace `new`", "Service `new/api`"]);
    assert_eq!(missing(Some(&seen_by("far")), &seen_by("far,new,web")), ["Namespace `new`"]);
    assert!(missing(Some("ServiceExport pay/api"), "ServiceExport pay/api").is_empty());
}

#[test]
fn a_verdict_is_provisional_only_where_an_unseen_export_would_change_it() {
    let cluster = live(PCI);
    let answer = |service: &str, export: Option<&str>| {
        let mut admit = question(&review(None, service));
        admit.prepare(&cluster);
        for export in manifests(export.unwrap_or_default()) {
            admit.bring(LiveObject::read(&export.to_string()).unwrap().unwrap());
        }
        ask_engine(&cluster, admit)
    };
    let never = "Service shop/cart | labels: {exportgate.io/export: never}";
    assert_eq!(answer(never, None)["provisional"], true);
    assert_eq!(answer(never, Some("ServiceExport shop/cart"))["response"]["allowed"], false);
    assert_eq!(answer("Service shop/cart", None)["provisional"], Value::Null);
    assert_eq!(answer("Service pay/api", None)["provisional"], Value::Null);
}

#[test]
fn a_live_cluster_changes_only_with_what_is_read() {
    let read = |shorthand| LiveObject::read(&manifests(shorthand)[0].to_string()).unwrap().unwrap();
    let mut cluster = live("Service pay/api | annotations: {note: y}\nPolicy pay/p");
    let version = cluster.rules_version();
    assert!(!cluster.insert(read("Service pay/api | annotations: {note: x} | status: {a: b}")));
    assert!(!cluster.insert(read("Policy pay/p | resourceVersion: 9 | status: {a: b}")));
    assert!(cluster.insert(read("Service pay/api | labels: {a: b}")));
    assert_eq!(cluster.rules_version(), version);
    assert!(cluster.remove(&read("Policy pay/p").key()));
    assert!(!cluster.remove(&read("Policy pay/p").key()));
    assert!(cluster.rules_version() > version);
}
