//! On random meshes, the filter in Envoy gives the reason that our own steps of `reach` give.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use exportgate_core::filter::{Options, Role};
use exportgate_core::{Fleet, Reach, ReachReason};
use exportgate_tests::daemon::Port;
use exportgate_tests::envoy::address;
use proptest::collection::vec;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::mesh::{Mesh, Placed, call, config, mesh, our_reason};
use crate::rig::{Plan, configure};

/// Gives each cluster a trust domain, and two of them a second one that tells nothing.
fn with_trust_domains(mut mesh: Mesh) -> Mesh {
    let is_mesh = |placed: &Placed| placed.manifest["kind"] == "ExportMesh";
    let profile =
        mesh.0.iter().find(|it| is_mesh(it)).map(|it| it.manifest["spec"]["profile"].clone());
    mesh.0.retain(|placed| !is_mesh(placed));
    let spec = json!({
        "profile": profile,
        "namedAddresses": {"office": ["2001:db8::/32"]},
        "clusters": [
            {"name": "east", "labels": {"a": "1"}, "trustDomains": ["east.example", "any.example"]},
            {"name": "west", "labels": {"b": "2"}, "trustDomains": ["west.example", "any.example"]},
            {"name": "north", "trustDomains": ["north.example"]},
        ],
    });
    let manifest = json!({
        "apiVersion": "exportgate.io/v1alpha1",
        "kind": "ExportMesh",
        "metadata": {"name": "default"},
        "spec": spec,
    });
    mesh.0.push(Placed { cluster: None, manifest });
    mesh
}

/// Makes a call one that can really be made: to `east`, with an account, a port and an address.
fn made_real(mut call: Value) -> Value {
    let from = call["from"].as_str().unwrap();
    if !from.contains('/') {
        let (namespace, cluster) = from.split_at(from.find('@').unwrap_or(from.len()));
        call["from"] = format!("{namespace}/default{cluster}").into();
    }
    json!({
        "from": call["from"],
        "to": "east",
        "port": call["port"].as_u64().unwrap_or(9090),
        "fromAddress": call["fromAddress"].as_str().unwrap_or("198.51.100.1"),
    })
}

/// A gateway for all Services, and a sidecar for one.
fn proxies(fleet: &Fleet, calls: &[Reach]) -> Vec<(Value, Vec<Reach>)> {
    let config = |role, options: &Options| fleet.filter_config(Some("east"), role, options);
    // The listener has `use_remote_address`, as every rendered one has.
    let mut options = Options::default();
    options.trust_forwarded_for = true;
    let mut proxies = vec![(json!(config(Role::Gateway, &options).unwrap()), calls.to_vec())];
    proxies.extend(calls.iter().find_map(|Reach { to, .. }| {
        options.services = vec![to.clone()];
        let own = calls.iter().filter(|call| call.to == *to).cloned().collect();
        Some((json!(config(Role::Sidecar, &options).ok()?), own))
    }));
    proxies
}

#[test]
fn the_filter_agrees_with_reach() {
    let mut plan = Plan::new(
        "--role=gateway --module=host/modules/filter.wasm --proxy-protocol +tls +upstream",
    );
    let listeners = plan.bootstrap["static_resources"]["listeners"].as_array_mut().unwrap();
    let (mut runner, mut trials) = (TestRunner::new(config(32)), Vec::new());
    for _ in 0..runner.config().cases {
        let (mesh, calls) = (mesh(), vec(call(), 6)).new_tree(&mut runner).unwrap().current();
        let mesh = with_trust_domains(mesh);
        let (fleet, calls) = (mesh.fleet(), calls.into_iter().map(made_real).collect::<Vec<_>>());
        for (config, calls) in proxies(&fleet, &mesh.aim(&calls)) {
            let (mut listener, port) = (listeners[0].clone(), Port::reserve().unwrap());
            (listener["name"], listener["address"]) =
                (json!(port.to_string()), address(port.number));
            let manager = &mut listener["filter_chains"][0]["filters"][0]["typed_config"];
            configure(&mut manager["http_filters"][0], &config);
            listeners.push(listener);
            let judged = |call| (our_reason(&fleet, &call), call);
            trials.push((port, config, calls.into_iter().map(judged).collect::<Vec<_>>()));
        }
    }

    let rig = plan.start();
    // A caller that comes again resumes its TLS session, and must still be known.
    let (mut callers, mut made) = (BTreeMap::new(), Vec::new());
    for (listener, config, calls) in &trials {
        for (reason, call) in calls {
            let (from, to) = (call.from.to_string(), call.to.to_string());
            let from = if from.contains('@') { from } else { format!("{from}@any") };
            let port = call.port.as_ref().unwrap().to_string().parse().unwrap();
            let source = SocketAddr::new(call.from_address.unwrap(), 40000);
            let pod: IpAddr =
                if source.is_ipv4() { "10.9.0.1" } else { "fd00::1" }.parse().unwrap();
            let dialled = if config["role"] == "sidecar" { port } else { 15443 };
            let caller = callers.entry(from).or_insert_with_key(|from| rig.caller(from));
            let caller = caller.proxied(source, (pod, dialled).into());
            let parts: Vec<_> = to.split(['/', '@']).collect();
            let host = format!("{}.{}.svc.cluster.local:{port}", parts[1], parts[0]);
            let status =
                caller.connect(listener.to_string()).unwrap().get(&host, &[]).unwrap().status;
            let is_allowed = *reason == ReachReason::Allowed;
            assert_eq!(status == 200, is_allowed, "{status} for {call:?} under {config}");
            made.push((reason, call, config));
        }
    }
    for (entry, (reason, call, config)) in rig.envoy.logged(made.len()).unwrap().iter().zip(&made) {
        let logged = entry["reason"].as_str().unwrap_or("Allowed");
        assert_eq!(logged, reason.to_string(), "{call:?} under {config}");
    }
    let reasons: BTreeSet<_> = made.iter().map(|(reason, ..)| reason).collect();
    assert_eq!(reasons.len(), 7, "these meshes give only {reasons:?}");
}
