//! Objects that break their schema are refused, each for its own reason.

use exportgate_core::Code;

use crate::{assert_fault, decisions, fleet, yaml};

#[test]
fn each_rule_of_a_policy_is_enforced() {
    for (spec, words) in [
        ("exprot: Auto", "at `spec.exprot`: unknown field `exprot`; did you mean `export`?"),
        ("export: auto", "did you mean `Auto`?"),
        ("export: true", "expected `Never`, `Manual` or `Auto`, found the boolean `true`"),
        ("export: Auto, export: Never", "`export` is written twice"),
        ("priority: 1001", "not a priority from 0 to 1000"),
        ("exportTo: web", "expected a list, found the text `web`"),
        ("exportTo: []", "the list is empty"),
        ("exportTo: ['*', web]", "`*` must stand alone"),
        ("exportTo: ['~', web]", "`~` must stand alone"),
        ("exportTo: ['a,b']", "`a,b` is not a namespace"),
        ("exportTo: ['*'], exportToSelectors: [{names: [a]}]", "`*` cannot be combined"),
        ("exportTo: ['~'], exportToSelectors: [{names: [a]}]", "`~` cannot be combined"),
        ("exportToSelectors: []", "the list is empty"),
        ("exportToSelectors: [{matchLabels: {}}]", "requires nothing"),
        ("serviceSelector: {names: []}", "the list is empty"),
        ("serviceSelector: {names: ['api-[0-9]']}", "is not a name or a glob"),
        ("serviceSelector: {app: cart}", "unknown field `app`"),
        ("serviceSelector: {matchLabels: {istio.io/global: 'true'}}", "cannot use the label"),
        ("serviceSelector: {matchLabels: {team: 'pay*'}}", "only `names` takes wildcards"),
        ("serviceSelector: {matchExpressions: [{key: a, operator: In}]}", "needs `values`"),
        (
            "serviceSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}",
            "takes no",
        ),
        ("namespaceSelector: {names: [web]}", "only a policy in the root namespace"),
        ("consumers: [null]", "an entry of the list is empty"),
        ("consumers: [{serviceAccounts: }]", "the list `serviceAccounts` is empty"),
        ("consumers: [{namespaceSelector: {names: null}}]", "the list `names` is empty"),
        ("consumers: [{ports: []}]", "the list is empty"),
        ("consumers: [{ports: [0]}]", "from 1 to 65535"),
        ("consumers: [{ports: [65536]}]", "from 1 to 65535"),
        ("consumers: [{ports: [90-80]}]", "the lower first"),
        ("consumers: [{serviceAccounts: ['front*']}]", "exact name"),
        ("consumers: [{sourceAddresses: [10.0.0.0/8]}]", "such as `{value: 10.0.0.0/8}`"),
        ("consumers: [{sourceAddresses: [{value: office}]}]", "add `type: NamedAddress`"),
        ("consumers: [{ipFamilies: [ipv4]}]", "did you mean `IPv4`?"),
    ] {
        assert_fault(&yaml(&format!("Policy shop/a | | spec: {{{spec}}}")), words);
    }
}

#[test]
fn each_rule_of_the_other_kinds_is_enforced() {
    for (manifest, words) in [
        ("Guardrail g", "it limits nothing"),
        ("Guardrail g | | sepc: {}", "did you mean `spec`?"),
        ("Guardrail g | lables: {} | spec: {limits: {export: Never}}", "did you mean `labels`?"),
        (
            "Guardrail g | | spec: {except: [{}], limits: {export: Never}}",
            "lift the whole guardrail",
        ),
        ("Guardrail g | | spec: {kinds: [Pod], limits: {export: Never}}", "unknown value `Pod`"),
        ("ExportMesh main", "its name must be `default`"),
        ("ExportMesh default | | spec: {clusters: [{name: a}, {name: a}]}", "declared twice"),
        ("ExportMesh default | | spec: {meshConfig: istio}", "write `NAMESPACE/NAME`"),
        ("ExportMesh default | | spec: {namedAddresses: {a: [10.0.0.0/33]}}", "not an IP address"),
        ("ExportMesh default | | spec: {serviceExportAPIVersion: v1}", "write `GROUP/VERSION`"),
        ("Service a/null", "there is no name"),
        ("Service '*'/b", "`*` is not a namespace name"),
        (
            "Service a/b | | spec: {ports: [{port: http}]}",
            "at `spec.ports[0].port`: expected a whole",
        ),
        ("Service a/b | | spec: {type: Externalname}", "did you mean `ExternalName`?"),
        ("Service a/b | annotations: {exportgate.io/clusters: ' '}", "names no cluster"),
        ("ConfigMap istio-system/istio | | data: {mesh: 'a: [1'}", "invalid YAML"),
        ("ConfigMap istio-system/istio | | data: {mesh: {a: 1}}", "`data.mesh` is not text"),
    ] {
        assert_fault(&yaml(manifest), words);
    }
}

#[test]
fn a_near_miss_is_never_passed_over() {
    for (header, words) in [
        (
            "apiVersion: exportgate.io/v1alpha1, kind: ExportGaurdrail",
            "did you mean `ExportGuardrail`?",
        ),
        ("apiVersion: exportgate.io/v1alpha1, kind: ServiceExport", "unknown kind"),
        (
            "apiVersion: exportgate.io/v1, kind: ExportGuardrail",
            "did you mean `exportgate.io/v1alpha1`?",
        ),
        ("apiVersion: exprotgate.io/v1alpha1, kind: Guardrail", "unknown API version"),
        ("apiVersion: v1, kind: ServiceExportPolicy", "unknown API version"),
        ("apiVersion: v1, kind: service", "did you mean `Service`?"),
        ("apiVersion: v1, kind: ExportGuardRail", "did you mean `ExportGuardrail`, of"),
        (
            "apiVersion: net.gke.io/v1, kind: ServiceExportPolicies",
            "did you mean `ServiceExportPolicy`",
        ),
        ("apiversion: exportgate.io/v1alpha1, Kind: ExportGuardrail", "did you mean `apiVersion`?"),
        ("apiVersion: exportgate.io/v1alpha1, kind: ExportGuardrailList, spec: {}", "unknown kind"),
        ("apiVersion: v1, items: []", "the dump may be cut short"),
        (
            "apiVersion: v1, kind: List, items: [{kind: ServiceExport, metadata: {}}]",
            "has no `apiVersion`",
        ),
        ("kind: ExportGuardrail", "has no `apiVersion`"),
        ("apiVersion: exportgate.io/v1alpha1", "has no `kind`"),
    ] {
        assert_fault(&format!("{{{header}, metadata: {{name: a}}}}"), words);
    }
}

#[test]
fn check_reports_invalid_objects_beside_other_findings() {
    let findings = fleet("Policy a/b | | spec: {exprot: Auto}\nServiceExport a/c").check();
    let codes: Vec<_> = findings.iter().map(|finding| finding.code).collect();
    assert_eq!(codes, [Code::InvalidObject, Code::NoService]);
}

#[test]
fn what_no_decision_reads_stops_none() {
    let fleet = fleet(
        "Service a/b
         ConfigMap a/istio | | data: {mesh: 'a: [1'}
         ExportTest t | | spec: {nonsense: 1}
         Node n1 | labels: {ready: true}",
    );
    assert_eq!(decisions(&fleet), ["a/b@local NotRequested *"]);
    assert_eq!(
        fleet.check().iter().map(|it| it.kind.as_deref()).collect::<Vec<_>>(),
        [Some("Node")]
    );
}

#[test]
fn a_message_stays_on_one_line_whatever_a_name_holds() {
    let findings = fleet(r#"ServiceExport a/"x\e[31m\n\u202e""#).check();
    assert_eq!(
        findings[0].message,
        r"ServiceExport `a/x\u{1b}[31m\n\u{202e}` has no Service of its name"
    );
}

#[test]
fn a_name_that_could_not_be_asked_about_is_refused() {
    for name in ["cart@east", "shop/cart"] {
        let service = format!("{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}}}");
        assert_fault(&service, &format!("`{name}` has a `/` or an `@`"));
    }
}
