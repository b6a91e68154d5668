//! What an operator chooses about a filter.

use serde::{Deserialize, Serialize};

use crate::base::{PodName, ServiceName, display_variant_names, parse_variant_names};
use crate::model::{Port, UnknownCluster};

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

display_variant_names!(Role, Protocol);

parse_variant_names!(Role, Protocol);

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
