//! The part of a Service that says how it is reached from outside its cluster.

use std::net::IpAddr;

use serde::Deserialize;

use crate::base::{Fault, Labels, Node, Span, Spanned, syntax};
use crate::model::{AWS_TYPE, LAST_APPLIED, ServiceType};

const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";

/// Addresses stay text: the API server takes some that are no addresses to us, such as `010.0.0.1`,
/// and that must not make a Service invalid.
#[derive(Debug, Default)]
pub(crate) struct Exposure {
    /// Of `spec.type`.
    pub span: Span,
    pub external_ips: Spanned<Vec<Box<str>>>,
    /// Kept also for another type that AWS's controller may give a load balancer. The copy that
    /// `kubectl apply` keeps is left out, so that no registry publishes it.
    pub annotations: Labels,
    pub class: Option<Box<str>>,
    /// The callers that it takes. Without any, it takes all.
    pub source_ranges: Vec<Box<str>>,
    /// What the provider has made for a LoadBalancer.
    pub ingress: Vec<Ingress>,
    /// Whether it stands for a Gateway's load balancer that is internal by its class.
    pub is_internal_by_class: bool,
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
        node: &Node<'_>,
    ) -> Result<Option<Box<Self>>, Vec<Fault>> {
        const EXTERNAL_IPS: &[&str] = &["spec", "externalIPs"];
        let names_aws = node.get(&["metadata", "annotations", AWS_TYPE]).is_some();
        if r#type == ServiceType::ClusterIP && node.get(EXTERNAL_IPS).is_none() && !names_aws {
            return Ok(None);
        }
        let mut exposure = Self {
            span: node.span_of(&["spec", "type"]),
            external_ips: Spanned {
                value: syntax::read_at(node, EXTERNAL_IPS)?,
                span: node.span_of(EXTERNAL_IPS),
            },
            ..Self::default()
        };
        if names_aws || matches!(r#type, ServiceType::LoadBalancer | ServiceType::NodePort) {
            exposure.annotations = annotations(node.get(&["metadata", "annotations"]));
        }
        if r#type == ServiceType::LoadBalancer {
            exposure.class = syntax::read_at(node, &["spec", "loadBalancerClass"])?;
            exposure.ingress = syntax::read_at(node, &["status", "loadBalancer", "ingress"])?;
            exposure.source_ranges = syntax::read_at(node, &["spec", "loadBalancerSourceRanges"])?;
        }
        Ok(Some(exposure.with_annotated_ranges().into()))
    }

    /// Of a Service that a controller will make with these annotations.
    pub(super) fn implied(span: Span, written: Option<&Node<'_>>) -> Box<Self> {
        Self { span, annotations: annotations(written), ..Self::default() }
            .with_annotated_ranges()
            .into()
    }

    fn with_annotated_ranges(mut self) -> Self {
        if self.source_ranges.is_empty() {
            let ranges = self.annotations.get(SOURCE_RANGES).unwrap_or_default().split(',');
            self.source_ranges.extend(ranges.filter(|it| !it.is_empty()).map(Into::into));
        }
        self
    }
}

fn annotations(written: Option<&Node<'_>>) -> Labels {
    let all = written.map_or(&[][..], Node::entries);
    let kept = all.iter().filter(|entry| entry.key != LAST_APPLIED);
    let kept = kept.inspect(|entry| entry.node.mark_used(true));
    kept.map(|it| (&it.key, it.node.text().unwrap_or_default())).collect()
}
