//! The part of a Service that says how it is reached from outside its cluster.

use serde::Deserialize;

use super::ServiceType;
use crate::labels::Labels;
use crate::object::Written;
use crate::syntax::{self, Fault, Node, Span};

/// Addresses stay text: the API server takes some that are no addresses to us, such as `010.0.0.1`,
/// and that must not make a Service invalid.
#[derive(Debug, Default)]
pub(crate) struct Exposure {
    /// Of `spec.type`.
    pub span: Span,
    pub external_ips: Written<Vec<Box<str>>>,
    /// This and the following are kept for a LoadBalancer alone.
    pub class: Option<Box<str>>,
    pub annotations: Labels,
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
            exposure.annotations = annotations;
            exposure.ingress = status.load_balancer.ingress;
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
