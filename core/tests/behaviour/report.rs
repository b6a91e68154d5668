//! The rows of `report`.

use exportgate_core::report::{Exposure, Selection, Via};

use crate::{fleet, fleet_at};

const HIDDEN: &str = "networking.istio.io/exportTo: '.'";

fn exposures(input: &str) -> Vec<Exposure> {
    fleet_at(input, "2027-01-01T00:00:00Z").report(&Selection::default()).unwrap().exposures
}

/// The rows of one way, each as `NAME TO` and what is amiss.
fn rows(via: Via, input: &str) -> Vec<String> {
    let line = |it: Exposure| {
        let amiss = [(it.intended, " unintended"), (it.in_effect, " pending")];
        let amiss: String =
            amiss.iter().filter(|(is_well, _)| !is_well).map(|(_, word)| *word).collect();
        format!("{} {}{amiss}", it.name, it.to.join(","))
    };
    exposures(input).into_iter().filter(|it| it.via == via).map(line).collect()
}

#[test]
fn a_private_service_has_no_row() {
    assert_eq!(exposures(&format!("Service a/b | annotations: {{{HIDDEN}}}")), []);
}

#[test]
fn an_export_is_intended_by_policy_and_in_effect_by_the_objects() {
    let input = "
        Guardrail g | | spec: {serviceSelector: {names: ['kept*']}, limits: {export: Never}}
        Service a/auto | labels: {exportgate.io/export: auto}
        Service a/cilium | annotations: {service.cilium.io/global: 'true'}
        Service a/forged
        ServiceExport a/forged | labels: {app.kubernetes.io/managed-by: exportgate}
        Service a/kept
        Service a/kept-asked
        ServiceExport a/kept-asked
        Service a/rejected
        ServiceExport a/rejected | | status: {conditions: [{type: Valid, status: 'False'}]}
        Service a/requested
        ServiceExport a/requested";
    assert_eq!(
        rows(Via::Export, input),
        [
            "auto * pending",
            "cilium *",
            "forged * unintended",
            "kept-asked * unintended",
            "rejected * pending",
            "requested *"
        ]
    );
}

#[test]
fn under_istio_an_unexported_service_leaks_to_the_clusters_that_do_not_keep_it_local() {
    let config = |cluster: &str, hosts: &str| {
        format!(
            "ConfigMap istio-system/istio | annotations: {{exportgate.io/clusters: {cluster}}} | data: {{mesh: 'serviceSettings: [{{settings: {{clusterLocal: true}}, hosts: [{hosts}]}}]'}}"
        )
    };
    let input = |west: &str| {
        format!(
            "{}\n{}\n{}\nService a/b | labels: {{exportgate.io/export: never}}, annotations: {{exportgate.io/clusters: east}}",
            config("east", ""),
            config("north", "b.a.svc.cluster.local"),
            config("west", west)
        )
    };
    assert_eq!(rows(Via::Export, &input("")), ["b west unintended"]);
    assert_eq!(rows(Via::Export, &input("b.a.svc.cluster.local")), [""; 0]);
}

#[test]
fn visibility_is_told_as_decided_and_as_written() {
    let policy = "Policy a/p | | spec: {exportTo: [., shop, web]}";
    let managed = r#"annotations: {networking.istio.io/exportTo: 'a,old,web', exportgate.io/managed: '{"networking.istio.io/exportTo":"a,old,web"}'}"#;
    assert_eq!(rows(Via::Visibility, "Service a/b"), ["b *"]);
    assert_eq!(
        rows(Via::Visibility, &format!("{policy}\nService a/b")),
        ["b shop,web", "b * unintended"]
    );
    assert_eq!(
        rows(Via::Visibility, &format!("{policy}\nService a/b | {managed}")),
        ["b web", "b shop pending", "b old unintended"]
    );
}

#[test]
fn each_way_of_publishing_has_a_row() {
    let input = "
        ExportMesh default | | spec: {clusters: [{name: east, loadBalancerProvider: GCP}]}
        Guardrail g | | spec: {limits: {publishing: [InternalLoadBalancer, NodePort]}}
        Service a/inner | annotations: {networking.gke.io/load-balancer-type: Internal} | spec: {type: LoadBalancer, loadBalancerSourceRanges: [10.0.0.0/8]}
        Service a/node | | spec: {type: NodePort, externalIPs: [192.0.2.1]}
        ApiGateway a/edge | | spec: {gatewayClassName: istio}
        ApiGateway a/made | | spec: {gatewayClassName: istio}
        Service a/made-istio | labels: {gateway.networking.k8s.io/gateway-name: made} | spec: {type: LoadBalancer}";
    assert_eq!(rows(Via::InternalLoadBalancer, input), ["inner 10.0.0.0/8"]);
    assert_eq!(rows(Via::NodePort, input), ["node *"]);
    assert_eq!(rows(Via::ExternalIPs, input), ["node * unintended"]);
    assert_eq!(
        rows(Via::ExternalLoadBalancer, input),
        ["edge-istio * unintended", "made-istio * unintended"]
    );

    let mut selection = Selection::default();
    (selection.public, selection.unintended) = (true, true);
    assert_eq!(fleet(input).report(&selection).unwrap().exposures.len(), 3);
}

#[test]
fn a_route_is_in_effect_unless_the_objects_show_that_it_is_not() {
    let gateway = |from: &str| {
        format!(
            "ApiGateway infra/g | annotations: {{networking.istio.io/service-type: ClusterIP}} | spec: {{gatewayClassName: istio, listeners: [{{allowedRoutes: {{namespaces: {{{from}}}}}}}]}}"
        )
    };
    let row = |gateway: &str, service: &str, weight: u8| {
        let route = format!(
            "HTTPRoute a/r | | spec: {{parentRefs: [{{name: g, namespace: infra}}], rules: [{{backendRefs: [{{name: b, weight: {weight}}}]}}]}}"
        );
        let input =
            format!("Namespace a\n{gateway}\nService a/b | annotations: {{{service}}}\n{route}");
        let row = exposures(&input).into_iter().find(|it| it.via == Via::Route).unwrap();
        (row.in_effect, row.public)
    };
    assert_eq!(row("", "", 1), (true, true));
    assert_eq!(row("", "", 0), (false, true));
    assert_eq!(row(&gateway("from: All"), "", 1), (true, false));
    assert_eq!(row(&gateway("from: All"), HIDDEN, 1), (false, false));
    assert_eq!(row(&gateway(""), "", 1), (false, false));
    assert_eq!(
        row(&gateway("from: Selector, selector: {matchLabels: {x: z}}"), "", 1),
        (false, false)
    );
}

#[test]
fn a_row_has_the_exceptions_that_it_needs_and_the_approval_of_what_decides() {
    let approved = |by: &str| format!("annotations: {{exportgate.io/approved-by: {by}}}");
    let except = |terms: &str| format!("except: [{{serviceSelector: {{names: [b]}}, {terms}}}]");
    let rows = exposures(&format!(
        "Guardrail forever | | spec: {{limits: {{export: Never}}, {}}}
        Guardrail soon | | spec: {{limits: {{export: Manual, publishing: [ClusterIP, NodePort]}}, {}}}
        Policy a/p | {} | spec: {{export: Auto}}
        Service a/b | {} | spec: {{type: NodePort}}",
        except("approvedBy: legal"),
        except("until: '2027-06-01T00:00:00Z', approvedBy: security"),
        approved("platform"),
        approved("owner"),
    ));
    let told = |it: &Exposure| {
        let exceptions = it.exception.iter().chain(&it.other_exceptions).map(|it| &*it.guardrail);
        let by = it.approval.as_ref().and_then(|it| it.by.as_deref());
        format!("{} {:?} {by:?}", it.via, exceptions.collect::<Vec<_>>())
    };
    assert_eq!(
        rows.iter().map(told).collect::<Vec<_>>(),
        [
            r#"Export ["soon", "forever"] Some("platform")"#,
            "Visibility [] None",
            r#"NodePort [] Some("owner")"#
        ]
    );
}

#[test]
fn it_says_what_it_does_not_reflect() {
    let text = crate::yaml(
        "Service a/b\nAuthorizationPolicy a/p\nHTTPRoute a/r | | spec: {rules: 1}\nDeployment a/d",
    ) + "--- {apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {name: r, labels: {app.kubernetes.io/managed-by: exportgate}}}";
    let report = crate::read(&text).unwrap().report(&Selection::default()).unwrap();
    assert_eq!(report.not_checked, ["AuthorizationPolicy", "HTTPRoute", "IngressRoute"]);
}
