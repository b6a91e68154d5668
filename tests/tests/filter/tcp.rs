//! Connections: nothing of a refused caller reaches the backend.

use std::net::SocketAddr;

use exportgate_tests::daemon::eventually;
use exportgate_tests::envoy::{Caller, Envoy};

use crate::rig::{CART, CART_SNI, Plan, proxy};

const DB: &str = "--role=sidecar --protocol=tcp --service=shop/db +upstream";

#[test]
fn a_sidecar_passes_on_no_byte_of_a_refused_caller() {
    let rig = Plan::new(&format!("{DB} +tls")).start();
    assert_eq!(rig.say(&rig.caller("web/frontend@west"), &"remote ".repeat(5000)), "NotExported");
    assert_eq!(rig.say(&rig.caller("pay/ledger@east"), "hidden"), "NotVisible");
    assert_eq!(rig.say(&rig.caller("shop/cart@east"), "friend"), "Allowed");
    assert_eq!(rig.backend.received_in_the_end().unwrap(), "friend\n");
    assert_eq!(rig.envoy.counter("exportgate.refused.NotExported").unwrap(), 1);
    assert_eq!(rig.envoy.counter("exportgate.allowed").unwrap(), 1);
}

#[test]
fn a_backend_that_speaks_first_greets_only_allowed_callers() {
    let rig = Plan::with_greeting(&format!("{DB} +tls"), "hello\n").start();
    let mut refused = rig.caller("web/frontend@west").connect(rig.address).unwrap();
    assert_eq!(refused.hear().unwrap(), None);
    assert_eq!(rig.reason(), "NotExported");
    let mut allowed = rig.caller("shop/cart@east").connect(rig.address).unwrap();
    assert_eq!(allowed.hear().unwrap().unwrap(), "hello");
    assert_eq!(allowed.say("query").unwrap().unwrap(), "query");

    let plain = Plan::with_greeting(DB, "hello\n").start();
    assert_eq!(Caller::default().connect(plain.address).unwrap().hear().unwrap(), None);
    assert_eq!(plain.reason(), "NotExported");
}

/// Istio's TCP proxy dials at once, so the greeting is on its way before anyone knows the caller.
#[test]
fn a_greeting_from_before_the_handshake_is_all_that_a_refused_caller_sees() {
    let mut plan = Plan::with_greeting(&format!("{DB} +tls"), "hello\n");
    proxy(&mut plan.bootstrap)["upstream_connect_mode"] = "IMMEDIATE".into();
    proxy(&mut plan.bootstrap)["max_early_data_bytes"].take();
    let rig = plan.start();
    for (greetings, caller, answer) in
        [(1, "web/frontend@west", None), (2, "shop/cart@east", Some("query"))]
    {
        let mut connection = rig.caller(caller).connect(rig.address).unwrap();
        eventually("Envoy has the greeting", || {
            let bytes = rig.envoy.counter("cluster.upstream.upstream_cx_rx_bytes_total")?;
            anyhow::ensure!(bytes == 6 * greetings, "it has {bytes} bytes");
            Ok(())
        })
        .unwrap();
        assert_eq!(connection.hear().unwrap().unwrap(), "hello");
        assert_eq!(connection.say("query").unwrap().as_deref(), answer);
    }
    assert_eq!(rig.backend.received_in_the_end().unwrap(), "query\n");
}

#[test]
fn a_gateway_goes_by_the_sni() {
    let rig = Plan::new("--role=gateway --protocol=tcp +tls +upstream").start();
    for (caller, name, reason) in [
        ("web/frontend@west", CART_SNI, "Allowed"),
        // With no port, no condition on ports is met.
        ("web/frontend@west", CART, "NoConsumerMatch"),
        ("shop/cart@west", CART, "Allowed"),
        ("shop/cart@west", "db.shop", "NotExported"),
        ("shop/cart@east", "db.shop.svc.cluster.local", "Allowed"),
        ("shop/cart@east", "nothing.shop", "NoService"),
        ("shop/cart@east", "127.0.0.1", "NoService"),
    ] {
        assert_eq!(rig.say(&rig.caller(caller).asking_for(name), reason), reason, "{name}");
    }
    assert_eq!(rig.backend.received_in_the_end().unwrap(), "Allowed\n".repeat(3));
}

#[test]
fn audit_mode_lets_a_connection_through() {
    let rig = Plan::new(&format!("{DB} --audit")).start();
    let echo = Caller::default().connect(rig.address).unwrap().say("hello").unwrap();
    assert_eq!((echo.unwrap().as_str(), rig.reason().as_str()), ("hello", "NotExported"));
}

#[test]
fn a_passthrough_gateway_dials_nothing_for_what_is_not_exported() {
    let rig = Plan::new("--role=passthrough --proxy-protocol +upstream").start();
    let at = |address: &str| address.parse::<SocketAddr>().unwrap();
    // Even its own cluster's callers are remote here.
    let caller = rig.caller("shop/cart@east").proxied(at("192.0.2.8:40000"), at("10.1.0.1:15443"));
    for (name, reason) in [
        ("outbound_.3306_._.db.shop.svc.cluster.local", "NotExported"),
        ("db.shop.svc.clusterset.local", "NotExported"),
        ("outbound_.81_.v2_.cart.shop.svc.cluster.local", "NoPort"),
        ("outbound_.80_._.nothing.shop.svc.cluster.local", "NoService"),
        ("outbound_.80_._.console.shop.svc.cluster.local", "NoConsumerMatch"),
    ] {
        let mut connection = caller.asking_for(name).connect(rig.address).unwrap();
        assert_eq!(connection.say("secret").unwrap(), None, "{name}");
        let counter = format!("exportgate.refused.{reason}");
        assert_ne!(rig.envoy.counter(&counter).unwrap(), 0, "{name}");
        assert_eq!(rig.reason(), reason, "{name}");
    }
    assert_eq!(rig.backend.connections(), 0);
}

#[test]
fn a_passthrough_gateway_runs_the_packed_rules_of_twenty_thousand_services() {
    let mesh = "apiVersion: exportgate.io/v1alpha1\nkind: ExportMesh\nmetadata: {name: default}\n\
        spec: {profile: Istio, filter: {url: f}, clusters: [{name: east}, {name: west}]}\n";
    let service = |number: usize| {
        let metadata = format!("{{name: service-{number}, namespace: team-{}}}", number / 10);
        format!(
            "--- {{apiVersion: v1, kind: Service, metadata: {metadata}, spec: {{ports: [{{port: 80}}]}}}}\n"
        )
    };
    let manifests: String = [mesh.to_owned()].into_iter().chain((0..20_000).map(service)).collect();
    let mut render = exportgate_tests::exportgate();
    render.args(
        "render --target=istio --role=passthrough --cluster=east -o json -f east=-".split(' '),
    );
    let rendered =
        exportgate_tests::kubernetes::Outcome::of(&mut render, &manifests).unwrap().ok().unwrap();
    let rendered: serde_json::Value = serde_json::from_str(&rendered).unwrap();
    let config = &rendered["items"][0]["spec"]["pluginConfig"];
    assert!(config["packed"].is_string());

    let mut plan = Plan::new("--role=passthrough +upstream");
    crate::rig::configure(&mut crate::rig::filters(&mut plan.bootstrap)[0], config);
    let rig = plan.start();
    for (host, reason) in
        [("service-19999.team-1999", "Allowed"), ("service-19999.team-0", "NoService")]
    {
        let caller = rig
            .caller("shop/cart@west")
            .asking_for(&format!("outbound_.80_._.{host}.svc.cluster.local"));
        // The backend speaks no TLS, so only the gateway's log tells.
        drop(caller.connect(rig.address).unwrap().say("hello"));
        assert_eq!(rig.reason(), reason);
    }
}

#[test]
fn a_passthrough_gateway_leaves_identity_to_the_sidecar_behind_it() {
    let sidecar =
        Plan::new("--role=sidecar --service=shop/cart --target-port=8080 +tls +upstream").start();
    let Plan { bootstrap, port, .. } =
        Plan::new(&format!("--role=passthrough --upstream={}", sidecar.address));
    let gateway = Envoy::start(bootstrap).unwrap();
    for (caller, status) in [("web/frontend@west", 200), ("pay/frontend@west", 403)] {
        let caller = sidecar.caller(caller).asking_for(CART_SNI);
        assert_eq!(
            caller.connect(port.to_string()).unwrap().get(CART, &[]).unwrap().status,
            status
        );
    }
    assert_eq!(gateway.counter("exportgate.allowed").unwrap(), 2);
}

#[test]
fn a_gateway_that_routes_by_the_sni_logs_a_name_without_a_route() {
    for (flags, name, reason) in [
        ("", "nothing.shop", "NoService"),
        ("", "db.shop", "NotExported"),
        (" +tls", "nothing.shop", "NoService"),
    ] {
        let rig = Plan::new(&format!("--role=gateway --protocol=tcp{flags}")).start();
        assert_eq!(rig.say(&rig.caller("shop/cart@east").asking_for(name), "secret"), reason);
    }
}
