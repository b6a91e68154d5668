//! The rendered WasmPlugins' configurations, in listeners of the shape that istiod gives them.

use std::net::SocketAddr;

use exportgate_tests::envoy::{Caller, extension, render};
use serde_json::{Value, json};

use crate::rig::{CART, EAST, Plan, Rig, configure, filters, proxy, spiffe_id};

fn plugin_config(role: &str, namespace: &str, name: &str) -> Value {
    let list = render("istio", &[&EAST[..], &["--role", role]].concat()).unwrap();
    let is_it =
        |it: &&Value| it["metadata"]["namespace"] == namespace && it["metadata"]["name"] == name;
    list["items"].as_array().unwrap().iter().find(is_it).unwrap()["spec"]["pluginConfig"].clone()
}

/// A sidecar in `shop`, with the network plugin in front of the HTTP plugin or of the TCP proxy.
fn sidecar(protocol: &str, labels: &Value) -> Rig {
    let flags = "--role=sidecar --service=shop/db --proxy-protocol +tls +upstream";
    let mut plan = Plan::new(&format!("{flags} --protocol={protocol}"));
    let bootstrap = &mut plan.bootstrap;
    let ports = json!([{"name": "metrics", "containerPort": 9102, "protocol": "TCP"}]).to_string();
    bootstrap["node"]["metadata"] =
        json!({"NAMESPACE": "shop", "LABELS": labels, "POD_PORTS": ports});
    if protocol == "http" {
        proxy(bootstrap)["use_remote_address"] = false.into();
        let filter = &mut proxy(bootstrap)["http_filters"][0];
        configure(filter, &plugin_config("sidecar", "shop", "exportgate-sidecar-http"));
        let mut config = filter["typed_config"]["config"].clone();
        config["name"] = "exportgate-tcp".into();
        let kind = "filters.network.wasm.v3.Wasm";
        filters(bootstrap).insert(0, extension(kind, json!({"config": config})));
    }
    configure(
        &mut filters(bootstrap)[0],
        &plugin_config("sidecar", "shop", "exportgate-sidecar-tcp"),
    );
    plan.start()
}

/// As iptables would, this keeps the port that the caller dialled.
fn dialling(caller: &Caller, source: [u8; 4], port: u16) -> Caller {
    caller.proxied((source, 40000).into(), SocketAddr::from(([10, 1, 0, 9], port)))
}

#[test]
fn a_sidecar_finds_its_services_by_its_pods_labels_and_ports() {
    let rig = sidecar("tcp", &json!({"app": "cart", "track": "canary"}));
    for (caller, port, reason) in [
        ("web/frontend@west", 8080, "Allowed"),
        ("web/frontend@west", 9102, "NoConsumerMatch"),
        ("web/tester@west", 9102, "Allowed"),
        ("shop/cart@east", 9102, "Allowed"),
        // These are the Service's own number, and the port of a Service of other pods.
        ("shop/cart@east", 80, "NoPort"),
        ("shop/cart@east", 3306, "NoPort"),
    ] {
        let caller = dialling(&rig.caller(caller), [10, 2, 0, 1], port);
        assert_eq!(rig.say(&caller, "hello"), reason, "{port}");
    }
    let job = sidecar("tcp", &json!({"app": "backup"}));
    let caller = dialling(&job.caller("shop/cart@east"), [10, 1, 0, 1], 8080);
    assert_eq!(job.say(&caller, "hello"), "NoService");
}

#[test]
fn on_an_http_port_the_network_plugin_leaves_the_answer_and_the_address_to_the_http_plugin() {
    let rig = sidecar("http", &json!({"app": "console"}));
    let from = |source, port| dialling(&rig.caller("web/frontend@west"), source, port);
    let (office, elsewhere) = ([203, 0, 113, 9], [192, 0, 2, 8]);
    assert_eq!(rig.get(&from(office, 8080), "any", &["X-Forwarded-For: 192.0.2.8"]), "Allowed");
    let forged = ["X-Forwarded-For: 203.0.113.9"];
    assert_eq!(rig.get(&from(elsewhere, 8080), "any", &forged), "NoConsumerMatch");
    assert_eq!(rig.envoy.counter("exportgate.allowed").unwrap(), 1);
    assert_eq!(rig.envoy.counter("exportgate.refused.NoConsumerMatch").unwrap(), 1);

    // This port declares no protocol, and Istio has found HTTP on it.
    assert_eq!(rig.get(&from(elsewhere, 9000), "any", &[]), "NoConsumerMatch");
    assert_eq!(rig.envoy.counter("exportgate.refused.NoConsumerMatch").unwrap(), 2);
}

/// A listener without TLS, to which a tunnel has left its caller's name, and that routes to `cluster`.
fn waypoint(protocol: &str, caller: &str, cluster: &str) -> Rig {
    let mut plan = Plan::new(&format!("--role=gateway --protocol={protocol} +upstream"));
    let bootstrap = &mut plan.bootstrap;
    bootstrap["static_resources"]["listeners"][0]["listener_filters"] = json!([]);
    bootstrap["static_resources"]["clusters"][0]["name"] = cluster.into();
    let config = plugin_config("gateway", "shop", &format!("exportgate-waypoint-1-{protocol}"));
    if protocol == "http" {
        let manager = proxy(bootstrap);
        manager["route_config"]["virtual_hosts"][0]["routes"][1]["route"]["cluster"] =
            cluster.into();
        configure(&mut manager["http_filters"][0], &config);
    } else {
        proxy(bootstrap)["cluster"] = cluster.into();
        configure(&mut filters(bootstrap)[0], &config);
    }
    let principal = json!({"on_new_connection": [{
        "object_key": "io.istio.peer_principal",
        "factory_key": "envoy.string",
        "format_string": {"text_format_source": {"inline_string": spiffe_id(caller)}},
    }]});
    filters(bootstrap)
        .insert(0, extension("filters.network.set_filter_state.v3.Config", principal));
    plan.start()
}

#[test]
fn a_waypoint_goes_by_the_tunnels_principal_and_the_routes_cluster() {
    let (tunnel, caller) = (Caller::default(), "web/frontend@west");
    for (cluster, host, reason) in [
        ("inbound-vip|80|http|cart.shop.svc.cluster.local", "10.96.0.7", "Allowed"),
        ("inbound-vip|9090|http/v2|cart.shop.svc.cluster.local", CART, "NoConsumerMatch"),
        ("outbound|3306||db.shop.svc.cluster.local", CART, "NotExported"),
        ("PassthroughCluster", CART, "NoService"),
    ] {
        assert_eq!(waypoint("http", caller, cluster).get(&tunnel, host, &[]), reason, "{cluster}");
    }
    let db = "inbound-vip|3306|tcp|db.shop.svc.cluster.local";
    assert_eq!(waypoint("tcp", caller, db).say(&tunnel, "hello"), "NotExported");
    assert_eq!(waypoint("tcp", "web/frontend@east", db).say(&tunnel, "hello"), "Allowed");
}

#[test]
fn an_east_west_gateway_still_offers_istiod() {
    let mut plan = Plan::new("--role=passthrough --proxy-protocol +upstream");
    let config = plugin_config("passthrough", "edge", "exportgate-passthrough");
    configure(&mut filters(&mut plan.bootstrap)[0], &config);
    let rig = plan.start();
    let to = |port| dialling(&Caller::default(), [10, 2, 0, 1], port);
    assert_eq!(rig.say(&to(15012), "no TLS, and no SNI"), "Allowed");
    assert_eq!(rig.say(&to(15443), "no TLS, and no SNI"), "NoService");
}
