//! What a Pod or a pod template itself shows of Istio's proxy, beside its labels.

use crate::base::{Labels, Node, labels};
use crate::model::TrafficSettings;

const PROXY_CONTAINER: &str = "istio-proxy";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Injection {
    pub proxy: Proxy,
    /// Whether the annotation `sidecar.istio.io/inject`, which is older than the label, is false.
    pub opts_out: bool,
    /// The pod's own ports, and those that it dials, on which calls pass its sidecar by.
    pub excluded_inbound_ports: Vec<u16>,
    pub excluded_outbound_ports: Vec<u16>,
    /// An annotation that keeps further calls from its sidecar, in a way that is not judged.
    pub inbound_limit: Option<&'static str>,
    pub outbound_limit: Option<&'static str>,
    pub captures_dns: bool,
    /// In istiod's own pods, the value of [`MULTI_NETWORK`](Self::MULTI_NETWORK).
    pub multi_network: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Proxy {
    /// It has none yet, and gets one if its labels or its namespace's ask for that.
    #[default]
    NotYet,
    /// It is a Pod that was started without one.
    Missing,
    Sidecar,
    Gateway,
}

impl Injection {
    /// Ambient mode crosses clusters only if istiod has this in its environment.
    pub(crate) const MULTI_NETWORK: &str = "AMBIENT_ENABLE_MULTI_NETWORK";

    pub(crate) fn read(pod: &Node<'_>, labels: &Labels, has_started: bool) -> Self {
        let annotation = |key: &str| pod.text_at(&["metadata", "annotations", key]);
        let ports = |key| {
            let listed = annotation(key).unwrap_or_default().split(',');
            listed.filter_map(|port| port.trim().parse().ok()).collect()
        };
        let limit = |key: &'static str| annotation(key).filter(|it| *it != "*").map(|_| key);
        let containers = pod.list(&["spec", "containers"]);
        let is_proxy = |container: &Node<'_>| container.text_at(&["name"]) == Some(PROXY_CONTAINER);
        let is_gateway = matches!(containers, [only] if is_proxy(only))
            || annotation("inject.istio.io/templates") == Some("gateway")
            || Self::is_gateway(labels);
        let mut all = containers.iter().chain(pod.list(&["spec", "initContainers"]));
        let proxy = match (is_gateway, all.any(is_proxy)) {
            (true, _) => Proxy::Gateway,
            (_, true) => Proxy::Sidecar,
            _ if has_started && !containers.is_empty() => Proxy::Missing,
            _ => Proxy::NotYet,
        };
        let istiod = containers.iter().filter(|_| labels.get("app") == Some("istiod"));
        let mut variables = istiod.flat_map(|container| container.list(&["env"]));
        let switch = variables.find(|it| it.text_at(&["name"]) == Some(Self::MULTI_NETWORK));
        Self {
            proxy,
            opts_out: annotation("sidecar.istio.io/inject") == Some("false"),
            excluded_inbound_ports: ports("traffic.sidecar.istio.io/excludeInboundPorts"),
            excluded_outbound_ports: ports("traffic.sidecar.istio.io/excludeOutboundPorts"),
            inbound_limit: limit("traffic.sidecar.istio.io/includeInboundPorts"),
            outbound_limit: limit("traffic.sidecar.istio.io/includeOutboundIPRanges")
                .or(limit("traffic.sidecar.istio.io/excludeOutboundIPRanges")),
            captures_dns: annotation("proxy.istio.io/config").is_some_and(|config| {
                config
                    .lines()
                    .any(|it| it.contains(TrafficSettings::DNS_CAPTURE) && it.contains("true"))
            }),
            multi_network: switch.and_then(|it| it.text_at(&["value"])?.parse().ok()),
        }
    }

    /// For a pod of which nothing is known but its labels.
    pub(crate) fn of_labels(labels: &Labels) -> Self {
        let proxy = if Self::is_gateway(labels) { Proxy::Gateway } else { Proxy::NotYet };
        Self { proxy, ..Self::default() }
    }

    /// Istio's charts label a gateway `istio: ingressgateway`, or the like.
    fn is_gateway(pod: &Labels) -> bool {
        let is_named_so =
            |name: &str| ["gateway", "ingress", "egress"].iter().any(|it| name.contains(it));
        pod.get("istio").is_some_and(is_named_so)
            || pod.get(labels::GATEWAY_NAME).and(pod.get("gateway.istio.io/managed")).is_some()
    }
}
