//! `reach` from a real pod: the question, and the steps of the answer.

pub(super) mod destination;
pub(super) mod route;
pub(super) mod service;
pub(super) mod summary;
pub(super) mod tell;

use std::net::IpAddr;
use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};

use crate::base::{Error, PodName, Related, ServiceName, display_variant_names, printable, quoted};
use crate::model::Port;
use crate::model::network::{Tier, Transport, canonical_host};
use crate::policy::ReachReason;

/// A call from a pod of the input, to ask about.
///
/// It has one destination, except that a host may come with the address that it resolves to.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "PodCall"))]
pub struct PodReach {
    /// The calling pod.
    pub from_pod: PodName,
    /// A Service. Without a cluster, the call goes through if any copy lets it.
    pub to: Option<ServiceName>,
    /// A pod, called directly.
    pub to_pod: Option<PodName>,
    /// An address, which may be a Service's, a pod's or a Node's.
    pub to_address: Option<IpAddr>,
    /// A host outside the cluster.
    pub to_host: Option<HostName>,
    /// The Service's port, or else the destination's. A Service that has only one implies it.
    pub port: Option<Port>,
    /// The default is TCP, unless the port is known to have another protocol.
    pub protocol: Option<Transport>,
}

impl PodReach {
    /// A call that has no destination yet.
    pub fn new(from_pod: PodName) -> Self {
        let (to, to_pod, to_address, to_host, port, protocol) = Default::default();
        Self { from_pod, to, to_pod, to_address, to_host, port, protocol }
    }
}

/// A DNS name. Letter case and a final dot make no difference.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, Display)]
#[serde(try_from = "String")]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HostName(String);

impl FromStr for HostName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = canonical_host(text).filter(|name| name.parse::<IpAddr>().is_err());
        name.map(Self).ok_or_else(|| Error::new(format!("{} is not a host name", quoted(text))))
    }
}

impl TryFrom<String> for HostName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// One of the things that a call from a pod has to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Stage {
    /// The Service is exported, or the call stays in its cluster.
    Export,
    /// The caller's namespace sees the Service.
    Visibility,
    /// The Service's `consumers`, and the guardrails', admit the caller.
    Consumers,
    /// Network policy lets the call leave the calling pod.
    Egress,
    /// Network policy lets the call enter the serving pod.
    Ingress,
}

display_variant_names!(Stage);

/// How a call fared at one stage.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallStep {
    /// Which stage.
    pub stage: Stage,
    /// Whether the call passed it.
    pub allowed: bool,
    /// Why, in words.
    pub message: String,
    /// The tier of network policy that decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Tier>,
    /// The network policy that decided, as `KIND/[NAMESPACE/]NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// Its rule: by name or, failing that, as `egress[0]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The rules behind it, the deciding one first.
    #[serde(default)]
    pub because: Vec<Related>,
}

impl CallStep {
    fn new(stage: Stage, allowed: bool, message: &str) -> Self {
        let (tier, policy, rule, because) = Default::default();
        Self {
            stage,
            allowed,
            message: printable(message).into_owned(),
            tier,
            policy,
            rule,
            because,
        }
    }
}

/// How a call fares with one endpoint, over one IP family.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct EndpointVerdict {
    /// The serving pod, as `NAMESPACE/NAME`, if the endpoint is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// `IPv4` or `IPv6`.
    #[cfg_attr(test, schemars(with = "crate::model::IpFamily"))]
    pub family: String,
    /// Its address, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<IpAddr>,
    /// Its own port, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    /// Whether the call gets through to it.
    pub allowed: bool,
    /// The first reason that fits.
    pub reason: ReachReason,
    /// The first step that refuses the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<CallStep>,
}
