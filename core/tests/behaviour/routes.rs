//! `route-broken`, in `check` and in `diff`.

use exportgate_core::Code::{HiddenDestination, RouteBroken};

use crate::{assert_found, fleet, found};

pub(crate) const EDGE: &str = "
    ExportMesh default | | spec: {profile: Istio}
    Namespace shop
    Namespace edge | labels: {zone: edge}
    Service edge/door | | spec: {selector: {app: door, istio: door}}
    Gateway edge/public | | spec: {selector: {istio: door}}
    ApiGateway edge/web | | spec: {gatewayClassName: istio}";

/// Each way of leading calls from a gateway in `edge` to `shop/store`.
pub(crate) const ROUTES: [&str; 4] = [
    "VirtualService shop/r | | spec: {hosts: [a.example], gateways: [edge/public], http: [{route: [{destination: {host: store}}]}]}",
    "VirtualService edge/r | | spec: {hosts: [a.example], gateways: [public.edge.svc.cluster.local], tcp: [{route: [{destination: {host: store.shop.svc.cluster.local}}]}]}",
    "VirtualService edge/root | | spec: {hosts: [a.example], gateways: [public], http: [{delegate: {namespace: shop, name: r}}]}
     VirtualService shop/r | | spec: {http: [{route: [{destination: {host: store}}]}]}",
    "HTTPRoute shop/r | | spec: {parentRefs: [{namespace: edge, name: web}], rules: [{backendRefs: [{name: store}]}]}",
];

pub(crate) fn store(export_to: &str) -> String {
    format!("Service shop/store | annotations: {{networking.istio.io/exportTo: '{export_to}'}}")
}

fn mesh(route: &str, export_to: &str) -> String {
    [EDGE, route, &store(export_to)].join("\n")
}

#[test]
fn a_route_is_broken_until_its_gateway_sees_the_backend() {
    for route in ROUTES {
        assert_found(
            &mesh(route, "."),
            RouteBroken,
            "runs in `edge`, which does not see its backend",
        );
        assert_eq!(found(&mesh(route, "."), HiddenDestination), [""; 0], "{route}");
        assert_eq!(fleet(&mesh(route, ".,edge")).check(), [], "{route}");
    }
}

#[test]
fn a_route_that_is_also_for_the_mesh_gets_both_warnings() {
    let route = ROUTES[0].replace("[edge/public]", "[edge/public, mesh]");
    assert_found(&mesh(&route, "."), RouteBroken, "`edge`");
    assert_found(&mesh(&route, "."), HiddenDestination, "every namespace");
    let for_sidecars = route.replace("[{route", "[{match: [{gateways: [mesh]}], route");
    assert_eq!(found(&mesh(&for_sidecars, "."), RouteBroken), [""; 0]);
}

#[test]
fn a_pod_template_shows_where_a_gateway_runs() {
    let pods = "Deployment inner/door | | spec: {template: {metadata: {labels: {istio: door}}, spec: {containers: [{name: a}]}}}";
    assert_found(&[&mesh(ROUTES[0], "edge"), pods].join("\n"), RouteBroken, "runs in `inner`");
}

#[test]
fn istios_own_gateway_is_assumed_to_run_in_its_namespace() {
    let ingress = "Ingress shop/r | | spec: {ingressClassName: istio, defaultBackend: {service: {name: store}}}";
    assert_found(&mesh(ingress, "."), RouteBroken, "is assumed to run in `istio-system`");
    assert_eq!(found(&mesh(&ingress.replace("istio", "nginx"), "."), RouteBroken), [""; 0]);
}

#[test]
fn a_gateway_that_the_input_lacks_may_run_anywhere() {
    let mesh = mesh(&ROUTES[0].replace("public", "other"), ".");
    assert_eq!(found(&mesh, RouteBroken), [""; 0]);
    assert_found(&mesh, HiddenDestination, "every namespace");
}

#[test]
fn a_gateway_must_also_see_the_route_and_istiod_the_backend() {
    let private = ROUTES[0].replace("hosts:", "exportTo: ['.'], hosts:");
    assert_found(&mesh(&private, "."), RouteBroken, "does not see the VirtualService");
    let config = "ConfigMap istio-system/istio | | data: {mesh: 'discoverySelectors: [{matchLabels: {zone: edge}}]'}";
    assert_found(
        &[&mesh(ROUTES[1], "*"), config].join("\n"),
        RouteBroken,
        "let `discoverySelectors` select `shop`",
    );
}

#[test]
fn a_diff_has_the_routes_that_the_change_breaks() {
    let guardrail = "Guardrail private | | spec: {limits: {exportTo: ['.']}}";
    for route in ROUTES {
        let working = [EDGE, route, "Service shop/store"].join("\n");
        let [working, broken] =
            [working.clone(), format!("{working}\n{guardrail}")].map(|it| fleet(&it));
        let codes = |old: &exportgate_core::Fleet, new| {
            old.diff(new).unwrap().findings.iter().map(|it| it.code).collect::<Vec<_>>()
        };
        assert_eq!(codes(&working, &broken), [RouteBroken]);
        assert_eq!([codes(&broken, &working), codes(&broken, &broken)], [[], []]);
    }
}

#[test]
fn the_mesh_config_says_which_ingresses_istio_serves_and_where() {
    let mesh = |settings: &str, export_to| {
        let ingress = "Ingress shop/r | | spec: {defaultBackend: {service: {name: store}}}";
        format!(
            "{}\nConfigMap istio-system/istio | | data: {{mesh: '{{{settings}}}'}}",
            mesh(ingress, export_to)
        )
    };
    let classless = "ingressControllerMode: DEFAULT, ingressSelector: door";
    assert_found(&mesh(classless, "."), RouteBroken, "runs in `edge`");
    assert_eq!(
        [found(&mesh(classless, "edge"), RouteBroken), found(&mesh("", "."), RouteBroken)].concat(),
        [""; 0]
    );
}

#[test]
fn a_backend_that_gets_no_call_breaks_nothing() {
    let idle = ROUTES[0]
        .replace("{host: store}}", "{host: store}}, {destination: {host: other}, weight: 100}");
    for route in [idle, ROUTES[3].replace("{name: store}", "{name: store, weight: 0}")] {
        assert_eq!(found(&mesh(&route, "."), RouteBroken), [""; 0], "{route}");
    }
}
