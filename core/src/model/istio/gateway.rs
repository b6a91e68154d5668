//! Gateway, in Istio's own API and in the Gateway API.

use crate::base::{Fault, Labels, Node, syntax};
use crate::model::{FromManifest, GATEWAY_API_GROUP, ObjectHeader};

#[derive(Debug)]
pub(crate) struct Gateway {
    pub header: ObjectHeader,
    pub labels: Labels,
    pub class: GatewayClass,
    /// The `[NAMESPACE/]HOST` entries of its servers that pass Istio's mutual TLS through.
    pub passthrough_hosts: Vec<Box<str>>,
    /// Whether Services of other namespaces may use it as their waypoint.
    pub is_shared: bool,
}

/// Which pods serve a Gateway.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum GatewayClass {
    /// In Istio's own API: those with these labels, in any namespace.
    Selected(Labels),
    /// Those that istiod makes for it, in its namespace.
    Istio,
    Waypoint,
    /// Ambient mode's gateway between networks.
    EastWest,
    /// Another controller's.
    Other,
}

impl Gateway {
    /// The port on which an east-west gateway passes mutual TLS through.
    pub(crate) const PASSTHROUGH_PORT: u16 = 15443;
}

impl FromManifest for Gateway {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let class = match node.text_at(&["spec", "gatewayClassName"]) {
            _ if header.id.group != GATEWAY_API_GROUP => {
                GatewayClass::Selected(syntax::read_at(node, &["spec", "selector"])?)
            }
            Some("istio") => GatewayClass::Istio,
            Some("istio-waypoint") => GatewayClass::Waypoint,
            Some("istio-east-west") => GatewayClass::EastWest,
            _ => GatewayClass::Other,
        };
        let servers = node.list(&["spec", "servers"]).iter();
        let servers = servers.filter(|it| it.text_at(&["tls", "mode"]) == Some("AUTO_PASSTHROUGH"));
        let listeners = || node.list(&["spec", "listeners"]).iter();
        let passing = listeners().filter(|it| {
            it.text_at(&["tls", "mode"]) == Some("Passthrough")
                && it.port_at(&["port"]) == Some(Self::PASSTHROUGH_PORT)
        });
        let hosts = (servers.flat_map(|server| server.texts_at(&["hosts"])))
            .chain(passing.map(|listener| listener.text_at(&["hostname"]).unwrap_or("*")));
        let mut scopes = listeners().map(|it| it.text_at(&["allowedRoutes", "namespaces", "from"]));
        Ok(Self {
            header,
            labels: syntax::read_at(node, &["metadata", "labels"])?,
            class,
            passthrough_hosts: hosts.map(Box::from).collect(),
            is_shared: scopes.any(|from| from.is_some_and(|from| from != "Same")),
        })
    }
}
