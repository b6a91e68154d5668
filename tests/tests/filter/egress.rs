//! The role `egress`, with the rules of `policies/network`.

use std::net::SocketAddr;

use exportgate_tests::daemon::Port;
use exportgate_tests::envoy::{Backend, Caller, Envoy, Pki, render};
use serde_json::Value;

const PAYMENTS: &str = "api.payments.example";
const REST: &str = "ClusterNetworkPolicy/tenants#everything-else";

struct Outbound {
    envoy: Envoy,
    backend: Backend,
    port: Port,
    calls: usize,
}

impl Outbound {
    /// Among `flags`, `+upstream` sends every allowed call to the backend, so that no other address
    /// is ever dialled.
    fn start(flags: &str) -> Self {
        let (backend, port) = (Backend::start("").unwrap(), Port::reserve().unwrap());
        let flags = format!("--role=egress --listen={port} {flags}")
            .replace("+upstream", &format!("--upstream={}", backend.address));
        let mut bootstrap = render("envoy", &flags.split(' ').collect::<Vec<_>>()).unwrap();
        // On a loaded machine a handshake may take longer to begin than the bootstrap waits.
        bootstrap["static_resources"]["listeners"][0]["listener_filters_timeout"] = "120s".into();
        Self { envoy: Envoy::start(bootstrap).unwrap(), backend, port, calls: 0 }
    }

    fn example(flags: &str) -> Self {
        Self::start(&format!(
            "--filename=policies/network --pod=shop/cart-0 --proxy-protocol +upstream {flags}"
        ))
    }

    /// The rule that refused the last call, by the access log.
    fn rule(&mut self) -> Option<String> {
        self.calls += 1;
        let entry = self.envoy.logged(self.calls).unwrap().swap_remove(self.calls - 1);
        assert_eq!(entry["reason"] == "NetworkPolicy", entry["rule"] != Value::Null, "{entry}");
        entry["rule"].as_str().map(str::to_owned)
    }

    fn status(&self, destination: &str, host: &str, headers: &[&str]) -> u16 {
        let mut connection =
            bound_for(&Caller::default(), destination).connect(self.port.to_string()).unwrap();
        connection.get(host, headers).unwrap().status
    }
}

fn bound_for(caller: &Caller, destination: &str) -> Caller {
    let destination: SocketAddr = destination.parse().unwrap();
    let source = if destination.is_ipv4() { "10.244.0.21:40000" } else { "[fd00::21]:40000" };
    caller.proxied(source.parse().unwrap(), destination)
}

#[test]
fn a_request_is_judged_by_its_address_and_its_authority() {
    let mut rig = Outbound::example("--protocol=http");
    for (destination, host, rule) in [
        ("203.0.113.1:443", PAYMENTS, None),
        ("[2001:db8::1]:443", "API.payments.example.:443", None),
        ("203.0.113.1:443", "example.com", Some(REST)),
        ("203.0.113.1:80", "api.payments.example:443", Some(REST)),
        ("[2001:db8::1]:443", "payments.example", Some(REST)),
        ("192.0.2.10:443", PAYMENTS, Some("ClusterNetworkPolicy/tenants#control-plane")),
        ("10.244.0.11:80", "anything", None),
        ("10.96.0.20:80", "cart.shop", None),
        ("10.96.0.20:443", PAYMENTS, Some("ClusterNetworkPolicy/tenants#control-plane")),
    ] {
        let status = rig.status(destination, host, &[]);
        assert_eq!(rig.rule().as_deref(), rule, "{destination} {host}");
        assert_eq!(status, if rule.is_some() { 403 } else { 200 });
    }
    assert_eq!(rig.backend.received().matches("GET / ").count(), 4);
    assert_eq!(rig.envoy.counter("exportgate.refused.NetworkPolicy").unwrap(), 5);
}

#[test]
fn a_connection_is_judged_by_its_address_and_its_server_name_before_anything_is_dialled() {
    let mut rig = Outbound::example("--protocol=tcp");
    let tls = Pki::new(&[]).unwrap().caller("spiffe://a.example/ns/shop/sa/cart").unwrap();
    for (destination, caller, rule) in [
        ("203.0.113.1:443", tls.asking_for("example.com"), Some(REST)),
        ("203.0.113.1:8443", tls.asking_for(PAYMENTS), Some(REST)),
        ("203.0.113.1:443", Caller::default(), Some(REST)),
        ("203.0.113.1:443", tls.asking_for(PAYMENTS), None),
        ("10.244.0.11:5432", Caller::default(), None),
    ] {
        let dialled = rig.backend.connections();
        // The backend only echoes, so no handshake ends well.
        drop(bound_for(&caller, destination).connect(rig.port.to_string()).unwrap().say("hello"));
        assert_eq!(rig.rule().as_deref(), rule, "{destination}");
        assert_eq!(rig.backend.connections() - dialled, usize::from(rule.is_none()));
    }
    let received = rig.backend.received_in_the_end().unwrap();
    assert!(
        received.contains(PAYMENTS)
            && received.contains("hello")
            && !received.contains("example.com")
    );
}

#[test]
fn an_allowed_call_goes_to_the_address_that_was_judged() {
    let [open, closed] = [(); 2].map(|()| Backend::start("").unwrap());
    let folder = tempfile::tempdir().unwrap();
    let manifests = format!(
        "--- {{apiVersion: v1, kind: Pod, metadata: {{name: p}}}}\n\
         --- {{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: out}}, spec: {{egress: \
         [{{to: [{{ipBlock: {{cidr: 127.0.0.1/32}}}}], ports: [{{port: {}}}]}}]}}}}",
        open.address.port()
    );
    let file = folder.path().join("in.yaml");
    std::fs::write(&file, manifests).unwrap();
    let input = format!("--filename={} --pod=default/p", file.display());
    let [to_open, to_closed] = [&open, &closed].map(|backend| backend.address.to_string());

    let mut rig = Outbound::start(&format!("{input} --proxy-protocol"));
    assert_eq!(
        rig.status(&to_open, &to_closed, &[&format!("x-envoy-original-dst-host: {to_closed}")]),
        200
    );
    assert_eq!(rig.rule(), None);
    assert_eq!(rig.status(&to_closed, &to_open, &[]), 403);
    assert_eq!(rig.rule().as_deref(), Some("NetworkPolicy/default/out"));

    let rig = Outbound::start(&format!("{input} --proxy-protocol --protocol=tcp"));
    let say = |to| {
        bound_for(&Caller::default(), to)
            .connect(rig.port.to_string())
            .unwrap()
            .say("hello")
            .unwrap()
    };
    assert_eq!((say(&to_open), say(&to_closed)), (Some("hello".to_owned()), None));
    assert_eq!((open.connections(), closed.connections()), (2, 0));

    // Nothing redirected this one, and even an audit does not send it round in circles.
    let rig = Outbound::start(&format!("{input} --audit --protocol=tcp"));
    assert_eq!(
        Caller::default().connect(rig.port.to_string()).unwrap().say("hello").unwrap(),
        None
    );
    assert_eq!(rig.envoy.counter("exportgate.audited.NetworkPolicy").unwrap(), 0);
}

#[test]
fn an_audit_counts_and_lets_through() {
    let mut rig = Outbound::example("--audit");
    assert_eq!(rig.status("203.0.113.1:443", "example.com", &[]), 200);
    assert_eq!(rig.rule().as_deref(), Some(REST));
    assert_eq!(rig.envoy.counter("exportgate.audited.NetworkPolicy").unwrap(), 1);
}
