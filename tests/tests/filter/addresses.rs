//! Conditions on addresses, and where the addresses come from.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use exportgate_tests::envoy::{Caller, render};

use crate::rig::{EAST, Plan, configure, proxy};

fn between(caller: &Caller, source: &str, destination: &str) -> Caller {
    let at = |address: &str, port| SocketAddr::new(address.parse().unwrap(), port);
    caller.proxied(at(source, 40000), at(destination, 15443))
}

#[test]
fn proxy_protocol_gives_the_addresses() {
    let rig = Plan::new("--role=gateway --proxy-protocol +upstream").start();
    for (source, destination, port, is_allowed) in [
        ("203.0.113.9", "198.51.100.2", 80, true),
        ("203.0.114.9", "198.51.100.2", 80, false),
        ("2001:db8:1::9", "2001:db8::2", 80, true),
        ("2001:db8:2::9", "2001:db8::2", 80, false),
        ("::ffff:203.0.113.9", "2001:db8::2", 80, true),
        ("192.0.2.7", "198.51.100.2", 80, true),
        ("192.0.2.8", "198.51.100.1", 9000, true),
        ("::ffff:192.0.2.8", "::ffff:198.51.100.1", 9000, true),
        ("192.0.2.8", "198.51.100.2", 9000, false),
        ("192.0.2.8", "198.51.100.1", 80, false),
        // The load balancer's own address, on loopback, counts for nothing.
        ("192.0.2.8", "198.51.100.2", 81, false),
    ] {
        let caller = between(&Caller::default(), source, destination);
        let reason = rig.get(&caller, &format!("console.shop:{port}"), &[]);
        assert_eq!(
            reason,
            if is_allowed { "Allowed" } else { "NoConsumerMatch" },
            "{source} {port}"
        );
    }
}

#[test]
fn networks_tell_apart_the_clusters_of_one_trust_domain() {
    let rig = Plan::new("--role=gateway --proxy-protocol +tls +upstream").start();
    for (caller, source, reason) in [
        ("web/frontend@shared", "10.4.0.1", "Allowed"),
        ("web/frontend@shared", "10.3.0.1", "Guardrail"),
        ("web/frontend@shared", "10.5.0.1", "Guardrail"),
        ("web/frontend@west", "10.3.0.1", "Allowed"),
    ] {
        let caller = between(&rig.caller(caller), source, "10.1.0.1");
        assert_eq!(rig.get(&caller, "profiles.shop", &[]), reason, "{source}");
    }
}

#[test]
fn real_sockets_of_both_families_are_told_apart() {
    let mut plan = Plan::new("--role=gateway +upstream");
    let listeners = plan.bootstrap["static_resources"]["listeners"].as_array_mut().unwrap();
    let mut six = listeners[0].clone();
    six["name"] = "six".into();
    six["address"]["socket_address"]["address"] = "::1".into();
    listeners.push(six);
    let mut rig = plan.start();
    for (address, reasons) in [
        (Ipv4Addr::LOCALHOST.into(), ["Allowed", "NoConsumerMatch"]),
        (Ipv6Addr::LOCALHOST.into(), ["NoConsumerMatch", "Allowed"]),
    ] {
        rig.address.set_ip(address);
        let hosts = ["console.shop:81", "console.shop:82"];
        assert_eq!(hosts.map(|host| rig.get(&Caller::default(), host, &[])), reasons, "{address}");
    }
}

#[test]
fn x_forwarded_for_is_no_source_address() {
    let (anyone, office) = (Caller::default(), ["X-Forwarded-For: 203.0.113.9"]);
    let rig = Plan::new("--role=gateway +upstream").start();
    assert_eq!(rig.get(&anyone, "console.shop:80", &office), "NoConsumerMatch");
    assert_eq!(rig.get(&anyone, "console.shop:81", &office), "Allowed");

    // As Istio has it, Envoy itself believes the header.
    let mut plan = Plan::new("--role=gateway +upstream");
    let config = render("filter", &[&EAST[..], &["--role=gateway"]].concat()).unwrap();
    let manager = proxy(&mut plan.bootstrap);
    manager["use_remote_address"] = false.into();
    configure(&mut manager["http_filters"][0], &config);
    let rig = plan.start();
    assert_eq!(rig.get(&anyone, "console.shop:80", &office), "NoConsumerMatch");
    assert_eq!(rig.envoy.access_log()[0]["source"], "203.0.113.9:0");
    assert_eq!(rig.get(&anyone, "console.shop:81", &[]), "Allowed");
}
