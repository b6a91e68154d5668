//! What `diff` says of each kind of change.

#![expect(clippy::unwrap_used, reason = "helpers of tests may panic")]

use exportgate_core::diff::{Diff, Presence};
use exportgate_core::{Fleet, Options, Source};
use serde_json::{Value, json};

fn object(api_version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("--- {{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}, {rest}}}\n")
}

fn ours(kind: &str, metadata: &str, spec: &str) -> String {
    object("exportgate.io/v1alpha1", kind, metadata, &format!("spec: {{{spec}}}"))
}

fn cart(ports: &str) -> String {
    object("v1", "Service", "namespace: shop, name: cart", &format!("spec: {{ports: [{ports}]}}"))
}

fn policy(spec: &str) -> String {
    ours("ServiceExportPolicy", "namespace: shop, name: p", spec)
}

fn guardrail(spec: &str) -> String {
    ours("ExportGuardrail", "name: g", spec)
}

fn mesh(spec: &str) -> String {
    ours("ExportMesh", "name: default", spec)
}

fn namespace(name: &str, labels: &str) -> String {
    object("v1", "Namespace", &format!("name: {name}, labels: {{{labels}}}"), "")
}

fn node(labels: &str) -> String {
    let status = "status: {addresses: [{type: InternalIP, address: 10.0.0.7}]}";
    object("v1", "Node", &format!("name: n1, labels: {{{labels}}}"), status)
}

/// Both sides have `shared` first, and so a Service `shop/cart` with the port 80.
fn diff(shared: &str, old: &str, new: &str) -> Diff {
    let read = |own: &str| {
        let text = [&cart("{name: http, port: 80}"), shared, own].concat();
        Fleet::read([&Source::new("mesh.yaml", &text)], Options::default()).unwrap()
    };
    read(old).diff(&read(new)).unwrap()
}

/// Each gain and loss on a line.
fn told(diff: &Diff) -> Vec<String> {
    let all = diff.changes.iter().flat_map(|change| {
        let gains = change.gains.iter().map(|access| ('+', access));
        gains.chain(change.losses.iter().map(|access| ('-', access)))
    });
    all.map(|(sign, access)| format!("{sign}{} {}", access.aspect, access.who)).collect()
}

fn example(diff: &Diff) -> String {
    let mut gains = diff.changes.iter().flat_map(|change| &change.gains);
    gains.find_map(|gain| gain.example.as_ref()).unwrap().to_string()
}

fn consumers(entries: &str) -> String {
    policy(&format!("consumers: [{entries}]"))
}

#[test]
fn an_export_widens_even_if_nobody_may_call() {
    let diff = diff("", &policy("exportTo: ['~']"), &policy("export: Auto, exportTo: ['~']"));
    assert!(diff.widens);
    assert_eq!(told(&diff), ["+export every other cluster"]);
    let cause = "`export` is `Auto` by ServiceExportPolicy `shop/p`; it was `Manual`";
    assert_eq!(diff.changes[0].causes, [cause]);
}

#[test]
fn a_mode_that_exports_nothing_yet_is_a_change_that_does_not_widen() {
    let diff = diff("", &policy("export: Never"), &policy("export: Manual"));
    assert_eq!((diff.widens, diff.changes.len(), told(&diff).len()), (false, 1, 0));
}

#[test]
fn a_glob_or_a_selector_widens_though_it_reaches_no_namespace_yet() {
    let (web, old) = (namespace("web", "team: a"), policy("exportTo: [web]"));
    let by_glob = diff(&web, &old, &policy("exportTo: [web, 'pr-*']"));
    assert_eq!(told(&by_glob), ["+exportTo future namespaces that match `pr-*`"]);
    assert_eq!(example(&by_glob), "namespace pr-x");
    let by_label = diff(&web, &old, &policy("exportToSelectors: [{matchLabels: {team: a}}]"));
    assert_eq!(told(&by_label), ["+exportTo future namespaces that match `{team=a}`"]);
    assert_eq!(example(&by_label), "namespace shop {team=a}");
}

#[test]
fn a_namespace_gains_by_its_labels() {
    let rule = policy("exportToSelectors: [{matchLabels: {team: a}}]");
    for before in [namespace("web", "team: b"), String::new()] {
        let diff = diff(&rule, &before, &namespace("web", "team: a"));
        assert_eq!(told(&diff), ["+exportTo namespace `web`"]);
    }
}

#[test]
fn an_unchanged_consumer_gains_by_what_it_refers_to() {
    let clusters = |region| mesh(&format!("clusters: [{{name: local, labels: {{r: {region}}}}}]"));
    let office = |range| mesh(&format!("namedAddresses: {{office: [{range}]}}"));
    let ports = |http, admin| {
        cart(&format!("{{name: http, port: {http}}}, {{name: admin, port: {admin}}}"))
    };
    for (entry, old, new, call) in [
        ("clusterSelector: {matchLabels: {r: eu}}", clusters("us"), clusters("eu"), "port 80"),
        ("nodeSelector: {matchLabels: {a: b}}", node(""), node("a: b"), "from 10.0.0.7, port 80"),
        (
            "sourceAddresses: [{type: NamedAddress, value: office}]",
            office("10.0.0.0/24"),
            office("10.0.0.0/23"),
            "from 10.0.1.0, port 80",
        ),
        ("ports: [http]", ports(80, 9090), ports(9090, 80), "port 9090"),
    ] {
        let diff = diff(&consumers(&format!("{{{entry}}}")), &old, &new);
        assert_eq!(example(&diff), format!("cluster local, namespace shop, {call}"));
    }
}

#[test]
fn another_node_selector_widens_though_the_input_has_no_nodes() {
    let on = |pool| consumers(&format!("{{nodeSelector: {{matchLabels: {{pool: {pool}}}}}}}"));
    assert!(example(&diff("", &on("a"), &on("b"))).contains("node x {pool=b}"));
    assert!(!diff("", &consumers("{nodeSelector: {names: ['*']}}"), &on("a")).widens);
}

#[test]
fn a_guardrail_that_is_removed_or_only_warns_widens() {
    let limits = "limits: {export: Never, exportTo: ['.'], consumers: [{serviceAccounts: [a]}]}";
    let warning = guardrail(&format!("enforcement: Warn, {limits}"));
    for (new, cause) in [("", "no longer applies"), (&warning, "only warns now")] {
        let diff = diff(&policy("export: Auto"), &guardrail(limits), new);
        let gains = [
            "+export every other cluster",
            "+exportTo every other namespace",
            "+consumers some calls",
            "+guardrail freedom from guardrail `g`",
        ];
        assert_eq!(told(&diff), gains);
        assert_eq!(diff.changes[0].causes, [format!("guardrail `g` {cause}")]);
    }
}

#[test]
fn what_a_guardrail_holds_back_is_no_change() {
    let limit = guardrail("limits: {export: Never, exportTo: ['.'], consumers: [{ports: [80]}]}");
    let wider = policy("export: Auto, exportTo: ['*'], consumers: [{}]");
    assert_eq!(
        diff(&limit, &policy("exportTo: ['.'], consumers: [{ports: [http]}]"), &wider).changes,
        []
    );
}

#[test]
fn other_words_for_the_same_rule_are_no_change() {
    let from = |ranges: &[&str]| {
        let entries =
            ranges.iter().map(|range| format!("{{sourceAddresses: [{{value: '{range}'}}]}}"));
        consumers(&entries.collect::<Vec<_>>().join(", "))
    };
    let by_name = "exportToSelectors: [{matchLabels: {kubernetes.io/metadata.name: web}}]";
    for (old, new) in [
        (policy("exportTo: ['.', web]"), policy("exportTo: [web, shop]")),
        (policy("exportTo: [web]"), policy(by_name)),
        (policy("exportTo: ['a?*']"), policy("exportTo: ['a?', 'a??*', 'ab*']")),
        (from(&["10.0.0.0/8"]), from(&["10.0.0.0/9", "10.128.0.0/9"])),
        (from(&["::/0"]), consumers("{ipFamilies: [IPv6]}")),
        (
            consumers("{serviceAccounts: [a, b]}"),
            consumers("{serviceAccounts: [b]}, {serviceAccounts: [a]}"),
        ),
        (String::new(), cart("{name: web, port: 80}")),
    ] {
        assert_eq!(diff("", &old, &new).changes, [], "{old}{new}");
    }
}

#[test]
fn a_port_is_gained_by_its_number_and_protocol_if_anyone_may_use_it() {
    let more = cart("{name: http, port: 80}, {name: quic, port: 80, protocol: UDP}, {port: 81}");
    assert_eq!(told(&diff("", "", &more)), ["+ports port `80/UDP`", "+ports port `81/TCP`"]);
    assert_eq!(told(&diff(&consumers("{ports: [80]}"), "", &more)), ["+ports port `80/UDP`"]);
    assert_eq!(told(&diff("", "", &cart(""))), ["+ports every other port"]);
}

#[test]
fn a_new_service_widens_unless_it_stays_hidden() {
    let db = object("v1", "Service", "namespace: shop, name: db", "");
    let added = diff(&policy("exportTo: ['.'], consumers: [{serviceAccounts: [a]}]"), "", &db);
    assert_eq!(
        told(&added),
        ["+exportTo namespace `shop`", "+consumers calls that match `account a`"]
    );
    assert_eq!(added.changes[0].presence, Presence::Added);
    let hidden = diff(&policy("exportTo: ['~']"), "", &db);
    assert_eq!((hidden.widens, hidden.changes.len()), (false, 1));
    assert_eq!(told(&diff("", &db, "")), ["-exportTo every namespace"]);
}

#[test]
fn a_new_cluster_gains_what_is_exported_and_brings_its_own_services() {
    let [one, two] =
        ["{name: a}", "{name: a}, {name: b}"].map(|it| mesh(&format!("clusters: [{it}]")));
    let rule = policy("export: Auto, exportTo: ['~']");
    assert_eq!(
        told(&diff(&rule, &one, &two)),
        ["+export cluster `b`", "+export every other cluster"]
    );
    assert!(!diff(&rule, &two, &one).widens);
}

#[test]
fn istio_objects_gain_by_their_export_to() {
    let entry = |export_to| {
        let spec = format!("spec: {{hosts: [a.example], exportTo: [{export_to}]}}");
        object("networking.istio.io/v1", "ServiceEntry", "namespace: shop, name: api", &spec)
    };
    let diff = diff("", &entry("'.'"), &entry(""));
    assert_eq!(&*diff.changes[0].kind, "ServiceEntry");
    assert_eq!(told(&diff), ["+exportTo every other namespace"]);
}

#[test]
fn the_filter_gains_by_whom_it_believes() {
    let with = |more| mesh(&format!("clusters: [{{name: a, {more}}}]"));
    let trusting = with("trustDomains: [a.example]");
    for (old, new, gain) in [
        (
            &trusting,
            with("trustDomains: [a.example, b.example]"),
            "trust domain `b.example`, as cluster `a`",
        ),
        (&trusting, with(""), "callers of any trust domain"),
        (&with(""), with("networks: [10.0.0.0/8]"), "network `10.0.0.0/8`, as cluster `a`"),
        (&mesh("filter: {url: 'oci://f'}"), mesh(""), "the callers that only the filter keeps out"),
    ] {
        assert_eq!(told(&diff("", old, &new))[0], format!("+filter {gain}"));
    }
}

#[test]
fn dropping_one_of_the_most_consumers_is_told_exactly() {
    let list = |count| {
        let entry = |n| {
            format!(
                "{{namespaceSelector: {{names: ['*-t{n}-*']}}, podSelector: {{matchLabels: {{k{n}: v}}}}}}"
            )
        };
        consumers(&(0..count).map(entry).collect::<Vec<_>>().join(", "))
    };
    let diff = diff("", &list(1000), &list(999));
    assert_eq!(
        told(&diff),
        ["-consumers some calls that match `namespace {*-t999-*}, pod {k999=v}`"]
    );
    assert!(diff.changes[0].losses[0].certain);
}

/// The old consumers match every labelled pod only because 12 pigeons do not fit in 11 holes.
#[test]
fn rules_too_intricate_to_compare_count_as_a_widening() {
    let on = |pigeon, operator, holes: Vec<String>| json!({"key": format!("p{pigeon}"), "operator": operator, "values": holes});
    let holes = || (0..11).map(|hole| format!("h{hole}"));
    let outside = (0..12).map(|pigeon| vec![on(pigeon, "NotIn", holes().collect())]);
    let pairs = (0..12).flat_map(|first| (0..first).map(move |second| [first, second]));
    let sharing = pairs.flat_map(|pair| {
        holes().map(move |hole| pair.map(|pigeon| on(pigeon, "In", vec![hole.clone()])).into())
    });
    let entry = |all: Vec<Value>| json!({"podSelector": {"matchExpressions": all}});
    let old: Value = outside.chain(sharing).map(entry).collect();
    let new = consumers("{podSelector: {matchLabels: {app: web}}}");
    let diff = diff("", &policy(&format!("consumers: {old}")), &new);
    assert!(diff.widens && !diff.changes[0].gains[0].certain);
}

#[test]
fn an_invalid_side_is_refused() {
    let read =
        |text: &str| Fleet::read([&Source::new("a.yaml", text)], Options::default()).unwrap();
    let (valid, invalid) = (read(&cart("")), read(&guardrail("limits: {export: Nevr}")));
    for refusal in [valid.diff(&invalid), invalid.diff(&valid)] {
        assert_eq!(refusal.unwrap_err().message, "the input has invalid objects");
    }
}

#[test]
fn a_looser_filter_widens() {
    let filter = |settings: &str, clusters: &str| {
        mesh(&format!("filter: {{url: 'oci://f', {settings}}}, clusters: [{{name: a}}{clusters}]"))
    };
    let local = "unknownCluster: local";
    let [west, placed] = [", {name: b}", ", {name: b, networks: [10.2.0.0/16]}"];
    for (old, new, gain) in [
        (filter("", ""), filter("audit: true", ""), "the callers that only the filter keeps out"),
        (filter("", ""), filter(local, ""), "callers whose cluster cannot be told, as local ones"),
        (
            filter("", ""),
            filter("trustPeerMetadata: true", ""),
            "callers as the cluster and the pod that they claim to be",
        ),
        (
            filter("", ""),
            filter("exemptPorts: [9102]", ""),
            "every caller of any pod's port `9102`",
        ),
        (
            mesh("filter: {url: f}, clusters: [{name: a}]"),
            mesh("filter: {url: f}, clusters: [{name: a, gateway: {selector: {app: edge}}}]"),
            "callers through an east-west gateway that is the pods with `istio=eastwestgateway` in `istio-system`",
        ),
        (filter("", west), filter("", ""), "callers of an unknown cluster, as local ones"),
        (filter(local, placed), filter(local, west), "network `10.2.0.0/16`, as local callers"),
    ] {
        assert_eq!(told(&diff("", &old, &new))[0], format!("+filter {gain}"));
    }
    assert!(!diff("", &filter("audit: true", ""), &filter("", "")).widens);
}

#[test]
fn a_lifted_guardrail_may_open_the_port_that_a_service_shares() {
    let service = |name: &str, app: &str| {
        let spec = format!("spec: {{selector: {{app: {app}}}, ports: [{{port: 80}}]}}");
        object("v1", "Service", &format!("namespace: shop, name: {name}"), &spec)
    };
    let held = guardrail("serviceSelector: {names: [admin]}, limits: {export: Never}");
    let lifted = |app| {
        told(&diff(
            &[mesh("filter: {url: 'oci://f'}"), service("cart", "a"), service("admin", app)]
                .concat(),
            &held,
            "",
        ))
    };
    let freed = "+guardrail freedom from guardrail `g`";
    assert_eq!(lifted("a"), ["+filter callers of `cart`, which may share its pods' port", freed]);
    assert_eq!(lifted("b"), [freed]);
}

#[test]
fn a_load_balancer_widens_by_a_port_or_a_network_whatever_the_mesh_sees() {
    let balancer = |ports: &str, ranges: &str| {
        let spec =
            format!("type: LoadBalancer, ports: [{ports}], loadBalancerSourceRanges: [{ranges}]");
        object("v1", "Service", "namespace: shop, name: cart", &format!("spec: {{{spec}}}"))
    };
    let (web, old) = ("{port: 80}", balancer("{port: 80}", "10.0.0.0/8"));
    for (new, expected) in [
        (
            balancer("{port: 80}, {port: 22}", "10.0.0.0/8"),
            "+publishing whoever reaches its port `22/TCP` from outside",
        ),
        (
            balancer(web, "10.0.0.0/8, 192.0.2.0/24"),
            "+publishing network `192.0.2.0/24`, at its load balancer",
        ),
        (balancer(web, ""), "+publishing every network, at its load balancer"),
        (balancer(web, "10.1.0.0/16"), "-publishing network `10.0.0.0/8`, at its load balancer"),
    ] {
        assert_eq!(told(&diff(&policy("exportTo: ['~']"), &old, &new)), [expected]);
    }
}

#[test]
fn a_gateway_widens_as_it_comes_or_takes_callers_without_a_certificate() {
    let gateway = |fields: &str| mesh(&format!("clusters: [{{name: a, {fields}}}]"));
    let new = told(&diff("", &gateway(""), &gateway("gateway: {replicas: 2}")));
    assert_eq!(
        new,
        ["+publishing whoever reaches it as `InternalLoadBalancer`, at the export gateway"]
    );
    let opened = told(&diff("", &gateway("gateway: {tlsSecret: tls}"), &gateway("gateway: {}")));
    assert!(opened.contains(&"+publishing callers in plain HTTP, at the export gateway".into()));
}

#[test]
fn a_network_policy_widens_unless_it_can_only_refuse() {
    let policy = |ingress: &str| {
        let spec = format!("spec: {{podSelector: {{}}, ingress: [{ingress}]}}");
        object("networking.k8s.io/v1", "NetworkPolicy", "namespace: shop, name: web", &spec)
    };
    let (closed, open) = (policy(""), policy("{}"));
    for (old, new, widens) in [(&*closed, "", true), (&closed, &open, true), ("", &closed, false)] {
        let diff = diff("", old, new);
        assert_eq!((diff.widens, &*diff.changes[0].kind), (widens, "NetworkPolicy"));
    }
    assert_eq!(diff("", &open, &format!("\n{open}")).changes, []);
}
