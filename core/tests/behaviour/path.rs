//! The steps of a call that no test against istiod has: workloads, ambient mode, networks, and what
//! a verdict cannot vouch for.

use exportgate_core::api::Session;
use exportgate_core::{Error, ReachReason, Verdict};
use serde_json::{Value, json};

use crate::fleet;

const LEDGER: &str = "Service pay/ledger | | spec: {selector: {app: ledger}, ports: [{name: http, port: 80, targetPort: 8080}]}";
const WORKLOADS: &str = "
    Deployment web/front | | spec: {template: {metadata: {labels: {app: front}}, spec: {serviceAccountName: front, containers: [{name: a}]}}}
    Deployment pay/ledger | | spec: {template: {metadata: {labels: {app: ledger}}, spec: {containers: [{name: a}]}}}";
const SIDECARS: &str = "
    ExportMesh default | | spec: {profile: Istio}
    Namespace web | labels: {istio-injection: enabled}
    Namespace pay | labels: {istio-injection: enabled}
    Namespace legacy";
const AMBIENT: &str = "
    ExportMesh default | | spec: {profile: IstioAmbient}
    Namespace web | labels: {istio.io/dataplane-mode: ambient}
    Namespace pay | labels: {istio.io/dataplane-mode: ambient}";
const STRICT: &str = "PeerAuthentication istio-system/default | | spec: {mtls: {mode: STRICT}}";
const CLOSED: &str =
    "NetworkPolicy pay/closed | | spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}";

/// A call from `web` to `pay/ledger`, but for what `call` says.
fn ask(parts: &[&str], mut call: Value) -> Result<Verdict, Error> {
    let (fleet, fields) = (fleet(&parts.join("\n")), call.as_object_mut().unwrap());
    fields.entry("to").or_insert("pay/ledger".into());
    if fields.contains_key("fromWorkload") {
        return fleet.reach_from_workload(&serde_json::from_value(call).unwrap());
    }
    fields.entry("from").or_insert("web".into());
    fleet.reach(&serde_json::from_value(call).unwrap())
}

/// The reason, with `?` where it is not certain.
#[track_caller]
fn gist(parts: &[&str], call: Value) -> String {
    let Verdict { reason, certain, .. } = ask(parts, call).unwrap();
    format!("{reason}{}", if certain { "" } else { "?" })
}

fn authorization(spec: &str) -> String {
    format!("AuthorizationPolicy pay/rule | | spec: {spec}")
}

#[test]
fn every_kind_with_a_pod_template_is_a_workload() {
    let template = "{template: {metadata: {labels: {app: job}}, spec: {containers: [{name: a}]}}}";
    let policy = "NetworkPolicy web/jobs | | spec: {podSelector: {matchLabels: {app: job}}, policyTypes: [Egress]}";
    for kind in ["Deployment", "StatefulSet", "DaemonSet", "Job", "Rollout", "CronJob"] {
        let spec = if kind == "CronJob" {
            format!("{{jobTemplate: {{spec: {template}}}}}")
        } else {
            template.to_owned()
        };
        let parts = [LEDGER, WORKLOADS, policy, &format!("{kind} web/job | | spec: {spec}")];
        assert_eq!(gist(&parts, json!({"fromWorkload": "web/job"})), "NetworkPolicy", "{kind}");
        assert_eq!(gist(&parts, json!({"from": "web/default"})), "NetworkPolicy", "{kind}");
        assert_eq!(gist(&parts, json!({"from": "web"})), "Allowed", "`front` gets through");
    }
}

#[test]
fn network_policy_refuses_no_call_of_a_made_up_workload() {
    assert_eq!(gist(&[LEDGER, WORKLOADS, CLOSED], json!({})), "NetworkPolicy");
    assert_eq!(gist(&[LEDGER, CLOSED], json!({})), "Allowed?");
    assert_eq!(gist(&[LEDGER, WORKLOADS, CLOSED], json!({"from": "shop"})), "Allowed?");
}

#[test]
fn strict_mtls_refuses_a_call_without_identity() {
    let parts = [SIDECARS, LEDGER, STRICT];
    assert_eq!(gist(&parts, json!({})), "Allowed");
    assert_eq!(gist(&parts, json!({"from": "legacy"})), "PeerAuthentication");
    let opted_out = WORKLOADS.replace("{app: front}", "{sidecar.istio.io/inject: 'false'}");
    assert_eq!(gist(&[SIDECARS, LEDGER, STRICT, &opted_out], json!({})), "PeerAuthentication");
    let plain =
        "DestinationRule pay/plain | | spec: {host: ledger, trafficPolicy: {tls: {mode: DISABLE}}}";
    assert_eq!(gist(&[SIDECARS, LEDGER, STRICT, plain], json!({})), "PeerAuthentication");
}

#[test]
fn a_call_that_its_sidecar_has_no_route_for_loses_its_identity() {
    let sidecar = "Sidecar web/default | | spec: {egress: [{hosts: ['./*']}]}";
    let only_web = authorization("{rules: [{from: [{source: {namespaces: [web]}}]}]}");
    for (policy, today) in
        [("", "Allowed"), (STRICT, "PeerAuthentication"), (&only_web, "AuthorizationPolicy")]
    {
        let parts = [SIDECARS, LEDGER, sidecar, policy];
        assert_eq!(gist(&parts, json!({"asIs": true})), today);
        let meant = ask(&parts, json!({})).unwrap();
        assert_eq!(
            (meant.reason, meant.enforced),
            (ReachReason::NotImported, Some(today != "Allowed"))
        );
    }
}

#[test]
fn what_the_call_does_not_tell_becomes_a_condition() {
    for (spec, words) in [
        ("{rules: [{to: [{operation: {paths: [/api]}}]}]}", "/api"),
        ("{rules: [{from: [{source: {requestPrincipals: ['*']}}]}]}", "requestPrincipals"),
        ("{action: DENY, rules: [{to: [{operation: {methods: [DELETE]}}]}]}", "does not meet"),
        ("{action: CUSTOM, provider: {name: opa}, rules: [{}]}", "provider `opa`"),
    ] {
        let verdict = ask(&[SIDECARS, LEDGER, &authorization(spec)], json!({})).unwrap();
        assert!(verdict.allowed && !verdict.certain, "{verdict:#?}");
        assert!(verdict.conditions.concat().contains(words), "{words:?} in {verdict:#?}");
    }
}

#[test]
fn a_deny_for_http_alone_matches_everything_on_a_sidecars_tcp_port_and_nothing_at_ztunnel() {
    let deny = authorization("{action: DENY, rules: [{to: [{operation: {methods: [DELETE]}}]}]}");
    let tcp = LEDGER.replace("name: http", "name: tcp");
    assert_eq!(gist(&[SIDECARS, &tcp, &deny], json!({})), "AuthorizationPolicy");
    assert_eq!(gist(&[AMBIENT, &tcp, &deny], json!({})), "Allowed");
}

#[test]
fn behind_a_waypoint_ztunnel_takes_the_waypoint_for_the_caller() {
    let served = LEDGER.replace("| |", "| labels: {istio.io/use-waypoint: door} |");
    let rules = "rules: [{from: [{source: {namespaces: [web]}}]}]";
    let at_ztunnel = authorization(&format!("{{{rules}}}"));
    let at_waypoint = authorization(&format!(
        "{{targetRefs: [{{kind: Service, group: '', name: ledger}}], {rules}}}"
    ));
    assert_eq!(gist(&[AMBIENT, LEDGER, &at_ztunnel], json!({})), "Allowed");
    assert_eq!(gist(&[AMBIENT, &served, &at_ztunnel], json!({})), "AuthorizationPolicy");
    assert_eq!(gist(&[AMBIENT, &served, &at_waypoint], json!({})), "Allowed");
    assert_eq!(
        gist(&[AMBIENT, &served, &at_waypoint], json!({"from": "pay"})),
        "AuthorizationPolicy"
    );
}

#[test]
fn ztunnel_reads_no_export_to() {
    let hidden = LEDGER.replace("| |", "| annotations: {networking.istio.io/exportTo: '.'} |");
    let verdict = ask(&[AMBIENT, &hidden, STRICT], json!({})).unwrap();
    assert_eq!((verdict.reason, verdict.enforced), (ReachReason::NotVisible, Some(false)));
}

/// `east` has a gateway in `edge`, which passes `hosts` through.
fn two_networks(hosts: &str) -> String {
    format!(
            "ExportMesh default | | spec: {{profile: Istio, clusters: [{{name: east}}, {{name: west}}]}}
             Namespace istio-system | labels: {{topology.istio.io/network: one}}, annotations: {{exportgate.io/clusters: east}}
             Namespace istio-system | labels: {{topology.istio.io/network: two}}, annotations: {{exportgate.io/clusters: west}}
             Service edge/crossing | labels: {{topology.istio.io/network: one}} | spec: {{ports: [{{port: 15443}}]}}
             Gateway edge/crossing | | spec: {{selector: {{app: crossing}}, servers: [{{tls: {{mode: AUTO_PASSTHROUGH}}, hosts: ['{hosts}']}}]}}"
        )
}

#[test]
fn between_networks_the_east_west_gateway_must_see_the_service() {
    let seen_by = |names: &str| {
        LEDGER.replace(
            "| |",
            &format!("| annotations: {{networking.istio.io/exportTo: '{names}'}} |"),
        )
    };
    let call = || json!({"from": "web@west", "to": "pay/ledger@east"});
    assert_eq!(gist(&[&two_networks("*.local"), &seen_by("web,edge")], call()), "Allowed");
    assert_eq!(gist(&[&two_networks("*.local"), &seen_by("web")], call()), "NotImported");
    assert_eq!(gist(&[&two_networks("*.shop.svc.cluster.local"), LEDGER], call()), "NotImported");
}

#[test]
fn a_verdict_names_the_kinds_that_it_did_not_judge() {
    let filter = "EnvoyFilter istio-system/limit";
    let route = "VirtualService pay/ledger | | spec: {hosts: [ledger]}";
    assert_eq!(ask(&[SIDECARS, LEDGER], json!({})).unwrap().not_checked, [""; 0]);
    assert_eq!(
        ask(&[SIDECARS, LEDGER, filter, route], json!({})).unwrap().not_checked,
        ["EnvoyFilter", "VirtualService"]
    );
}

#[test]
fn a_name_that_the_input_does_not_know_gets_the_nearest() {
    for (call, words) in [
        (json!({"from": "wev"}), "no namespace `wev`; did you mean `web`?"),
        (json!({"from": "web/fromt"}), "did you mean `front`?"),
        (json!({"fromWorkload": "web/fromt"}), "no workload `web/fromt`; did you mean `front`?"),
        (json!({"from": "web@locel"}), "no cluster `locel`; did you mean `local`?"),
    ] {
        let warnings = ask(&[SIDECARS, LEDGER, WORKLOADS], call).unwrap().warnings;
        assert!(warnings.concat().contains(words), "{words:?} in {warnings:?}");
    }
}

#[test]
fn an_invalid_policy_never_becomes_an_allow() {
    for spec in ["{action: Deny, rules: [{}]}", "{action: DENY, rules: [{form: []}]}", "{rules: 7}"]
    {
        let error = ask(&[SIDECARS, LEDGER, &authorization(spec)], json!({})).unwrap_err();
        assert_eq!(error.findings[0].name.as_deref(), Some("rule"), "{spec}");
    }
    let elsewhere = "AuthorizationPolicy shop/rule | | spec: {rules: 7}";
    assert_eq!(gist(&[SIDECARS, LEDGER, elsewhere], json!({})), "Allowed");
}

#[test]
fn a_gateway_is_in_the_mesh_whatever_shows_it() {
    let hidden = LEDGER.replace("| |", "| annotations: {networking.istio.io/exportTo: '.'} |");
    let private = "Sidecar istio-system/default | | spec: {egress: [{hosts: ['./*']}]}";
    let pods = "Deployment legacy/door | | spec: {template: {metadata: {labels: {app: door}}}}
                Gateway pay/door | | spec: {selector: {app: door}}";
    for gateway in [
        "ApiGateway legacy/door | | spec: {gatewayClassName: istio}",
        "Service legacy/door | | spec: {selector: {istio: ingressgateway}}",
        pods,
    ] {
        assert_eq!(
            gist(&[SIDECARS, LEDGER, STRICT, private, gateway], json!({"from": "legacy"})),
            "Allowed"
        );
        assert_eq!(
            gist(&[SIDECARS, &hidden, gateway], json!({"from": "legacy", "asIs": true})),
            "NotVisible"
        );
    }
}

#[test]
fn network_policy_applies_to_the_east_west_gateway_and_authorization_does_not() {
    let pods =
        "Deployment edge/crossing | | spec: {template: {metadata: {labels: {app: crossing}}}}";
    let call = || json!({"from": "web@west", "to": "pay/ledger@east"});
    for (policy, reason) in [
        ("AuthorizationPolicy edge/nothing | | spec: {}", "Allowed"),
        ("NetworkPolicy edge/closed | | spec: {podSelector: {}}", "NetworkPolicy"),
        (
            "NetworkPolicy edge/tls | | spec: {podSelector: {}, ingress: [{ports: [{port: 15443}]}]}",
            "Allowed",
        ),
    ] {
        assert_eq!(
            gist(&[&two_networks("*.local"), LEDGER, WORKLOADS, pods, policy], call()),
            reason,
            "{policy}"
        );
    }
}

#[test]
fn mesh_networks_put_clusters_on_networks_too() {
    let networks = "{networks: {one: {endpoints: [{fromRegistry: east}], gateways: [{address: 192.0.2.1}]}, two: {endpoints: [{fromRegistry: west}]}}}";
    let mesh = format!(
        "ExportMesh default | | spec: {{clusters: [{{name: east}}, {{name: west}}]}}
         ConfigMap istio-system/istio | | data: {{mesh: '{{}}', meshNetworks: '{networks}'}}
         Namespace web | labels: {{istio-injection: enabled}}
         Namespace pay"
    );
    assert_eq!(
        gist(&[&mesh, LEDGER], json!({"from": "web@west", "to": "pay/ledger@east"})),
        "NotImported"
    );
    assert_eq!(
        gist(
            &[&mesh.replace("meshNetworks", "other"), LEDGER],
            json!({"from": "web@west", "to": "pay/ledger@east"})
        ),
        "Allowed"
    );
}

#[test]
fn where_a_service_leads_may_be_open() {
    for spec in ["type: ExternalName", "internalTrafficPolicy: Local"] {
        let service = LEDGER.replace("selector:", &format!("{spec}, selector:"));
        assert_eq!(gist(&[&service], json!({})), "Allowed?", "{spec}");
    }
}

#[test]
fn under_registry_only_a_host_needs_a_service_entry_with_its_port() {
    let parts = [
        SIDECARS,
        WORKLOADS,
        "Sidecar web/default | | spec: {outboundTrafficPolicy: {mode: REGISTRY_ONLY}}",
        "ServiceEntry web/api | | spec: {hosts: [api.example], ports: [{number: 443}]}",
    ];
    for (host, port, reason) in [
        ("api.example", 443, "Allowed"),
        ("api.example", 5432, "NotImported"),
        ("other.example", 443, "NotImported"),
    ] {
        let call = json!({"fromWorkload": "web/front", "to": null, "toHost": host, "port": port});
        assert_eq!(gist(&parts, call), reason);
    }
}

#[test]
fn a_waypoint_that_the_files_lack_may_not_exist() {
    let served = LEDGER.replace("| |", "| labels: {istio.io/use-waypoint: door} |");
    let only_pay = authorization("{rules: [{from: [{source: {namespaces: [pay]}}]}]}");
    let door = "ApiGateway pay/door | | spec: {gatewayClassName: istio-waypoint}";
    assert_eq!(gist(&[AMBIENT, &served, &only_pay, door], json!({})), "Allowed");
    assert_eq!(gist(&[AMBIENT, &served, &only_pay], json!({})), "Allowed?");
}

#[test]
fn a_rollout_may_use_a_deployments_template() {
    let rollout = "Rollout web/canary | | spec: {workloadRef: {kind: Deployment, name: front}}";
    let verdict =
        ask(&[LEDGER, WORKLOADS, CLOSED, rollout], json!({"fromWorkload": "web/canary"})).unwrap();
    assert_eq!((verdict.reason, verdict.warnings), (ReachReason::NetworkPolicy, vec![]));
}

#[test]
fn a_misspelt_kind_of_policy_never_becomes_an_allow() {
    let text = crate::yaml(&[LEDGER, &authorization("{}")].join("\n"))
        .replace("Authorization", "Authorisation");
    let call = serde_json::from_value(json!({"from": "web", "to": "pay/ledger"})).unwrap();
    let error = crate::read(&text).unwrap().reach(&call).unwrap_err();
    assert!(error.findings[0].message.contains("AuthorisationPolicy"), "{error:#?}");
}

#[test]
fn an_invalid_policy_leaves_no_cell_of_the_matrix_open() {
    let open = |policy: &str| {
        let text = crate::yaml(&[LEDGER, policy].join("\n"));
        let mut session = Session::default();
        session.handle(
            json!({"load": {"sources": [{"name": "in.yaml", "text": text}]}})
                .to_string()
                .as_bytes(),
        );
        let answer: Value = serde_json::from_slice(&session.handle(br#"{"matrix": {}}"#)).unwrap();
        answer["ok"]["cells"][0][0]["open"].clone()
    };
    assert_eq!([open(""), open(&authorization("{action: REFUSE}"))], [1, 0]);
}

#[test]
fn only_an_owners_export_is_denied_for_its_type() {
    let mesh = "ExportMesh default | | spec: {serviceExportAPIVersion: net.gke.io/v1, clusters: [{name: east}, {name: west}]}
                Service pay/ledger | labels: {exportgate.io/export: auto} | spec: {type: NodePort}";
    let call = || json!({"from": "web@west", "to": "pay/ledger@east"});
    assert_eq!(gist(&[mesh], call()), "Allowed?");
    assert_eq!(gist(&[mesh, "GkeExport pay/ledger"], call()), "NotImported");
}

#[test]
fn without_a_gateway_object_the_export_mesh_says_which_pods_are_the_gateway() {
    let mesh = "ExportMesh default | | spec: {profile: Istio, clusters: [{name: east, gateway: {namespace: edge}}, {name: west}]}
                Deployment edge/crossing | | spec: {template: {metadata: {labels: {istio: eastwestgateway}}}}
                NetworkPolicy edge/closed | | spec: {podSelector: {}}";
    let call = || json!({"from": "web@west", "to": "pay/ledger@east"});
    assert_eq!(gist(&[mesh, LEDGER, WORKLOADS], call()), "NetworkPolicy");
    assert_eq!(
        gist(&[&mesh.replace("edge}", "edge, selector: {app: other}}"), LEDGER, WORKLOADS], call()),
        "Allowed"
    );
}
