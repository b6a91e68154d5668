//! Objects that are valid, and that Istio or an implementation of MCS makes no use of.

use exportgate_core::Code::{
    ExportNotExpressible, ExportRejected, IneffectiveExportTo, InvalidServiceType,
    IpFamilyConflict, UndiscoveredObject, WaypointMismatch,
};

use crate::{assert_found, decisions, fleet, found};

#[test]
fn a_destination_rule_is_exported_only_from_its_hosts_namespace_or_the_root() {
    let rule = |home: &str, rest: &str| {
        format!(
            "DestinationRule {home}/r | | spec: {{host: ledger.pay.svc.cluster.local, subsets: [{{name: v1}}], {rest}}}"
        )
    };
    for export_to in ["['*']", "[web]"] {
        assert_found(
            &rule("routing", &format!("exportTo: {export_to}")),
            IneffectiveExportTo,
            "only from `routing`",
        );
    }
    let route = "VirtualService routing/r | | spec: {hosts: [a], http: [{route: [{destination: {host: ledger.pay.svc.cluster.local, subset: v1}}]}]}";
    assert_found(
        &format!("{}\n{route}", rule("routing", "")),
        IneffectiveExportTo,
        "move it to `pay`",
    );
    for (home, rest) in [
        ("pay", "exportTo: [web]"),
        ("istio-system", "exportTo: ['*']"),
        ("web", "exportTo: ['.']"),
        ("web", ""),
    ] {
        assert_eq!(found(&rule(home, rest), IneffectiveExportTo), [""; 0], "{home}");
    }
}

#[test]
fn istiod_reads_nothing_outside_its_discovery_selectors() {
    let mesh = |object: &str| {
        format!(
            "ConfigMap istio-system/istio | | data: {{mesh: 'discoverySelectors: [{{matchLabels: {{mesh: a}}}}]'}}
             Namespace seen | labels: {{mesh: a}}
             Namespace unseen
             {object}"
        )
    };
    for kind in [
        "Gateway",
        "Sidecar",
        "VirtualService",
        "AuthorizationPolicy",
        "PeerAuthentication",
        "EnvoyFilter",
    ] {
        assert_found(&mesh(&format!("{kind} unseen/a | | spec: {{}}")), UndiscoveredObject, kind);
        for home in ["seen", "unknown"] {
            assert_eq!(
                found(&mesh(&format!("{kind} {home}/a | | spec: {{}}")), UndiscoveredObject),
                [""; 0]
            );
        }
    }
    let foreign = "ApiGateway unseen/a | | spec: {gatewayClassName: nginx}";
    assert_eq!(found(&mesh(foreign), UndiscoveredObject), [""; 0]);
}

/// `pay/ledger` in two clusters, each copy with its own labels and spec.
fn copies(profile: &str, both: [(&str, &str); 2]) -> String {
    let copy = |(cluster, (labels, spec))| {
        format!(
            "Service pay/ledger | labels: {{{labels}}}, annotations: {{exportgate.io/clusters: {cluster}}} | spec: {{{spec}}}\n"
        )
    };
    let copies: String = ["east", "west"].into_iter().zip(both).map(copy).collect();
    format!(
        "{copies}Namespace pay\nExportMesh default | | spec: {{profile: {profile}}}\nPolicy pay/all | | spec: {{export: Auto}}"
    )
}

#[test]
fn exported_copies_must_agree_about_their_waypoint() {
    let mesh = |east, west| copies("IstioAmbient", [(east, ""), (west, "")]);
    let (one, other) = ("istio.io/use-waypoint: one", "istio.io/use-waypoint: other");
    assert_found(&mesh(one, ""), WaypointMismatch, "none in `west`, but `pay/one` in `east`");
    assert_found(&mesh(one, other), WaypointMismatch, "`pay/other` in `west`");
    for west in [one, "exportgate.io/export: never"] {
        assert_eq!(found(&mesh(one, west), WaypointMismatch), [""; 0]);
    }
}

#[test]
fn exported_copies_must_share_an_ip_family() {
    let mesh = |west| copies("MCS", [("", "clusterIP: 10.0.0.1"), ("", west)]);
    assert_found(
        &mesh("ipFamilies: [IPv6]"),
        IpFamilyConflict,
        "IPv6 in `west`, but IPv4 in `east`",
    );
    for west in
        ["", "ipFamilies: [IPv6, IPv4]", "ipFamilies: [IPv6], ipFamilyPolicy: PreferDualStack"]
    {
        assert_eq!(found(&mesh(west), IpFamilyConflict), [""; 0], "{west}");
    }
}

#[test]
fn a_service_exports_status_may_say_that_it_is_not_valid() {
    let export = |status| {
        format!(
            "Service a/b\nServiceExport a/b | | status: {{conditions: [{{type: Valid, status: '{status}', reason: Unfit}}]}}"
        )
    };
    assert_found(&export("False"), ExportRejected, "Unfit");
    assert_eq!(found(&export("True"), ExportRejected), [""; 0]);
}

#[test]
fn each_implementation_has_types_that_it_does_not_export() {
    let (node_port, headless) = ("type: NodePort", "clusterIP: None");
    let mesh = |kind, spec| format!("Service a/b | | spec: {{{spec}}}\n{kind} a/b");
    assert_found(
        &mesh("GkeExport", node_port),
        InvalidServiceType,
        "GKE exports no Service of the type NodePort",
    );
    assert_found(&mesh("FleetExport", headless), InvalidServiceType, "no headless Service");
    for (kind, spec) in
        [("GkeExport", headless), ("FleetExport", node_port), ("ServiceExport", node_port)]
    {
        assert_eq!(found(&mesh(kind, spec), InvalidServiceType), [""; 0]);
    }
    let ours = "ExportMesh default | | spec: {serviceExportAPIVersion: net.gke.io/v1}
                Service a/b | labels: {exportgate.io/export: auto} | spec: {type: NodePort}";
    assert_found(ours, ExportNotExpressible, "GKE");
}

#[test]
fn an_import_of_azure_fleet_is_not_exported_again() {
    let import = "Service a/b | labels: {exportgate.io/export: auto, networking.fleet.azure.com/multi-cluster-service-name: c}";
    assert_eq!(decisions(&fleet(import)), ["a/b@local Derived *"]);
}
