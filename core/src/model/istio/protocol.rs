//! The protocol that Istio takes a Service's port to speak.

use crate::model::{Protocol, ServicePort};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortProtocol {
    Http,
    /// HTTP/2 or gRPC.
    Http2,
    Other,
    /// Istio looks at each connection's first bytes to tell HTTP from anything else.
    Undeclared,
}

impl PortProtocol {
    /// By its `appProtocol`, or else by its name up to a hyphen.
    pub(crate) fn of(port: &ServicePort) -> Self {
        let declared = port.app_protocol.as_deref().unwrap_or(&port.name).to_ascii_lowercase();
        match declared.split('-').next().unwrap_or_default() {
            "http" | "kubernetes.io/ws" => Self::Http,
            "http2" | "grpc" | "kubernetes.io/h2c" => Self::Http2,
            "tcp" | "tls" | "https" | "kubernetes.io/wss" | "udp" | "mongo" | "mysql" | "redis" => {
                Self::Other
            }
            _ if port.protocol == Protocol::Tcp => Self::Undeclared,
            _ => Self::Other,
        }
    }

    /// Istio's proxies wait for no first bytes on the ports of SMTP, DNS, MySQL and MongoDB.
    pub(crate) fn in_the_mesh(port: &ServicePort) -> Self {
        match Self::of(port) {
            Self::Undeclared if [25, 53, 3306, 27017].contains(&port.port) => Self::Other,
            protocol => protocol,
        }
    }
}
