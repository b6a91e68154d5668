//! Pod: one end of a call.

use std::net::IpAddr;

use serde::Deserialize;

use super::Transport;
use super::port::ContainerPort;
use crate::base::{Fault, Labels, Name, Node, syntax};
use crate::model::{FromManifest, IpFamily, ObjectHeader, Port};

#[derive(Debug)]
pub(crate) struct Pod {
    pub header: ObjectHeader,
    pub labels: Labels,
    pub account: Name,
    pub node: Option<Name>,
    pub is_on_host_network: bool,
    /// Whether it has succeeded or failed. Its addresses may be another pod's by now.
    pub has_ended: bool,
    /// Whether it is known to have no address yet.
    pub is_pending: bool,
    /// At most one of each family, and none in a manifest that was never applied.
    pub addresses: Vec<IpAddr>,
    /// Only those that have a name.
    pub ports: Vec<ContainerPort>,
}

impl FromManifest for Pod {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata, spec, status } = syntax::read(node)?;
        let given = |text: Option<Name>| text.filter(|text| !text.is_empty());
        let sidecars = spec.init_containers.into_iter().filter(|it| it.restart_policy == "Always");
        let ports = spec.containers.into_iter().chain(sidecars).flat_map(|it| it.ports);
        let mut addresses: Vec<_> =
            status.pod_ip.into_iter().chain(status.pod_ips.iter().map(|it| it.ip)).collect();
        addresses.dedup();
        Ok(Self {
            header,
            labels: metadata.labels,
            account: (given(spec.service_account_name).or_else(|| given(spec.service_account)))
                .unwrap_or_else(|| "default".into()),
            node: given(spec.node_name),
            is_on_host_network: spec.host_network,
            is_pending: status.phase == "Pending",
            has_ended: matches!(status.phase.as_str(), "Succeeded" | "Failed"),
            addresses: addresses.iter().map(IpAddr::to_canonical).collect(),
            ports: ports.filter(|port| !port.name.is_empty()).collect(),
        })
    }
}

impl Pod {
    pub(crate) fn address(&self, family: IpFamily) -> Option<IpAddr> {
        self.addresses.iter().copied().find(|address| IpFamily::of(*address) == family)
    }

    /// `NAMESPACE/NAME`.
    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.header.namespace(), self.header.name())
    }

    /// The number that `port` is on this pod.
    pub(crate) fn port(&self, port: &Port, protocol: Transport) -> Option<u16> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(name) => (self.ports.iter())
                .find(|port| *port.name == **name && port.protocol == protocol)
                .map(|port| port.number),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    service_account_name: Option<Name>,
    /// The older spelling, which the API server still honours.
    service_account: Option<Name>,
    node_name: Option<Name>,
    host_network: bool,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    ports: Vec<ContainerPort>,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    #[serde(rename = "podIP")]
    pod_ip: Option<IpAddr>,
    #[serde(rename = "podIPs")]
    pod_ips: Vec<PodIp>,
}

#[derive(Deserialize)]
struct PodIp {
    ip: IpAddr,
}
