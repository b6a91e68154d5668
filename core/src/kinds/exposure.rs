//! The part of a Service that says how it is reached from outside its cluster.

use std::net::IpAddr;

use serde::Deserialize;

use super::ServiceType;
use crate::labels::Labels;
use crate::object::Written;
use crate::syntax::{self, Fault, Node, Span};

const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

/// Addresses stay text: the API server takes some that are no addresses to us, such as `010.0.0.1`,
/// and that must not make a Service invalid.
#[derive(Debug, Default)]
pub(crate) struct Exposure {
    /// Of `spec.type`.
    pub span: Span,
    pub external_ips: Written<Vec<Box<str>>>,
    /// Kept for a NodePort too, which AWS's controller may give a load balancer.
    pub annotations: Labels,
    /// This and the following are kept for a LoadBalancer alone.
    pub class: Option<Box<str>>,
    /// The callers that it takes. Without any, it takes all.
    pub source_ranges: Vec<Box<str>>,
    /// What the provider has made for it.
    pub ingress: Vec<Ingress>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Ingress {
    pub ip: Box<str>,
    pub hostname: Box<str>,
}

impl Exposure {
    /// Its `externalIPs`, and the addresses of its load balancer.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let all = self.external_ips.value.iter().chain(self.ingress.iter().map(|it| &it.ip));
        all.filter_map(|address| address.parse().ok())
    }

    /// None for a ClusterIP Service without `externalIPs`, as most are.
    pub(super) fn read(
        r#type: ServiceType,
        annotations: Labels,
        node: &Node<'_>,
    ) -> Result<Option<Box<Self>>, Vec<Fault>> {
        const EXTERNAL_IPS: &[&str] = &["spec", "externalIPs"];
        if r#type == ServiceType::ClusterIP && node.get(EXTERNAL_IPS).is_none() {
            return Ok(None);
        }
        let Manifest { spec, status } = syntax::read(node)?;
        let mut exposure = Self {
            span: node.span_of(&["spec", "type"]),
            external_ips: Written { value: spec.external_ips, span: node.span_of(EXTERNAL_IPS) },
            ..Self::default()
        };
        if r#type == ServiceType::LoadBalancer {
            exposure.class = spec.load_balancer_class;
            exposure.ingress = status.load_balancer.ingress;
            exposure.source_ranges = spec.load_balancer_source_ranges;
            if exposure.source_ranges.is_empty() {
                let ranges = annotations.get(SOURCE_RANGES).unwrap_or_default().split(',');
                exposure.source_ranges.extend(ranges.filter(|it| !it.is_empty()).map(Into::into));
            }
        }
        if matches!(r#type, ServiceType::LoadBalancer | ServiceType::NodePort) {
            exposure.annotations = annotations;
        }
        Ok(Some(exposure.into()))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(rename = "externalIPs")]
    external_ips: Vec<Box<str>>,
    load_balancer_class: Option<Box<str>>,
    load_balancer_source_ranges: Vec<Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    load_balancer: BalancerStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BalancerStatus {
    ingress: Vec<Ingress>,
}
