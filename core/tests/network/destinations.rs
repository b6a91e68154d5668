//! How a call finds its ends.

use exportgate_core::api::Session;
use exportgate_core::{ExportTest, ReachReason, Source};
use serde_json::{Value, json};

use crate::world::{WORLD, namespaced};
use crate::{ask, assert_answers, assert_says, fleet, try_ask};

fn policy(spec: &str) -> String {
    format!(
        "--- {{apiVersion: exportgate.io/v1alpha1, kind: ServiceExportPolicy, metadata: {{name: p, namespace: shop}}, spec: {{{spec}}}}}\n"
    )
}

#[test]
fn policy_sees_each_pods_target_port_and_not_the_services() {
    let only = |port| {
        fleet(&[&namespaced("shop/only", &format!("ingress: [{{ports: [{{port: {port}}}]}}]"))])
    };
    assert_answers(&only(80), "web/front svc:shop/cart 80 -> ingress");
    for call in ["svc:shop/cart 80", "svc:shop/cart web", "10.96.0.10 80"] {
        let verdict = ask(&only(9090), &format!("web/front {call}"));
        assert_eq!(
            verdict.message,
            "`web/front` may call `shop/cart` in `local`, but only 1 of its 2 endpoints"
        );
        let endpoints = verdict
            .endpoints
            .iter()
            .map(|it| (it.pod.as_deref().unwrap(), it.port.unwrap(), it.allowed));
        assert_eq!(
            endpoints.collect::<Vec<_>>(),
            [("shop/cart-0", 8080, false), ("shop/cart-1", 9090, true)]
        );
    }
}

#[test]
fn a_port_brings_its_protocol_and_an_only_port_is_implied() {
    assert_answers(
        &fleet(&[&namespaced(
            "shop/only",
            "ingress: [{ports: [{port: 5432}, {port: 8125, protocol: UDP}]}]",
        )]),
        "web/front svc:shop/db -> allowed
         web/front svc:shop/cart -> ingress
         web/front svc:shop/cart stats -> allowed
         web/front svc:shop/cart 125 -> allowed
         web/front svc:shop/cart /UDP -> allowed
         web/front svc:shop/cart 125/TCP -> NoPort
         web/front svc:shop/cart 81 -> NoPort
         web/front svc:shop/carts 80 -> NoService
         web/front shop/cart-0 stats -> allowed
         web/front shop/cart-0 stats/TCP -> NoPort",
    );
}

#[test]
fn the_gate_comes_first_and_knows_both_pods() {
    let closed =
        namespaced("web/closed", "podSelector: {matchLabels: {app: batch}}, policyTypes: [Egress]");
    let rules = policy(
        "exportTo: [web], consumers: [{serviceAccounts: [front], podSelector: {matchLabels: {app: front}},
         sourceAddresses: [{value: 10.1.0.1}], endpointSelector: {matchLabels: {track: stable}}}]",
    );
    let fleet = fleet(&[&closed, &rules]);
    let steps = |call| {
        let verdict = ask(&fleet, call);
        let steps = verdict
            .steps
            .iter()
            .map(|it| format!("{}{}", if it.allowed { "" } else { "!" }, it.stage));
        (verdict.reason, steps.collect::<Vec<_>>().join(" "))
    };
    let allowed = (ReachReason::Allowed, "export visibility consumers egress ingress".into());
    assert_eq!(steps("web/front svc:shop/cart 80"), allowed);
    let refused =
        (ReachReason::NoConsumerMatch, "export visibility !consumers !egress ingress".into());
    assert_eq!(steps("web/batch svc:shop/cart 80"), refused);
    let hidden = (ReachReason::NotVisible, "export !visibility egress ingress".into());
    assert_eq!(steps("ops/shell svc:shop/cart 80"), hidden);
    assert_says(&ask(&fleet, "web/front svc:shop/cart 80").message, "only 1 of its 2 endpoints");
}

#[test]
fn a_call_that_leads_nowhere_is_not_allowed() {
    let more = "\
--- {apiVersion: v1, kind: Service, metadata: {name: manual, namespace: shop}, spec: {ports: [{port: 80}]}}
--- {apiVersion: v1, kind: Service, metadata: {name: job, namespace: shop}, spec: {selector: {app: job}}}
--- {apiVersion: v1, kind: Service, metadata: {name: odd, namespace: shop}, spec: {selector: {app: db}, ports: [{port: 80, targetPort: http}]}}
--- {apiVersion: v1, kind: Pod, metadata: {name: job, namespace: shop, labels: {app: job}}, status: {phase: Succeeded, podIP: 10.2.1.3}}
";
    let fleet = fleet(&[more]);
    assert_answers(
        &fleet,
        "web/front svc:shop/manual -> NoEndpoint
         web/front svc:shop/job -> NoEndpoint
         web/front svc:shop/odd -> NoEndpoint
         web/front 10.1.9.9 80 -> NoEndpoint
         web/batch 2001:db8::1 80 -> NoEndpoint",
    );
    assert_eq!(ask(&fleet, "web/front 10.2.1.3 80").endpoints[0].pod.as_deref(), Some("shop/db"));
}

#[test]
fn only_a_sidecar_among_init_containers_has_ports() {
    let pod = "--- {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {initContainers: [
        {ports: [{name: once, containerPort: 1}]}, {restartPolicy: Always, ports: [{name: proxy, containerPort: 2}]}]}}\n";
    assert_answers(
        &fleet(&[pod]),
        "web/front shop/p once -> NoPort\nweb/front shop/p proxy -> allowed",
    );
}

#[test]
fn a_question_that_makes_no_sense_is_an_error() {
    let more = "\
--- {apiVersion: v1, kind: Pod, metadata: {name: done, namespace: web}, status: {phase: Failed}}
--- {apiVersion: v1, kind: Pod, metadata: {name: twin, namespace: web}, status: {podIP: 10.1.0.2}}
";
    let fleet = fleet(&[more]);
    for (call, words) in [
        ("web/fronts shop/db", "did you mean `web/front`?"),
        ("web/front shop/cart", "did you mean `shop/cart-0`?"),
        ("web/done shop/db", "has ended"),
        ("web/front 10.1.0.2", "all have the address"),
        ("web/front shop/db=10.2.1.3", "exactly one destination"),
        ("web/front example.com https", "only Services and pods have named ports"),
        ("web/front cart.shop.svc.cluster.local", "is the name of a Service"),
        ("web/front@mars shop/db", "there is no cluster `mars`"),
    ] {
        let error = try_ask(&fleet, call).unwrap_err();
        assert_says(&format!("{error}; {}", error.help.as_deref().unwrap_or_default()), words);
    }
}

#[test]
fn an_export_test_can_ask_from_a_pod() {
    let fleet = fleet(&[&namespaced("shop/only", "ingress: [{ports: [{port: 9090}]}]")]);
    for (entry, failure) in [
        ("fromPod: web/front, to: shop/cart, port: 80, reachable: [shop/cart-1]", None),
        (
            "fromPod: web/front, toPod: shop/db, port: 9090, protocol: UDP, reason: NetworkPolicy",
            None,
        ),
        ("fromPod: web/front, toHost: example.com, allowed: true", None),
        (
            "fromPod: web/front, to: shop/cart, port: 80, reachable: []",
            Some("`reachable` is `[shop/cart-1]`, not `[]`"),
        ),
        (
            "fromPod: web/front, toAddress: 10.1.9.9, allowed: false",
            Some("no Pod of the input has it"),
        ),
        ("fromPod: web/nobody, to: shop/cart, allowed: false", Some("there is no Pod")),
        ("from: web, toPod: shop/db, allowed: true", Some("need `fromPod`")),
        ("fromPod: web/front, to: shop/db, fromLabels: {}, allowed: true", Some("need `from`")),
        ("to: shop/db, allowed: true", Some("exactly one of `from`, `fromPod` and `fromWorkload`")),
    ] {
        let text = format!(
            "{{apiVersion: exportgate.io/v1alpha1, kind: ExportTest, metadata: {{name: t}}, spec: {{reach: [{{{entry}}}]}}}}"
        );
        let report = ExportTest::find(&Source::new("test.yaml", &text)).unwrap()[0].run(&fleet);
        assert_eq!(report.passed, failure.is_none(), "{entry}: {:?}", report.failures);
        failure.inspect(|words| assert_says(&report.failures[0].message, words));
    }
}

#[test]
fn the_json_api_answers_once_pods_are_loaded() {
    let mut session = Session::default();
    let mut send = |request: Value| -> Value {
        serde_json::from_slice(&session.handle(request.to_string().as_bytes())).unwrap()
    };
    let sources =
        json!([{"name": "in.yaml", "text": WORLD.to_owned() + &namespaced("shop/closed", "")}]);
    let call = json!({"reachFromPod": {"fromPod": "web/front", "to": "shop/db"}});

    send(json!({"load": {"sources": sources}}));
    assert_eq!(send(call.clone())["error"]["message"], "the input was read without its Pods");

    send(json!({"load": {"sources": sources, "options": {"pods": true}}}));
    let verdict = &send(call)["ok"];
    assert_eq!(verdict["reason"], "NetworkPolicy");
    assert_eq!(verdict["steps"][4]["stage"], "ingress");
    assert_eq!(verdict["steps"][4]["tier"], "NetworkPolicy");
    assert_eq!(verdict["steps"][4]["policy"], "NetworkPolicy/shop/closed");

    let plain = &send(json!({"reach": {"from": "web", "to": "shop/db"}}))["ok"];
    assert_eq!(plain["reason"], "NetworkPolicy");
}

#[test]
fn no_other_name_or_address_leads_around_a_pods_or_a_services_rules() {
    let rules = "egress: [{action: Accept, to: [{domainNames: [api.example]}]}, \
                 {action: Deny, to: [{namespaces: {}}, {nodes: {}}]}]";
    let named =
        crate::world::Api::V1alpha2.admin("p", 1, &format!("{}, {rules}", crate::world::EVERYONE));
    let outer = "--- {apiVersion: v1, kind: Service, metadata: {name: outer, namespace: shop}, \
                 spec: {externalIPs: [198.51.100.1], selector: {app: db}, ports: [{port: 80}]}}\n";
    let fleet = fleet(&[&named, outer]);
    assert_answers(
        &fleet,
        "web/batch api.example=203.0.113.1 80 -> allowed
         web/batch api.example=10.2.1.3 80 -> egress
         web/batch api.example=192.0.2.2 80 -> egress
         web/batch 198.51.100.1 80 -> egress
         web/batch 198.51.100.1 22 -> allowed",
    );
    assert_says(&try_ask(&fleet, "web/batch db.shop 80").unwrap_err().message, "name of a Service");
}

#[test]
fn any_address_may_be_that_of_a_pod_whose_own_is_not_given() {
    let rules = format!(
        "{}, egress: [{{action: Deny, to: [{{namespaces: {{}}}}]}}]",
        crate::world::EVERYONE
    );
    let policy = crate::world::Api::V1alpha2.admin("p", 1, &rules);
    for (status, answer) in
        [("", "egress"), ("phase: Pending", "allowed"), ("podIP: 10.0.0.1", "allowed")]
    {
        let pod = format!(
            "--- {{apiVersion: v1, kind: Pod, metadata: {{name: a, namespace: web}}, status: {{{status}}}}}\n"
        );
        assert_answers(&crate::read(&(pod + &policy)), &format!("web/a 10.0.0.5 80 -> {answer}"));
    }
}
