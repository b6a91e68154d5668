//! Requests: who gets through, what the others see, and what the operator sees.

use std::process::Command;

use anyhow::ensure;
use exportgate_tests::daemon::{Port, eventually};
use exportgate_tests::envoy::{Caller, Envoy};
use exportgate_tests::kubernetes::Outcome;

use crate::rig::{CART, Plan, spiffe_id};

#[test]
fn a_gateway_gives_every_reason_with_its_rule_and_counts_it() {
    let rig = Plan::new("--role=gateway +tls +upstream").start();
    let calls = [
        ("web/frontend@west", "nothing.shop", "NoService", None),
        ("web/frontend@west", "cart.shop:81", "NoPort", None),
        ("web/frontend@west", "db.shop", "NotExported", Some("Service/shop/db")),
        ("pay/frontend@west", "cart.shop", "NotVisible", Some("ServiceExportPolicy/shop/default")),
        ("web/other@west", "cart.shop", "NoConsumerMatch", Some("ServiceExportPolicy/shop/cart")),
        ("web/frontend@shared", "profiles.shop", "Guardrail", Some("ExportGuardrail/residency")),
    ];
    let mut refusals = Vec::new();
    for (caller, host, reason, rule) in calls {
        refusals.push(rig.caller(caller).connect(rig.address).unwrap().get(host, &[]).unwrap());
        let entry = rig.entry();
        assert_eq!((entry["reason"].as_str(), entry["rule"].as_str()), (Some(reason), rule));
        assert_eq!(entry["caller"], spiffe_id(caller));
        assert_eq!(rig.envoy.counter(&format!("exportgate.refused.{reason}")).unwrap(), 1);
    }
    refusals.dedup();
    assert_eq!(refusals.len(), 1, "a caller can tell refusals apart: {refusals:?}");
    assert_eq!((refusals[0].status, refusals[0].body.as_str()), (403, "access denied\n"));
    assert_eq!(rig.backend.connections(), 0);

    assert_eq!(rig.get(&rig.caller("web/frontend@west"), CART, &[]), "Allowed");
    assert_eq!(rig.get(&rig.caller("web/frontend@east"), "db.shop", &[]), "Allowed");
    assert_eq!(rig.envoy.counter("wasmcustom.exportgate.allowed").unwrap(), 2);
}

#[test]
fn counts_that_are_held_back_under_load_all_arrive() {
    let rig = Plan::new("--role=gateway +tls +upstream").start();
    let mut connection = rig.caller("web/frontend@west").connect(rig.address).unwrap();
    for total in [200, 400] {
        for host in [CART, "db.shop"].repeat(200) {
            connection.get(host, &[]).unwrap();
        }
        eventually("each call is counted", || {
            for counter in ["exportgate.allowed", "exportgate.refused.NotExported"] {
                ensure!(rig.envoy.counter(counter)? == total, "`{counter}` is not at {total}");
            }
            Ok(())
        })
        .unwrap();
    }
}

#[test]
fn every_spelling_of_a_host_is_judged_on_one_connection() {
    let rig = Plan::new("--role=gateway +tls +upstream").start();
    let mut connection = rig.caller("web/frontend@west").connect(rig.address).unwrap();
    let own_port = format!("cart.shop:{}", rig.address.port());
    for (host, reason) in [
        (CART, "Allowed"),
        ("cart.shop:9090", "NoConsumerMatch"),
        ("CART.Shop.SVC.cluster.LOCAL.:80", "Allowed"),
        ("DB.SHOP.svc.cluster.local.", "NotExported"),
        ("cart.shop.svc", "Allowed"),
        ("cart.shop.svc.clusterset.local", "Allowed"),
        ("cart-0.cart.shop.svc.cluster.local", "Allowed"),
        ("db-0.east.db.shop.svc.clusterset.local:3306", "NotExported"),
        (&own_port, "Allowed"),
        ("cart", "NoService"),
        ("cart.shop.svc.cluster.local.example", "NoService"),
        ("127.0.0.1", "NoService"),
        ("[::1]:80", "NoService"),
    ] {
        let status = connection.get(host, &[]).unwrap().status;
        assert_eq!((rig.reason().as_str(), status == 200), (reason, reason == "Allowed"), "{host}");
    }
}

#[test]
fn identity_comes_from_the_certificate_and_no_header() {
    let friend = spiffe_id("shop/cart@east");
    let forwarded = format!("X-Forwarded-Client-Cert: By=x;URI={friend}");
    let principal = format!("io.istio.peer_principal: {friend}");
    let claims = [
        forwarded.as_str(),
        principal.as_str(),
        "X-Envoy-Peer-Metadata-Id: sidecar~10.1.0.1~cart.shop~shop.svc.cluster.local",
        "baggage: k8s.cluster.name=east,k8s.namespace.name=shop",
        "X-Forwarded-Host: status.web",
    ];
    let rig = Plan::new("--role=gateway +tls +upstream").start();
    for (uri, host, reason) in [
        (friend.as_str(), "db.shop", "Allowed"),
        ("spiffe://west.example/ns/shop/sa/cart", "db.shop", "NotExported"),
        ("spiffe://east.example/ns/pay/sa/cart", "db.shop", "NotVisible"),
        // A stranger's namespace is not ours, whatever it is called.
        ("spiffe://elsewhere.example/ns/shop/sa/cart", CART, "NotVisible"),
        ("spiffe://east.example/workload/shop", CART, "NotVisible"),
        ("spiffe://east.example/workload/shop", "status.web", "Allowed"),
        ("https://east.example/ns/shop/sa/cart", "status.web", "NotExported"),
    ] {
        assert_eq!(rig.get(&rig.pki.caller(uri).unwrap(), host, &claims), reason, "{uri}");
    }
    let plain = Plan::new("--role=gateway +upstream").start();
    assert_eq!(plain.get(&Caller::default(), CART, &claims), "NotVisible");
}

#[test]
fn a_sidecar_goes_by_its_port_whatever_the_host() {
    let rig = Plan::new("--role=sidecar --service=shop/db +tls +upstream").start();
    assert_eq!(rig.get(&rig.caller("web/frontend@west"), CART, &[]), "NotExported");
    assert_eq!(rig.get(&rig.caller("web/frontend@east"), "anything.example", &[]), "Allowed");
}

#[test]
fn a_sidecar_tells_open_connections_apart_and_counts_each_request() {
    let rig = Plan::new("--role=sidecar --service=shop/db +tls +upstream").start();
    let [mut near, mut far] = ["web/frontend@east", "web/frontend@west"]
        .map(|caller| rig.caller(caller).connect(rig.address).unwrap());
    for _ in 0..3 {
        assert_eq!(near.get(CART, &[]).unwrap().status, 200);
        assert_eq!(far.get(CART, &[]).unwrap().status, 403);
    }
    assert_eq!(rig.envoy.counter("exportgate.allowed").unwrap(), 3);
    assert_eq!(rig.envoy.counter("exportgate.refused.NotExported").unwrap(), 3);
}

#[test]
fn audit_mode_counts_and_logs_but_refuses_nothing() {
    let rig = Plan::new("--role=gateway --audit +tls +upstream").start();
    let mut connection = rig.caller("web/frontend@west").connect(rig.address).unwrap();
    assert_eq!(connection.get("db.shop", &[]).unwrap().body, "ok");
    assert_eq!(rig.reason(), "NotExported");
    assert_eq!(rig.envoy.counter("exportgate.audited.NotExported").unwrap(), 1);
    assert_eq!(rig.envoy.counter("exportgate.allowed").unwrap(), 0);
}

#[test]
fn http_2_gets_a_status_and_grpc_gets_permission_denied() {
    let port = Port::reserve().unwrap();
    let _backend = Envoy::answering_ok(&port).unwrap();
    let rig = Plan::new(&format!("--role=gateway +tls --upstream={port}")).start();
    let curl = |caller: &str, more: &[&str]| {
        let [chain, key] = rig.pki.write("caller", &spiffe_id(caller)).unwrap();
        let mut curl = Command::new("curl");
        curl.args([
            "--disable",
            "--silent",
            "--show-error",
            "--include",
            "--http2",
            "--noproxy",
            "*",
        ]);
        curl.arg("--cacert").arg(rig.pki.file("ca.crt")).arg("--cert").arg(chain);
        curl.arg("--key").arg(key).args(["--header", "Host: profiles.shop"]).args(more);
        curl.arg(format!("https://{}/shop.Profiles/Get", rig.address));
        Outcome::of(&mut curl, "").unwrap().ok().unwrap()
    };
    assert!(curl("web/frontend@west", &[]).starts_with("HTTP/2 200"));
    assert!(curl("pay/frontend@west", &[]).starts_with("HTTP/2 403"));

    let grpc = ["--header", "content-type: application/grpc", "--data-binary", ""];
    let (allowed, refused) = (curl("web/frontend@west", &grpc), curl("pay/frontend@west", &grpc));
    assert!(allowed.contains("x-envoy-upstream-service-time"), "{allowed}");
    assert_eq!(rig.envoy.counter("cluster.upstream-grpc.upstream_cx_http2_total").unwrap(), 1);
    assert!(refused.starts_with("HTTP/2 200") && refused.contains("grpc-status: 7"), "{refused}");
}

#[test]
fn a_websocket_is_judged_like_any_request() {
    let rig = Plan::new("--role=gateway +tls +upstream").start();
    let upgrade = ["Connection: Upgrade", "Upgrade: websocket"];
    assert_eq!(rig.get(&rig.caller("pay/ledger@east"), CART, &upgrade), "NotVisible");
    let mut connection = rig.caller("shop/cart@east").connect(rig.address).unwrap();
    connection
        .send(&format!("GET / HTTP/1.1\r\nHost: {CART}\r\n{}\r\n\r\n", upgrade.join("\r\n")))
        .unwrap();
    assert!(!connection.hear().unwrap().unwrap().contains("403"));
    assert!(rig.backend.received().contains("websocket"));
}
