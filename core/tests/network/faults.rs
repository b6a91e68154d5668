//! Pods and network policies change no export decision, and their faults allow no call.

use exportgate_core::{Fleet, Options, Selection, Source};

use crate::world::{APIS, Api, EVERYONE, WORLD, namespaced};
use crate::{ask, assert_says, fleet, try_ask};

/// It lists the known namespaces, so that one more would show.
const GLOB: &str = "--- {apiVersion: exportgate.io/v1alpha1, kind: ServiceExportPolicy, metadata: {name: p, namespace: shop}, spec: {exportTo: ['?*']}}\n";

#[track_caller]
fn assert_decides_the_same(more: &str) {
    let decisions =
        |fleet: Fleet| serde_json::to_value(fleet.decide(&Selection::default()).unwrap()).unwrap();
    assert_eq!(decisions(fleet(&[GLOB, more])), decisions(fleet(&[GLOB])), "{more}");
}

#[track_caller]
fn assert_fault(manifest: &str, words: &str) {
    assert_decides_the_same(manifest);
    let fleet = fleet(&[manifest]);
    let error = try_ask(&fleet, "web/front web/batch 1").unwrap_err();
    let [fault] = error.findings.as_slice() else { panic!("{error:?}") };
    assert_says(
        &format!("{}; {}", fault.message, fault.help.as_deref().unwrap_or_default()),
        words,
    );
    assert!(fault.place.line as usize > WORLD.lines().count(), "{fault:?}");
    assert!(fleet.check().contains(fault));
}

#[test]
fn they_make_no_namespace_known() {
    assert_decides_the_same(
        "--- {apiVersion: v1, kind: Pod, metadata: {name: p, namespace: new}}\n",
    );
    assert_decides_the_same(&namespaced("new/p", ""));
}

#[test]
fn they_make_no_cluster() {
    let policy = "--- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {},
        metadata: {name: p, annotations: {exportgate.io/clusters: east}}}";
    assert_fault(policy, "is for the cluster `east`, which the input lacks");
}

#[test]
fn pods_are_not_even_read_unless_they_are_asked_for() {
    let broken = "--- {apiVersion: v1, kind: Pod, metadata: {name: p}, status: {podIP: nowhere}}";
    let source = Source::new("in.yaml", &format!("{WORLD}{broken}"));
    assert_eq!(Fleet::read([&source], Options::default()).unwrap().check(), []);
    assert_fault(broken, "`status.podIP`");
}

#[test]
fn a_manifest_that_cannot_be_placed_is_not_passed_over() {
    for (api_version, kind, metadata, words) in [
        ("networking.k8s.io/v1", "NetworkPolicy", "{}", "there is no name"),
        ("networking.k8s.io/v1", "NetworkPolicy", "{name: '{{ .Name }}'}", "Helm template"),
        ("networking.k8s.io/v1", "Networkpolicy", "{name: p}", "did you mean `NetworkPolicy`?"),
        ("v1", "NetworkPolicy", "{name: p}", "expected `networking.k8s.io/v1`"),
        ("null", "NetworkPolicy", "{name: p}", "expected `networking.k8s.io/v1`"),
        ("extensions/v1beta1", "NetworkPolicy", "{name: p}", "expected `networking.k8s.io/v1`"),
        ("policy.networking.k8s.io/v1", "ClusterNetworkPolicy", "{name: p}", "/v1alpha2`"),
        ("v1", "Pod", "{name: p, namespace: Shop}", "not a namespace name"),
        ("v1", "Node", "{}", "there is no name"),
        ("v1", "Node", "{name: c, labels: {ready: true}}", "quote it"),
    ] {
        assert_fault(
            &format!(
                "--- {{apiVersion: {api_version}, kind: {kind}, metadata: {metadata}, spec: {{}}}}"
            ),
            words,
        );
    }
}

#[test]
fn other_projects_kinds_and_pods_without_a_name_yet_are() {
    let others = "\
--- {apiVersion: projectcalico.org/v3, kind: NetworkPolicy, metadata: {name: p, namespace: web}, spec: {selector: all()}}
--- {apiVersion: v1, kind: Pod, metadata: {generateName: hook-}}
";
    assert!(ask(&fleet(&[others]), "web/front web/batch 1").allowed);
}

#[test]
fn a_slip_in_a_network_policy_never_widens_it() {
    for (spec, words) in [
        ("podSelector: {matchLabel: {a: b}}", "did you mean `matchLabels`?"),
        ("podSelector: {app: db}", "unknown field `app`"),
        ("podSelector: {matchExpressions: [{key: a, operator: NotIn}]}", "needs `values`"),
        ("policyTypes: [egress]", "did you mean `Egress`?"),
        ("ingress: [{to: []}]", "unknown field `to`"),
        ("ingress: [null]", "an entry of the list is empty"),
        ("ingress: [{ports: [{port: 80, protocol: ICMP}]}]", "unknown value `ICMP`"),
        ("ingress: [{ports: [{port: 80, endPort: 79}]}]", "before it starts"),
        ("ingress: [{ports: [{port: http, endPort: 79}]}]", "`endPort` needs"),
        ("ingress: [{from: [{ipBlock: {cidr: 10.0.0.1}}]}]", "not a CIDR range"),
        (
            "ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/9]}}]}]",
            "is not a part of",
        ),
        (
            "ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}, podSelector: {}}]}]",
            "make them two peers",
        ),
    ] {
        assert_fault(&namespaced("shop/p", spec), words);
    }
    let outdented = "--- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p}, spec: {}, egress: []}";
    assert_fault(outdented, "unknown field `egress`");
}

#[test]
fn nor_does_one_in_an_admin_policy() {
    let rule = |rule: &str| format!("{EVERYONE}, egress: [{{{rule}}}]");
    for api in APIS {
        for (spec, words) in [
            ("subject: {}".to_owned(), "exactly one of `namespaces` and `pods`"),
            (format!("{EVERYONE}, egres: []"), "did you mean `egress`?"),
            (rule("action: deny, to: [{namespaces: {}}]"), "did you mean `Deny`?"),
            (rule("action: Deny, to: []"), "`to` needs a peer"),
            (rule("action: Deny, from: [{namespaces: {}}]"), "`spec.egress[0].from`"),
            (rule("action: Deny, to: [{namespaces: {}, nodes: {}}]"), "`spec.egress[0].to[0]`"),
            (rule("action: Accept, to: [{domainNames: ['a*.example.com']}]"), "not a domain name"),
            (rule("action: Deny, to: [{nodes: {}}], <TCP 0>"), "from 1 to 65535"),
            (rule("action: Deny, to: [{nodes: {}}], <TCP 9-1>"), "before it starts"),
        ] {
            assert_fault(&api.admin("p", 1, &spec), words);
        }
        assert_fault(&api.admin("p", 1001, EVERYONE), "not from 0 to 1000");
    }
    let (old, new) = (Api::V1alpha1, Api::V1alpha2);
    assert_fault(
        &new.admin("p", 1, &rule("action: Allow, to: [{nodes: {}}]")),
        "unknown value `Allow`",
    );
    assert_fault(
        &new.admin("p", 1, &rule("action: Deny, to: [{nodes: {}}], ports: [{namedPort: a}]")),
        "unknown field `ports`",
    );
    assert_fault(
        &new.manifest("ClusterNetworkPolicy", "p", &format!("priority: 1, {EVERYONE}")),
        "missing field `tier`",
    );
    assert_fault(&old.baseline(&rule("action: Pass, to: [{nodes: {}}]")), "unknown value `Pass`");
    assert_fault(&old.manifest("BaselineAdminNetworkPolicy", "p", EVERYONE), "must be `default`");
    assert_fault(
        &old.admin("p", 1, "subject: {pods: {podSelector: {}}}"),
        "missing field `namespaceSelector`",
    );
    assert_eq!(fleet(&[&new.admin("p", 1, "subject: {pods: {podSelector: {}}}")]).check(), []);
}
