//! The export gateway's Service, and the settings that contradict each other.

use exportgate_core::gateway::Gateway;
use serde_json::{Value, json};

use crate::{assert_fault, fleet, yaml};

fn mesh(provider: &str, gateway: &str) -> String {
    format!(
        "ExportMesh default | | spec: {{clusters: [{{name: east, loadBalancerProvider: {provider}, gateway: {{{gateway}}}}}]}}\n"
    )
}

fn publishing(provider: &str, settings: &str) -> String {
    mesh(provider, &format!("networkPublishing: {{{settings}}}"))
}

fn balancer(provider: &str, scope: &str, parameters: &str) -> String {
    let settings =
        format!("loadBalancer: {{scope: {scope}, providerParameters: {{{parameters}}}}}");
    publishing(provider, &settings)
}

fn gateway(manifests: &str) -> Gateway {
    fleet(manifests).gateway(None).unwrap()
}

/// What the provider reads, as `KEY=VALUE`, with `~` for the prefix that most providers share.
fn told_to_provider(service: &Value) -> String {
    let annotations =
        service.pointer("/metadata/annotations").and_then(Value::as_object).into_iter().flatten();
    let spec = service["spec"].as_object().unwrap().iter();
    let all = annotations.chain(spec.filter(|(key, _)| key.starts_with("loadBalancer")));
    let all: Vec<_> =
        all.map(|(key, value)| format!("{key}={}", value.as_str().unwrap())).collect();
    all.join(" ").replace("service.beta.kubernetes.io/", "~")
}

#[test]
fn parameters_become_what_the_provider_reads() {
    for (provider, scope, parameters, expected) in [
        ("null", "External", "", ""),
        (
            "null",
            "External",
            "type: AWS",
            "~aws-load-balancer-backend-protocol=tcp ~aws-load-balancer-proxy-protocol=*",
        ),
        (
            "AWS",
            "Internal",
            "aws: {type: NLB}",
            "~aws-load-balancer-internal=true ~aws-load-balancer-type=nlb",
        ),
        (
            "AWS",
            "External",
            "aws: {type: NLB, allocationIds: [eipalloc-1, eipalloc-2]}",
            "~aws-load-balancer-eip-allocations=eipalloc-1,eipalloc-2 ~aws-load-balancer-type=nlb",
        ),
        (
            "AWSLoadBalancerController",
            "External",
            "type: AWS",
            "~aws-load-balancer-scheme=internet-facing loadBalancerClass=service.k8s.aws/nlb",
        ),
        (
            "Azure",
            "Internal",
            "azure: {address: 10.0.0.9, subnet: mesh}",
            "~azure-load-balancer-internal=true ~azure-load-balancer-internal-subnet=mesh \
             loadBalancerIP=10.0.0.9",
        ),
        (
            "Azure",
            "External",
            "azure: {resourceGroup: edge}",
            "~azure-load-balancer-resource-group=edge",
        ),
        (
            "GCP",
            "Internal",
            "gcp: {subnet: mesh}",
            "cloud.google.com/load-balancer-type=Internal \
             networking.gke.io/internal-load-balancer-subnet=mesh \
             networking.gke.io/load-balancer-type=Internal",
        ),
        ("GCP", "External", "gcp: {address: 203.0.113.9}", "loadBalancerIP=203.0.113.9"),
    ] {
        let gateway = gateway(&balancer(provider, scope, parameters));
        assert_eq!(told_to_provider(&gateway.service), expected);
        assert_eq!(gateway.has_proxy_protocol, expected.contains("proxy-protocol"), "{expected}");
    }
}

#[test]
fn every_provider_reads_the_scope_as_it_was_asked_for() {
    for provider in "AWS AWSLoadBalancerController GCP Azure OCI IBM OpenStack Alibaba".split(' ') {
        for (scope, other) in [("Internal", "External"), ("External", "Internal")] {
            let under = |way| {
                let limit = format!(
                    "Guardrail g | | spec: {{limits: {{publishing: [{way}LoadBalancer]}}}}"
                );
                fleet(&(balancer(provider, scope, "") + &limit)).gateway(None).map(drop)
            };
            under(scope).unwrap();
            let refusal = under(other).unwrap_err().message;
            assert!(refusal.contains(&format!("as `{scope}LoadBalancer`, which is forbidden")));
        }
    }
}

#[test]
fn ports_are_mapped_by_their_names() {
    let settings = "type: NodePortService, nodePorts: [{name: https, portNumber: 30443}, {name: http}], \
        containerPorts: [{name: http, portNumber: 9080}, {name: https, portNumber: 9443}]";
    let spec = &gateway(&publishing("null", settings)).service["spec"];
    assert_eq!([&spec["type"], &spec["externalTrafficPolicy"]], ["NodePort", "Local"]);
    let expected = json!([
        {"name": "http", "protocol": "TCP", "port": 80, "targetPort": 9080},
        {"name": "https", "protocol": "TCP", "port": 443, "targetPort": 9443, "nodePort": 30443},
    ]);
    assert_eq!(spec["ports"], expected);
}

#[test]
fn with_mutual_tls_there_is_no_plain_port_by_default() {
    let names = |settings| -> Vec<_> {
        gateway(&mesh("GCP", settings)).listeners.into_iter().map(|port| port.name).collect()
    };
    assert_eq!(names(""), ["http", "https"]);
    assert_eq!(names("tlsSecret: certs"), ["https"]);
}

#[test]
fn only_exported_services_are_served_and_never_the_gateway_itself() {
    let hosts = |manifests: &str| -> Vec<_> {
        let gateway = fleet(manifests).gateway(None).unwrap();
        gateway.listeners[0].filter.upstreams(80).into_iter().map(|it| it.host).collect()
    };
    let manifests = mesh("GCP", "") + "Service a/b | | spec: {ports: [{port: 80}]}\n";
    assert_eq!(hosts(&manifests), [""; 0]);
    let applied = format!(
        "Service exportgate-gateway/exportgate-gateway | labels: {} | spec: {}",
        gateway(&manifests).service["metadata"]["labels"],
        gateway(&manifests).service["spec"]
    );
    let all = format!("{manifests}{applied}\nPolicy istio-system/all | | spec: {{export: Auto}}");
    assert_eq!(hosts(&all), ["b.a.svc.cluster.local"]);
}

#[test]
fn contradictory_load_balancer_settings_are_invalid() {
    for (provider, scope, parameters, words) in [
        ("null", "Internal", "", "no provider is known, so it would be public"),
        ("GCP", "Internal", "type: AWS", "are for `AWS`, and the provider is `GCP`"),
        ("OCI", "External", "gcp: {}", "are for `GCP`, and the provider is `OCI`"),
        ("null", "External", "type: AWS, azure: {}", "are for `Azure`, and the provider is `AWS`"),
        ("null", "External", "azure: {}", "the provider is unknown"),
        ("AWS", "Internal", "aws: {type: NLB, allocationIds: [a]}", "only for an external"),
        ("AWS", "External", "aws: {allocationIds: [a]}", "only for an NLB"),
        ("AWS", "External", "aws: {type: NLB, allocationIds: ['a,b']}", "`a,b` is not a name"),
        ("AWSLoadBalancerController", "Internal", "aws: {type: Classic}", "choose `NLB`"),
        ("Azure", "Internal", "azure: {resourceGroup: a}", "only for an external"),
        ("Azure", "External", "azure: {subnet: a}", "`azure.subnet` is only for an internal"),
        ("GCP", "External", "gcp: {subnet: a}", "`gcp.subnet` is only for an internal"),
        ("GCP", "External", "gcp: {address: nowhere}", "invalid IP address"),
    ] {
        assert_fault(&yaml(&balancer(provider, scope, parameters)), words);
    }
}

#[test]
fn contradictory_types_and_ports_are_invalid() {
    let http = |number| format!("{{name: http, portNumber: {number}}}");
    for (settings, words) in [
        (
            "type: NodePortService, loadBalancer: {}".into(),
            "`NodePortService` has no load balancer",
        ),
        (format!("type: ClusterIPService, nodePorts: [{}]", http(30080)), "has no node ports"),
        (format!("containerPorts: [{}, {}]", http(1), http(2)), "has `http` twice"),
        (format!("nodePorts: [{}, {{name: https, portNumber: 1}}]", http(1)), "the port 1 twice"),
        (format!("containerPorts: [{}]", http(0)), "has the port 0"),
        (format!("containerPorts: [{}]", http(8002)), "kept for probes"),
        (
            format!("containerPorts: [{}], nodePorts: [{{name: https}}]", http(1)),
            "no container port",
        ),
    ] {
        assert_fault(&yaml(&publishing("GCP", &settings)), words);
    }
    let plain = format!("tlsSecret: a, networkPublishing: {{containerPorts: [{}]}}", http(1));
    assert_fault(&yaml(&mesh("GCP", &plain)), "no container port `https`");
}

#[test]
fn istios_gateway_needs_no_provider_but_an_export_gateway_does() {
    let fleet = fleet(&mesh("null", "namespace: istio-eastwest"));
    assert_eq!(fleet.check(), []);
    assert!(fleet.gateway(None).unwrap_err().message.ends_with("so it would be public"));
}

#[test]
fn an_audit_of_the_mesh_does_not_open_the_gateway() {
    let fleet = crate::fleet(
        "ExportMesh default | | spec: {filter: {url: 'oci://f', audit: true, trustPeerMetadata: true}, \
         clusters: [{name: east, loadBalancerProvider: GCP, gateway: {}}]}",
    );
    let gateway = fleet.gateway(None).unwrap();
    let filter = serde_json::json!(gateway.listeners[0].filter);
    assert_eq!((filter.get("audit"), filter.get("trustPeerMetadata")), (None, None));
}
