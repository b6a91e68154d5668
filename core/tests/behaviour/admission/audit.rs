//! Each admitted write that widens has its user and its gain in the audit trail, and no other has.

use serde_json::json;

use super::{create, judge, manifests, review, seen_by, update};

const CLUSTER: &str = "Namespace pay\nNamespace web";
const PRIVATE: &str = "Policy pay/p | | spec: {exportTo: [.]}";

#[test]
fn a_write_that_widens_is_recorded_with_its_user() {
    let verdict = update(CLUSTER, &seen_by("."), &seen_by(".,web"));
    assert_eq!(
        verdict.0["auditAnnotations"],
        json!({"gain": "Service `pay/api`, exportTo: namespace `web`", "user": "dev"})
    );
    for (old, new) in [(".,web", "."), (".", ".")] {
        assert_eq!(
            update(CLUSTER, &seen_by(old), &seen_by(new)).0,
            json!({"uid": "1", "allowed": true})
        );
    }
}

#[test]
fn every_kind_of_write_can_have_a_gain() {
    let cluster = format!("{CLUSTER}\nService pay/api");
    for (new, gain) in [
        ("ServiceExport pay/api", "export: every other cluster"),
        ("Policy pay/p | | spec: {export: Auto}", "export: every other cluster"),
        (
            "Ingress pay/r | | spec: {ingressClassName: public, defaultBackend: {service: {name: api}}}",
            "route: whoever reaches IngressClass `public`",
        ),
        (
            "ApiGateway pay/g | | spec: {gatewayClassName: istio}",
            "publishing: whoever reaches it as `ExternalLoadBalancer`",
        ),
    ] {
        assert!(create(&cluster, new).gain().contains(gain), "{new}");
    }
    let guardrail =
        |rest: &str| format!("Guardrail g | | spec: {{limits: {{export: Never}}, {rest}}}");
    let annotated =
        |to: &str| format!("Namespace pay | annotations: {{networking.istio.io/exportTo: '{to}'}}");
    for (old, new, gain) in [
        (
            "Service pay/api",
            "Service pay/api | | spec: {type: NodePort}",
            "publishing: whoever reaches it as `NodePort`",
        ),
        (
            "Service pay/api",
            "Service pay/api | labels: {mirror.linkerd.io/exported: 'true'}",
            "by Linkerd's label",
        ),
        (&*annotated("."), &*annotated(".,web"), "exportTo: namespace `web`"),
        (
            &guardrail(""),
            &guardrail("except: [{serviceSelector: {names: [api]}, approvedBy: me}]"),
            "an exception to guardrail `g` approved by `me`",
        ),
    ] {
        assert!(update(&cluster, old, new).gain().contains(gain), "{new}");
        assert_eq!(update(&cluster, new, old).gain(), "", "{old}");
    }
}

#[test]
fn a_namespace_gains_by_the_labels_that_rules_select() {
    let cluster = "Namespace pay\nService pay/api\nPolicy pay/p | | spec: {exportToSelectors: [{matchLabels: {team: a}}]}";
    let labelled = "Namespace web | labels: {team: a}";
    assert!(
        update(cluster, "Namespace web", labelled)
            .gain()
            .contains("ServiceExportPolicy `pay/p` now selects it")
    );
    assert_eq!(update(cluster, labelled, "Namespace web").gain(), "");
}

#[test]
fn to_delete_a_rule_is_never_refused_and_is_recorded() {
    let deletion = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "DELETE", "userInfo": {"username": "dev"}, "oldObject": manifests(PRIVATE)[0],
    }});
    let verdict = judge(&format!("{CLUSTER}\n{PRIVATE}\nService pay/api"), &deletion);
    assert_eq!(verdict.passes().gain(), "Service `pay/api`, exportTo: every other namespace");
}

#[test]
fn a_refused_write_gains_nothing_unless_the_webhook_only_audits() {
    let cluster =
        format!("{CLUSTER}\nService pay/api\nGuardrail g | | spec: {{limits: {{export: Never}}}}");
    assert_eq!(create(&cluster, "ServiceExport pay/api").gain(), "");
    let mut admit = super::question(&review(None, "ServiceExport pay/api"));
    admit.audit = true;
    assert!(crate::fleet(&cluster).admit(&admit).unwrap().response.gain().is_some());
}

#[test]
fn a_record_stays_short_however_much_is_gained() {
    let services: String =
        (0..50).map(|number| format!("\nService pay/s{number}")).collect::<Vec<_>>().concat();
    let verdict = create(&format!("{CLUSTER}{services}"), "Policy pay/p | | spec: {export: Auto}");
    assert_eq!(verdict.gain().matches("Service `").count(), 10);
    assert!(verdict.gain().ends_with("perhaps more, which `exportgate diff` would show"));
}
