//! Each finding appears where it should, and nowhere else: every list here is the whole answer.

use crate::{fleet, told};

const TWO_CLUSTERS: &str = "ExportMesh default | | spec: {clusters: [{name: east}, {name: west}]}";
const AMBIENT: &str = "ExportMesh default | | spec: {profile: IstioAmbient}";

/// Asserts the findings, each as `SEVERITY CODE NAME`, and gives their text.
#[track_caller]
fn assert_findings(manifests: &str, expected: &[&str]) -> String {
    let findings = fleet(manifests).check();
    let found = findings
        .iter()
        .map(|it| format!("{} {} {}", it.severity, it.code, it.name.as_deref().unwrap_or("-")));
    let text = findings.iter().map(told).collect::<Vec<_>>().join("\n");
    assert_eq!(found.collect::<Vec<_>>(), expected, "{text}");
    text
}

fn annotated(path: &str, export_to: &str) -> String {
    format!("Service {path} | annotations: {{networking.istio.io/exportTo: '{export_to}'}}")
}

#[test]
fn a_request_is_forbidden_by_inheritance_and_whoever_claims_to_manage_it() {
    let text = assert_findings(
        "Policy a/p | | spec: {export: Never}
         Service a/b
         ServiceExport a/b | labels: {app.kubernetes.io/managed-by: exportgate}",
        &["error export-forbidden b"],
    );
    assert!(text.contains("ServiceExportPolicy `a/p` sets `export` to `Never`"), "{text}");
}

#[test]
fn a_request_without_its_service_is_forbidden_only_whatever_labels_it_may_get() {
    let by_label = "serviceSelector: {matchLabels: {a: b}}";
    for (scope, is_forbidden) in [
        ("serviceSelector: {names: [b]}", true),
        ("except: [{serviceSelector: {names: [c]}}]", true),
        ("namespaceSelector: {matchLabels: {unknown: label}}", true),
        (by_label, false),
        (&format!("except: [{{{by_label}}}]"), false),
    ] {
        let manifests = format!(
            "ServiceExport a/b\nGuardrail g | | spec: {{{scope}, limits: {{export: Never}}}}"
        );
        let findings = fleet(&manifests).check();
        assert_eq!(
            findings.iter().any(|it| it.code.to_string() == "export-forbidden"),
            is_forbidden,
            "{scope}"
        );
    }
}

#[test]
fn a_star_exceeds_every_other_limit() {
    let manifests = |limit| {
        format!(
            "{}\nGuardrail g | | spec: {{limits: {{exportTo: ['{limit}']}}}}",
            annotated("a/b", "*")
        )
    };
    assert_findings(&manifests("*"), &[]);
    assert_findings(
        &manifests("?*"),
        &["warning limited-by-guardrail b", "error export-to-forbidden b"],
    );
}

#[test]
fn a_guardrail_that_warns_reports_what_it_would_change() {
    assert_findings(
        &format!(
            "Guardrail g | | spec: {{enforcement: Warn, limits: {{export: Never, exportTo: ['.']}}}}
             Policy istio-system/p | | spec: {{export: Auto, exportTo: ['.']}}
             {}",
            annotated("a/b", "web")
        ),
        &[
            "warning limited-by-guardrail b",
            "warning limited-by-guardrail b",
            "warning export-to-forbidden b",
        ],
    );
}

#[test]
fn the_gateways_namespace_is_needed_and_held_against_no_exported_service() {
    let manifests = |export, export_to| {
        format!(
            "ExportMesh default | | spec: {{clusters: [{{name: east, gateway: {{namespace: gw}}}}]}}
             Policy istio-system/p | | spec: {{export: {export}}}
             Guardrail g | | spec: {{limits: {{exportTo: ['.']}}}}
             {}",
            annotated("a/b", export_to)
        )
    };
    assert_findings(&manifests("Auto", "."), &["warning gateway-blind b"]);
    assert_findings(&manifests("Auto", ".,gw"), &[]);
    assert_findings(&manifests("Never", "."), &[]);
    assert_findings(
        &manifests("Never", ".,gw"),
        &["warning limited-by-guardrail b", "error export-to-forbidden b"],
    );
}

#[test]
fn istios_objects_get_istios_validation_and_defaults() {
    assert_findings(
        "IstioOperator istio-system/o | | spec: {meshConfig: {defaultDestinationRuleExportTo: [a]}}
         Guardrail g | | spec: {kinds: [DestinationRule], limits: {exportTo: ['.']}}
         DestinationRule a/default
         DestinationRule a/workload | | spec: {workloadSelector: {}}
         DestinationRule a/wider | | spec: {workloadSelector: {}, exportTo: [web]}
         ServiceEntry a/nobody | | spec: {exportTo: ['~']}
         ServiceEntry a/mixed | | spec: {exportTo: ['*', web]}
         VirtualService a/upper | | spec: {exportTo: [Web]}",
        &[
            "warning istio-quirk o",
            "error export-to-forbidden default",
            "error invalid-export-to wider",
            "error invalid-export-to mixed",
            "error invalid-export-to upper",
        ],
    );
}

#[test]
fn policies_tie_only_where_they_meet_and_differ() {
    let manifests = |second| {
        format!(
            "Service a/b\nPolicy a/p | | spec: {{serviceSelector: {{names: [b]}}, export: Auto}}\nPolicy a/q | | spec: {{serviceSelector: {{names: ['*']}}, {second}}}"
        )
    };
    assert_findings(&manifests("export: Never"), &["warning policy-tie q"]);
    assert_findings(&manifests("export: Auto"), &[]);
    assert_findings(&manifests("export: Never, priority: 501"), &[]);
    assert_findings(
        "Policy a/p | | spec: {export: Auto}\nPolicy a/q | | spec: {export: Never}",
        &["warning policy-tie q"],
    );
}

#[test]
fn a_rule_is_unused_only_if_it_selects_nothing_in_any_cluster() {
    assert_findings(
        "Service a/b | annotations: {exportgate.io/clusters: east}
         Service a/c | annotations: {exportgate.io/clusters: west}
         Policy a/used | | spec: {serviceSelector: {names: [b]}, export: Auto}
         Policy empty/unselective | | spec: {export: Auto}
         Policy a/unused | annotations: {exportgate.io/clusters: east} | spec: {serviceSelector: {names: [c]}, export: Auto}",
        &["warning policy-unused unused"],
    );
}

#[test]
fn unknown_names_are_reported() {
    let placed = "Service a/b | annotations: {exportgate.io/clusters: north}";
    assert_findings(&format!("{TWO_CLUSTERS}\n{placed}"), &["warning unknown-cluster -"]);
    assert_findings(placed, &[]);

    assert_findings(&annotated("a/b", "wbe"), &[]);
    let text = assert_findings(
        &format!("Namespace web\n{}", annotated("a/b", "a,wbe")),
        &["warning unknown-namespace b"],
    );
    assert!(text.ends_with("did you mean `web`?"), "{text}");

    let consumers = "Policy a/p | | spec: {consumers: [{sourceAddresses: [{type: NamedAddress, value: office}]}]}";
    assert_findings(consumers, &["warning unknown-address p", "warning not-enforced p"]);
    let mesh = "ExportMesh default | | spec: {filter: {url: 'oci://f'}, clusters: [{name: east}], namedAddresses: {office: [10.0.0.1]}}";
    assert_findings(&format!("{mesh}\n{consumers}"), &[]);

    assert_findings(
        "ExportMesh default | | spec: {meshConfig: a/b}",
        &["warning missing-mesh-config default"],
    );
}

#[test]
fn unknown_labels_are_reported_only_where_they_settle_something() {
    let guardrail = |names| {
        format!(
            "Service a/b\nService c/d\nNamespace c | labels: {{x: z}}\nGuardrail g | | spec: {{namespaceSelector: {{names: [{names}], matchLabels: {{x: z}}}}, limits: {{export: Never}}}}"
        )
    };
    assert_findings(&guardrail("a, c"), &["warning unknown-labels g"]);
    assert_findings(&guardrail("c"), &[]);
}

#[test]
fn exported_copies_conflict_and_the_oldest_export_wins() {
    let manifests = |west: &str, export: &str| {
        let [in_east, in_west] =
            ["east", "west"].map(|it| format!("annotations: {{exportgate.io/clusters: {it}}}"));
        format!(
            "Service a/b | {in_east} | spec: {{ports: [{{port: 80}}, {{name: x, port: 81}}]}}
             Service a/b | {in_west} | spec: {{ports: [{{name: x, port: 81}}, {{port: 80, protocol: TCP}}], {west}}}
             ServiceExport a/b | {in_east}, creationTimestamp: 2026-02-01T00:00:00Z
             ServiceExport a/{export} | {in_west}, creationTimestamp: 2026-01-01T00:00:00Z"
        )
    };
    assert_findings(&manifests("sessionAffinity: None, type: NodePort", "b"), &[]);
    assert_findings(&manifests("clusterIP: None", "other"), &["warning no-service other"]);
    let text = assert_findings(
        &manifests("clusterIP: None, internalTrafficPolicy: Local, ports: [{port: 80}]", "b"),
        &["warning port-conflict b", "warning type-conflict b", "warning property-conflict b"],
    );
    assert_eq!(text.matches("`west` would win").count(), 3, "{text}");
}

#[test]
fn what_istio_still_exposes_is_not_applied() {
    let manifests = |mesh, limits| {
        format!(
            "Service a/b\nIstioOperator istio-system/o | | spec: {{meshConfig: {{{mesh}}}}}\nGuardrail g | | spec: {{limits: {{{limits}}}}}"
        )
    };
    let local = "serviceSettings: [{hosts: ['*'], settings: {clusterLocal: true}}]";
    assert_findings(&manifests("", "export: Never"), &["warning not-applied b"]);
    let mirrored = "Service a/b | labels: {mirror.linkerd.io/mirrored-service: 'true'}";
    assert_findings(
        &manifests("", "export: Never").replace("Service a/b", mirrored),
        &["warning not-applied b"],
    );
    assert_findings(&manifests(local, "export: Never"), &[]);
    assert_findings(&manifests("", "exportTo: ['.']"), &["warning not-applied b"]);
    assert_findings(&manifests("defaultServiceExportTo: ['.']", "exportTo: ['.']"), &[]);
}

#[test]
fn releasing_one_system_host_is_a_quirk_unless_the_rest_is_kept() {
    let manifests = |more| {
        format!(
            "IstioOperator istio-system/o | | spec: {{meshConfig: {{serviceSettings: [{{hosts: [x.kube-system.svc.cluster.local]}}, {more}]}}}}"
        )
    };
    assert_findings(&manifests(""), &["warning istio-quirk o"]);
    assert_findings(
        &manifests("{hosts: ['*.kube-system.svc.cluster.local'], settings: {clusterLocal: true}}"),
        &[],
    );
}

#[test]
fn a_route_needs_its_destination_wherever_it_is_visible() {
    let route = |name, export_to, host| {
        format!(
            "VirtualService a/{name} | | spec: {{exportTo: [{export_to}], tcp: [{{route: [{{destination: {{host: {host}}}}}]}}]}}\n"
        )
    };
    let manifests = [
        annotated("a/b", ".,web") + "\n",
        "ServiceEntry c/e | | spec: {hosts: ['*.example.org'], exportTo: [web]}\n".to_owned(),
        route("fine", "'.', web", "b"),
        route("public", "", "b"),
        route("wider", "ops", "b.a.svc.cluster.local"),
        route("unknown", "", "b.a"),
        route("entry-fine", "web", "api.eu.example.org"),
        route("entry", "'.'", "api.example.org"),
    ];
    let hidden =
        ["public", "wider", "entry"].map(|name| format!("warning hidden-destination {name}"));
    assert_findings(&manifests.concat(), &hidden.each_ref().map(String::as_str));
}

#[test]
fn a_service_and_its_waypoint_are_exported_together() {
    assert_findings(
        &format!(
            "{AMBIENT}
             Namespace a | labels: {{istio.io/use-waypoint: waypoint}}
             Service a/waypoint
             Service a/local
             Service a/global | labels: {{istio.io/global: 'true'}}
             Service a/direct | labels: {{istio.io/global: 'true', istio.io/use-waypoint: none}}"
        ),
        &["warning waypoint-scope global"],
    );
}

#[test]
fn a_filter_needs_the_clusters_declared() {
    let mesh = |clusters| {
        format!("ExportMesh default | | spec: {{filter: {{url: f}}, clusters: [{clusters}]}}")
    };
    assert_findings(&mesh(""), &["warning filter-without-clusters default"]);
    assert_findings(&mesh("{name: east}"), &[]);
}

#[test]
fn an_east_west_gateway_that_the_filter_would_miss_is_named() {
    let mesh = |gateway| {
        format!(
            "ExportMesh default | | spec: {{filter: {{url: f}}, clusters: [{{name: east, gateway: {{{gateway}}}}}]}}"
        )
    };
    let service = |name, labels| {
        format!(
            "Service edge/{name} | labels: {{{labels}}} | spec: {{selector: {{app: {name}}}, ports: [{{port: 15443}}]}}"
        )
    };
    let (own, ingress) = (service("own", ""), service("ingress", ""));
    let second = service("second", "topology.istio.io/network: east");
    let named = mesh("namespace: edge, selector: {app: own}");
    assert_findings(
        &[&*mesh("namespace: edge"), &own].join("\n"),
        &["warning unguarded-gateway own"],
    );
    assert_findings(
        &[&*mesh("selector: {app: own}"), &own].join("\n"),
        &["warning unguarded-gateway own"],
    );
    assert_findings(&[&*named, &own, &ingress].join("\n"), &[]);
    assert_findings(&[&*named, &own, &second].join("\n"), &["warning unguarded-gateway second"]);
}

#[test]
fn consumers_are_not_enforced_on_a_call_that_skips_the_waypoint() {
    let manifests = |clusters, consumers| {
        format!(
            "ExportMesh default | | spec: {{profile: IstioAmbient, filter: {{url: f}}, clusters: [{clusters}]}}
             Policy a/p | | spec: {{export: Auto, consumers: [{consumers}]}}
             Service a/b | labels: {{istio.io/use-waypoint: w}}"
        )
    };
    let (two, some) = ("{name: east}, {name: west}", "{serviceAccounts: [front]}");
    assert_findings(&manifests(two, some), &["warning not-enforced b"; 2]);
    assert_findings(&manifests(two, "{}"), &[]);
    assert_findings(&manifests("{name: east}", some), &[]);
}

#[test]
fn the_root_namespace_does_not_see_its_destination_rule_by_a_dot_among_others() {
    let guardrail = "Guardrail g | | spec: {kinds: [DestinationRule], limits: {exportTo: [web]}}";
    for (namespace, export_to, is_forbidden) in
        [("istio-system", "., web", false), ("istio-system", ".", true), ("shop", "., web", true)]
    {
        let rule = format!("DestinationRule {namespace}/r | | spec: {{exportTo: [{export_to}]}}");
        let expected = Vec::from_iter(is_forbidden.then_some("error export-to-forbidden r"));
        assert_findings(&format!("{guardrail}\n{rule}"), &expected);
    }
}

#[test]
fn a_missing_namespace_hides_no_forbidden_label() {
    let scope = "{scope: GLOBAL, namespaceSelector: {matchLabels: {mesh: shared}}, \
                 servicesSelector: {matchLabels: {istio.io/global: 'true'}}}";
    let input = format!(
        "ConfigMap istio-system/istio | | data: {{mesh: \"serviceScopeConfigs: [{scope}]\"}}
         Guardrail g | | spec: {{limits: {{export: Never}}}}
         Service shop/cart | labels: {{istio.io/global: 'true'}}
         Service shop/till"
    );
    assert_findings(&input, &["warning unknown-labels istio", "error export-forbidden cart"]);
}
