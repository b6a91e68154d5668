//! `diff` against `reach`: it misses no call that a change lets through, and invents none.

use std::collections::BTreeMap;

use exportgate_core::ReachReason::Allowed;
use exportgate_core::diff::{Access, Aspect, Change, Diff, ExampleCall};
use exportgate_core::{Fleet, Reach, ReachReason};
use proptest::collection::{btree_map, vec};
use proptest::option::{of, weighted};
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use serde_json::{Value, json};

use crate::mesh::{Mesh, Placed, call, config, guardrail, identity, mesh, our_reason};

/// `old`, less a few objects and with a few of `other`'s.
fn edited((old, other, out, into): (Mesh, Mesh, Vec<Index>, Vec<Index>)) -> [Mesh; 2] {
    let mut kept = old.0.clone();
    for index in out {
        kept.remove(index.index(kept.len()));
    }
    let all = kept.into_iter().chain(into.iter().map(|index| index.get(&other.0).clone()));
    let all = all.map(|placed| ((identity(&placed.manifest), placed.cluster), placed));
    [old, Mesh(all.collect::<BTreeMap<_, _>>().into_values().collect())]
}

/// A change to anything in a whole mesh.
fn change_of_mesh() -> impl Strategy<Value = [Mesh; 2]> {
    (mesh(), mesh(), vec(any::<Index>(), 0..2), vec(any::<Index>(), 0..4)).prop_map(edited)
}

/// A change to one Service with intricate consumers, or to what they refer to.
fn change_of_consumers() -> impl Strategy<Value = [Mesh; 2]> {
    (one_service(), one_service(), Just(Vec::new()), vec(any::<Index>(), 1..4)).prop_map(edited)
}

fn change() -> impl Strategy<Value = [Mesh; 2]> {
    prop_oneof![1 => change_of_mesh(), 5 => change_of_consumers()]
}

fn object(kind: &str, name: &str, labels: &Value, (key, body): (&str, Value)) -> Placed {
    let api_version = if kind.contains("Export") { "exportgate.io/v1alpha1" } else { "v1" };
    let metadata = json!({"name": name, "namespace": "shop", "labels": labels});
    let manifest =
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, key: body});
    Placed { cluster: None, manifest }
}

/// A condition that is left blank is an error, so one that is not wanted is left out.
fn given(mut fields: Value) -> Value {
    fields.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    fields
}

fn labels() -> impl Strategy<Value = Value> {
    btree_map(select(&["a", "b"][..]), select(&["1", "2"][..]), 0..3).prop_map(|map| json!(map))
}

const ADDRESSES: &[&str] = &["10.0.0.1", "10.1.2.3", "192.0.2.1", "2001:db8::1", "::1"];
const NETWORKS: &[&str] =
    &["10.0.0.0/8", "10.1.0.0/16", "10.0.0.1", "0.0.0.0/0", "::/0", "2001:db8::/32"];

fn selector(names: &'static [&'static str]) -> impl Strategy<Value = Value> {
    let operator = select(&["In", "In", "NotIn", "Exists", "DoesNotExist"][..]);
    let requirement = (select(&["a", "b"][..]), operator, subsequence(&["1", "2"][..], 1..3))
        .prop_map(|(key, operator, values)| {
            json!({"key": key, "operator": operator, "values": operator.ends_with("In").then_some(values)})
        });
    (weighted(0.5, subsequence(names, 0..=names.len().min(2))), vec(requirement, 0..3)).prop_map(
        |(names, all)| {
            given(json!({"names": names.filter(|it| !it.is_empty()), "matchExpressions": all}))
        },
    )
}

fn consumers() -> impl Strategy<Value = Value> {
    fn rarely<T: Strategy<Value: Into<Value>>>(part: T) -> impl Strategy<Value = Value> {
        weighted(0.22, part).prop_map(Value::from)
    }
    let addresses = || {
        let named = Just(json!({"type": "NamedAddress", "value": "office"}));
        vec(
            prop_oneof![2 => select(NETWORKS).prop_map(|it| json!({"value": it})), 1 => named],
            1..3,
        )
    };
    let ports = vec![json!(80), json!("http"), json!("admin"), json!("81-9090")];
    let entry = (
        rarely(selector(&["east", "w*", "*st", "*"])),
        rarely(selector(&["web", "p*", "pr-?", "*-1", "??*"])),
        rarely(subsequence(&["front", "back"][..], 1..3)),
        (rarely(selector(&[])), rarely(selector(&[])), rarely(selector(&["n1", "n*"]))),
        (rarely(addresses()), rarely(addresses())),
        rarely(subsequence(&["IPv4", "IPv6"][..], 1..3)),
        rarely(subsequence(ports, 1..3)),
    );
    let entry = entry.prop_map(|(cluster, namespace, accounts, by, addresses, families, ports)| {
        given(json!({
            "clusterSelector": cluster, "namespaceSelector": namespace, "serviceAccounts": accounts,
            "podSelector": by.0, "endpointSelector": by.1, "nodeSelector": by.2,
            "sourceAddresses": addresses.0, "destinationAddresses": addresses.1,
            "ipFamilies": families, "ports": ports,
        }))
    });
    let office = json!([{"type": "NamedAddress", "value": "office"}]);
    let plain = select(vec![
        json!({}),
        json!({"sourceAddresses": office}),
        json!({"destinationAddresses": office}),
        json!({"ports": ["http"]}),
        json!({"nodeSelector": {"matchLabels": {"a": "1"}}}),
        json!({"clusterSelector": {"matchLabels": {"a": "1"}}}),
    ]);
    vec(prop_oneof![3 => entry, 2 => plain], 0..4).prop_map(Value::from)
}

fn one_service() -> impl Strategy<Value = Mesh> {
    let spec = move |kind, name, spec| object(kind, name, &Value::Null, ("spec", spec));
    let service = subsequence(&[80, 81, 9090][..], 0..3).prop_shuffle().prop_map(move |numbers| {
        let port = |(port, name)| json!({"port": port, "name": name});
        let ports: Value = numbers.into_iter().zip(["http", "admin"]).map(port).collect();
        spec("Service", "api", json!({"ports": ports}))
    });
    let names = subsequence(&[".", "web", "pr-*", "p*"][..], 1..3);
    let selector = select(&["a", "b"][..]).prop_map(|key| [json!({"matchLabels": {key: "1"}})]);
    let export = select(&["Auto", "Auto", "Never"][..]);
    let policy = (export, weighted(0.4, (names, of(selector))), consumers()).prop_map(
        move |(export, audience, list)| {
            let (names, selectors) = audience.unzip();
            let fields = json!({"export": export, "exportTo": names, "exportToSelectors": selectors, "consumers": list});
            spec("ServiceExportPolicy", "p", fields)
        },
    );
    let limit = (select(&["Enforce", "Warn"][..]), consumers()).prop_map(move |(how, list)| {
        spec("ExportGuardrail", "g", json!({"enforcement": how, "limits": {"consumers": list}}))
    });
    let mesh = (labels(), labels(), subsequence(NETWORKS, 1..3)).prop_map(move |(a, b, office)| {
        let clusters = json!([{"name": "east", "labels": a}, {"name": "west", "labels": b}]);
        spec(
            "ExportMesh",
            "default",
            json!({"clusters": clusters, "namedAddresses": {"office": office}}),
        )
    });
    let namespace = (select(&["web", "pr-1"][..]), labels())
        .prop_map(|(name, labels)| object("Namespace", name, &labels, ("spec", Value::Null)));
    let node = (select(&["n1", "m"][..]), labels(), select(ADDRESSES))
        .prop_map(|(name, labels, address)| node(name, &labels, address));
    (service, policy, limit, mesh, namespace, node).prop_map(|all| Mesh(<[_; 6]>::from(all).into()))
}

fn node(name: &str, labels: &Value, address: &str) -> Placed {
    let status = json!({"addresses": [{"type": "InternalIP", "address": address}]});
    object("Node", name, labels, ("status", status))
}

fn detailed_call() -> impl Strategy<Value = Value> {
    let address = || of(select(ADDRESSES));
    (call(), address(), address(), of(labels())).prop_map(|(mut call, from, to, endpoint)| {
        call["fromAddress"] = json!(from);
        call["toAddress"] = json!(to);
        call["toLabels"] = json!(endpoint);
        call
    })
}

/// Whether either side has an object of this kind, in any cluster, for which `is_it` holds.
fn has(sides: &[Mesh; 2], kind: &str, is_it: impl Fn(&Value) -> bool) -> bool {
    let mut manifests = sides.iter().flat_map(|side| &side.0).map(|placed| &placed.manifest);
    manifests.any(|manifest| manifest["kind"] == kind && is_it(manifest))
}

fn with(sides: &[Mesh; 2], more: &[Placed]) -> [Mesh; 2] {
    sides.each_ref().map(|side| Mesh([more, &side.0].concat()))
}

fn change_of<'d>(diff: &'d Diff, call: &Reach) -> Option<&'d Change> {
    let name = |it: &Change| format!("{}/{}@{}", it.namespace, it.name, it.cluster);
    diff.changes.iter().find(|it| &*it.kind == "Service" && name(it) == call.to.to_string())
}

/// Whether `accesses` account for a call that only one side refuses, for the given reason.
fn tells(accesses: &[Access], call: &Reach, refusal: ReachReason) -> bool {
    let caller = call.from.to_string();
    let is_caller = |name: &str| name == "*" || caller.split(['/', '@']).next() == Some(name);
    accesses.iter().any(|Access { aspect, names, .. }| match refusal {
        ReachReason::NoService | ReachReason::NotVisible => {
            *aspect == Aspect::ExportTo
                && (names.is_empty() || names.iter().any(|it| is_caller(it)))
        }
        ReachReason::NoPort => *aspect == Aspect::Ports,
        ReachReason::NotExported => *aspect == Aspect::Export,
        _ => *aspect == Aspect::Consumers,
    })
}

/// The two sides once all that `example` takes for granted has come to exist, and its call.
fn staged(sides: &[Mesh; 2], change: &Change, example: &ExampleCall) -> ([Fleet; 2], Reach) {
    let namespace = example.namespace.as_deref().unwrap();
    let labelled = |it| object("Namespace", namespace, &json!(it), ("spec", Value::Null));
    let mut more = Vec::from_iter(example.namespace_labels.as_ref().map(labelled));
    if let Some((name, address)) = example.node.as_ref().zip(example.from_address) {
        more.push(node(name, &json!(example.node_labels), &address.to_string()));
    }
    let mut sides = with(sides, &more);
    for side in sides.iter_mut().filter(|_| example.cluster_labels.is_some()) {
        side.0.insert(0, object("ExportMesh", "default", &Value::Null, ("spec", json!({}))));
        for mesh in side.0.iter_mut().filter(|it| it.manifest["kind"] == "ExportMesh") {
            let declared = &mut mesh.manifest["spec"]["clusters"];
            let others = declared.as_array().into_iter().flatten().cloned();
            let others = others.filter(|it| it["name"] != json!(example.cluster));
            let new = json!({"name": example.cluster, "labels": example.cluster_labels});
            *declared = others.chain([new]).collect();
        }
    }
    let part = |mark, it: &Option<_>| it.iter().map(|it| format!("{mark}{it}")).collect::<Vec<_>>();
    let rest = [part('/', &example.service_account), part('@', &example.cluster)].concat().concat();
    let call = json!({
        "from": format!("{namespace}{rest}"),
        "to": format!("{}/{}@{}", change.namespace, change.name, change.cluster),
        "port": example.port,
        "fromAddress": example.from_address, "toAddress": example.to_address,
        "fromLabels": example.from_labels, "toLabels": example.to_labels,
    });
    (sides.map(|side| side.fleet()), serde_json::from_value(call).unwrap())
}

/// Checks with `reach` that the second side gives `gain` and the first does not.
fn confirm(sides: &[Mesh; 2], change: &Change, gain: &Access) {
    assert!(gain.certain, "{gain:?}");
    let mut examples = Vec::from_iter(gain.example.as_deref().cloned());
    if gain.aspect == Aspect::ExportTo {
        examples.extend(gain.names.iter().filter(|name| &***name != "*").map(|name| {
            serde_json::from_value::<ExampleCall>(json!({"namespace": name})).unwrap()
        }));
    }
    // `reach` cannot ask about a caller of no namespace.
    for mut example in examples.into_iter().filter(|example| example.namespace.is_some()) {
        if gain.aspect == Aspect::ExportTo {
            example.cluster = Some(change.cluster.clone());
        }
        let (fleets, call) = staged(sides, change, &example);
        let [before, after] = fleets.map(|fleet| our_reason(&fleet, &call));
        let hurdle = match gain.aspect {
            Aspect::ExportTo => ReachReason::NotVisible,
            _ => ReachReason::Guardrail,
        };
        assert!(before <= hurdle && after > hurdle, "{before} to {after} for {call:?}: {gain:?}");
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn no_newly_allowed_call_is_missed_even_from_a_namespace_or_node_to_come(
        sides in change(),
        calls in vec(detailed_call(), 24),
        (namespace_labels, node_labels) in (labels(), labels()),
    ) {
        let [old, new] = sides.each_ref().map(Mesh::fleet);
        let diff = old.diff(&new).unwrap();

        let mut to_come = Vec::new();
        for name in ["pr-2", "web", "pay"] {
            if !has(&sides, "Namespace", |it| it["metadata"]["name"] == name) {
                to_come.push(object("Namespace", name, &namespace_labels, ("spec", Value::Null)));
            }
        }
        if !has(&sides, "Node", |it| it["status"]["addresses"][0]["address"] == "10.1.2.3") {
            to_come.push(node("n2", &node_labels, "10.1.2.3"));
        }
        // A new Namespace may also change the Services that are in it, which is a change of its own.
        let is_stable = |call: &Reach| !call.to.to_string().starts_with("pay/");
        let later = with(&sides, &to_come).map(|side| side.fleet());
        let objects = sides.iter().flat_map(|side| &side.0);
        let once: BTreeMap<_, _> = objects.map(|it| (identity(&it.manifest), it.clone())).collect();
        for call in Mesh(once.into_values().collect()).aim(&calls) {
            let times = [Some([&old, &new]), is_stable(&call).then_some(later.each_ref())];
            for fleets in times.into_iter().flatten() {
                let change = change_of(&diff, &call);
                match fleets.map(|fleet| our_reason(fleet, &call)) {
                    [Allowed, Allowed] => {}
                    [refusal, Allowed] => prop_assert!(
                        diff.widens && change.is_some_and(|it| tells(&it.gains, &call, refusal)),
                        "{call:?}: {change:#?}"
                    ),
                    [Allowed, refusal] => prop_assert!(
                        change.is_some_and(|it| tells(&it.losses, &call, refusal)),
                        "{call:?}: {change:#?}"
                    ),
                    _ => {}
                }
            }
        }
    }

    #[test]
    fn every_example_and_every_named_namespace_is_confirmed_by_reach(sides in change()) {
        let diff = sides[0].fleet().diff(&sides[1].fleet()).unwrap();
        let backwards = [sides[1].clone(), sides[0].clone()];
        for change in diff.changes.iter().filter(|change| &*change.kind == "Service") {
            // Labelling the Service's own namespace or cluster would change its rules as well.
            let is_outside = |access: &&Access| access.example.as_ref().is_none_or(|it| {
                (it.namespace_labels.is_none() || it.namespace.as_ref() != Some(&change.namespace))
                    && (it.cluster_labels.is_none() || it.cluster.as_ref() != Some(&change.cluster))
            });
            for (sides, all) in [(&sides, &change.gains), (&backwards, &change.losses)] {
                for access in all.iter().filter(is_outside) {
                    confirm(sides, change, access);
                }
            }
        }
    }

    #[test]
    fn the_same_objects_in_another_order_are_no_change([_, mesh] in change()) {
        let reversed = Mesh(mesh.0.iter().rev().cloned().collect());
        prop_assert_eq!(mesh.fleet().diff(&reversed.fleet()).unwrap().changes, []);
    }

    #[test]
    fn adding_a_guardrail_never_widens([_, old] in change(), mut manifest in guardrail()) {
        manifest["metadata"]["name"] = "one-more".into();
        let new = Mesh([&old.0[..], &[Placed { cluster: None, manifest }]].concat());
        let diff = old.fleet().diff(&new.fleet()).unwrap();
        prop_assert!(!diff.widens, "{diff:#?}");
    }

    #[test]
    fn dropping_a_consumer_or_giving_it_another_condition_never_widens(
        old in one_service(),
        which in any::<Index>(),
        drops in any::<bool>(),
    ) {
        let mut new = old.clone();
        let policy = new.0.iter_mut().find(|it| it.manifest["kind"] == "ServiceExportPolicy");
        let entries = policy.unwrap().manifest["spec"]["consumers"].as_array_mut().unwrap();
        if drops && !entries.is_empty() {
            entries.remove(which.index(entries.len()));
        }
        for entry in entries.iter_mut().filter(|it| !drops && it["serviceAccounts"].is_null()) {
            entry["serviceAccounts"] = json!(["front"]);
        }
        let diff = old.fleet().diff(&new.fleet()).unwrap();
        prop_assert!(!diff.widens, "{diff:#?}");
    }
}
