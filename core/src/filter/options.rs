//! What an operator chooses about a filter.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::rule::Port;
use crate::syntax::Fault;
use crate::target::{PodName, ServiceName};
use crate::text::display_variant_names;

/// Where the filter runs, which settles how it finds the Service and what it can check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// In front of a workload. The local port picks the Service.
    Sidecar,
    /// Where mTLS ends and the host picks the route: a waypoint, or a plain Envoy.
    Gateway,
    /// On an east-west gateway that does not end TLS, and so knows no caller's identity.
    Passthrough,
    /// In front of one workload's outbound traffic, where it enforces network policy.
    Egress,
}

/// Which of Envoy's filter chains the filter is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Among the HTTP filters, where it judges each request.
    Http,
    /// Among the network filters, where it judges each connection.
    Tcp,
}

/// What a caller counts as when its cluster cannot be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum UnknownCluster {
    /// It may call Services that are not exported. It still meets no `clusterSelector`.
    Local,
    /// It may call only exported Services.
    Remote,
}

display_variant_names!(Role, Protocol, UnknownCluster);

macro_rules! parse_variant_names {
    ($($name:ty),+) => {$(
        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Self::deserialize(StrDeserializer::<Fault>::new(text))
                    .map_err(|fault| Error::new(fault.to_string()))
            }
        }
    )+};
}

parse_variant_names!(Role, Protocol, UnknownCluster);

/// How to configure a filter. What the ExportMesh's `filter` turns on is on as well.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "they are independent switches")]
pub struct Options {
    /// The default is HTTP, but for the role `passthrough`, which has only TCP.
    pub protocol: Option<Protocol>,
    /// The Services that the proxy serves. Without any, a sidecar tells its own by its pod's labels,
    /// and the other roles serve all.
    pub services: Vec<ServiceName>,
    /// For the role `egress`, a pod of the workload. The input must have been read with its Pods.
    pub pod: Option<PodName>,
    /// The workload's port that a sidecar forwards to, if it does not listen on that port itself.
    pub target_port: Option<Port>,
    /// Local ports on which nothing is judged.
    pub exempt_ports: Vec<u16>,
    /// Count and log refusals, but let every call through.
    pub audit: bool,
    /// What a caller counts as when its cluster cannot be told.
    pub unknown_cluster: Option<UnknownCluster>,
    /// Believe the cluster and the pod labels that callers claim in Istio's peer metadata.
    pub trust_peer_metadata: bool,
    /// Believe the source address that Envoy reports for a request with `X-Forwarded-For`.
    pub trust_forwarded_for: bool,
    /// For a `gateway` on TCP: the SNI alone picks the route, so a connection can be judged sooner.
    pub routes_by_sni: bool,
}
