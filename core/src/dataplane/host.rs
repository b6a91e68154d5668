//! The ways in which a host or an Envoy cluster names a Service.
//!
//! A Service's key is `NAME.NAMESPACE`, which every longer spelling contains.

use super::Protocol;
use crate::base::split_at;

const CLUSTERSET_DOMAIN: &str = "clusterset.local";

/// Istio's clusters for traffic that it matched to no Service.
const NO_SERVICE: [&str; 4] =
    ["PassthroughCluster", "InboundPassthroughCluster", "BlackHoleCluster", "encap"];

/// The Service and the port that a name leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Target<'a> {
    /// `NAME.NAMESPACE`, or a bare `NAME`.
    pub key: &'a str,
    pub port: Option<u16>,
}

/// Whether Istio made this upstream cluster, whose name then is all that counts.
pub(super) fn is_istio_cluster(name: &str) -> bool {
    name.contains('|') || name.starts_with("outbound_.") || NO_SERVICE.contains(&name)
}

/// What Istio calls the cluster of a port. On TCP the name is also an SNI.
pub(super) fn istio_cluster(host: &str, port: u16, protocol: Protocol) -> String {
    match protocol {
        Protocol::Http => format!("outbound|{port}||{host}"),
        Protocol::Tcp => format!("outbound_.{port}_._.{host}"),
    }
}

/// Reads `DIRECTION|PORT|SUBSET|HOST`, or `outbound_.PORT_.SUBSET_.HOST`.
pub(super) fn parse_istio<'a>(name: &'a str, domain: &str) -> Option<Target<'a>> {
    let mut parts = name.split(if name.contains('|') { "|" } else { "_." });
    let (_direction, port, _subset, host) =
        (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    // Istio spells hosts out, so `cart.shop` here is some ServiceEntry's host.
    let labels = within(host, domain).or_else(|| within(host, CLUSTERSET_DOMAIN))?;
    let key = last_two(labels, 0).filter(|_| parts.next().is_none())?;
    Some(Target { key, port: Some(parse_port(port)?) })
}

/// Reads an `:authority` or an SNI, in lower case.
pub(super) fn parse_host<'a>(authority: &'a str, domain: &str) -> Option<Target<'a>> {
    let (host, port) = match split_at(authority, b':') {
        Some((host, port)) => (host, Some(parse_port(port)?)),
        None => (authority, None),
    };
    let host = host.strip_suffix('.').unwrap_or(host);
    let key = if let Some(labels) = within(host, CLUSTERSET_DOMAIN) {
        // A pod's name, and a cluster's of one or two labels.
        last_two(labels, 3)?
    } else if let Some(labels) = within(host, domain).or_else(|| host.strip_suffix(".svc")) {
        last_two(labels, 1)?
    } else if host.contains('.') {
        last_two(host, 1)?
    } else {
        host
    };
    Some(Target { key, port })
}

/// The port that a host without one means, among a Service's `ports`.
pub(super) fn implied_port(
    ports: &(impl Iterator<Item = u16> + Clone),
    local_port: Option<u16>,
    protocol: Protocol,
) -> Option<u16> {
    let usual = [80, 443].into_iter().filter(|_| protocol == Protocol::Http);
    let mut likely = local_port.into_iter().chain(usual);
    let only = || ports.clone().next().filter(|first| ports.clone().all(|port| port == *first));
    likely.find(|likely| ports.clone().any(|port| port == *likely)).or_else(only)
}

/// What stands before `.svc.DOMAIN`.
fn within<'a>(host: &'a str, domain: &str) -> Option<&'a str> {
    host.strip_suffix(domain)?.strip_suffix(".svc.")
}

/// The last two labels, if at most `extra` stand before them and none is empty.
fn last_two(labels: &str, extra: usize) -> Option<&str> {
    let (mut count, mut length) = (0, 0);
    for label in labels.as_bytes().rsplit(|byte| *byte == b'.') {
        if label.is_empty() {
            return None;
        }
        count += 1;
        length += if count <= 2 { label.len() } else { 0 };
    }
    (2..=2 + extra).contains(&count).then(|| labels.get(labels.len() - length - 1..))?
}

fn parse_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port > 0 && !text.starts_with('+'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOMAIN: &str = "cluster.local";

    fn cart(port: Option<u16>) -> Target<'static> {
        Target { key: "cart.shop", port }
    }

    #[test]
    fn every_spelling_of_a_host_leads_to_its_service() {
        for host in [
            "cart.shop",
            "cart.shop.svc",
            "cart.shop.svc.cluster.local",
            "cart.shop.svc.cluster.local.",
            "cart.shop.svc.clusterset.local",
            "cart-0.cart.shop",
            "cart-0.cart.shop.svc",
            "cart-0.cart.shop.svc.cluster.local",
            "cart-0.east.cart.shop.svc.clusterset.local",
            "cart-0.east.registry.cart.shop.svc.clusterset.local.",
        ] {
            assert_eq!(parse_host(host, DOMAIN), Some(cart(None)), "{host}");
            assert_eq!(parse_host(&format!("{host}:81"), DOMAIN), Some(cart(Some(81))), "{host}");
        }
        assert_eq!(parse_host("cart.shop.svc.corp.example", "corp.example"), Some(cart(None)));
    }

    #[test]
    fn a_host_that_only_contains_a_service_leads_nowhere() {
        for host in [
            "cart.shop.svc.cluster.local.example",
            "cart.shop.svc.corp.example",
            "ledger.pay.svc.cluster.local.cart.shop",
            "a.b.cart.shop.svc.cluster.local",
            "shop.svc.cluster.local",
            ".cart.shop",
            "cart..shop",
            "cart.shop..",
            "cart.shop:",
            "cart.shop:0",
            "cart.shop:+80",
            "cart.shop:65616",
            "cart.shop:80:81",
            "[::1]:80",
        ] {
            assert_eq!(parse_host(host, DOMAIN), None, "{host}");
        }
    }

    #[test]
    fn istio_names_give_the_service_port() {
        for name in [
            "outbound|80||cart.shop.svc.cluster.local",
            "outbound|80|v2|cart.shop.svc.clusterset.local",
            "inbound-vip|80|http/v2|cart.shop.svc.cluster.local",
            "outbound_.80_._.cart.shop.svc.cluster.local",
            "outbound_.80_.v2_.cart.shop.svc.cluster.local",
        ] {
            assert!(is_istio_cluster(name));
            assert_eq!(parse_istio(name, DOMAIN), Some(cart(Some(80))), "{name}");
        }
        for name in [
            "inbound|8080||",
            "outbound|80||cart.shop",
            "outbound|80||x.cart.shop.svc.cluster.local",
            "outbound|http||cart.shop.svc.cluster.local",
            "outbound_.80_._.cart.shop.svc.cluster.local_.x",
            "outbound_.80_.cart.shop.svc.cluster.local",
            "PassthroughCluster",
        ] {
            assert!(is_istio_cluster(name));
            assert_eq!(parse_istio(name, DOMAIN), None, "{name}");
        }
    }

    #[test]
    fn a_missing_port_is_the_listeners_or_the_usual_or_the_only_one() {
        for (ports, protocol, implied) in [
            (&[80, 15443][..], Protocol::Http, Some(15443)),
            (&[9090, 443, 80], Protocol::Http, Some(80)),
            (&[9090, 80], Protocol::Tcp, None),
            (&[53, 53], Protocol::Tcp, Some(53)),
            (&[], Protocol::Http, None),
        ] {
            assert_eq!(implied_port(&ports.iter().copied(), Some(15443), protocol), implied);
        }
    }
}
