//! `limits.publishing`, and each provider's reading of "internal".

use exportgate_core::diff::Aspect;
use exportgate_core::{
    Admit, Effect, Field, FieldChain, LiveCluster, LiveObject, Options, Review, Source,
};
use serde_json::json;

use crate::{assert_fault, fleet, told, yaml};

const PRIVATE: &str =
    "Guardrail private | | spec: {limits: {publishing: [ClusterIP, InternalLoadBalancer]}}";

/// `annotations` are `KEY=VALUE`, with `~` for the prefix that most providers share.
fn balancer(provider: &str, class: &str, annotations: &str) -> String {
    let pairs = annotations.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let annotations: serde_json::Value = pairs
        .map(|(key, value)| (key.replace('~', "service.beta.kubernetes.io/"), value))
        .collect();
    format!(
        "ExportMesh default | | spec: {{clusters: [{{name: east, loadBalancerProvider: {provider}}}]}}
         Service a/b | annotations: {annotations} | spec: {{type: LoadBalancer, loadBalancerClass: {class}}}"
    )
}

fn chain(manifests: &str) -> Option<FieldChain> {
    let explanation = fleet(manifests).explain(&"a/b".parse().unwrap()).unwrap().remove(0);
    explanation.fields.into_iter().find(|chain| chain.field == Field::Publishing)
}

fn findings(manifests: &str) -> Vec<String> {
    let findings = fleet(manifests).check();
    findings.iter().map(|it| format!("{} {} {}", it.severity, it.code, told(it))).collect()
}

/// The scope, the provider, the class (`-` for none), and the annotations.
const READINGS: &str = "
    in  AWS - ~aws-load-balancer-internal=true
    in  AWS - ~aws-load-balancer-internal=0.0.0.0/0
    in  AWS - ~aws-load-balancer-internal=False
    in  AWS - ~aws-load-balancer-internal=true ~aws-load-balancer-type=nlb
    in  AWS - ~aws-load-balancer-internal=true ~aws-load-balancer-scheme=internet-facing
    out AWS - ~aws-load-balancer-internal=false
    out AWS - ~aws-load-balancer-internal=
    out AWS - ~aws-load-balancer-scheme=internal
    out AWS - ~aws-load-balancer-internal=true ~aws-load-balancer-type=external
    out AWS service.k8s.aws/nlb ~aws-load-balancer-internal=true
    in  AWSLoadBalancerController service.k8s.aws/nlb ~aws-load-balancer-scheme=internal
    in  AWSLoadBalancerController service.k8s.aws/nlb ~aws-load-balancer-scheme=internal ~aws-load-balancer-internal=false
    in  AWSLoadBalancerController service.k8s.aws/nlb ~aws-load-balancer-internal=1
    in  AWSLoadBalancerController - ~aws-load-balancer-scheme=internal ~aws-load-balancer-type=nlb-ip
    in  AWSLoadBalancerController - ~aws-load-balancer-scheme=internal ~aws-load-balancer-type=external ~aws-load-balancer-nlb-target-type=ip
    in  AWSLoadBalancerController - ~aws-load-balancer-internal=true
    out AWSLoadBalancerController service.k8s.aws/nlb
    out AWSLoadBalancerController service.k8s.aws/nlb ~aws-load-balancer-internal=0.0.0.0/0
    out AWSLoadBalancerController service.k8s.aws/nlb ~aws-load-balancer-internal=true ~aws-load-balancer-scheme=internet-facing
    out AWSLoadBalancerController - ~aws-load-balancer-scheme=internal
    out AWSLoadBalancerController - ~aws-load-balancer-scheme=internal ~aws-load-balancer-type=nlb
    in  GCP - networking.gke.io/load-balancer-type=Internal
    in  GCP - networking.gke.io/load-balancer-type=internal
    in  GCP - cloud.google.com/load-balancer-type=Internal
    in  GCP networking.gke.io/l4-regional-internal
    in  GCP networking.gke.io/l4-regional-internal-legacy networking.gke.io/load-balancer-type=External
    out GCP - networking.gke.io/load-balancer-type=INTERNAL
    out GCP - networking.gke.io/load-balancer-type=External cloud.google.com/load-balancer-type=Internal
    out GCP networking.gke.io/l4-regional-external networking.gke.io/load-balancer-type=Internal
    in  Azure - ~azure-load-balancer-internal=true
    out Azure - ~azure-load-balancer-internal=True
    in  OCI - ~oci-load-balancer-internal=T
    in  OCI - oci.oraclecloud.com/load-balancer-type=nlb oci-network-load-balancer.oraclecloud.com/internal=true
    out OCI - oci.oraclecloud.com/load-balancer-type=nlb ~oci-load-balancer-internal=true
    out OCI - oci-network-load-balancer.oraclecloud.com/internal=true
    out OCI - ~oci-load-balancer-internal=yes
    in  IBM - service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type=private
    out IBM - service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type=public
    in  OpenStack - ~openstack-internal-load-balancer=true
    out OpenStack - ~openstack-internal-load-balancer=1
    in  Alibaba - ~alibaba-cloud-loadbalancer-address-type=intranet
    in  Alibaba - ~alicloud-loadbalancer-address-type=intranet
    in  Alibaba alibabacloud.com/nlb ~alibaba-cloud-loadbalancer-address-type=intranet
    out Alibaba - ~alibaba-cloud-loadbalancer-address-type=Intranet
    out Alibaba - ~alibaba-cloud-loadbalancer-address-type=internet ~alicloud-loadbalancer-address-type=intranet";

fn readings() -> impl Iterator<Item = (bool, &'static str, &'static str, String)> {
    READINGS.trim().lines().map(|line| {
        let mut words = line.split_whitespace();
        let [scope, provider, class] = [(); 3].map(|()| words.next().unwrap());
        let class = if class == "-" { "null" } else { class };
        (scope == "in", provider, class, words.collect::<Vec<_>>().join(" "))
    })
}

fn is_internal(provider: &str, class: &str, annotations: &str) -> bool {
    chain(&balancer(provider, class, annotations)).unwrap().result == "InternalLoadBalancer"
}

#[test]
fn each_provider_has_its_own_reading_of_internal() {
    for (expected, provider, class, annotations) in readings() {
        let found = is_internal(provider, class, &annotations);
        assert_eq!(found, expected, "{provider} {class} {annotations}");
    }
}

#[test]
fn another_provider_an_unknown_class_and_no_provider_all_mean_external() {
    let all = ["null", "AWS", "GCP", "Azure", "OCI", "IBM", "OpenStack", "Alibaba"];
    for (_, provider, class, annotations) in readings().filter(|reading| reading.0) {
        assert!(!is_internal(provider, "example.com/lb", &annotations), "{annotations}");
        for other in all.into_iter().filter(|other| !provider.starts_with(other)) {
            assert!(!is_internal(other, class, &annotations), "{other} {annotations}");
        }
    }
}

#[test]
fn each_way_that_a_guardrail_does_not_list_is_a_finding_of_its_own() {
    let found = findings(&format!(
        "{PRIVATE}
         Service a/plain | | spec: {{externalIPs: []}}
         Service a/alias | | spec: {{type: ExternalName, externalName: db.example}}
         Service a/both | | spec: {{type: NodePort, externalIPs: [192.0.2.1]}}"
    ));
    let forbidden = |line, name, way, help| {
        format!(
            "error publishing-forbidden {line}: Service `a/{name}` is published as `{way}`, \
             which is forbidden by guardrail `private`; {help}"
        )
    };
    let permitted = "the guardrail permits `ClusterIP` or `InternalLoadBalancer`";
    let expected = [
        forbidden(3, "alias", "ExternalName", permitted),
        forbidden(4, "both", "NodePort", permitted),
        forbidden(4, "both", "ExternalIPs", "remove `spec.externalIPs`"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn the_help_is_the_fewest_edits_that_make_a_load_balancer_internal() {
    for (provider, annotations, help) in [
        ("Azure", "", "/azure-load-balancer-internal` to `true`"),
        (
            "AWSLoadBalancerController",
            "~aws-load-balancer-scheme=internal",
            "Controller`, set `spec.loadBalancerClass` to `service.k8s.aws/nlb`",
        ),
        ("null", "", "until the ExportMesh gives cluster `east` a `loadBalancerProvider`"),
    ] {
        let found = findings(&format!("{PRIVATE}\n{}", balancer(provider, "null", annotations)));
        assert!(matches!(&found[..], [only] if only.ends_with(help)), "{found:?}");
    }
}

#[test]
fn a_guardrail_that_warns_or_has_an_exception_says_so() {
    for (setting, effect, severity) in [
        ("", Effect::Forbids, Some("error")),
        ("enforcement: Warn,", Effect::WouldForbid, Some("warning")),
        ("except: [{serviceSelector: {names: [b]}}],", Effect::Excepted, None),
    ] {
        let manifests = format!(
            "Guardrail g | | spec: {{{setting} limits: {{publishing: [ClusterIP]}}}}
             Service a/b | | spec: {{type: NodePort}}"
        );
        assert_eq!(chain(&manifests).unwrap().cuts[0].effect, effect);
        let found = findings(&manifests);
        assert_eq!(found.first().and_then(|it| it.split(' ').next()), severity, "{found:?}");
    }
}

#[test]
fn a_plain_service_is_explained_as_published_only_under_a_limit() {
    assert_eq!(chain("Service a/b"), None);
    let limited = chain(&format!("{PRIVATE}\nService a/b")).unwrap();
    assert_eq!((&*limited.result, limited.cuts[0].effect), ("ClusterIP", Effect::Within));
}

#[test]
fn a_limit_lists_known_ways() {
    let limit = |ways| yaml(&format!("Guardrail g | | spec: {{limits: {{publishing: {ways}}}}}"));
    assert_fault(&limit("[]"), "the list is empty");
    assert_fault(&limit("[ExternalIP]"), "did you mean `ExternalIPs`?");
}

#[test]
fn a_live_cluster_keeps_what_providers_read_and_only_for_load_balancers() {
    let mut cluster = LiveCluster::new("east", Options::default()).unwrap();
    let mut is_news = |kind: &str, value: &str| {
        let metadata = json!({"name": "b", "namespace": "a", "annotations": {"any": value}});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"type": kind}});
        cluster.insert(LiveObject::read(&service.to_string()).unwrap().unwrap())
    };
    let news = [
        ("ClusterIP", "1"),
        ("ClusterIP", "2"),
        ("NodePort", "2"),
        ("NodePort", "3"),
        ("LoadBalancer", "3"),
    ];
    assert_eq!(news.map(|(kind, value)| is_news(kind, value)), [true, false, true, true, true]);
}

const INTERNAL: &str = "networking.gke.io/load-balancer-type=Internal";

/// Whether admission lets in the Service of `write`, when the cluster has `state`.
fn admits(state: &str, write: &str) -> bool {
    let service = |manifests: &str| {
        let line = manifests.lines().find(|line| line.contains("Service a/b"))?;
        let source = Source::new("in.yaml", &yaml(line));
        fleet(line).render(None, [&source]).unwrap().manifests.pop()
    };
    let (old, new) = (service(state), service(write));
    let request = json!({
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": "Service"},
        "namespace": "a",
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "object": new,
        "oldObject": old,
    });
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let mut admit = Admit::new(Review::read(review.to_string().as_bytes()).unwrap());
    admit.prepare(&LiveCluster::new("east", Options::default()).unwrap());
    fleet(state).admit(&admit).unwrap().response.allowed
}

#[test]
fn admission_refuses_a_new_way_and_lets_an_old_one_stay() {
    let [internal, public] = [INTERNAL, ""].map(|it| balancer("GCP", "null", it));
    let with_addresses = public.replace("type: L", "externalIPs: [192.0.2.1], type: L");
    let node_port = public.replace("type: LoadBalancer", "type: NodePort");
    let mesh = public.lines().next().unwrap().to_owned();
    for (old, new, expected) in [
        (&mesh, &internal, true),
        (&mesh, &public, false),
        (&internal, &public, false),
        (&public, &public, true),
        (&public, &internal, true),
        (&public, &with_addresses, false),
        (&with_addresses, &public, true),
        (&node_port, &public, false),
    ] {
        assert_eq!(admits(&format!("{PRIVATE}\n{old}"), new), expected, "{old}\nto\n{new}");
    }
}

#[test]
fn a_new_way_waits_while_a_guardrail_or_the_provider_is_in_doubt() {
    let broken = "Guardrail g | | spec: {limits: {publishing: [ClusterIp]}}";
    let node_port = "Service a/b | | spec: {type: NodePort}";
    assert!(!admits(broken, node_port));
    assert!(admits(broken, "Service a/b"));
    assert!(admits(&format!("{broken}\n{node_port}"), node_port));
    assert!(admits("Policy a/p | | spec: {export: Maybe}", node_port));

    // Without its provider, the load balancer counts as external before the write and after it.
    let [internal, public] = [INTERNAL, ""].map(|it| balancer("Google", "null", it));
    assert!(!admits(&format!("{PRIVATE}\n{internal}"), &public));
    assert!(admits(&format!("{PRIVATE}\n{public}"), &internal));
    assert!(admits(&internal, &public));
}

#[test]
fn a_change_that_publishes_more_widens() {
    let [internal, public] = [INTERNAL, ""].map(|it| balancer("GCP", "null", it));
    let plain = public.replace("type: LoadBalancer", "type: ClusterIP");
    let gateway = |scope| {
        let gateway =
            format!("gateway: {{networkPublishing: {{loadBalancer: {{scope: {scope}}}}}}}");
        plain.replace("name: east", &format!("name: east, {gateway}"))
    };
    let registry = "registry: {etcd: {endpoints: ['http://localhost:2379']}}, clusters";
    let external = "whoever reaches it as `ExternalLoadBalancer`";
    for (old, new, gain) in [
        (&plain, &internal, "whoever reaches it as `InternalLoadBalancer`"),
        (&internal, &public, external),
        (&internal, &internal.replace("GCP", "Azure"), external),
        (&format!("{PRIVATE}\n{public}"), &public, "a guardrail forbids on the other side"),
        (
            &gateway("Internal"),
            &gateway("External"),
            "`ExternalLoadBalancer`, at the export gateway",
        ),
        (&plain, &plain.replace("clusters", registry), "at `http://localhost:2379`"),
    ] {
        let (old, new) = (fleet(old), fleet(new));
        let (there, back) = (old.diff(&new).unwrap(), new.diff(&old).unwrap());
        let gains = &there.changes[0].gains;
        let ways = gains.iter().filter(|it| it.aspect != Aspect::Guardrail).collect::<Vec<_>>();
        assert!(there.widens && ways.len() == 1 && ways[0].who.ends_with(gain), "{there:?}");
        assert!(!back.widens && back.changes[0].losses == *gains, "{back:?}");
        assert_eq!(new.diff(&new).unwrap().changes, []);
    }
}

#[test]
fn a_node_port_that_aws_gives_a_load_balancer_is_one_too() {
    let ways = |provider, annotations| {
        let manifests = balancer(provider, "null", annotations);
        chain(&manifests.replace("type: LoadBalancer", "type: NodePort")).unwrap().result
    };
    let (controller, handed_over) = ("AWSLoadBalancerController", "~aws-load-balancer-type=nlb-ip");
    let internal = format!("{handed_over} ~aws-load-balancer-scheme=internal");
    assert_eq!(ways(controller, handed_over), "NodePort, ExternalLoadBalancer");
    assert_eq!(ways(controller, &internal), "NodePort, InternalLoadBalancer");
    assert_eq!([ways(controller, ""), ways("GCP", handed_over)], ["NodePort"; 2]);
}
