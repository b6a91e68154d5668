//! Cluster-local hosts, which act on the caller's side. `tests/tests/istio` has istiod confirm this.

use exportgate_core::{Code, Fleet, Options, ServiceSettings, Source, Warnings};

use crate::{assert_fault, decisions, told, yaml};

const TWO: &str = "{name: east}, {name: west}";
const THREE: &str = "{name: east}, {name: west}, {name: north}";
const REMOTE: &str = "{name: east}, {name: west, controlPlane: east}";
const LEDGER: &str = "Service pay/ledger | | spec: {selector: {app: ledger}}";
const PAY: &str = "*.pay.svc.cluster.local";
const STAY: &str = "Guardrail stay | | spec: {namespaceSelector: {names: [pay]}, \
                    clusterSelector: {names: [east]}, limits: {export: Never}}";

fn mesh(clusters: &str) -> String {
    format!(
        "ExportMesh default | | spec: {{profile: Istio, manageServiceSettings: true, clusters: [{clusters}]}}"
    )
}

fn everywhere(manifests: &[&str]) -> Source {
    Source::new("all.yaml", &yaml(&manifests.join("\n")))
}

fn only(cluster: &str, manifests: &[&str]) -> Source {
    everywhere(manifests).in_cluster(cluster)
}

fn read(sources: &[Source]) -> Fleet {
    Fleet::read(sources, Options::default()).unwrap()
}

fn keeping_local(hosts: &str) -> String {
    let settings =
        format!("serviceSettings: [{{settings: {{clusterLocal: true}}, hosts: [{hosts}]}}]");
    format!("ConfigMap istio-system/istio | | data: {{mesh: '{settings}'}}")
}

/// A cluster's hosts, with `!` before those that are released.
fn rendered(sources: &[Source], cluster: &str) -> (Vec<String>, Warnings) {
    let Ok(ServiceSettings::Managed { settings, warnings, .. }) =
        read(sources).service_settings(Some(cluster), sources)
    else {
        panic!("no `serviceSettings` were rendered");
    };
    let hosts = settings.as_array().unwrap().iter().flat_map(|entry| {
        let mark = if entry["settings"]["clusterLocal"] == true { "" } else { "!" };
        entry["hosts"]
            .as_array()
            .unwrap()
            .iter()
            .map(move |host| format!("{mark}{}", host.as_str().unwrap()))
    });
    (hosts.collect(), warnings)
}

fn findings(sources: &[Source], code: Code) -> Vec<String> {
    let findings = read(sources).check().into_iter().filter(|it| it.code == code);
    findings.map(|it| format!("{}: {}", it.cluster.unwrap(), it.message)).collect()
}

#[test]
fn a_host_is_local_where_another_cluster_does_not_export_it() {
    let sources = [everywhere(&[&mesh(TWO), STAY, LEDGER])];
    assert_eq!(rendered(&sources, "west"), (vec![PAY.to_owned()], Warnings::default()));
    assert_eq!(rendered(&sources, "east"), (vec![], Warnings::default()));
    let alone = [everywhere(&[&mesh("{name: east}"), STAY, LEDGER])];
    assert_eq!(rendered(&alone, "east"), (vec![PAY.to_owned()], Warnings::default()));
}

#[test]
fn an_exported_host_is_released_from_a_third_clusters_wildcard() {
    let sources = [everywhere(&[&mesh(THREE), STAY, "Service web/front"]), only("west", &[LEDGER])];
    let (hosts, warnings) = rendered(&sources, "north");
    assert_eq!(hosts, [PAY, "!ledger.pay.svc.cluster.local"]);
    assert_eq!(warnings, Warnings::default());
}

#[test]
fn a_cluster_that_loses_an_export_is_named() {
    let sources = [everywhere(&[&mesh(THREE), STAY, LEDGER])];
    let lost = |sources: &[Source], cluster| {
        let findings = rendered(sources, cluster).1.findings.into_iter();
        findings
            .map(|it| format!("{} {} {}", it.code, it.cluster.unwrap(), it.entries.join(",")))
            .collect::<Vec<_>>()
    };
    assert_eq!(lost(&sources, "north"), ["export-not-expressible west north"]);
    assert_eq!(lost(&sources, "east"), [""; 0]);
    assert_eq!(findings(&sources, Code::ExportNotExpressible).len(), 2);

    let sources = [everywhere(&[&mesh(REMOTE), STAY, LEDGER])];
    for cluster in ["east", "west"] {
        assert_eq!(rendered(&sources, cluster).0, [PAY]);
        assert_eq!(lost(&sources, cluster), ["export-not-expressible west east"]);
    }
    assert!(rendered(&sources, "west").1.notes[0].contains("apply this in `east`"));
}

#[test]
fn only_a_copy_that_can_have_endpoints_counts() {
    let never = "labels: {exportgate.io/export: never}";
    let [alias, bare] = ["spec: {type: ExternalName}", ""]
        .map(|spec| format!("Service pay/ledger | {never} | {spec}"));
    let list = |items: &str| {
        let text = format!(
            "{{apiVersion: discovery.k8s.io/v1, kind: EndpointSliceList, items: [{items}]}}"
        );
        Source::new("slices", &text)
    };
    let slice =
        "{metadata: {name: s, namespace: pay, labels: {kubernetes.io/service-name: ledger}}}";
    for (copy, more, is_local) in [
        (&alias, vec![], false),
        (&bare, vec![], true),
        (&bare, vec![list("").live_in("east")], false),
        (&bare, vec![list(slice).live_in("east")], true),
        (&bare, vec![list("").live_in("east"), everywhere(&["Endpoints pay/ledger"])], true),
        (&bare, vec![list("").live_in("west")], true),
        // A file may be only a part of the cluster.
        (&bare, vec![list("").in_cluster("east")], true),
    ] {
        let sources =
            [vec![everywhere(&[&mesh(TWO), LEDGER]), only("east", &[copy])], more].concat();
        assert_eq!(rendered(&sources, "west").0.len(), usize::from(is_local), "{sources:#?}");
    }
}

#[test]
fn a_cluster_without_services_is_assumed_to_have_these_under_its_own_rules() {
    let db = "Service shop/db | labels: {exportgate.io/export: never}";
    let mesh = mesh(TWO);
    for sources in [
        vec![everywhere(&[&mesh, STAY]), only("west", &[LEDGER, db])],
        vec![only("west", &[&mesh, STAY, LEDGER, db])],
        vec![everywhere(&[&mesh, STAY, LEDGER, db]).live_in("west")],
    ] {
        let (hosts, warnings) = rendered(&sources, "west");
        assert_eq!(hosts, [PAY, "db.shop.svc.cluster.local"]);
        assert_eq!(
            warnings.notes,
            ["the input has no Services for `east`, so this assumes those of `west` there"]
        );
    }
    let own_rule = "Policy pay/default | | spec: {export: Never}";
    let sources = [everywhere(&[&mesh]), only("west", &[own_rule, LEDGER])];
    assert_eq!(rendered(&sources, "west").0, [""; 0]);
}

#[test]
fn not_applied_goes_by_the_other_clusters_mesh_configs() {
    let (keeps, shares) = (keeping_local("\"*.pay.svc.cluster.local\""), keeping_local(""));
    let leak = "east: Istio still shares the endpoints of Service `pay/ledger` with `west`";
    let assumed = format!("{leak}, assuming that the MeshConfig of `west` equals that of `east`");
    for (east, west, expected, assumptions) in [
        (&*keeps, &*shares, Some(leak), 0),
        (&shares, &keeps, None, 0),
        (&shares, "", Some(&assumed), 1),
        (&keeps, "", None, 1),
        ("", "", Some(leak), 0),
    ] {
        let sources =
            [everywhere(&[&mesh(TWO), STAY, LEDGER]), only("east", &[east]), only("west", &[west])];
        assert_eq!(findings(&sources, Code::NotApplied), Vec::from_iter(expected), "{east} {west}");
        assert_eq!(read(&sources).assumptions().len(), assumptions, "{east} {west}");
    }
}

#[test]
fn a_remote_has_its_primarys_mesh_config() {
    let config = |name, to| {
        format!(
            "ConfigMap istio-system/{name} | | data: {{mesh: 'defaultServiceExportTo: [{to}]'}}"
        )
    };
    let mesh = "ExportMesh default | | spec: {meshConfig: istio-system/istio, clusters: [\
                {name: east, meshConfig: istio-system/own}, {name: west, controlPlane: east}, {name: north}]}";
    let sources = [
        everywhere(&[mesh, LEDGER, &config("istio", "all")]),
        only("east", &[&config("own", "own")]),
    ];
    let expected =
        ["pay/ledger@east Auto own", "pay/ledger@north Auto all", "pay/ledger@west Auto own"];
    assert_eq!(decisions(&read(&sources)), expected);

    let missing = read(&sources[..1]).caveats();
    assert!(
        matches!(&*missing, [only] if told(only).contains("`istio-system/own`")),
        "{missing:#?}"
    );
}

#[test]
fn a_control_plane_is_a_declared_primary() {
    for (clusters, words) in [
        (
            "{name: east}, {name: west, controlPlane: eats}",
            "unknown cluster `eats`; did you mean `east`?",
        ),
        (
            "{name: a}, {name: b, controlPlane: a}, {name: c, controlPlane: b}",
            "`b` is itself a remote",
        ),
        (
            "{name: a}, {name: b, controlPlane: a, meshConfig: x/y}",
            "a remote has no MeshConfig of its own",
        ),
    ] {
        assert_fault(&yaml(&mesh(clusters)), words);
    }
}

#[test]
fn what_a_label_or_discovery_keeps_in_is_reported_while_another_istiod_sends_it() {
    let open = "ConfigMap istio-system/istio | | data: {mesh: '{}'}";
    let blind = "ConfigMap istio-system/istio | | data: {mesh: 'discoverySelectors: [{matchLabels: {a: b}}]'}";
    let kept =
        "Service pay/ledger | labels: {exportgate.io/export: never} | spec: {selector: {a: b}}";
    let leak = "east: Istio still shares the endpoints of Service `pay/ledger` with `west`";
    let local = keeping_local(&format!("\"{PAY}\""));
    for (east, west, expected) in [
        ([open, kept], open, Some(leak)),
        ([open, kept], &local, None),
        ([open, kept], blind, None),
        ([blind, LEDGER], open, Some(leak)),
        ([blind, LEDGER], blind, None),
    ] {
        let sources = [
            everywhere(&[&mesh(TWO), "Namespace pay"]),
            only("east", &east),
            only("west", &[west]),
        ];
        assert_eq!(
            findings(&sources, Code::NotApplied),
            Vec::from_iter(expected),
            "{east:?} {west}"
        );
    }
}

#[test]
fn the_rules_that_an_assumed_cluster_lacks_are_named() {
    let everyone =
        "Guardrail all | | spec: {namespaceSelector: {names: [pay]}, limits: {export: Never}}";
    let east = only("east", &[&mesh(TWO), everyone, LEDGER]);
    let (hosts, warnings) = rendered(&[east.clone(), everywhere(&[&mesh(TWO)])], "east");
    assert_eq!(hosts, [""; 0]);
    assert!(warnings.notes[0].ends_with("but not its own rules, such as ExportGuardrail `all`"));
    let sources = [east];
    let error = read(&sources).service_settings(Some("west"), &sources).unwrap_err();
    assert_eq!(error.message, "the input gives an ExportMesh to `east`, and none to `west`");
}

#[test]
fn what_is_assumed_of_a_remote_or_of_another_profile_is_said() {
    let sources = [everywhere(&[&mesh(REMOTE), LEDGER]), only("west", &[&keeping_local("a.b")])];
    let copy = "the input has no MeshConfig for `east`, so that of its remote `west` is taken to be a copy of it";
    assert_eq!(read(&sources).assumptions(), [copy]);
    let unnamed = mesh(TWO).replace("profile: Istio, ", "");
    let sources = [everywhere(&[&unnamed, LEDGER]), only("east", &[&keeping_local("a.b")])];
    assert!(rendered(&sources, "east").1.notes[0].starts_with("`west` has the profile `MCS`"));
}

#[test]
fn a_lone_clusters_headless_service_gets_the_warning_too() {
    let kept = "Service pay/db | labels: {exportgate.io/export: never} | spec: {clusterIP: None}";
    let sources = [everywhere(&[&mesh("{name: east}"), kept])];
    assert_eq!(findings(&sources, Code::ExportNotExpressible).len(), 1);
    assert_eq!(rendered(&sources, "east").1.findings[0].code, Code::ExportNotExpressible);
}
