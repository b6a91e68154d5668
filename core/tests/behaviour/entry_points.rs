//! `limits.routes`, and the load balancers of Gateways.

use exportgate_core::{Code, Effect, Field, Severity};

use crate::{assert_fault, assert_found, fleet, found, gained, yaml};

const PAY: &str = "
    Guardrail inside | | spec: {namespaceSelector: {names: [pay]}, limits: {routes: [{ingressClass: internal}, {gateway: 'infra/internal-*'}]}}
    Namespace pay
    Service pay/api";
const TO_API: &str = "service: {name: api, port: {number: 80}}";
const PUBLIC: &str = "parentRefs: [{name: public, namespace: infra}]";
const HOST: &str = "api.pay.svc.cluster.local";

fn grant(from: &str, to: &str) -> String {
    format!(
        "ReferenceGrant pay/g | | spec: {{from: [{{group: gateway.networking.k8s.io, {from}}}], to: [{{group: '', {to}}}]}}"
    )
}

fn virtual_service(gateway: &str, rule: &str) -> String {
    format!("VirtualService web/r | | spec: {{hosts: [a.example], gateways: [{gateway}], {rule}}}")
}

#[test]
fn every_way_to_name_a_backend_is_judged() {
    let across = |backend: &str| {
        format!("HTTPRoute web/r | | spec: {{{PUBLIC}, rules: [{{backendRefs: [{backend}]}}]}}")
    };
    let to_host = |host: &str| format!("http: [{{route: [{{destination: {{host: {host}}}}}]}}]");
    let alias = |host: &str| {
        format!(
            "Service web/alias | | spec: {{type: ExternalName, externalName: {host}}}\n{}",
            across("{name: alias}")
        )
    };
    let mirror = "filters: [{type: RequestMirror, requestMirror: {backendRef: {name: api}}}]";
    let mut routes = vec![
        format!("Ingress pay/r | | spec: {{ingressClassName: public, defaultBackend: {{{TO_API}}}}}"),
        format!("Ingress pay/r | | spec: {{rules: [{{http: {{paths: [{{backend: {{{TO_API}}}}}]}}}}]}}"),
        format!("Ingress pay/r | annotations: {{kubernetes.io/ingress.class: public}} | spec: {{ingressClassName: internal, defaultBackend: {{{TO_API}}}}}"),
        format!("Ingress pay/r | annotations: {{kubernetes.io/ingress.class: internal}} | spec: {{ingressClassName: public, defaultBackend: {{{TO_API}}}}}"),
        "Ingress pay/r | | spec: {ingressClassName: public, backend: {serviceName: api}}".to_owned(),
        "Ingress pay/r | annotations: {nginx.ingress.kubernetes.io/default-backend: api} | spec: {ingressClassName: public}".to_owned(),
        r#"Ingress pay/r | annotations: {alb.ingress.kubernetes.io/actions.go: '{"forwardConfig":{"targetGroups":[{"ServiceName":"api"}]}}'} | spec: {ingressClassName: alb, defaultBackend: {service: {name: go, port: {name: use-annotation}}}}"#.to_owned(),
        format!("HTTPRoute pay/r | | spec: {{{PUBLIC}, rules: [{{{mirror}}}]}}"),
        format!("HTTPRoute pay/r | | spec: {{{PUBLIC}, rules: [{{backendRefs: [{{name: x, namespace: web, {mirror}}}]}}]}}"),
        format!("HTTPRoute pay/r | | spec: {{{PUBLIC}, rules: [{{backendRefs: [{{name: api, weight: 0}}]}}]}}"),
        format!("HTTPRoute pay/r | | spec: {{{PUBLIC}, rules: [{{backendRefs: [{{name: api, group: net.gke.io, kind: ServiceImport}}]}}]}}"),
        "HTTPRoute pay/r | | spec: {parentRefs: [{name: internal-a}], rules: [{backendRefs: [{name: api}]}]}".to_owned(),
        "HTTPRoute pay/r | | spec: {parentRefs: [{name: more, kind: ListenerSet}], rules: [{backendRefs: [{name: api}]}]}".to_owned(),
        "HTTPRoute pay/r | | spec: {useDefaultGateways: All, rules: [{backendRefs: [{name: api}]}]}".to_owned(),
        format!("{}\n{}", across("{name: api, namespace: pay}"), grant("kind: HTTPRoute, namespace: web", "kind: Service")),
        format!("{}\n{}", across("{name: api, namespace: pay}"), grant("kind: HTTPRoute, namespace: web", "kind: Service, name: api")),
        alias(HOST),
        alias("api.pay.svc.cluster.local."),
        alias("api.pay"),
        alias("api-0.api.pay.svc"),
        format!("{}\nService web/hop | | spec: {{type: ExternalName, externalName: {HOST}}}", alias("hop.web.svc.cluster.local")),
        virtual_service("infra/public", &to_host(HOST)),
        virtual_service("mesh, public.infra.svc.cluster.local", &to_host("api.pay.svc.clusterset.local")),
        virtual_service("internal-a", &format!("tcp: [{{route: [{{destination: {{host: {HOST}}}}}]}}]")),
        virtual_service("infra/public", &format!("http: [{{mirror: {{host: {HOST}}}}}]")),
        format!(
            "{}\nVirtualService pay/r | | spec: {{{}}}",
            virtual_service("infra/public", "http: [{delegate: {name: r, namespace: pay}}]"),
            to_host("api")
        ),
    ];
    let kinds = ["HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"];
    routes.extend(kinds.map(|kind| {
        format!("{kind} pay/r | | spec: {{{PUBLIC}, rules: [{{backendRefs: [{{name: api}}]}}]}}")
    }));
    for route in routes {
        let found = found(&format!("{PAY}\n{route}"), Code::RouteForbidden);
        assert!(
            matches!(&*found, [only] if only.contains("to Service `pay/api`")),
            "{route}: {found:#?}"
        );
    }
}

#[test]
fn what_leads_nowhere_forbidden_is_no_finding() {
    let across = format!(
        "HTTPRoute web/r | | spec: {{{PUBLIC}, rules: [{{backendRefs: [{{name: api, namespace: pay}}]}}]}}"
    );
    let rule = |matching: &str, host: &str| {
        format!("http: [{{{matching} route: [{{destination: {{host: {host}}}}}]}}]")
    };
    let alias = |host: &str| {
        format!(
            "Service web/api | | spec: {{type: ExternalName, externalName: {host}}}\nIngress web/r | | spec: {{defaultBackend: {{{TO_API}}}}}"
        )
    };
    for route in [
        format!("Ingress pay/r | | spec: {{ingressClassName: internal, defaultBackend: {{{TO_API}}}}}"),
        "HTTPRoute pay/r | | spec: {parentRefs: [{name: internal-a, namespace: infra}], rules: [{backendRefs: [{name: api}]}]}".to_owned(),
        "HTTPRoute pay/r | | spec: {parentRefs: [{name: api, kind: Service, group: ''}], rules: [{backendRefs: [{name: api}]}]}".to_owned(),
        "ApiGateway pay/w | | spec: {gatewayClassName: istio-waypoint}\nHTTPRoute pay/r | | spec: {parentRefs: [{name: w}], rules: [{backendRefs: [{name: api}]}]}".to_owned(),
        across.clone(),
        format!("{across}\n{}", grant("kind: GRPCRoute, namespace: web", "kind: Service")),
        format!("{across}\n{}", grant("kind: HTTPRoute, namespace: shop", "kind: Service")),
        format!("{across}\n{}", grant("kind: HTTPRoute, namespace: web", "kind: Secret")),
        format!("{across}\n{}", grant("kind: HTTPRoute, namespace: web", "kind: Service, name: db")),
        virtual_service("mesh", &rule("", HOST)),
        virtual_service("infra/internal-a", &rule("", HOST)),
        virtual_service("mesh, infra/public", &rule("match: [{gateways: [mesh]}],", HOST)),
        virtual_service("infra/public", &rule("", "api.pay.svc.example.com")),
        alias("api.pay.svc.example.com"),
        alias("api.web.svc.cluster.local"),
    ] {
        assert_eq!(found(&format!("{PAY}\n{route}"), Code::RouteForbidden), [""; 0], "{route}");
    }
}

#[test]
fn a_route_is_judged_before_its_service_exists_unless_labels_could_free_that() {
    let ingress = format!("Ingress pay/r | | spec: {{defaultBackend: {{{TO_API}}}}}");
    let under = |selector: &str| {
        format!("Guardrail g | | spec: {{{selector}, limits: {{routes: []}}}}\n{ingress}")
    };
    assert_found(
        &under("serviceSelector: {names: [api]}"),
        Code::RouteForbidden,
        "no route may lead there",
    );
    assert_eq!(found(&under("serviceSelector: {names: [api]}"), Code::PolicyUnused), [""; 0]);
    assert_eq!(
        found(&under("serviceSelector: {matchLabels: {a: b}}"), Code::RouteForbidden),
        [""; 0]
    );
}

#[test]
fn a_route_that_cannot_be_read_is_an_error_where_routes_are_limited() {
    let broken =
        format!("HTTPRoute pay/r | | spec: {{{PUBLIC}, rules: [{{backendRefs: {{name: api}}}}]}}");
    for (rules, severity) in [(PAY, Severity::Error), ("Service pay/api", Severity::Warning)] {
        let findings = fleet(&format!("{rules}\n{broken}")).check();
        assert_eq!(
            findings.iter().map(|it| (it.code, it.severity)).collect::<Vec<_>>(),
            [(Code::InvalidObject, severity)]
        );
    }
}

#[test]
fn a_limit_that_is_miswritten_is_refused() {
    for (routes, words) in [
        ("", "`routes` is blank"),
        ("[{}]", "either `ingressClass` or `gateway`"),
        ("[{ingressClass: a, gateway: b/c}]", "either `ingressClass` or `gateway`"),
        ("[{gateway: public}]", "write `NAMESPACE/NAME`"),
        ("[{gateway: a/b/c}]", "is not a name or a glob"),
        ("[{ingressClassName: a}]", "did you mean `ingressClass`"),
    ] {
        assert_fault(
            &yaml(&format!(
                "Guardrail g | | spec: {{limits: {{export: Never, routes: {routes}}}}}"
            )),
            words,
        );
    }
}

#[test]
fn explain_lists_each_entry_point_and_what_the_limit_forbids() {
    let ingress = |class: &str| {
        format!(
            "Ingress pay/{class} | | spec: {{ingressClassName: {class}, defaultBackend: {{{TO_API}}}}}"
        )
    };
    let fleet = fleet(&format!("{PAY}\n{}\n{}", ingress("internal"), ingress("public")));
    let explanation = fleet.explain(&"pay/api".parse().unwrap()).unwrap().remove(0);
    let chain = explanation.fields.iter().find(|it| it.field == Field::Routes).unwrap();
    assert_eq!(chain.result, "IngressClass `internal`, IngressClass `public`");
    assert_eq!(
        (chain.cuts[0].effect, chain.cuts[0].removes.as_deref()),
        (Effect::Forbids, Some("IngressClass `public`"))
    );
    assert_eq!(explanation.findings[0].code, Code::RouteForbidden);
}

#[test]
fn a_new_entry_point_or_host_widens() {
    let ingress = |name: &str, class: &str, host: &str| {
        fleet(&format!(
            "Service pay/api\nIngress pay/{name} | | spec: {{ingressClassName: {class}, rules: [{{host: '{host}', http: {{paths: [{{backend: {{{TO_API}}}}}]}}}}]}}"
        ))
    };
    let first = ingress("a", "public", "*.example");
    assert_eq!(
        gained(&fleet("Service pay/api"), &first),
        ["api route: whoever reaches IngressClass `public`, by Ingress `pay/a`, for `*.example`"]
    );
    assert_eq!(gained(&first, &ingress("renamed", "public", "a.example")), [""; 0]);
    assert_eq!(gained(&first, &ingress("a", "public", "a.test")).len(), 1);
    assert_eq!(gained(&first, &ingress("a", "other", "*.example")).len(), 1);
    let elsewhere =
        format!("Namespace pay\nIngress pay/a | | spec: {{defaultBackend: {{{TO_API}}}}}");
    assert_eq!(gained(&fleet("Namespace pay"), &fleet(&elsewhere)).len(), 1);
}

const PRIVATE: &str = "
    ExportMesh default | | spec: {clusters: [{name: east, loadBalancerProvider: GCP}]}
    Guardrail private | | spec: {limits: {publishing: [ClusterIP, InternalLoadBalancer]}}";

#[test]
fn a_gateway_is_judged_by_the_service_that_its_controller_makes() {
    let internal = "annotations: {networking.gke.io/load-balancer-type: Internal}";
    let typed = |r#type: &str| format!("annotations: {{networking.istio.io/service-type: {type}}}");
    let infrastructure = format!(", infrastructure: {{{internal}}}");
    for (metadata, class, rest, forbidden) in [
        ("", "istio", "", Some("ExternalLoadBalancer")),
        (&*typed("ClusterIP"), "istio", "", None),
        (&typed("NodePort"), "istio", "", Some("NodePort")),
        (internal, "istio", "", None),
        ("", "istio", &*infrastructure, None),
        (internal, "istio", ", infrastructure: {annotations: {}}", Some("ExternalLoadBalancer")),
        (
            "",
            "istio",
            &format!(", infrastructure: {{{}}}", typed("ClusterIP")),
            Some("ExternalLoadBalancer"),
        ),
        ("", "istio", ", addresses: [{type: Hostname, value: own.edge.svc.cluster.local}]", None),
        ("", "istio", ", addresses: [{value: 192.0.2.1}]", Some("ExternalLoadBalancer")),
        ("", "istio-waypoint", "", None),
        (&typed("LoadBalancer"), "istio-waypoint", "", Some("ExternalLoadBalancer")),
        ("", "istio-east-west", "", Some("ExternalLoadBalancer")),
        ("", "istio-remote", "", None),
        (&typed("ClusterIP"), "cilium", "", Some("ExternalLoadBalancer")),
        (internal, "eg", "", Some("ExternalLoadBalancer")),
        ("", "eg", &infrastructure, None),
        ("", "gke-l7-rilb", "", None),
        ("", "gke-l7-gxlb", &infrastructure, Some("ExternalLoadBalancer")),
    ] {
        let gateway =
            format!("ApiGateway edge/g | {metadata} | spec: {{gatewayClassName: {class}{rest}}}");
        let findings = fleet(&format!("{PRIVATE}\n{gateway}")).check();
        let found: Vec<_> =
            findings.iter().map(|it| (it.kind.as_deref(), &*it.entries[0])).collect();
        assert_eq!(found, Vec::from_iter(forbidden.map(|way| (Some("Gateway"), way))), "{gateway}");
    }
    let gateway = fleet("Namespace edge\nApiGateway edge/g | | spec: {gatewayClassName: istio}");
    assert_eq!(
        gained(&fleet("Namespace edge"), &gateway),
        ["g publishing: whoever reaches it as `ExternalLoadBalancer`"]
    );
}

#[test]
fn the_aws_controller_gives_a_cluster_ip_service_a_load_balancer() {
    let forbidden = |provider: &str, pairs: &[&str]| {
        let pairs: Vec<_> = pairs
            .iter()
            .map(|it| format!("service.beta.kubernetes.io/aws-load-balancer-{it}"))
            .collect();
        let input = format!(
            "{}\nService a/b | annotations: {{{}}}",
            PRIVATE.replace("GCP", provider),
            pairs.join(", ")
        );
        !found(&input, Code::PublishingForbidden).is_empty()
    };
    let (controller, public) = ("AWSLoadBalancerController", "scheme: internet-facing");
    assert!(forbidden(controller, &["type: external", "nlb-target-type: ip", public]));
    assert!(forbidden(controller, &["type: nlb-ip", public]));
    assert!(forbidden("AWS", &["type: nlb-ip", public]));
    assert!(!forbidden(controller, &["type: nlb-ip", "scheme: internal"]));
    assert!(!forbidden(controller, &["type: external", "nlb-target-type: instance", public]));
    assert!(!forbidden(controller, &["type: nlb", public]));
    assert!(!forbidden("GCP", &["type: nlb-ip", public]));
}

#[test]
fn a_change_to_one_of_istios_policies_widens_unless_it_plainly_narrows() {
    let allow = |name: &str, from: &str| {
        format!(
            "AuthorizationPolicy pay/{name} | | spec: {{rules: [{{from: [{{source: {{namespaces: [{from}]}}}}]}}]}}"
        )
    };
    let deny = "AuthorizationPolicy pay/d | | spec: {action: DENY, rules: [{}]}";
    let dry = "AuthorizationPolicy pay/d | annotations: {istio.io/dry-run: 'true'} | spec: {action: DENY, rules: [{}]}";
    let mtls =
        |mode: &str| format!("PeerAuthentication pay/m | | spec: {{mtls: {{mode: {mode}}}}}");
    let sidecar = |home: &str, hosts: &str| {
        format!("Sidecar {home}/s | | spec: {{egress: [{{hosts: [{hosts}]}}]}}")
    };
    let (a, both) = (allow("a", "web"), format!("{}\n{}", allow("a", "web"), allow("b", "shop")));
    let local = |hosts: &str| {
        format!(
            "ConfigMap istio-system/istio | | data: {{mesh: 'serviceSettings: [{{settings: {{clusterLocal: true}}, hosts: [{hosts}]}}]'}}"
        )
    };
    let root = sidecar("istio-system", "./*");
    for (narrow, wide, aspect) in [
        (&*a, "", "authorization"),
        (&a, &*both, "authorization"),
        (deny, "", "authorization"),
        (deny, dry, "authorization"),
        (&mtls("STRICT"), &mtls("PERMISSIVE"), "authorization"),
        (&mtls("STRICT"), "", "authorization"),
        (&sidecar("pay", "./*"), "", "import"),
        (&sidecar("pay", "./*"), &sidecar("pay", "./*, shop/*"), "import"),
        (&sidecar("pay", "shop/a.example"), &sidecar("pay", "'*/*'"), "import"),
        (&local("a.example, b.example"), &local("a.example"), "import"),
    ] {
        let [narrow, wide] = [narrow, wide].map(|it| fleet(&format!("Namespace pay\n{it}")));
        let gains = gained(&narrow, &wide);
        assert!(matches!(&*gains, [only] if only.contains(&format!(" {aspect}: "))), "{gains:?}");
        assert_eq!(gained(&wide, &narrow), [""; 0]);
    }
    let [alone, overridden] =
        ["", &sidecar("pay", "'*/*'")].map(|it| fleet(&format!("Namespace pay\n{root}\n{it}")));
    assert_eq!(gained(&alone, &overridden).len(), 1);
}
