//! Requests for an export, of every system and under every profile.

use exportgate_core::{Code, Reach, ReachReason, Source};
use serde_json::{Value, json};

use crate::{assert_found, decisions, fleet, found, gained, yaml};

const PROFILES: [&str; 5] = ["MCS", "Istio", "IstioAmbient", "Cilium", "Linkerd"];
const NEVER: &str = "Guardrail stay | | spec: {limits: {export: Never}}";
const GLOBAL: &str = "annotations: {service.cilium.io/global: 'true'}";

fn mesh(profile: &str) -> String {
    format!("ExportMesh default | | spec: {{profile: {profile}}}\nNamespace pay")
}

/// Each with the one profile whose own request it is, beside Istio's reading of ServiceExports.
fn requests() -> Vec<(String, &'static str)> {
    let on_service = [
        (GLOBAL, "Cilium"),
        (
            "annotations: {service.cilium.io/global: 'TRUE', service.cilium.io/shared: 'True'}",
            "Cilium",
        ),
        ("annotations: {io.cilium/global-service: 'true'}", "Cilium"),
        (
            "annotations: {io.cilium/global-service: 'true', io.cilium/shared-service: 'false', service.cilium.io/shared: 'true'}",
            "Cilium",
        ),
        ("labels: {mirror.linkerd.io/exported: 'true'}", "Linkerd"),
        ("labels: {mirror.linkerd.io/exported: remote-discovery}", "Linkerd"),
        ("labels: {mirror.linkerd.io/federated: member}", "Linkerd"),
    ];
    let exports = ["ServiceExport", "GkeExport", "FleetExport", "AwsExport"];
    let renamed =
        "AwsExport pay/other | annotations: {application-networking.k8s.aws/service-name: ' api '}";
    (on_service.map(|(metadata, own)| (format!("Service pay/api | {metadata}"), own)).into_iter())
        .chain(exports.map(|kind| (format!("Service pay/api\n{kind} pay/api"), "MCS")))
        .chain([(format!("Service pay/api\n{renamed}"), "MCS")])
        .collect()
}

#[test]
fn every_request_is_forbidden_under_every_profile_and_decides_only_under_its_own() {
    for (profile, (request, own)) in
        PROFILES.iter().flat_map(|it| requests().into_iter().map(move |r| (it, r)))
    {
        let input = format!("{}\n{request}", mesh(profile));
        assert_found(&format!("{input}\n{NEVER}"), Code::ExportForbidden, "guardrail `stay`");
        let reason = match *profile {
            "Istio" => "Auto",
            profile if profile == own => "Requested",
            _ => "NotRequested",
        };
        assert_eq!(decisions(&fleet(&input)), [format!("pay/api@local {reason} *")], "{input}");
    }
}

#[test]
fn what_no_mesh_acts_on_is_no_request() {
    for metadata in [
        "annotations: {service.cilium.io/global: '1'}",
        "annotations: {service.cilium.io/shared: 'true'}",
        "annotations: {service.cilium.io/global: 'true', service.cilium.io/shared: 'false'}",
        "annotations: {service.cilium.io/global: '', io.cilium/global-service: 'true'}",
        "labels: {service.cilium.io/global: 'true'}",
        "labels: {mirror.linkerd.io/exported: 'True'}",
        "labels: {mirror.linkerd.io/federated: 'true'}",
        "annotations: {mirror.linkerd.io/exported: 'true'}",
        "labels: {istio.io/global: 'true'}",
    ] {
        let input = format!("{NEVER}\nService pay/api | {metadata}");
        assert_eq!(found(&input, Code::ExportForbidden), [""; 0], "{metadata}");
    }
}

#[test]
fn a_namespace_that_is_not_global_shares_nothing_under_cilium() {
    let input = |gate: &str| {
        format!(
            "ExportMesh default | | spec: {{profile: Cilium}}
            Namespace pay | annotations: {{clustermesh.cilium.io/global: '{gate}'}}
            Service pay/api | {GLOBAL}
            Service pay/auto | labels: {{exportgate.io/export: auto}}"
        )
    };
    assert_eq!(decisions(&fleet(&input("True")))[0], "pay/api@local Requested *");
    assert_eq!(decisions(&fleet(&input("no")))[0], "pay/api@local NotRequested *");
    assert_eq!(found(&format!("{}\n{NEVER}", input("false")), Code::ExportForbidden), [""; 0]);
    assert_found(
        &input("false"),
        Code::ExportNotExpressible,
        "Namespace's annotation `clustermesh.cilium.io/global`",
    );
}

#[test]
fn nothing_that_a_tenant_writes_hides_a_request() {
    let disguises = [
        "labels: {multicluster.kubernetes.io/service-name: x}",
        "labels: {mirror.linkerd.io/mirrored-service: 'true'}",
        "labels: {networking.fleet.azure.com/multi-cluster-service-name: x}",
        "ownerReferences: [{kind: ServiceImport, name: x}]",
    ];
    for disguise in disguises {
        let service = format!("Service pay/api | {disguise}");
        assert_eq!(decisions(&fleet(&service)), ["pay/api@local Derived *"]);
        assert_eq!(
            decisions(&fleet(&format!("{service}\nServiceExport pay/api"))),
            ["pay/api@local Requested *"]
        );
        let shared = format!("{}\n{service}, {GLOBAL}", mesh("Cilium"));
        assert_eq!(decisions(&fleet(&shared)), ["pay/api@local Requested *"]);
        assert_found(&format!("{shared}\n{NEVER}"), Code::ExportForbidden, "asks Cilium");
    }
    for forged in [
        r#"Service pay/api | annotations: {service.cilium.io/global: 'true', exportgate.io/managed: '{"service.cilium.io/global":"true"}'}"#,
        r#"Service pay/api | labels: {mirror.linkerd.io/exported: 'true'}, annotations: {exportgate.io/managed: '{"mirror.linkerd.io/exported":"true"}'}"#,
        "Service pay/api\nServiceExport pay/api | labels: {app.kubernetes.io/managed-by: exportgate}",
    ] {
        assert_found(&format!("{NEVER}\n{forged}"), Code::ExportForbidden, "guardrail `stay`");
        let gains = gained(&fleet("Service pay/api"), &fleet(forged));
        assert!(
            matches!(&*gains, [only] if only.starts_with("api export: other clusters, by")),
            "{gains:?}"
        );
    }
}

#[test]
fn ciliums_own_import_shares_nothing_unless_it_selects_pods() {
    let import = format!(
        "{NEVER}\nService pay/derived-x | {GLOBAL}, labels: {{multicluster.kubernetes.io/service-name: api}}"
    );
    assert_eq!(found(&import, Code::ExportForbidden), [""; 0]);
    assert_found(
        &format!("{import} | spec: {{selector: {{app: api}}}}"),
        Code::ExportForbidden,
        "Cilium",
    );
}

#[test]
fn a_request_that_changes_no_decision_still_widens() {
    let (plain, global) = (fleet("Service pay/api"), fleet(&format!("Service pay/api | {GLOBAL}")));
    assert_eq!(
        gained(&plain, &global),
        ["api export: other clusters, by Cilium's annotation `service.cilium.io/global`"]
    );
    let kept = |rest: &str| fleet(&format!("{NEVER}\nService pay/api\n{rest}"));
    assert_eq!(gained(&kept(""), &kept("ServiceExport pay/api")).len(), 1);
}

#[test]
fn a_cluster_may_have_a_profile_of_its_own() {
    let input = format!(
        "ExportMesh default | | spec: {{profile: Linkerd, clusters: [{{name: a, profile: Cilium}}, {{name: b}}]}}
        Service pay/api | {GLOBAL}"
    );
    assert_eq!(decisions(&fleet(&input)), ["pay/api@a Requested *", "pay/api@b NotRequested *"]);
}

fn rendered(input: &str) -> Vec<Value> {
    let source = Source::new("in.yaml", &yaml(input));
    let manifests = fleet(input).render(None, [&source]).unwrap().manifests;
    manifests.into_iter().filter(|it| it["kind"].as_str().unwrap().starts_with("Service")).collect()
}

#[test]
fn render_writes_each_profiles_marker_and_takes_anothers_back() {
    let auto = "Service pay/api | labels: {exportgate.io/export: auto}";
    let [service] = &*rendered(&format!("{}\n{auto}", mesh("Cilium"))) else { panic!() };
    let record = r#"{"service.cilium.io/global":"true"}"#;
    assert_eq!(
        service["metadata"]["annotations"],
        json!({"service.cilium.io/global": "true", "exportgate.io/managed": record})
    );

    let marked = format!(
        "{auto}, annotations: {{service.cilium.io/global: 'true', exportgate.io/managed: '{record}'}}"
    );
    let [service] = &*rendered(&format!("{}\n{marked}", mesh("Linkerd"))) else { panic!() };
    assert_eq!(service["metadata"]["labels"]["mirror.linkerd.io/exported"], "true");
    assert_eq!(
        service["metadata"]["annotations"],
        json!({"exportgate.io/managed": r#"{"mirror.linkerd.io/exported":"true"}"#})
    );

    let aws = "ExportMesh default | | spec: {serviceExportAPIVersion: application-networking.k8s.aws/v1alpha1}";
    let export = &rendered(&format!("{aws}\n{auto}"))[1];
    assert_eq!(
        export["metadata"]["annotations"]["application-networking.k8s.aws/federation"],
        "amazon-vpc-lattice"
    );
}

#[test]
fn an_owners_marker_that_says_no_is_left_alone() {
    let policy = "Policy pay/all | | spec: {export: Auto}";
    for (profile, marker) in [
        (
            "Cilium",
            "annotations: {service.cilium.io/global: 'true', service.cilium.io/shared: 'false'}",
        ),
        ("Cilium", "annotations: {io.cilium/global-service: 'false'}"),
        ("Linkerd", "labels: {mirror.linkerd.io/exported: 'false'}"),
    ] {
        let input = format!("{}\n{policy}\nService pay/api | {marker}", mesh(profile));
        assert_eq!(decisions(&fleet(&input)), ["pay/api@local Never *"]);
        assert!(
            !rendered(&input).iter().any(|it| it.to_string().contains("exportgate.io/managed"))
        );
    }
}

#[test]
fn a_call_across_clusters_needs_what_each_mesh_imports_by() {
    let verdict = |profile: &str, theirs: &str, ours: &str| {
        let fleet = fleet(&format!(
            "ExportMesh default | | spec: {{profile: {profile}, clusters: [{{name: a}}, {{name: b}}]}}
            Service pay/api | {theirs}
            Service pay/api | annotations: {{exportgate.io/clusters: b, {ours}}}"
        ));
        let verdict = fleet
            .reach(&Reach::new("web@b".parse().unwrap(), "pay/api@a".parse().unwrap()))
            .unwrap();
        (verdict.reason, verdict.certain)
    };
    let imports = "service.cilium.io/global: 'true', service.cilium.io/shared: 'false'";
    assert_eq!(verdict("Cilium", GLOBAL, imports), (ReachReason::Allowed, true));
    assert_eq!(verdict("Cilium", GLOBAL, "").0, ReachReason::NotImported);
    assert_eq!(
        verdict("Linkerd", "labels: {mirror.linkerd.io/exported: 'true'}", ""),
        (ReachReason::Allowed, false)
    );
}
