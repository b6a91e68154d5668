//! Routes, other systems' requests and dated exceptions, whichever object is written last.

use super::{Verdict, ask_engine, create, live, question, review, update};

const PAY: &str = "
    Guardrail inside | | spec: {namespaceSelector: {matchLabels: {pci: 'yes'}}, limits: {export: Never, routes: [{ingressClass: internal}], publishing: [ClusterIP, ExternalName]}}
    Namespace pay | labels: {pci: 'yes'}
    Namespace web
    Service pay/api";
const ROUTE: &str = "HTTPRoute web/r | | spec: {parentRefs: [{name: public}], rules: [{backendRefs: [{name: api, namespace: pay}]}]}";
const GRANT: &str = "ReferenceGrant pay/g | | spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: web}], to: [{kind: Service}]}";
const ROOT: &str = "VirtualService web/root | | spec: {hosts: [a.example], gateways: [public], http: [{delegate: {name: d}}]}";
const DELEGATE: &str = "VirtualService web/d | | spec: {http: [{route: [{destination: {host: api.pay.svc.cluster.local}}]}]}";
const ALIAS: &str =
    "Service web/api | | spec: {type: ExternalName, externalName: hop.web.svc.cluster.local}";
const HOP: &str = "Service web/hop | | spec: {type: ExternalName, externalName: api.pay}";

fn ingress(home: &str, class: &str) -> String {
    format!(
        "Ingress {home}/r | | spec: {{ingressClassName: {class}, defaultBackend: {{service: {{name: api}}}}}}"
    )
}

#[test]
fn whichever_write_completes_a_forbidden_route_is_refused() {
    let (own, aliased) = (ingress("pay", "public"), ingress("web", "public"));
    for parts in [&[&*own][..], &[ROUTE, GRANT], &[ROOT, DELEGATE], &[&aliased, ALIAS, HOP]] {
        for last in parts {
            let mut cluster = PAY.to_owned();
            for earlier in parts.iter().filter(|part| *part != last) {
                create(&cluster, earlier).passes();
                cluster = format!("{cluster}\n{earlier}");
            }
            create(&cluster, last).is_refused("[route-forbidden]");
        }
    }
}

#[test]
fn an_old_route_may_stay_but_excuses_no_other() {
    let public = ingress("pay", "public");
    update(PAY, &public, &public).passes().warns("still wrong: [route-forbidden]");
    update(PAY, &public, &ingress("pay", "internal")).silently();
    update(PAY, &public, &ingress("pay", "other")).is_refused("IngressClass `other`");
    update(PAY, &public, &public.replace("name: api", "name: db")).is_refused("Service `pay/db`");
}

#[test]
fn a_waypoint_that_has_routes_cannot_become_an_entry_point() {
    let route = "HTTPRoute pay/r | | spec: {parentRefs: [{name: w}], rules: [{backendRefs: [{name: api}]}]}";
    let gateway = |class: &str| {
        format!(
            "ApiGateway pay/w | annotations: {{networking.istio.io/service-type: ClusterIP}} | spec: {{gatewayClassName: {class}}}"
        )
    };
    create(&format!("{PAY}\n{}", gateway("istio-waypoint")), route).silently();
    update(&format!("{PAY}\n{route}"), &gateway("istio-waypoint"), &gateway("istio"))
        .is_refused("[route-forbidden]");
    create(PAY, "ApiGateway pay/g | | spec: {gatewayClassName: istio}")
        .is_refused("[publishing-forbidden]");
}

#[test]
fn a_service_answers_for_its_own_routes_but_not_for_another_namespaces() {
    let rules = "Guardrail g | | spec: {serviceSelector: {matchLabels: {pci: 'yes'}}, limits: {routes: []}}\nNamespace pay\nNamespace web";
    let service = "Service pay/api | labels: {pci: 'yes'}";
    create(&format!("{rules}\n{}", ingress("pay", "public")), service)
        .is_refused("[route-forbidden]");
    create(&format!("{rules}\n{ROOT}\n{DELEGATE}"), service).passes().warns("[route-forbidden]");
}

#[test]
fn a_new_guardrail_names_the_routes_that_it_forbids() {
    let (guardrail, rest) = PAY.trim().split_once('\n').unwrap();
    create(&format!("{rest}\n{ROUTE}\n{GRANT}"), guardrail)
        .passes()
        .warns("in violation: `HTTPRoute/web/r`");
}

#[test]
fn the_cache_is_not_trusted_for_what_was_applied_along() {
    let listed = |cluster: &str, new: &str| {
        let mut admit = question(&review(None, new));
        admit.prepare(&live(cluster));
        admit
            .to_list()
            .iter()
            .map(|key| format!("{} {}", key.kind(), key.namespace().unwrap()))
            .collect::<Vec<_>>()
    };
    assert_eq!(listed(PAY, ROUTE), ["ReferenceGrant pay"]);
    assert_eq!(listed(PAY, GRANT), ["HTTPRoute web"]);
    assert_eq!(listed(PAY, DELEGATE), ["VirtualService web"]);
    assert_eq!(listed("Namespace pay", ROUTE), [""; 0]);
}

#[test]
fn no_route_is_added_while_a_guardrail_is_invalid() {
    let cluster =
        "Guardrail g | | spec: {limit: {}}\nNamespace pay\nNamespace web\nService pay/api";
    let own = ingress("pay", "public");
    for new in [
        &*own,
        ROUTE,
        GRANT,
        ROOT,
        DELEGATE,
        HOP,
        "ApiGateway pay/g | | spec: {gatewayClassName: istio}",
    ] {
        super::judge_live(cluster, &review(None, new)).is_refused("[rules-in-doubt]");
        super::judge_live(cluster, &review(Some(new), new)).passes();
    }
}

#[test]
fn one_systems_request_excuses_no_others() {
    let linkerd = "Service pay/db | labels: {mirror.linkerd.io/exported: 'true'}";
    create(PAY, linkerd).is_refused("asks Linkerd");
    update(PAY, linkerd, linkerd).passes();
    update(PAY, linkerd, &format!("{linkerd}, annotations: {{service.cilium.io/global: 'true'}}"))
        .is_refused("asks Cilium");
    let renamed = |name: &str| {
        format!(
            "AwsExport pay/x | annotations: {{application-networking.k8s.aws/service-name: {name}}}"
        )
    };
    update(PAY, &renamed("db"), &renamed("api")).is_refused("an export of `api`");
}

#[test]
fn to_open_ciliums_gate_is_a_request() {
    let rules = "Guardrail g | | spec: {limits: {export: Never}}";
    let gate = |value: &str| {
        format!("Namespace pay | annotations: {{clustermesh.cilium.io/global: '{value}'}}")
    };
    let service = "Service pay/api | annotations: {service.cilium.io/global: 'true'}";
    create(&format!("{rules}\n{}", gate("false")), service).silently();
    for open in [&gate("true"), "Namespace pay"] {
        update(&format!("{rules}\n{service}"), &gate("false"), open)
            .is_refused("[export-forbidden]");
        update(rules, &gate("false"), open).silently();
    }
}

#[test]
fn a_new_service_answers_for_an_export_that_claims_to_be_managed() {
    let cluster =
        "Namespace pay\nServiceExport pay/api | labels: {app.kubernetes.io/managed-by: exportgate}";
    create(cluster, "Service pay/api | labels: {exportgate.io/export: never}")
        .is_refused("[export-forbidden]");
}

fn at(now: &str, cluster: &str, old: Option<&str>, new: &str) -> Verdict {
    let (cluster, mut admit) = (live(cluster), question(&review(old, new)));
    admit.now = Some(now.parse().unwrap());
    admit.prepare(&cluster);
    Verdict(ask_engine(&cluster, admit)["response"].take())
}

const DATED: &str = "Guardrail g | | spec: {serviceSelector: {matchLabels: {pci: 'yes'}}, limits: {export: Never}, except: [{serviceSelector: {names: [api]}, until: '2027-01-31T00:00:00Z'}]}";

#[test]
fn an_exception_lapses_between_two_reviews() {
    let cluster = format!("{DATED}\nNamespace pay\nService pay/api | labels: {{pci: 'yes'}}");
    at("2027-01-30T23:59:59Z", &cluster, None, "ServiceExport pay/api").silently();
    at("2027-01-31T00:00:00Z", &cluster, None, "ServiceExport pay/api").is_refused("guardrail `g`");
    at("2027-01-30T00:00:00Z", "Namespace pay", None, DATED).passes().warns("[exception-expiring]");
}

#[test]
fn a_dated_exception_is_no_time_to_leave_the_guardrail_for_good() {
    let cluster = format!(
        "{DATED}\nNamespace pay\nExportMesh default | | spec: {{admins: {{users: [root]}}}}"
    );
    let old = "Service pay/api | labels: {pci: 'yes'}";
    at("2027-01-01T00:00:00Z", &cluster, Some(old), "Service pay/api")
        .is_refused("[leaves-guardrail]");
    let of_namespace =
        cluster.replacen("serviceSelector", "namespaceSelector", 2).replace("[api]", "[pay]");
    let old = "Namespace pay | labels: {pci: 'yes'}";
    at("2027-01-01T00:00:00Z", &of_namespace, Some(old), "Namespace pay")
        .is_refused("[leaves-guardrail]");
}
