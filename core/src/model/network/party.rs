//! What one cluster's policies can see of a connection.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};

use super::Target;
use super::port::ContainerPort;
use crate::base::{Labels, Name};
use crate::model::{IpFamily, Subject};

/// A connection, from the side of the pod whose policies are tried.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flow<'a> {
    /// The other end.
    pub peer: &'a Party,
    /// Its address lies in one of these. A known address is a range of one.
    pub within: &'a [IpNet],
    /// The name by which it is called.
    pub host: Option<&'a str>,
    /// Whether it is the Node that the pod runs on.
    pub is_own_node: bool,
    pub target: Target<'a>,
}

/// What an end of a connection is to one cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) enum Party {
    /// A pod on the cluster's pod network.
    Pod(PodFacts),
    /// A Node, or a pod on its network. These are the labels of each Node that has the address,
    /// which are none if the input lacks the Node.
    Node(Vec<Labels>),
    /// Neither. Another cluster's pods are outside too.
    Outside,
    /// No pod. It may be a Node, since the input has none.
    NoPod,
    Unknown,
}

/// What selectors and named ports ask of a pod. The default knows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct PodFacts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_labels: Option<Labels>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Labels>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ports: Option<Vec<ContainerPort>>,
}

impl PodFacts {
    pub(crate) fn namespace(&self) -> Subject<'_> {
        let subject = |name| Subject::namespace(name, self.namespace_labels.as_ref());
        self.namespace.as_deref().map(subject).unwrap_or_default()
    }
}

impl Party {
    /// The ports that a rule can name, if they are known. Only pods have any.
    pub(crate) fn named_ports(&self) -> Option<&[ContainerPort]> {
        match self {
            Self::Pod(pod) => pod.ports.as_deref(),
            Self::Node(_) | Self::Outside | Self::NoPod => Some(&[]),
            Self::Unknown => None,
        }
    }
}

/// Where an address lies: at itself if it is known, and else anywhere in its family.
pub(crate) fn address_ranges(address: Option<IpAddr>, family: IpFamily) -> Vec<IpNet> {
    vec![match (address, family) {
        (Some(address), _) => address.into(),
        (None, IpFamily::IPv4) => Ipv4Net::default().into(),
        (None, IpFamily::IPv6) => Ipv6Net::default().into(),
    }]
}
