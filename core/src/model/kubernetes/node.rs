//! Node: the addresses behind a `nodeSelector`.

use std::net::IpAddr;

use serde::Deserialize;

use super::inline::Metadata;
use crate::base::{Fault, Labels, Node, syntax};
use crate::model::{FromManifest, Network, ObjectHeader, Subject};

#[derive(Debug)]
pub(crate) struct ClusterNode {
    pub header: ObjectHeader,
    pub labels: Labels,
    pub addresses: Vec<IpAddr>,
    /// The ranges from which its pods get their addresses.
    pub pod_ranges: Vec<Network>,
}

#[derive(Deserialize)]
struct Manifest {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "podCIDRs")]
    pod_cidrs: Vec<Network>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    addresses: Vec<NodeAddress>,
}

#[derive(Deserialize)]
struct NodeAddress {
    r#type: String,
    address: String,
}

impl FromManifest for ClusterNode {
    fn read(header: ObjectHeader, node: &Node<'_>) -> Result<Self, Vec<Fault>> {
        let Manifest { metadata, spec, status } = syntax::read(node)?;
        let addresses = (status.addresses.iter())
            .filter(|entry| matches!(entry.r#type.as_str(), "InternalIP" | "ExternalIP"))
            .filter_map(|entry| Some(entry.address.parse::<IpAddr>().ok()?.to_canonical()))
            .collect();
        Ok(Self { header, labels: metadata.labels, addresses, pod_ranges: spec.pod_cidrs })
    }
}

impl ClusterNode {
    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject::named(self.header.name(), Some(&self.labels))
    }
}
