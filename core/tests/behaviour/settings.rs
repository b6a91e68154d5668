//! Where the MeshConfig is found, and what Istio's settings do.

use crate::{assert_fault, decisions, fleet};

fn config_map(path: &str, export_to: &str) -> String {
    format!("ConfigMap {path} | | data: {{mesh: 'defaultServiceExportTo: [{export_to}]'}}\n")
}

#[test]
fn the_mesh_config_is_looked_for_in_order_and_only_where_admins_write() {
    let operator = "IstioOperator istio-system/o | | spec: {meshConfig: {default_service_export_to: [operator]}}\n";
    let (revision, plain) = (
        config_map("istio-system/istio-1-30", "revision"),
        config_map("istio-system/istio", "plain"),
    );
    let tenant = config_map("a/istio", "tenant");
    let mesh = |spec| format!("ExportMesh default | | spec: {{{spec}}}\n{tenant}{plain}");
    for (manifests, expected) in [
        (tenant.clone(), "NotRequested *"),
        (operator.to_owned(), "Auto operator"),
        (format!("{operator}{revision}"), "Auto revision"),
        (format!("{operator}{revision}{plain}"), "Auto plain"),
        (mesh("meshConfig: a/istio"), "Auto tenant"),
        (mesh("rootNamespace: a"), "Auto tenant"),
        (mesh("rootNamespace: other"), "NotRequested *"),
    ] {
        let decided = decisions(&fleet(&format!("{manifests}Service a/b")));
        assert_eq!(decided, [format!("a/b@local {expected}")], "{manifests}");
    }
}

#[test]
fn a_fault_in_the_mesh_config_has_its_line_in_the_file() {
    let head =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\n";
    let text = format!("{head}data:\n  mesh: |\n\n    a: b\n    serviceSettings: [{{hosts: x}}]\n");
    assert_fault(
        &text,
        "8: ConfigMap `istio-system/istio` is invalid at `serviceSettings[0].hosts`",
    );
}

/// The Services that stay local under a MeshConfig, and an ExportMesh's `spec`.
fn local(mesh: &str, spec: &str) -> Vec<String> {
    let services = [
        "a/b",
        "a/c",
        "default/kubernetes",
        "istio-system/istiod",
        "kube-system/dns",
        "kube-system/x",
    ];
    let services = services.map(|service| format!("Service {service}\n")).concat();
    let settings = format!("IstioOperator istio-system/o | | spec: {{meshConfig: {{{mesh}}}}}");
    let decided = decisions(&fleet(&format!(
        "{services}ExportMesh default | | spec: {{{spec}}}\n{settings}"
    )));
    decided
        .iter()
        .filter_map(|line| line.strip_suffix("@local Never *"))
        .map(str::to_owned)
        .collect()
}

#[test]
fn cluster_local_hosts_follow_istios_rule() {
    let settings = |entries: &[(&str, bool)]| {
        let entry = |(host, local): &(&str, bool)| {
            format!("{{hosts: ['{host}.svc.cluster.local'], settings: {{clusterLocal: {local}}}}},")
        };
        format!("serviceSettings: [{}]", entries.iter().map(entry).collect::<String>())
    };
    let built_in =
        ["default/kubernetes", "istio-system/istiod", "kube-system/dns", "kube-system/x"];
    let with = |more: &[&'static str]| [more, &built_in].concat();
    assert_eq!(local("", ""), built_in);
    assert_eq!(local(&settings(&[("b.a", false), ("*.a", true)]), ""), with(&["a/c"]));
    assert_eq!(local(&settings(&[("*.a", false), ("*", true)]), ""), built_in);
    assert_eq!(local(&settings(&[("b.a", false), ("b.a", true)]), ""), with(&["a/b"]));
    assert_eq!(local(&settings(&[("*", false)]), ""), built_in);
    assert_eq!(local(&settings(&[("x.kube-system", false)]), ""), built_in[..2]);
    assert_eq!(local(&settings(&[("kubernetes.default", false)]), ""), built_in[1..]);
    assert_eq!(local(&settings(&[("*.a", true)]), "clusterDomain: other.example"), built_in);
    assert_eq!(local(&settings(&[("*.a", true)]), "manageServiceSettings: true"), built_in);
    let moved = local("defaultConfig: {discoveryAddress: 'b.a.svc:15012'}", "");
    assert_eq!(moved, ["a/b", "default/kubernetes", "kube-system/dns", "kube-system/x"]);
}

#[test]
fn a_service_that_an_import_owns_is_never_exported_again() {
    let fleet = fleet(
        "Service a/b | labels: {exportgate.io/export: auto}, ownerReferences: [{kind: ServiceImport}]",
    );
    assert_eq!(decisions(&fleet), ["a/b@local Derived *"]);
}

#[test]
fn a_managed_global_label_is_no_request() {
    let managed = r#"annotations: {exportgate.io/managed: '{"istio.io/global": "true"}'}"#;
    let fleet = fleet(&format!(
        "ExportMesh default | | spec: {{profile: IstioAmbient}}
         Service a/managed | labels: {{istio.io/global: 'true'}}, {managed}
         Service a/taken-over | labels: {{istio.io/global: 'false'}}, {managed}
         Service a/unmarked | labels: {{istio.io/global: 'true'}}, annotations: {{exportgate.io/managed: '['}}"
    ));
    let expected = [
        "a/managed@local NotRequested *",
        "a/taken-over@local Never *",
        "a/unmarked@local Requested *",
    ];
    assert_eq!(decisions(&fleet), expected);
}

#[test]
fn only_the_whole_of_an_objects_name_has_a_limit() {
    let mesh = |name: &str| {
        format!(
            "ExportMesh default | | spec: {{meshConfig: a/{name}, filter: {{url: f, imagePullSecret: {name}}}}}
             Policy a/p | | spec: {{serviceSelector: {{matchLabels: {{{name}/key: v}}}}, consumers: [{{serviceAccounts: [{name}]}}]}}"
        )
    };
    assert!(fleet(&mesh(&"a".repeat(253))).validate().is_ok());
    assert_eq!(fleet(&mesh(&"a".repeat(254))).validate().unwrap_err().findings.len(), 4);
}
